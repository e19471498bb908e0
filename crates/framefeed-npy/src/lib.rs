//! NumPy's archives: an `.npz` is a zip file with one array for each key.
//!
//! - An [`NpyDeserializer`] reads matrices of floats, with a row for each frame.
//! - An [`NpzWriter`] writes them as `numpy.savez` does.
#![forbid(unsafe_code)]

mod array;
mod deserializer;
mod writer;

pub use deserializer::NpyDeserializer;
pub use writer::NpzWriter;

const EXTENSION: &str = ".npy";
