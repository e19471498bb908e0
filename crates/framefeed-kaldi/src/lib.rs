//! Kaldi archives and the scripts that point into them.
//!
//! - [`Archive`] reads the [`Object`]s of one archive, and [`ArkWriter`] writes one.
//! - [`ScriptLine`] parses a line of a script. A shell command is never run.
//! - [`KaldiDeserializer`] serves features to framefeed, and [`AlignmentDeserializer`] labels.
//! - [`Cmvn`] and [`SpeakerCmvn`] read the statistics of `compute-cmvn-stats`.
//!
//! Kaldi's `ali.*.gz` hold transition ids, which a [`map`](field@AlignmentOptions::map) turns into pdf ids.
//!
//! ```
//! use framefeed_core::DenseSamples;
//! use framefeed_kaldi::{Archive, ArkOptions, ArkWriter};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let path = folder.path().join("feats.ark");
//! let mut writer = ArkWriter::create(&path, &ArkOptions::default())?;
//! writer.append_matrix(b"one", &DenseSamples::from_f32(vec![1.0, 2.0, 3.0, 4.0], 2)?)?;
//! writer.finish()?;
//!
//! for entry in Archive::open(&path)? {
//!     let (key, object) = entry?;
//!     assert_eq!((&key[..], object.header().rows), (&b"one"[..], 2));
//!     assert_eq!(object.samples()?.to_vec(), [1.0, 2.0, 3.0, 4.0]);
//! }
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod alignment;
mod archive;
mod class_map;
mod cmvn;
mod features;
mod header;
mod input;
mod object;
mod parse;
mod part;
mod percentiles;
mod request;
mod row_major;
mod scan;
mod script;
mod specifier;
mod stale;
mod table;
mod text;
mod transition_ids;
mod transition_model;
mod unpack;
mod writer;

pub use alignment::{AlignmentDeserializer, AlignmentOptions};
pub use archive::Archive;
pub use cmvn::{Cmvn, SpeakerCmvn};
pub use features::{KaldiDeserializer, KaldiOptions};
pub use header::{Encoding, Header, Kind};
pub use object::Object;
pub use script::ScriptLine;
pub use writer::{ArkOptions, ArkWriter};
