//! The renderer: one sequence of a corpus becomes the samples of each stream.
//!
//! [`address`] opens the sequence, which tells its true lengths. [`timing`] draws its speed and its crop from those.
//! [`decoding`] gives what they leave, and [`streams`] runs the steps and fits the streams together. [`prepare`] adds what the
//! fill needs of the whole sequence.

pub(crate) mod address;
mod decoding;
pub(crate) mod hints;
pub(crate) mod loaded_chunk;
mod padding;
pub(crate) mod prepare;
pub(crate) mod replay;
pub(crate) mod rows;
pub(crate) mod streams;
mod timing;
