//! Reads one or more corpora as one deserializer, whose streams are the fields of their examples.

mod block;
mod chunk_ends;
mod column;
mod composition;
mod deserializer;
pub(crate) mod field_source;
mod field_stream;
mod forms;
mod gains;
mod list_view;
mod namesakes;
mod others;
mod part;
mod portion;
mod prompted;
mod row;
mod scan;
mod stream_text;
mod takes;
mod whisper_labels;
mod wording;

pub use deserializer::Corpora;
pub use field_stream::{FieldReading, FieldStream};
pub use part::{CorpusPart, StreamOrigin};
pub use prompted::ModelInputs;
pub use whisper_labels::{WhisperLabels, WhisperOptions};
pub use wording::{NO_FIELD, Wording};
