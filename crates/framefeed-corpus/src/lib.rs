//! From the examples that formats list to streams.
#![forbid(unsafe_code)]

mod audio;

pub use audio::{
    Archive, AudioDeserializer, AudioOptions, Clip, ClipReader, Declared, Member, OpenFile, ScriptLine, Span,
    StoredForm, Survey, mixed_rates,
};
