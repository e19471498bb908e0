//! Reads one or more corpora as one deserializer, whose streams are the fields of their examples.

mod block;
mod chunk_ends;
mod column;
mod composition;
mod deserializer;
pub(crate) mod field_source;
mod forms;
mod gains;
mod list_view;
mod namesakes;
mod part;
mod row;
mod scan;
mod takes;
mod whisper_labels;

pub use column::{FieldReading, FieldStream};
pub use deserializer::Corpora;
pub use part::{CorpusPart, StreamOrigin};
pub use whisper_labels::{WhisperLabels, WhisperOptions};
