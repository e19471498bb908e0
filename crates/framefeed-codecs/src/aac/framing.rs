//! How a channel's packet is divided into blocks and bands, and the windows of those blocks.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::LazyLock;

use super::PACKET;
use super::tables::Bands;
use crate::Fault;
use crate::bits::Bits;
use crate::fault::require;
use crate::lapped::sine_weight;

const SHORT: usize = PACKET / 8;
/// There are at most 51 long bands, or 15 short ones in each of 8 groups.
pub(super) const MOST_BANDS: usize = 128;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Sequence {
    #[default]
    Long,
    BeforeShort,
    Short,
    AfterShort,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Framing {
    sequence: Sequence,
    /// Whether its windows fall as one derived from Kaiser's and Bessel's does, not as a sine.
    is_kaiser: bool,
    /// The first line of each band that a block could have, and the end of the last.
    pub edges: &'static [u16],
    /// The bands that are coded.
    pub bands: usize,
    /// Blocks in a *group* share their scale factors. This has the first of each, and the end of the last.
    group_edges: [u8; 9],
    pub groups: usize,
}

impl Framing {
    pub fn read(bits: &mut Bits, table: &Bands) -> Result<Self, Fault> {
        const SEQUENCES: [Sequence; 4] =
            [Sequence::Long, Sequence::BeforeShort, Sequence::Short, Sequence::AfterShort];
        let (sequence, is_kaiser) = (SEQUENCES[bits.unsigned(3) as usize % 4], bits.flag());
        let mut framing = Self { sequence, is_kaiser, groups: 1, ..Self::default() };
        framing.group_edges[1] = 1;
        if framing.is_short() {
            (framing.edges, framing.bands) = (table.short, bits.unsigned(4) as usize);
            for end in 2..=8 {
                framing.groups += usize::from(!bits.flag());
                framing.group_edges[framing.groups] = end;
            }
        } else {
            (framing.edges, framing.bands) = (table.long, bits.unsigned(6) as usize);
            require(!bits.flag(), "it uses a prediction that AAC-LC does not have")?;
        }
        require(framing.bands < framing.edges.len(), "it has more bands than its rate")?;
        Ok(framing)
    }

    pub fn is_short(&self) -> bool {
        self.sequence == Sequence::Short
    }

    #[inline(always)]
    pub fn block_len(&self) -> usize {
        if self.is_short() { SHORT } else { PACKET }
    }

    /// The blocks of a group.
    #[inline(always)]
    pub fn blocks(&self, group: usize) -> Range<usize> {
        self.group_edges[group].into()..self.group_edges[group + 1].into()
    }

    /// Where a band of a block lies in the packet's spectrum.
    #[inline(always)]
    pub fn lines(&self, block: usize, band: usize) -> Range<usize> {
        block * SHORT + usize::from(self.edges[band])..block * SHORT + usize::from(self.edges[band + 1])
    }

    /// The slope between the `last` block and one of its own. If the two disagree it is short, as in FFmpeg.
    pub fn slope_after(&self, last: &Self) -> &'static [f32] {
        static SLOPES: [[LazyLock<Vec<f32>>; 2]; 2] = [
            [LazyLock::new(|| sine_slope(SHORT)), LazyLock::new(|| kaiser_slope(SHORT, 6.0))],
            [LazyLock::new(|| sine_slope(PACKET)), LazyLock::new(|| kaiser_slope(PACKET, 4.0))],
        ];
        let is_long = matches!(last.sequence, Sequence::Long | Sequence::AfterShort)
            && matches!(self.sequence, Sequence::Long | Sequence::BeforeShort);
        &SLOPES[usize::from(is_long)][usize::from(last.is_kaiser)]
    }
}

fn sine_slope(len: usize) -> Vec<f32> {
    (0..len).map(|at| sine_weight(at, len) as f32).collect()
}

/// Its squares are the running sum of a Kaiser window.
fn kaiser_slope(len: usize, alpha: f64) -> Vec<f32> {
    let kaiser = |at: usize| {
        let square = (PI * alpha / len as f64).powi(2) * (at * (len - at)) as f64;
        (1..50).rfold(1.0, |sum, power| 1.0 + sum * square / f64::from(power * power))
    };
    let running = |sum: &mut f64, at| {
        *sum += kaiser(at);
        Some(*sum)
    };
    let sums: Vec<f64> = (0..=len).scan(0.0, running).collect();
    sums[..len].iter().map(|sum| (sum / sums[len]).sqrt() as f32).collect()
}
