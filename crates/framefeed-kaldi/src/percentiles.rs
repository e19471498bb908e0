//! `CM`, Kaldi's usual compression of features: one byte a value, stored column by column.
//!
//! A byte places its value between two of its column's percentiles 0, 25, 75 and 100. Decoding
//! works on tiles of 8 × 8 bytes, which are transposed while they are still small.

use std::hint::select_unpredictable;
use std::ops::Range;

use framefeed_core::{Bytes, Decoder, Error, ErrorKind, Result, simd};

use crate::Header;
use crate::part::ObjectPart;

const TILE: usize = 8;
/// Kaldi's constant for 1 / 65535.
const PERCENTILE_STEP: f32 = 1.525_902_2e-5;
/// The bytes that stand for the four percentiles.
const KNOTS: [f32; 4] = [0.0, 64.0, 192.0, 255.0];

/// Each percentile of [`TILE`] neighbouring columns.
type Percentiles = [[f32; TILE]; 4];

pub(crate) struct PercentileMatrix {
    groups: Vec<Percentiles>,
    /// The stored values, from the first row and column that are wanted.
    bytes: Bytes,
    stored_rows: usize,
    dim: usize,
}

fn percentile((min, range): (f32, f32), stored: u16) -> f32 {
    min + range * PERCENTILE_STEP * f32::from(stored)
}

impl PercentileMatrix {
    pub(crate) fn new(header: &Header, scale: (f32, f32), values: &Bytes, part: &ObjectPart) -> Self {
        let (stored_rows, dim) = (header.rows as usize, part.columns.len());
        let table = &values.as_chunks::<2>().0.as_chunks::<4>().0[part.columns()];
        let mut groups = vec![Percentiles::default(); dim.div_ceil(TILE)];
        for (column, stored) in table.iter().enumerate() {
            for (group, &stored) in groups[column / TILE].iter_mut().zip(stored) {
                group[column % TILE] = percentile(scale, u16::from_le_bytes(stored));
            }
        }
        let first = 8 * header.columns as usize + part.columns().start * stored_rows + part.rows().start;
        Self { groups, bytes: values.slice(first..), stored_rows, dim }
    }

    /// Eight bytes down a column. Those past its end are never used, so they may be anything.
    #[inline(always)]
    fn down_from(&self, row: usize, column: usize) -> u64 {
        let rest = self.bytes.get(column * self.stored_rows + row..).unwrap_or_default();
        match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        }
    }

    #[inline(always)]
    fn decode_tile(&self, row: usize, group: usize, out: &mut [f32], len: usize) {
        let mut tile = [0; TILE];
        for (lane, column) in tile.iter_mut().enumerate() {
            *column = self.down_from(row, group * TILE + lane);
        }
        transpose(&mut tile);
        let (percentiles, lanes) = (&self.groups[group], TILE.min(self.dim - group * TILE));
        for (row, bytes) in tile.iter().enumerate().take(len) {
            let out = &mut out[row * self.dim + group * TILE..];
            match out.first_chunk_mut() {
                Some(out) if self.dim >= TILE => *out = expand(bytes.to_le_bytes(), percentiles),
                _ => expand_some(bytes.to_le_bytes(), percentiles, &mut out[..lanes]),
            }
        }
    }
}

impl Decoder for PercentileMatrix {
    fn decode(&self, rows: Range<usize>, out: &mut [f32]) {
        simd::vectorized(
            #[inline(always)]
            || {
                for (row, out) in rows.clone().step_by(TILE).zip(out.chunks_mut(TILE * self.dim)) {
                    // A short last group spills into the next row, which the first group then overwrites.
                    for group in (0..self.groups.len()).rev() {
                        self.decode_tile(row, group, out, TILE.min(rows.end - row));
                    }
                }
            },
        );
    }
}

/// Out of line, or the compiler merges it with the whole store into one call to `memcpy`.
#[cold]
#[inline(never)]
fn expand_some(bytes: [u8; TILE], percentiles: &Percentiles, out: &mut [f32]) {
    out.copy_from_slice(&expand(bytes, percentiles)[..out.len()]);
}

