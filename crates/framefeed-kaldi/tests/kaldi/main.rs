//! Tests of the public interface, on files that are built here byte by byte.

mod alignments;
mod cmvn;
mod features;
mod fixtures;
mod malformed;
mod models;
mod properties;
