//! How long the sequences are.

use std::fmt::{self, Formatter};

use serde::Serialize;

const MAX_BINS: u32 = 12;
const BAR_WIDTH: usize = 40;

#[derive(Serialize)]
pub(super) struct LengthSummary {
    pub(super) min: u32,
    pub(super) median: u32,
    pub(super) max: u32,
    histogram: Vec<Bin>,
}

/// Both ends are included.
#[derive(Serialize)]
struct Bin {
    from: u32,
    to: u32,
    sequences: usize,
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

    /// `shown` gives a length in the `unit`.
    pub(super) fn write(
        &self,
        f: &mut Formatter<'_>,
        unit: &str,
        shown: impl Fn(u32) -> String,
    ) -> fmt::Result {
        let [min, median, max] = [self.min, self.median, self.max].map(&shown);
        writeln!(f, "Lengths    {min} to {max} {unit}, median {median}")?;
        let most = self.histogram.iter().map(|bin| bin.sequences).max().unwrap_or(1);
        let digits = self.histogram.last().map_or(0, |last| shown(last.to).len());
        for bin in &self.histogram {
            let (from, to) = (shown(bin.from), shown(bin.to));
            let bar = "#".repeat((bin.sequences * BAR_WIDTH).div_ceil(most));
            let line = format!("  {from:>digits$} to {to:>digits$} {:>8} {bar}", bin.sequences);
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
