//! CBF, the binary format.

mod cursor;
mod deserializer;
mod header;
mod options;
mod record;
mod scan;

pub use deserializer::CbfDeserializer;
pub use header::{CbfField, CbfHeader};
pub use options::{CbfOptions, CbfStream};
