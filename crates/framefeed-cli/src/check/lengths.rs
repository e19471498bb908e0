//! How long the sequences are.

use serde::Serialize;

const MAX_BINS: u32 = 12;

#[derive(Serialize)]
pub(super) struct LengthSummary {
    pub(super) min: u32,
    pub(super) median: u32,
    pub(super) max: u32,
    pub(super) histogram: Vec<Bin>,
}

/// Both ends are included.
#[derive(Serialize)]
pub(super) struct Bin {
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) sequences: usize,
}

impl LengthSummary {
    /// `None` if there are no sequences.
    pub(super) fn new(lengths: &[u32]) -> Option<Self> {
        let mut sorted = lengths.to_vec();
        sorted.sort_unstable();
        let (min, max) = (*sorted.first()?, *sorted.last()?);
        let mut round_widths = (0..9).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u32.pow(power)));
        let width = round_widths.find(|width| max / width - min / width < MAX_BINS)?;
        let bin = |number: u32| {
            let (from, to) = (number * width, number * width + width - 1);
            let sequences =
                sorted.partition_point(|&len| len <= to) - sorted.partition_point(|&len| len < from);
            Bin { from, to, sequences }
        };
        let histogram = (min / width..=max / width).map(bin).collect();
        Some(Self { min, median: sorted[sorted.len() / 2], max, histogram })
    }
}
