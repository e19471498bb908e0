//! Lines of a key and a value, as in every file of a Kaldi data directory.

use framefeed_core::{Error, Result};
use framefeed_io::files::StampedFile;
use framefeed_io::keys::KeyMap;
use framefeed_io::{Index, Io};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::rows::{Rows, checked};

#[derive(Serialize, Deserialize)]
pub(crate) struct KeyedLines {
    /// The first line of each key.
    pub(crate) rows: Rows,
    /// `None` if the rows are sorted by key, as Kaldi demands, and are then searched by halves.
    by_key: Option<KeyMap>,
    pub(crate) warnings: Vec<Error>,
}

fn split(line: &[u8]) -> (&[u8], &[u8]) {
    let (key, value) = line.split_at(memchr::memchr2(b' ', b'\t', line).unwrap_or(line.len()));
    (key, value.trim_ascii_start())
}

/// Whether a line starts with a word of nothing but `#`. Any other word may be a key.
pub(crate) fn is_keyless_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") && split(line).0.iter().all(|&byte| byte == b'#')
}

/// A table of the first row of each key, and the rows that repeat one.
fn hashed(rows: &Rows) -> (KeyMap, Vec<usize>) {
    let mut by_key = KeyMap::default();
    let is_repeat = |&row: &usize| by_key.insert_with(|row| split(rows.get(row)).0, row).is_some();
    let repeats = (0..rows.len()).filter(is_repeat).collect();
    (by_key, repeats)
}

impl KeyedLines {
    pub(crate) fn read(file: StampedFile) -> Result<Self> {
        Self::new(Rows::read(file)?)
    }

    /// As [`read`](Self::read), by way of the index cache. If it `is_shuffled`, it is prepared for any order.
    pub(crate) fn cached(io: &Io, file: &StampedFile, is_shuffled: bool) -> Result<Self> {
        let prepare = |lines: Self| if is_shuffled { lines.for_any_order() } else { lines };
        let read = || Self::read(file.clone()).map(prepare);
        io.get_or_scan_stamped(&("keyed lines", is_shuffled, file), read, |_| Vec::new())
    }

    pub(crate) fn new(text: Rows) -> Result<Self> {
        let mut rows = text.with_lines_except(is_keyless_comment)?;
        let key = |row: usize| split(rows.get(row)).0;
        if (1..rows.len()).into_par_iter().all(|row| key(row - 1) < key(row)) {
            return Ok(Self { rows, by_key: None, warnings: Vec::new() });
        }
        let (mut by_key, repeats) = hashed(&rows);
        let warnings =
            repeats.iter().map(|&row| Index::repeated_key(key(row)).at(rows.locate(row))).collect();
        if !repeats.is_empty() {
            rows.retain(|row| repeats.binary_search(&row).is_err());
            by_key = hashed(&rows).0;
        }
        Ok(Self { rows, by_key: Some(by_key), warnings })
    }

    pub(crate) fn is_sorted(&self) -> bool {
        self.by_key.is_none()
    }

    /// Prepares for keys that are asked for in no order. A search by halves would then wait for memory at each step.
    fn for_any_order(mut self) -> Self {
        self.by_key.get_or_insert_with(|| hashed(&self.rows).0);
        self
    }

    /// Its warnings, if it is a file of `segments`, in which a cut through the last time would go unseen.
    pub(crate) fn warnings_as_segments(&self) -> Vec<Error> {
        let may_be_cut = framefeed_io::files::stops_in_a_number(&self.rows.text);
        let cut = may_be_cut.then(|| Index::open_last_line().in_file(self.rows.path()));
        self.warnings.iter().cloned().chain(cut).collect()
    }

    pub(crate) fn key(&self, row: usize) -> &[u8] {
        split(self.rows.get(row)).0
    }

    /// What follows the key.
    pub(crate) fn value(&self, row: usize) -> &[u8] {
        split(self.rows.get(row)).1
    }

    /// The whole line, for a file whose lines are short.
    pub(crate) fn line(&self, row: usize) -> Result<&[u8]> {
        checked(self.rows.get(row))
    }

    /// The row of `key`. The files of a directory mostly have the same keys, so `guess` is tried first.
    pub(crate) fn find(&self, key: &[u8], guess: usize) -> Option<usize> {
        self.search(|row| self.key(row), key, guess)
    }

    fn search<'a>(&self, key_at: impl Fn(usize) -> &'a [u8], key: &[u8], guess: usize) -> Option<usize> {
        if guess < self.rows.len() && key_at(guess) == key {
            return Some(guess);
        }
        if let Some(by_key) = &self.by_key {
            return by_key.get_with(key_at, key);
        }
        let mut rows = 0..self.rows.len();
        while !rows.is_empty() {
            let middle = rows.start.midpoint(rows.end);
            match key_at(middle).cmp(key) {
                std::cmp::Ordering::Less => rows.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => rows.end = middle,
            }
        }
        None
    }

    pub(crate) fn get(&self, key: &[u8], guess: usize) -> Option<&[u8]> {
        self.find(key, guess).map(|row| self.value(row))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_key_in_any_order_is_found_by_looking_at_two_lines() {
        const LINES: usize = 5000;
        for step in [1, 1237] {
            let text: String = (0..LINES).map(|row| format!("u{:04} x\n", row * step % LINES)).collect();
            let lines = KeyedLines::new(Rows::of_text("text".into(), text.into())).unwrap();
            assert_eq!(lines.is_sorted(), step == 1);
            let (lines, looks) = (lines.for_any_order(), Cell::new(0));
            let key_at = |row| {
                looks.set(looks.get() + 1);
                lines.key(row)
            };
            (0..LINES).for_each(|row| assert_eq!(lines.search(key_at, lines.key(row), 0), Some(row)));
            assert!(looks.get() <= 2 * LINES);
        }
    }
}
