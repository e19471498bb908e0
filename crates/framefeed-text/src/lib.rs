//! Transcripts and alignments: tokenizers, state lists, Praat's TextGrids, and CTM files.
//!
//! - A [`Tokenizer`] turns text into class ids, and those back into text.
//! - [`textgrid`] and [`ctm`] parse alignments into [`Interval`]s.
//! - A [`StateList`] gives the names of classes their ids.
//!
//! ```
//! let text = b"u1 1 0.00 0.25 sil\nu1 1 0.25 0.50 yes 0.98\n";
//! let lines = framefeed_io::files::Lines::new(text);
//! let words = framefeed_text::ctm::intervals(lines, None)?;
//! assert_eq!((&*words[1].name, words[1].start, words[1].end), (&b"yes"[..], 0.25, 0.75));
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

pub mod ctm;
mod interval;
pub mod quoting;
mod states;
pub mod textgrid;
mod tokenizer;

pub use interval::Interval;
pub use states::{StateList, States};
pub use tokenizer::{Token, Tokenizer, TokenizerKind, TokenizerOptions, Unit, needs_states, own_id};
