//! From the examples that formats list to the streams of a corpus.
//!
//! - An [`ExampleList`] is one file of a corpus, and yields an [`Example`](framefeed_core::Example) for each row.
//! - A [`Selection`] tells which examples are wanted, and a [`Partner`] joins other files to them by key.
//! - [`Corpora`] scans the lists of one or more corpora, one after the other, and serves their fields as streams.
//! - A [`Composition`] cuts recordings into windows, or joins utterances in a row or over each other.
//! - A [`ClipReader`] reads the audio of a track, which is a [`Clip`]. An [`ArrayReader`] reads stored arrays.
#![forbid(unsafe_code)]

mod accents;
mod arrays;
mod audio;
mod compose;
mod corpora;
mod description;
mod draw;
mod join;
mod list;
mod notices;
mod path_keys;
mod select;

pub use accents::{other_spellings, stamp_in_any_spelling};
pub use arrays::{ArrayOptions, ArrayReader};
pub use audio::{
    Archive, AudioFile, AudioOptions, Clip, ClipReader, ClipSpan, Composite, Declared, Effect, HeaderFacts,
    Inspection, MAX_EFFECTS, MixedTrack, OpenFile, ShardMember, Survey, TrimPoint, Waveform, mixed_rates,
};
pub use compose::{
    Composition, ConcatenateConfig, OverlapConfig, Take, TakePart, WindowRules, WindowStart, WindowsConfig,
};
pub use corpora::{
    Corpora, CorpusPart, FieldReading, FieldStream, ModelInputs, NO_FIELD, StreamOrigin, WhisperLabels,
    WhisperOptions, Wording,
};
pub use description::{Description, Fields};
pub use draw::Draw;
pub use framefeed_dsp::{Level, RandomRoom};
pub use join::{LoadedChunks, Partner};
pub use list::{
    DURATION, ExampleList, ListIdentity, OwnRows, RECORDING, RECORDING_ID, RowFields, RowVisitor,
    SPEAKER_SCOPE, SPLITS, SUPERVISIONS, needs_whole, read_text_file, sample_of,
};
pub use notices::Notices;
pub use path_keys::{key_of, names_audio, without_placeholder};
pub use select::copies::original as original_name;
pub use select::{CorpusSelection, ListedKeys, SelectConfig, Selection};
