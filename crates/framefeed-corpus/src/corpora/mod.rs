//! Reads one or more corpora as one deserializer, whose streams are the fields of their examples.

mod block;
mod chunk_ends;
mod column;
mod deserializer;
mod forms;
mod namesakes;
mod part;
mod row;
mod scan;
mod sheet;

pub use column::{FieldStream, Reading};
pub use deserializer::Corpora;
pub use part::{CorpusPart, StreamOrigin};
