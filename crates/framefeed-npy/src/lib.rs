//! NumPy's files: an `.npy` holds one array, and an `.npz` is a zip file with one array for each key.
//!
//! - An [`NpyDeserializer`] reads floats as features, with a row for each frame, and integers as class ids.
//! - An [`NpzWriter`] writes features as `numpy.savez` does.
#![forbid(unsafe_code)]

mod array;
mod deserializer;
mod scan;
mod writer;

pub use deserializer::NpyDeserializer;
pub use writer::NpzWriter;

const EXTENSION: &str = ".npy";
