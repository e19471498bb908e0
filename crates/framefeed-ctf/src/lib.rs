//! CNTK's text format, CTF, and its binary format, CBF.
//!
//! - [`CtfDeserializer`] and [`CbfDeserializer`] serve any number of a file's fields as streams.
//! - [`CtfSummary`] and [`CbfHeader`] tell which fields a file has.
//!
//! ```
//! use framefeed_io::{Deserializer, files::InputFiles};
//! use framefeed_ctf::{CtfDeserializer, CtfOptions, CtfStream};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let path = folder.path().join("train.ctf");
//! std::fs::write(&path, "7 |x 1 2 |y 3:1\n7 |x 3 4\n")?;
//!
//! let streams = [CtfStream::dense("features", 2).field("x"), CtfStream::sparse("y", 5)];
//! let corpus = CtfDeserializer::open(&streams, &CtfOptions::new(InputFiles::new("", path)))?;
//! let sequence = corpus.read(corpus.find(b"7").unwrap())?;
//! assert_eq!((sequence[0].len(), sequence[1].len()), (2, 1));
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod binary;
mod fields;
mod indexer;
mod text;

pub use binary::{CbfDeserializer, CbfField, CbfHeader, CbfStream};
pub use text::{CtfDeserializer, CtfField, CtfOptions, CtfStream, CtfSummary};
