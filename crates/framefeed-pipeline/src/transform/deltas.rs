//! Differences over time.

use std::ops::Range;

use derive_setters::Setters;
use framefeed_core::{Error, Result, simd};
use serde::{Deserialize, Serialize};

const MAX_ORDER: usize = 8;
const MAX_WINDOW: usize = 64;

/// Whose differences to reproduce. They agree, but for rounding, away from a sequence's edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeltaFormula {
    /// Each order is the regression over the order before it, whose edges repeat.
    #[default]
    Htk,
    /// Each order is one filter over the static frames, whose edges repeat.
    Kaldi,
}

/// Appends differences over time to each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Setters)]
#[non_exhaustive]
pub struct Deltas {
    /// 1 for deltas, 2 for accelerations too, and so on.
    pub order: usize,
    /// The frames on each side that one difference takes in. Default: 2.
    pub window: usize,
    /// Whose differences to reproduce. Default: HTK's.
    pub formula: DeltaFormula,
}

impl Deltas {
    /// Differences up to `order`.
    pub fn new(order: usize) -> Self {
        Self { order, window: 2, formula: DeltaFormula::default() }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.order > MAX_ORDER || !(1..=MAX_WINDOW).contains(&self.window) {
            let Self { order, window, .. } = self;
            return Err(Error::config(format!(
                "deltas is {order} and delta_window {window}; the limits are {MAX_ORDER}, and 1 to {MAX_WINDOW}"
            )));
        }
        Ok(())
    }

    /// The frames that the differences of `rows` depend on, in a sequence of `len`.
    pub(crate) fn reach(&self, rows: &Range<usize>, len: usize) -> Range<usize> {
        self.widen(rows, self.order, len)
    }

    fn widen(&self, rows: &Range<usize>, orders: usize, len: usize) -> Range<usize> {
        rows.start.saturating_sub(orders * self.window)..len.min(rows.end + orders * self.window)
    }

    /// Twice the sum of the squared distances in the window.
    fn denominator(&self) -> f32 {
        (1..=self.window).map(|distance| 2 * distance * distance).sum::<usize>() as f32
    }

    /// For each order, Kaldi's filter over the static frames.
    pub(crate) fn filters(&self) -> Vec<Vec<f32>> {
        let widen = |before: &Vec<f32>| {
            let mut taps = vec![0.0; before.len() + 2 * self.window];
            for shift in 0..=2 * self.window {
                let weight = shift as f32 - self.window as f32;
                taps[shift..].iter_mut().zip(before).for_each(|(tap, before)| *tap += weight * before);
            }
            let scale = (1.0 / f64::from(self.denominator())) as f32;
            Some(taps.into_iter().map(|tap| tap * scale).collect())
        };
        std::iter::successors(Some(vec![1.0]), widen).take(self.order + 1).collect()
    }

    /// Writes `rows` with their differences to `out`.
    ///
    /// `levels[0]` holds the static frames of their [`reach`](Self::reach); both are overwritten.
    pub(crate) fn append(
        &self,
        filters: &[Vec<f32>],
        rows: Range<usize>,
        len: usize,
        [level, next]: &mut [Vec<f32>; 2],
        out: &mut [f32],
    ) {
        let width = out.len() / rows.len();
        let dim = width / (self.order + 1);
        simd::vectorized(
            #[inline(always)]
            || {
                let mut held = self.reach(&rows, len);
                for (order, taps) in filters.iter().enumerate() {
                    let frames = FrameRun { values: level, rows: held.clone(), dim };
                    let outputs = rows
                        .clone()
                        .zip(out.chunks_exact_mut(width).map(|frame| &mut frame[order * dim..][..dim]));
                    if self.formula == DeltaFormula::Kaldi && order > 0 {
                        outputs.for_each(|(row, out)| frames.filter(row, taps, out));
                        continue;
                    }
                    outputs.for_each(|(row, out)| out.copy_from_slice(frames.near(row, 0)));
                    if self.formula == DeltaFormula::Htk && order < self.order {
                        held = self.widen(&rows, self.order - order - 1, len);
                        next.resize(held.len() * dim, 0.0);
                        held.clone()
                            .zip(next.chunks_exact_mut(dim))
                            .for_each(|(row, out)| self.regress(&frames, row, out));
                        std::mem::swap(level, next);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn regress(&self, frames: &FrameRun<'_>, row: usize, out: &mut [f32]) {
        out.fill(0.0);
        for distance in 1..=self.window as isize {
            for ((sum, after), before) in
                out.iter_mut().zip(frames.near(row, distance)).zip(frames.near(row, -distance))
            {
                *sum += distance as f32 * (after - before);
            }
        }
        let denominator = self.denominator();
        out.iter_mut().for_each(|sum| *sum /= denominator);
    }
}

/// Some frames of a sequence. Those at either end repeat, which is only asked for at its edges.
struct FrameRun<'a> {
    values: &'a [f32],
    rows: Range<usize>,
    dim: usize,
}

impl FrameRun<'_> {
    #[inline(always)]
    fn near(&self, row: usize, distance: isize) -> &[f32] {
        let row = row.saturating_add_signed(distance).clamp(self.rows.start, self.rows.end - 1);
        &self.values[(row - self.rows.start) * self.dim..][..self.dim]
    }

    #[inline(always)]
    fn filter(&self, row: usize, taps: &[f32], out: &mut [f32]) {
        out.fill(0.0);
        for (&tap, distance) in taps.iter().zip(-(taps.len() as isize / 2)..).filter(|&(&tap, _)| tap != 0.0)
        {
            out.iter_mut().zip(self.near(row, distance)).for_each(|(sum, value)| *sum += tap * value);
        }
    }
}
