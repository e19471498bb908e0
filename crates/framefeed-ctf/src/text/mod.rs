//! CTF, the text format.

mod column;
mod deserializer;
mod line;
mod number;
mod options;
mod parser;
mod scan;
mod summary;

pub use deserializer::CtfDeserializer;
pub use options::{CtfOptions, CtfStream};
pub use summary::{CtfField, CtfSummary};
