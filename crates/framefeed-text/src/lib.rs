//! Transcripts and alignments: tokenizers, state lists, and the formats of timed text.
//!
//! - A [`Tokenizer`] turns text into class ids, and those back into text.
//! - [`clean`] brings texts into one spelling, and a [`Template`] makes one text of several fields.
//! - [`textgrid`] and [`ctm`] parse alignments into [`Interval`]s.
//! - A [`TimedFormat`] parses those, RTTM, UEM, STM, SRT and WebVTT into the [`Turn`]s of recordings.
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

mod clean;
mod columns;
pub mod ctm;
mod interval;
pub mod quoting;
mod rttm;
mod states;
mod stm;
mod subtitles;
mod template;
pub mod textgrid;
mod timed_format;
mod tokenizer;
mod turns;

pub use clean::{Clean, clean};
pub use interval::Interval;
pub use states::{StateList, States};
pub use template::{MarkedText, Slot, Template};
pub use timed_format::TimedFormat;
pub use tokenizer::{
    Token, Tokenizer, TokenizerKind, TokenizerOptions, Unit, WhisperTokenizer, needs_states, own_id,
};
pub use turns::{TimedRecording, Turn};
