//! Streams of each format, from a config to minibatches.

mod cntk;
mod kaldi;
