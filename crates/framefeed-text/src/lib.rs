//! Transcripts and alignments: tokenizers, Praat's TextGrids, and CTM files.
//!
//! - A [`Tokenizer`] turns text into class ids, and those back into text.
//! - [`textgrid`] and [`ctm`] parse alignments into [`Interval`]s.
//! - An [`IntervalDeserializer`] serves those to framefeed as class ids, just as an MLF's labels are served.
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
mod deserializer;
mod listing;
pub mod textgrid;
mod tokenizer;

pub use deserializer::IntervalDeserializer;
pub use framefeed_mlf::{Interval, States};
pub use listing::{IntervalFormat, add_names};
pub use tokenizer::{Token, Tokenizer, TokenizerKind, TokenizerOptions, Unit, needs_states, own_id};

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result, quoted};

fn seconds(word: &[u8]) -> Result<f64> {
    let parsed = word.to_str().ok().and_then(|word| word.parse::<f64>().ok());
    parsed.filter(|seconds| seconds.is_finite()).ok_or_else(|| {
        let error = Error::malformed(format!("found {}, expected a time in seconds", quoted(word)));
        if word.contains(&b',') { error.note("write a decimal point, not a comma") } else { error }
    })
}
