//! The parts of the decoders. Whole files are compared with other decoders in the tests of `framefeed-audio`.

mod batching;
mod prefix;
