//! CBF, the binary format.

mod cursor;
mod deserializer;
mod header;
mod record;
mod scan;
mod stream;

pub use deserializer::CbfDeserializer;
pub use header::{CbfField, CbfHeader};
pub use stream::CbfStream;
