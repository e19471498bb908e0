//! HTK feature files and the scripts that list them.
//!
//! - [`HtkFile`] reads one file, and [`HtkWriter`] writes one.
//! - [`ScriptLine`] parses a line of a script.
//! - [`HtkDeserializer`] serves a whole corpus to framefeed.
//!
//! ```
//! use framefeed_htk::{HtkFile, HtkWriter, ParameterKind};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let path = folder.path().join("utterance.fbank");
//! let mut writer = HtkWriter::create(&path, 2, 100_000, "FBANK_K".parse()?)?;
//! writer.append(&[1.0, 2.0, 3.0, 4.0])?;
//! writer.finish()?;
//!
//! let file = HtkFile::open(&path)?;
//! assert_eq!(file.header().frames, 2);
//! assert_eq!(file.samples()?.to_vec(), [1.0, 2.0, 3.0, 4.0]);
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod checksum;
mod compression;
mod deserializer;
mod file;
mod header;
mod hints;
mod kind;
mod scan;
mod script;
mod writer;

pub use deserializer::HtkDeserializer;
pub use file::HtkFile;
pub use header::Header;
pub use hints::is_hcopy_line;
pub use kind::ParameterKind;
pub use script::ScriptLine;
pub use writer::HtkWriter;
