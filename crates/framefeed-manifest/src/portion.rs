//! The rows of a corpus that one part of a job has, where the corpus is divided by the bytes of its files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_corpus::OwnRows;

use crate::excerpt::Excerpt;
use crate::listing::Listing;

/// A stretch of one [`Input`](crate::Input), as a share of its weight.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The input.
    pub path: PathBuf,
    /// The stretch.
    pub range: Range<u64>,
    /// The weight of all of it.
    pub weight: u64,
}

impl Slice {
    /// The same share of `len` bytes or rows. Neighbouring slices get the same border.
    pub(crate) fn of(&self, len: u64) -> Range<u64> {
        let border = |at: u64| (u128::from(at) * u128::from(len) / u128::from(self.weight.max(1))) as u64;
        border(self.range.start)..border(self.range.end)
    }

    pub(crate) fn is_all(&self) -> bool {
        self.range == (0..self.weight)
    }

    fn rows_of(&self, listing: &dyn Listing) -> Result<Range<usize>> {
        let by_lines = match listing.rows().filter(|_| !self.is_all()) {
            Some(rows) => Excerpt::own_rows(rows, self)?,
            None => None,
        };
        let Range { start, end } = self.of(listing.len() as u64);
        Ok(by_lines.unwrap_or(start as usize..end as usize))
    }
}

/// What one part has of a corpus's [inputs](crate::inputs).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Portion {
    /// The number of all the inputs.
    pub inputs: usize,
    /// The place among them of its first slice.
    pub first: usize,
    /// A slice of each input from there on.
    pub slices: Vec<Slice>,
    /// Whether only those are opened, and only their rows are scanned.
    pub is_alone: bool,
}

impl Portion {
    /// The slice of a file, if no more than that need be read of it.
    pub(crate) fn slice_alone(&self, path: &Path) -> Option<&Slice> {
        let ends = self.slices.first().into_iter().chain(self.slices.last());
        ends.filter(|_| self.is_alone).find(|slice| slice.path == path && !slice.is_all())
    }

    /// Its rows in each listing. There is one listing for each input that has been opened.
    pub(crate) fn rows_of(&self, listings: &[Box<dyn Listing>]) -> Result<Vec<OwnRows>> {
        let (first, opened) = if self.is_alone { (0, self.slices.len()) } else { (self.first, self.inputs) };
        if listings.len() != opened {
            return Err(Error::config(
                "its files do not each list utterances, so they cannot be divided by bytes",
            )
            .note("with an `index_cache`, a job is divided by hours"));
        }
        let own = |(place, listing): (usize, &dyn Listing)| {
            let slice = place.checked_sub(first).and_then(|place| self.slices.get(place));
            let rows = slice.map_or(Ok(0..0), |slice| slice.rows_of(listing))?;
            Ok(OwnRows { rows, are_alone: self.is_alone })
        };
        listings.iter().map(|own| &**own).enumerate().map(own).collect()
    }
}
