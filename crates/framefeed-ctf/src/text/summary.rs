use bstr::BString;
use framefeed_core::Result;
use framefeed_io::files::{Lines, parse_word, words};
use indexmap::IndexMap;

use super::line::{self, CtfLine, Grouper};

/// What a CTF file holds, found without declaring any stream. Values are counted, not checked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CtfSummary {
    /// Whether the file has sequence ids. Without them, every line is a sequence.
    pub has_ids: bool,
    /// The number of sequences.
    pub sequences: u64,
    /// The fields, in the order in which they first occur.
    pub fields: Vec<CtfField>,
}

/// A field of a [`CtfSummary`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CtfField {
    /// The name after `|`.
    pub name: BString,
    /// The number of samples.
    pub samples: u64,
    /// The fewest values in a sample.
    pub min_values: usize,
    /// The most values in a sample.
    pub max_values: usize,
    /// The largest index, if there are `index:value` pairs and so the field is sparse.
    pub max_index: Option<u64>,
}

impl CtfSummary {
    /// Goes through the text of a file.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let has_ids = line::has_ids(text)?;
        let (mut grouper, mut sequences, mut fields) = (Grouper::new(has_ids), 0, IndexMap::new());
        for line in Lines::new(text).map(|line| CtfLine::new(line.text)).filter(|line| !line.is_comment()) {
            sequences += u64::from(grouper.starts(&line));
            for (name, values) in line.samples() {
                fields.entry(name).or_insert_with(|| CtfField::new(name)).count(values);
            }
        }
        Ok(Self { has_ids, sequences, fields: fields.into_values().collect() })
    }
}

impl CtfField {
    fn new(name: &[u8]) -> Self {
        Self { name: name.into(), samples: 0, min_values: usize::MAX, max_values: 0, max_index: None }
    }

    fn count(&mut self, values: &[u8]) {
        let index = |word: &[u8]| parse_word(&word[..memchr::memchr(b':', word)?]);
        let count = words(values).count();
        self.samples += 1;
        (self.min_values, self.max_values) = (self.min_values.min(count), self.max_values.max(count));
        if values.contains(&b':') {
            self.max_index = self.max_index.max(words(values).filter_map(index).max());
        }
    }
}
