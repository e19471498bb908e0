//! Dense values as colours: time to the right, columns upwards.

use std::ops::Range;

use framefeed::{DenseSamples, Result};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::{RangedCoordf64, RangedCoordi32};
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::canvas::{Area, Canvas, INK};
use super::ticks::round_values;

/// For NaN and infinities: no colour of the scale is like it.
const NOT_FINITE: RGBColor = RGBColor(255, 0, 0);
/// The share of the values at each end that lie off the scale, so that outliers do not flatten it.
const CLIPPED: f64 = 0.005;

pub(super) struct HeatMap {
    /// The shown frames, as far as the stream has them.
    values: Vec<f64>,
    dim: usize,
    scale: Range<f64>,
    pub(super) raw: bool,
}

impl HeatMap {
    pub(super) fn new(samples: &DenseSamples, shown: Range<usize>, raw: bool) -> Self {
        let rows = shown.start.min(samples.len())..shown.end.min(samples.len());
        let (dim, raw) = (samples.dim().max(1), raw || rows.len() < 2);
        let mut values = vec![0.0; rows.len() * samples.dim()];
        samples.read_f64(rows, &mut values);
        if !raw {
            standardise(&mut values, dim);
        }
        Self { scale: scale(&values), values, dim, raw }
    }

    pub(super) fn height(&self) -> i32 {
        (self.dim * 8).clamp(64, 320) as i32
    }

    /// Draws the map into `area`, whose width stands for `frames`, and its scales on both sides.
    pub(super) fn draw(&self, canvas: &Canvas<'_>, area: &Area, frames: usize) -> Result<()> {
        for (across, x) in area.x.clone().enumerate() {
            let rows = part(across, area.x.len(), frames);
            let rows = rows.start..rows.end.min(self.values.len() / self.dim);
            for (up, y) in area.y.clone().rev().enumerate().filter(|_| !rows.is_empty()) {
                let columns = part(up, area.y.len(), self.dim);
                let cells = rows.clone().flat_map(|row| &self.values[row * self.dim..][columns.clone()]);
                let mean = cells.sum::<f64>() / (rows.len() * columns.len()) as f64;
                let share = (mean - self.scale.start) / (self.scale.end - self.scale.start);
                canvas.fill(x..x + 1, y..y + 1, if mean.is_finite() { colour(share) } else { NOT_FINITE })?;
            }
        }
        self.draw_column_axis(canvas, area)?;
        self.draw_colour_scale(canvas, area)
    }

    fn draw_column_axis(&self, canvas: &Canvas<'_>, area: &Area) -> Result<()> {
        let columns = RangedCoordi32::from(0..self.dim as i32 - 1);
        for column in if self.dim > 1 { columns.key_points(area.y.len() / 30) } else { vec![0] } {
            let y = area.y.end - ((f64::from(column) + 0.5) / self.dim as f64 * area.y.len() as f64) as i32;
            canvas.fill(area.x.start - 4..area.x.start, y - 1..y, INK)?;
            canvas.text(&column.to_string(), (area.x.start - 8, y), HPos::Right)?;
        }
        Ok(())
    }

    fn draw_colour_scale(&self, canvas: &Canvas<'_>, area: &Area) -> Result<()> {
        let bar = area.x.end + 10..area.x.end + 22;
        for (up, y) in area.y.clone().rev().enumerate() {
            canvas.fill(bar.clone(), y..y + 1, colour(up as f64 / area.y.len() as f64))?;
        }
        let scale = RangedCoordf64::from(self.scale.clone());
        for value in round_values(self.scale.clone(), (area.y.len() / 30).max(3)) {
            let y = scale.map(&value, (area.y.end - 1, area.y.start));
            let plain = (value as f32).to_string();
            let text = if plain.len() > 7 { format!("{value:.1e}") } else { plain };
            canvas.fill(bar.end..bar.end + 3, y..y + 1, INK)?;
            canvas.text(&text, (bar.end + 6, y), HPos::Left)?;
        }
        Ok(())
    }
}

/// The cells, at least one, that fall to a pixel when `cells` are spread over `pixels`.
pub(super) fn part(pixel: usize, pixels: usize, cells: usize) -> Range<usize> {
    let first = pixel * cells / pixels;
    first..((pixel + 1) * cells / pixels).max(first + 1)
}

fn colour(share: f64) -> RGBColor {
    let (red, green, blue) = colorous::VIRIDIS.eval_continuous(share.clamp(0.0, 1.0)).into_tuple();
    RGBColor(red, green, blue)
}

/// Gives each column a mean of 0 and a variance of 1. Otherwise an energy drowns the cepstra.
fn standardise(values: &mut [f64], dim: usize) {
    for column in 0..dim {
        let finite = || values[column..].iter().step_by(dim).filter(|value| value.is_finite());
        let count = finite().count().max(1) as f64;
        let mean = finite().sum::<f64>() / count;
        let deviation = (finite().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        // What is left of a constant column is rounding, which must not be magnified.
        let deviation = if deviation > mean.abs() * 1e-12 { deviation } else { 1.0 };
        values[column..].iter_mut().step_by(dim).for_each(|value| *value = (*value - mean) / deviation);
    }
}

fn scale(values: &[f64]) -> Range<f64> {
    let mut finite: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    let Some(last) = finite.len().checked_sub(1) else { return -1.0..1.0 };
    let clipped = (last as f64 * CLIPPED) as usize;
    // The ticks of a scale can be found only if its span is neither too large nor too small.
    let [low, high] = [clipped, last - clipped]
        .map(|rank| finite.select_nth_unstable_by(rank, f64::total_cmp).1.clamp(-1e38, 1e38));
    let size = low.abs().max(high.abs());
    if high - low > (size * 1e-6).max(1e-30) { low..high } else { low - size.max(1.0)..high + size.max(1.0) }
}
