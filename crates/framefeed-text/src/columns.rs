//! The lines of NIST's formats, whose columns are parted by space although people's names have spaces too.

use std::ops::Range;

use framefeed_core::{Error, Place, Result, quoted};
use framefeed_io::files::{Line, Lines, parse_word, words};
use indexmap::IndexMap;

use crate::turns::{TimedRecording, Turn};

/// The words of one line.
pub(crate) struct Columns<'a> {
    pub(crate) line: Line<'a>,
    pub(crate) words: Vec<&'a [u8]>,
}

/// The recording that a line names, and the turn that it gives, if any.
pub(crate) type NamedTurn<'a> = (&'a [u8], Result<Option<Turn>>);

/// The lines that are no comments.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let is_comment =
        |text: &[u8]| matches!(text, [b';', b';', ..] | [b'#'] | [b'#', b' ' | b'\t' | b'#', ..]);
    Lines::new(text).filter(move |line| !is_comment(line.text))
}

/// The recordings of a file, in the order of their first lines. An error of `parse` itself, which cannot tell whose
/// line it is, is the whole file's.
pub(crate) fn recordings<'a>(
    text: &'a [u8],
    mut parse: impl FnMut(&Columns<'a>) -> Result<NamedTurn<'a>>,
) -> Result<Vec<TimedRecording>> {
    let mut all = IndexMap::<_, TimedRecording>::new();
    for line in lines(text) {
        let here = |error: Error| error.at_place(Place::Line(line.number));
        line.check().map_err(here)?;
        let (name, turn) = parse(&Columns { line, words: words(line.text).collect() }).map_err(here)?;
        let new = || TimedRecording { name: name.into(), line: line.number, ..TimedRecording::default() };
        let own = all.entry(name).or_insert_with(new);
        match turn {
            Ok(turn) => own.turns.extend(turn),
            Err(fault) => _ = own.fault.get_or_insert(here(fault)),
        }
    }
    Ok(all.into_values().collect())
}

impl<'a> Columns<'a> {
    /// Some of the words, with the space between them as it stands.
    pub(crate) fn joined(&self, range: Range<usize>) -> &'a [u8] {
        let offset = |word: &[u8]| word.as_ptr().addr() - self.line.text.as_ptr().addr();
        match self.words.get(range).unwrap_or_default() {
            [] => b"",
            [only] => only,
            [first, .., last] => &self.line.text[offset(first)..offset(last) + last.len()],
        }
    }

    /// A decimal comma counts, so that the error is about that comma.
    pub(crate) fn is_number(&self, place: usize) -> bool {
        let is_one = |word: &&[u8]| {
            word.iter().any(u8::is_ascii_digit)
                && (parse_word::<f64>(word).is_some()
                    || word.iter().all(|byte| byte.is_ascii_digit() || *byte == b','))
        };
        self.words.get(place).is_some_and(is_one)
    }

    /// Where two times stand. That is the `usual` place, unless the names before them have spaces.
    pub(crate) fn times_from(&self, usual: usize) -> usize {
        const MOST_EXTRA_WORDS: usize = 16;
        let is_decimal = |place: usize| self.is_number(place) && self.words[place].contains(&b'.');
        // A channel, a speaker or the last word of a name can be a whole number.
        let is_before_times = |place: usize| {
            let first = (place..self.words.len()).find(|&own| !self.is_number(own) || is_decimal(own));
            first.is_some_and(|own| {
                own > place && is_decimal(own) && is_decimal(own + 1) && !self.is_number(own + 2)
            })
        };
        let are_times =
            |&place: &usize| self.is_number(place) && self.is_number(place + 1) && !is_before_times(place);
        (usual..usual + MOST_EXTRA_WORDS).find(are_times).unwrap_or(usual)
    }

    pub(crate) fn unexpected(&self, expected: &str) -> Error {
        Error::malformed(format!("found {}, expected `{expected}`", quoted(self.line.text)))
    }
}

/// Whether a word stands for no value.
pub(crate) fn is_blank(word: &[u8]) -> bool {
    word.eq_ignore_ascii_case(b"<NA>") || word == b"NA"
}
