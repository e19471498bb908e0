//! Lines of a key and a value, as in every file of a Kaldi data directory.

use framefeed_core::{Error, Result};
use framefeed_io::files::{Line, StampedFile};
use framefeed_io::{Index, MappedVec};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::rows::Rows;

#[derive(Serialize, Deserialize)]
pub(crate) struct KeyedLines {
    /// Without the later lines of a key.
    pub(crate) rows: Rows,
    /// The rows in the order of their keys. It is empty if that is their own order, as Kaldi demands.
    sorted: MappedVec<u32>,
    pub(crate) warnings: Vec<Error>,
}

fn split(line: &[u8]) -> (&[u8], &[u8]) {
    let (key, value) = line.split_at(memchr::memchr2(b' ', b'\t', line).unwrap_or(line.len()));
    (key, value.trim_ascii_start())
}

/// The rows by key, and among equal keys by place. Empty if no two are out of order or equal.
fn order(rows: &Rows) -> MappedVec<u32> {
    let key = |row: u32| split(rows.get(row as usize)).0;
    if (1..rows.len() as u32).into_par_iter().all(|row| key(row - 1) < key(row)) {
        return MappedVec::default();
    }
    let mut sorted: MappedVec<u32> = (0..rows.len() as u32).collect();
    sorted.as_mut_slice().par_sort_unstable_by_key(|&row| (key(row), row));
    sorted
}

impl KeyedLines {
    pub(crate) fn read(file: StampedFile) -> Result<Self> {
        Self::new(Rows::read(file)?)
    }

    pub(crate) fn new(text: Rows) -> Result<Self> {
        let mut rows = text.with_lines()?;
        let (mut sorted, key) = (order(&rows), |row: u32| split(rows.get(row as usize)).0);
        let mut repeats: Vec<_> =
            sorted.windows(2).filter(|pair| key(pair[0]) == key(pair[1])).map(|pair| pair[1]).collect();
        repeats.sort_unstable();
        let warning = |&row: &u32| Index::repeated_key(key(row)).at(rows.locate(row as usize));
        let warnings: Vec<_> = repeats.iter().map(warning).collect();
        if !repeats.is_empty() {
            rows.retain(|row| repeats.binary_search(&(row as u32)).is_err());
            sorted = order(&rows);
        }
        Ok(Self { rows, sorted, warnings })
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
        let line = Line { number: 0, text: self.rows.get(row) };
        line.check().map(|()| line.text)
    }

    /// The row of `key`. The files of a directory mostly have the same keys, so `guess` is tried first.
    pub(crate) fn find(&self, key: &[u8], guess: usize) -> Option<usize> {
        if guess < self.rows.len() && self.key(guess) == key {
            return Some(guess);
        }
        let row_at = |place: usize| self.sorted.get(place).map_or(place, |&row| row as usize);
        let mut places = 0..self.rows.len();
        while !places.is_empty() {
            let middle = places.start.midpoint(places.end);
            match self.key(row_at(middle)).cmp(key) {
                std::cmp::Ordering::Less => places.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(row_at(middle)),
                std::cmp::Ordering::Greater => places.end = middle,
            }
        }
        None
    }

    pub(crate) fn get(&self, key: &[u8], guess: usize) -> Option<&[u8]> {
        self.find(key, guess).map(|row| self.value(row))
    }
}
