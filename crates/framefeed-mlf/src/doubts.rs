//! What is valid in a label file, but may not be read as its writer meant.

use std::collections::BTreeMap;
use std::path::Path;

use framefeed_core::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    SeveralWords,
    SpacedName,
    StrayBackslash,
    DroppedLabels,
    /// A bare word opens an entry, in a file whose patterns look like file names.
    WordAfterDot,
    /// The same in a file of bare keys, where only an entry without labels is odd.
    WordBetweenDots,
    SecondDot,
    NoLastDot,
    EspsEntry,
    EmptyFile,
}

impl Doubt {
    fn warning(self) -> Error {
        let message = match self {
            Self::SeveralWords => {
                "this line has several words, and only the first is the label: write one a line"
            }
            Self::SpacedName => {
                "the name after the tab has a space, and only its first word is the label: to keep it whole, \
                 put it in quotes, or list it whole in the state list"
            }
            Self::StrayBackslash => {
                "this label matches a state only if a backslash is dropped, as HTK does: if it is another \
                 class, as in X-SAMPA, list both"
            }
            Self::DroppedLabels => {
                "most labels here are shorter than a frame and are dropped, since their times were guessed \
                 to count 100 ns: set time_unit"
            }
            Self::WordAfterDot | Self::WordBetweenDots => {
                "this word is read as the start of another entry, since the dot before it ends one: write a \
                 label that is a dot as \".\" in quotes, and put patterns in quotes too"
            }
            Self::SecondDot => {
                "this dot follows the one that ends an entry: write a label that is a dot as \".\" in quotes"
            }
            Self::EspsEntry => {
                "this `#` is read as a label, but the entry looks like an ESPS or Festival label file, whose \
                 lines are `end colour name`"
            }
            Self::EmptyFile => {
                "the label file is empty, as a failed job leaves it, and is read as having no labels"
            }
            Self::NoLastDot => "the last entry has no closing dot, so the file may have been cut short",
        };
        Error::new(
            if matches!(self, Self::WordAfterDot | Self::EspsEntry) {
                ErrorKind::Malformed
            } else {
                ErrorKind::Ambiguous
            },
            message,
        )
    }
}

/// The first line of an entry on which each doubt arose.
#[derive(Default)]
pub(crate) struct Doubts(BTreeMap<Doubt, u64>);

impl Doubts {
    pub(crate) fn note(&mut self, doubt: Doubt, line: u64) {
        self.0.entry(doubt).or_insert(line);
    }
}

/// One warning for each kind of doubt in a corpus, with the number of entries that raise it.
#[derive(Debug, Default)]
pub(crate) struct DoubtLog(BTreeMap<Doubt, (Error, usize)>);

impl DoubtLog {
    pub(crate) fn add(&mut self, doubts: Doubts, path: &Path, lines_before: u64, key: Option<&[u8]>) {
        for (doubt, line) in doubts.0 {
            let first = || {
                (key.into_iter().fold(doubt.warning().at_line(path, lines_before + line), Error::for_key), 0)
            };
            self.0.entry(doubt).or_insert_with(first).1 += 1;
        }
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Error> {
        self.0
            .values()
            .map(|(first, count)| first.clone().note(format_args!("entries with such lines: {count}")))
    }
}
