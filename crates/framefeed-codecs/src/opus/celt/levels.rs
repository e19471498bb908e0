//! The level of each band, which is the binary logarithm of its amplitude, less its usual one.

use super::allocation::{Allocation, MOST_FINE_BITS};
use super::header::Header;
use super::tables::{LEVEL_ODDS, MEAN_LEVELS};
use super::{BANDS, Coverage};
use crate::bits::unfold;
use crate::opus::range::RangeDecoder;

const SILENT: f32 = -28.0;

type Table = [[f32; BANDS]; 2];

pub(super) struct Levels {
    current: Table,
    /// Those of the last two frames that were not transient, or lower ones since.
    earlier: [Table; 2],
    /// It follows the lowest levels, and rises only slowly.
    background: Table,
    /// The frames in a row that have been lost.
    pub lost: u32,
}

impl Levels {
    pub fn new() -> Self {
        Self {
            current: [[0.0; BANDS]; 2],
            earlier: [[[SILENT; BANDS]; 2]; 2],
            background: [[0.0; BANDS]; 2],
            lost: 0,
        }
    }

    /// Reads whole steps from a prediction, which goes by the lower bands and mostly by the last frame too.
    pub fn read_coarse(&mut self, range: &mut RangeDecoder, coverage: Coverage, doublings: usize) {
        const FROM_LAST_FRAME: [f32; 4] = [29_440.0, 26_112.0, 21_248.0, 16_384.0];
        const FORGOTTEN: [f32; 4] = [30_147.0, 22_282.0, 12_124.0, 6554.0];
        if coverage.channels == 1 {
            self.current[0] = std::array::from_fn(|band| self.current[0][band].max(self.current[1][band]));
        }
        let stands_alone = range.left() >= 3 && range.flag(3);
        let weights =
            if stands_alone { [0.0, 4915.0] } else { [FROM_LAST_FRAME[doublings], FORGOTTEN[doublings]] };
        let ([kept, forgotten], mut carried) = (weights.map(|weight| weight / 32_768.0), [0.0; 2]);
        for band in coverage.bands() {
            for (levels, carried) in self.current[..coverage.channels].iter_mut().zip(&mut carried) {
                let steps = match range.left() {
                    15.. => read_laplace(range, LEVEL_ODDS[doublings][usize::from(stands_alone)][band]),
                    2.. => unfold(range.symbol_of(&[2, 1, 0], 2) as i32),
                    1 => -i32::from(range.flag(1)),
                    _ => -1,
                } as f32;
                levels[band] = kept * levels[band].max(-9.0) + *carried + steps;
                *carried += steps - forgotten * steps;
            }
        }
    }

    pub fn refine(&mut self, range: &mut RangeDecoder, coverage: Coverage, allocation: &Allocation) {
        for band in coverage.bands() {
            self.add_fraction(range, coverage, band, allocation.fine_bits[band], 0);
        }
    }

    /// Each bit that the shapes have left halves the error of one more level.
    pub fn use_last_bits(&mut self, range: &mut RangeDecoder, coverage: Coverage, allocation: &Allocation) {
        for can_wait in [false, true] {
            for band in coverage.bands().filter(|&band| allocation.can_wait[band] == can_wait) {
                if range.left() >= coverage.channels as i32 && allocation.fine_bits[band] < MOST_FINE_BITS {
                    self.add_fraction(range, coverage, band, 1, allocation.fine_bits[band]);
                }
            }
        }
    }

    /// Reads so many `bits` more of a band's levels, which have `known` ones after the point.
    fn add_fraction(
        &mut self,
        range: &mut RangeDecoder,
        coverage: Coverage,
        band: usize,
        bits: i32,
        known: i32,
    ) {
        for levels in &mut self.current[..coverage.channels] {
            let centered = 2 * range.plain(bits as u32) as i32 + 1 - (1 << bits);
            levels[band] += centered as f32 / (2 << (bits + known)) as f32;
        }
    }

    pub fn silence(&mut self) {
        self.current = [[SILENT; BANDS]; 2];
    }

    /// Lowers the levels for a lost frame, but not below the background.
    pub fn fade(&mut self, coverage: Coverage, by: f32) {
        for (levels, background) in self.current[..coverage.channels].iter_mut().zip(&self.background) {
            coverage.bands().for_each(|band| levels[band] = (levels[band] - by).max(background[band]));
        }
    }

    /// With full scale at 1. The lowest level is true silence.
    pub fn amplitude(&self, channel: usize, band: usize) -> f32 {
        let level = self.current[channel][band];
        if level <= SILENT {
            0.0
        } else {
            ((level + f32::from(MEAN_LEVELS[band]) / 16.0).min(32.0) - 15.0).exp2()
        }
    }

    /// How far a band has risen above the last two frames.
    pub fn rise(&self, channels: usize, channel: usize, band: usize) -> f32 {
        let before = |table: &Table| {
            if channels == 1 { table[0][band].max(table[1][band]) } else { table[channel][band] }
        };
        (self.current[channel][band] - before(&self.earlier[0]).min(before(&self.earlier[1]))).max(0.0)
    }

    pub fn end_frame(&mut self, header: &Header) {
        if header.coverage.channels == 1 {
            self.current[1] = self.current[0];
        }
        // After a pause that the encoder has left out, the background may have changed at once.
        let growth =
            if std::mem::take(&mut self.lost) < 10 { 0.001 * (1 << header.doublings) as f32 } else { 1.0 };
        let [last, second_last] = &mut self.earlier;
        for (channel, band) in (0..2).flat_map(|channel| (0..BANDS).map(move |band| (channel, band))) {
            let (level, background) = (&mut self.current[channel][band], &mut self.background[channel][band]);
            let (last, second_last) = (&mut last[channel][band], &mut second_last[channel][band]);
            if header.is_transient {
                *last = last.min(*level);
            } else {
                (*second_last, *last, *background) = (*last, *level, (*background + growth).min(*level));
            }
            if !header.coverage.bands().contains(&band) {
                (*level, *last, *second_last) = (0.0, SILENT, SILENT);
            }
        }
    }
}

/// A number whose chances fall by a constant factor on both sides of zero, down to one share in 2¹⁵.
fn read_laplace(range: &mut RangeDecoder, [zero, decay]: [u8; 2]) -> i32 {
    const TOTAL: u32 = 1 << 15;
    let (zero, decay) = (u32::from(zero) << 7, u32::from(decay) << 6);
    range.by_shares(TOTAL, |share| {
        if share < zero {
            return (0, 0, zero);
        }
        let (mut magnitude, mut first, mut count) =
            (1, zero, (((TOTAL - 32 - zero) * (16_384 - decay)) >> 15) + 1);
        while count > 1 && share >= first + 2 * count {
            (magnitude, first, count) =
                (magnitude + 1, first + 2 * count, (((2 * count - 2) * decay) >> 15) + 1);
        }
        let skipped = if count == 1 { (share - first) / 2 } else { 0 };
        let (magnitude, first) = ((magnitude + skipped) as i32, first + 2 * skipped);
        let (number, first) =
            if share < first + count { (-magnitude, first) } else { (magnitude, first + count) };
        (number, first, count.min(TOTAL - first))
    })
}
