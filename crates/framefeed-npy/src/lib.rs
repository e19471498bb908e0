//! NumPy's files: an `.npy` holds one array, and an `.npz` is a zip file with one array for each key.
//!
//! - An [`NpyDeserializer`] reads floats as features, with a row for each frame, and integers as class ids.
//! - An [`NpzWriter`] writes features as `numpy.savez` does.
//! - A [`Tensor`] is one array of any rank, from behind an [`NpyHeader`] or from [`lilcom`].
#![forbid(unsafe_code)]

mod array;
mod deserializer;
mod header;
pub mod lilcom;
mod scan;
mod tensor;
mod values;
mod writer;

pub use deserializer::NpyDeserializer;
pub use header::{HeaderReader, NpyHeader};
pub use tensor::Tensor;
pub use writer::NpzWriter;

const EXTENSION: &str = ".npy";