#[inline(always)]
fn transpose(tile: &mut [u64; TILE]) {
    for (apart, mask) in [(1, 0x00FF_00FF_00FF_00FF), (2, 0x0000_FFFF_0000_FFFF), (4, 0x0000_0000_FFFF_FFFF)]
    {
        for upper in 0..TILE {
            if upper & apart == 0 {
                let swapped = (tile[upper] >> (8 * apart) ^ tile[upper + apart]) & mask;
                tile[upper] ^= swapped << (8 * apart);
                tile[upper + apart] ^= swapped;
            }
        }
    }
}

#[inline(always)]
fn expand(bytes: [u8; TILE], [p0, p25, p75, p100]: &Percentiles) -> [f32; TILE] {
    let mut values = [0.0; TILE];
    for lane in 0..TILE {
        let byte = f32::from(bytes[lane]);
        // As signs these stay one vector instruction each; comparisons get narrowed to bytes and back.
        let (bottom, top) =
            ((byte - (KNOTS[1] + 0.5)).is_sign_negative(), (KNOTS[2] + 0.5 - byte).is_sign_negative());
        let pick = |first: f32, second: f32, third: f32| {
            select_unpredictable(top, third, select_unpredictable(bottom, first, second))
        };
        let (low, high) = (pick(p0[lane], p25[lane], p75[lane]), pick(p25[lane], p75[lane], p100[lane]));
        let rise = (high - low) * (byte - pick(KNOTS[0], KNOTS[1], KNOTS[2]));
        let step =
            select_unpredictable(top, 1.0 / 63.0, select_unpredictable(bottom, 1.0 / 64.0, 1.0 / 128.0));
        // The last two operations are in f64, as in Kaldi; in f32 they would change the last bits.
        values[lane] = (f64::from(low) + f64::from(rise) * step) as f32;
    }
    values
}

/// Appends all of a `CM` object that follows its token. `values` is row-major and not empty.
pub(crate) fn compress(values: &[f32], dim: usize, out: &mut Vec<u8>) -> Result<()> {
    let (min, max) = values.iter().fold((f32::MAX, f32::MIN), |(min, max), &x| (min.min(x), max.max(x)));
    let range = if max > min { max - min } else { 1.0 + min.abs() };
    // Decoding multiplies a part of the range by up to 128.
    if !(range * 256.0).is_finite() || values.iter().any(|value| !value.is_finite()) {
        return Err(Error::new(ErrorKind::NotFinite, "NaN, infinite or huge values cannot be compressed"));
    }
    let rows = values.len() / dim;
    out.extend([min.to_le_bytes(), range.to_le_bytes(), (rows as u32).to_le_bytes()].as_flattened());
    out.extend((dim as u32).to_le_bytes());
    let mut bytes = Vec::with_capacity(values.len());
    for column in 0..dim {
        let column = || values[column..].iter().step_by(dim).copied();
        let mut sorted: Vec<f32> = column().collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let (mut knots, mut least) = ([0.0; 4], 0);
        for (knot, rank) in [0, rows / 4, 3 * rows / 4, rows - 1].into_iter().enumerate() {
            // Percentiles must rise, even in a constant column.
            let stored = ((sorted[rank] - min) / range * 65535.0).round() as u16;
            let stored = stored.clamp(least, 65532 + knot as u16);
            least = stored.saturating_add(1);
            out.extend(stored.to_le_bytes());
            knots[knot] = percentile((min, range), stored);
        }
        bytes.extend(column().map(|value| {
            let piece = usize::from(value > knots[1]) + usize::from(value > knots[2]);
            let share = ((value - knots[piece]) / (knots[piece + 1] - knots[piece])).clamp(0.0, 1.0);
            (KNOTS[piece] + share * (KNOTS[piece + 1] - KNOTS[piece])).round() as u8
        }));
    }
    out.extend(bytes);
    Ok(())
}
