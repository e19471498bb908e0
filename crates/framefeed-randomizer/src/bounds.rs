//! What a batch of whole sequences may hold.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Batching;

/// The limits on one batch. A sequence is given as a *row*: its length, and then that of each bounded stream.
pub(crate) struct Bounds {
    /// The samples of a batch.
    pub(crate) size: u64,
    /// The most sequences of a batch.
    pub(crate) most: u64,
    /// Whether `size` counts the padding too.
    pub(crate) pads: bool,
    quadratic: Option<usize>,
    /// The samples of each bounded stream, always with their padding.
    pub(crate) streams: Vec<u64>,
}

/// What a batch holds so far.
#[derive(Clone, Default)]
pub(crate) struct Load {
    count: u64,
    cost: u64,
    longest: SmallVec<[u32; 4]>,
}

impl Bounds {
    pub(crate) fn new(batching: &Batching, size: u64) -> Self {
        Self {
            size,
            most: batching.most_units(size),
            pads: batching.is_bucketed(),
            quadratic: batching.quadratic,
            streams: batching.stream_bounds.iter().map(|&(_, most)| most).collect(),
        }
    }

    /// The lengths in a row.
    pub(crate) fn width(&self) -> usize {
        1 + self.streams.len()
    }

    /// Adds a sequence to `load`, and tells whether that still fits.
    pub(crate) fn add(&self, load: &mut Load, row: &[u32]) -> bool {
        load.longest.resize(row.len(), 0);
        load.longest.iter_mut().zip(row).for_each(|(longest, &len)| *longest = len.max(*longest));
        let cost = |len: u32| Batching::cost(self.quadratic, len.into());
        (load.count, load.cost) = (load.count + 1, load.cost.saturating_add(cost(row[0])));
        let cost = if self.pads { load.count.saturating_mul(cost(load.longest[0])) } else { load.cost };
        let mut streams = self.streams.iter().zip(&load.longest[1..]);
        load.count <= self.most
            && cost <= self.size
            && streams.all(|(&most, &longest)| load.count * u64::from(longest) <= most)
    }

    /// Runs that each fit in a batch. A sequence that does not is a run by itself.
    pub(crate) fn cut<'a>(&self, rows: impl Iterator<Item = &'a [u32]>) -> Vec<Range<usize>> {
        let (mut batches, mut load) = (Vec::<Range<usize>>::new(), Load::default());
        for (at, row) in rows.enumerate() {
            match (self.add(&mut load, row), batches.last_mut()) {
                (true, Some(batch)) => batch.end += 1,
                _ => {
                    batches.push(at..at + 1);
                    load = Load::default();
                    self.add(&mut load, row);
                }
            }
        }
        batches
    }
}
