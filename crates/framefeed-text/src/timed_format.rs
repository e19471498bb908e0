//! Files that tell who speaks when, or what is said, as the supervisions of recordings.

use std::path::Path;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::files::{self, Lines, remote};

use crate::turns::TimedRecording;
use crate::{ctm, rttm, stm, subtitles, textgrid};

/// A format of timed text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimedFormat {
    /// NIST's turns of speakers.
    Rttm,
    /// NIST's stretches that count.
    Uem,
    /// NIST's transcripts of turns.
    Stm,
    /// NIST's words with their times.
    Ctm,
    /// SRT or WebVTT.
    Subtitles,
    /// Praat's tiers.
    TextGrid,
}

const NO_BREAK: &str = "\u{A0}";

const EXTENSIONS: [(&str, TimedFormat); 8] = [
    ("stm", TimedFormat::Stm),
    ("rttm", TimedFormat::Rttm),
    ("vtt", TimedFormat::Subtitles),
    ("webvtt", TimedFormat::Subtitles),
    ("srt", TimedFormat::Subtitles),
    ("textgrid", TimedFormat::TextGrid),
    ("ctm", TimedFormat::Ctm),
    ("uem", TimedFormat::Uem),
];

impl TimedFormat {
    /// The format that a file's name ends in, before any `.gz` or `.txt`, and what stands before that ending. Kaldi's
    /// recipes call a file just `rttm` or `stm`.
    pub fn of_name(path: &Path) -> Option<(Self, &[u8])> {
        let name = remote::without_query(path).file_name()?.as_encoded_bytes();
        let name = ["gz", "txt"].iter().fold(name, |name, ending| before(name, ending).unwrap_or(name));
        EXTENSIONS.iter().find_map(|&(ending, format)| Some((format, before(name, ending)?)))
    }

    /// The format that a text shows by its start.
    pub fn of_text(text: &[u8]) -> Option<Self> {
        match () {
            () if textgrid::is_textgrid(text) => Some(Self::TextGrid),
            () if subtitles::are_subtitles(text) => Some(Self::Subtitles),
            () => rttm::is_rttm(text).then_some(Self::Rttm),
        }
    }

    /// The error for a file whose format neither its name nor its text tells.
    pub fn unknown(text: &[u8]) -> Error {
        let start = Lines::new(text).next().map_or_else(|| "nothing".into(), |line| quoted(line.text));
        let found =
            files::recognize(text).map_or_else(|| format!("starts with {start}"), |own| format!("is {own}"));
        Error::new(ErrorKind::WrongKind, format!("expected timed text, but this {found}"))
            .note("its name must end in .rttm, .stm, .ctm, .srt, .vtt or .TextGrid")
    }

    /// Whether its lines name their recordings. Otherwise a file is of one.
    pub fn names_recordings(self) -> bool {
        !matches!(self, Self::Subtitles | Self::TextGrid)
    }

    /// The recordings in `text`, which is UTF-8. Of a TextGrid only the `tiers` are read, if any are named.
    ///
    /// ```
    /// # use framefeed_text::TimedFormat;
    /// let calls = TimedFormat::Stm.parse(b"call A ann 0.5 2 { ok / okay } then\n", &[])?;
    /// let turn = &calls[0].turns[0].supervision;
    /// assert_eq!((&*calls[0].name, turn.speaker(), turn.text()), (&b"call"[..], Some("ann"), Some("ok then")));
    /// # Ok::<(), framefeed_core::Error>(())
    /// ```
    pub fn parse(self, text: &[u8], tiers: &[String]) -> Result<Vec<TimedRecording>> {
        let of_one = |turns| vec![TimedRecording { turns, ..TimedRecording::default() }];
        // A line that is pasted from a document may have spaces that do not break between its columns.
        let spaced =
            (self.names_recordings() && text.contains_str(NO_BREAK)).then(|| text.replace(NO_BREAK, " "));
        let text = spaced.as_deref().unwrap_or(text);
        match self {
            Self::Rttm => rttm::turns(text),
            Self::Uem => rttm::regions(text),
            Self::Stm => stm::turns(text),
            Self::Ctm => ctm::turns(text),
            Self::Subtitles => subtitles::turns(text).map(of_one),
            Self::TextGrid => textgrid::turns(text, tiers).map(of_one),
        }
    }
}

/// What stands before a name's last dot, if `ending` follows it. It is empty if `ending` is the whole name.
fn before<'a>(name: &'a [u8], ending: &str) -> Option<&'a [u8]> {
    let (start, own) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    let stem = if start.is_empty() { start } else { start.strip_suffix(b".")? };
    own.eq_ignore_ascii_case(ending.as_bytes()).then_some(stem)
}
