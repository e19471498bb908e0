//! HTK's master label files (MLFs).
//!
//! - [`parse`] and [`entries`] give every [`Entry`] with all its detail: times, scores, auxiliary
//!   levels, alternatives and redirections. [`MlfWriter`] writes them.
//! - [`MlfDeserializer`] serves labels to framefeed as class ids, by way of a [`StateList`],
//!   which a [`Vocabulary`] makes.
//! - An [`IntervalDeserializer`] gives TextGrids and CTM files the same treatment.
//! - [`BinaryRecords`], [`BinaryMlfWriter`] and [`BinaryMlfDeserializer`] do the same for CNTK's
//!   binary MLFs.
//!
//! ```
//! let text = b"#!MLF!#\n\"*/one.lab\"\n0 300000 sil -12.5 <s>\n300000 900000 ah\n.\n";
//! let entries = framefeed_mlf::parse(text)?;
//!
//! let labels = entries[0].labels();
//! assert_eq!(&*entries[0].pattern, b"*/one.lab");
//! assert_eq!((&*labels[0].name, labels[0].end, labels[0].score), (&b"sil"[..], Some(300_000.0), Some(-12.5)));
//! assert_eq!(&*labels[0].auxiliary[0].name, b"<s>");
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod binary;
mod classify;
mod deserializer;
mod doubts;
mod folder;
mod intervals;
mod line;
mod model;
mod options;
mod parser;
mod pattern;
mod plain_line;
mod scan;
mod structure;
mod timing;
mod vocabulary;
mod writer;

pub use binary::{BinaryMlfDeserializer, BinaryMlfVersion, BinaryMlfWriter, BinaryRecord, BinaryRecords};
pub use deserializer::MlfDeserializer;
pub use folder::is_label_file;
pub use framefeed_text::{StateList, States};
pub use intervals::{IntervalDeserializer, IntervalFormat};
pub use model::{Auxiliary, Body, Entry, Label};
pub use options::MlfOptions;
pub use parser::{entries, parse, parse_labels};
pub use pattern::matches;
pub use timing::TimeUnit;
pub use vocabulary::Vocabulary;
pub use writer::MlfWriter;
