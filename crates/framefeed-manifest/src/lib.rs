//! Speech corpora as people have them: LibriSpeech, Kaldi's data directories, the manifests of Lhotse and
//! NeMo, tables, folders, and shards in Arrow, tar or Parquet. The last two are the cargo features `tar` and `parquet`.
//!
//! - A [`Manifest`] lists the utterances of a corpus. Each has a key, and *fields* such as `audio` and `text`.
//! - [`Manifest::example_lists`] yields them as examples, which `framefeed-corpus` serves as streams.
//! - [`recognize`] has each format's recogniser. The crate `framefeed` pairs them with their openers.
//!
//! ```
//! use framefeed_io::files::InputFiles;
//! use framefeed_manifest::Manifest;
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let path = folder.path().join("calls.csv");
//! std::fs::write(&path, "path;Sentence\na.wav;007\nb.wav;\"yes; no\"\n")?;
//! let manifest = Manifest::table(&InputFiles::new("", path).into())?;
//!
//! let mut texts = Vec::new();
//! manifest.for_each_text("sentence", |text| texts.push(text.unwrap().to_owned()))?;
//! assert_eq!(texts, ["007", "yes; no"]);
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod audio_paths;
mod cached;
mod channel;
mod classes;
mod coverage;
mod dataset_notes;
mod examples;
mod excerpt;
mod formats;
mod guessing;
pub mod inputs;
mod json;
mod keyed_lines;
mod listing;
mod manifest;
mod names;
mod open;
mod options;
mod portion;
mod prepare;
pub mod recognize;
mod rows;
mod script;
mod shard;
mod shard_list;
mod shortfall;
mod speaker_scope;
mod splits;
mod supervised;
mod tags;
mod timed;
mod timed_guess;
mod transcripts;
mod typed_fields;
mod unfinished_pack;

pub use classes::{Classes, stated_classes};
pub use coverage::Coverage;
pub use dataset_notes::TABLE_NOTES;
pub use examples::WantedFields;
pub use formats::nemo::input_cfg::{InputCorpus, WeightedInput, read_input_cfg};
pub use inputs::Input;
pub use manifest::{FieldKind, GuessedPaths, Manifest};
pub use names::{LANGUAGE_NAMES, RATE_NAMES, SPEAKER_NAMES, TEXT_NAMES, WAVEFORM_NAMES, is_for_tables};
pub use options::{ManifestOptions, Reach, TableOptions, TimeUnit};
pub use portion::{Portion, Slice};
pub use prepare::Prepare;
pub use script::WavScriptLine;
#[cfg(feature = "tar")]
pub use shard::ShardWriter;
pub use shard::TRACKS_SUFFIX;
pub use speaker_scope::SpeakerScope;
pub use splits::{SplitLists, names_training_set, refuse_several_splits};
pub use tags::Tags;
pub use timed_guess::{GuessedFiles, TimedSurvey};
pub use transcripts::suggests_transcript;
pub use unfinished_pack::UNFINISHED_PACK;
