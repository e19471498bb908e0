//! Dense values as colours: time to the right, columns upwards.

use std::ops::Range;

use framefeed_core::{DenseSamples, Result};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::{RangedCoordf64, RangedCoordi32};
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Area, Canvas, INK};
use super::ticks::round_values;

/// For NaN and infinities: no colour of the scale is like it.
const NOT_FINITE: RGBColor = RGBColor(255, 0, 0);
/// The share of the values at each end that lie off the scale, so that outliers do not flatten it.
const CLIPPED: f64 = 0.005;

/// Dense values as colours: time to the right, columns upwards.
pub struct HeatMap {
    /// The shown frames, as far as the stream has them.
    values: Vec<f64>,
    dim: usize,
    scale: Range<f64>,
    pub(crate) raw: bool,
}

impl HeatMap {
    /// The frames that are `shown`. Unless they are to stay `raw`, each column is standardised.
    pub fn new(samples: &DenseSamples, shown: Range<usize>, raw: bool) -> Self {
        let rows = shown.start.min(samples.len())..shown.end.min(samples.len());
        let (dim, raw) = (samples.dim().max(1), raw || rows.len() < 2);
        let mut values = vec![0.0; rows.len() * samples.dim()];
        samples.read_f64(rows, &mut values);
        if !raw {
            standardise(&mut values, dim);
        }
        Self { scale: scale(&values), values, dim, raw }
    }

    /// As [`new`](Self::new), and raw unless a few columns would drown the others, as an energy does the cepstra.
    pub(crate) fn legible(samples: &DenseSamples, shown: Range<usize>) -> Self {
        const DROWNING: f64 = 3.0;
        let raw = Self::new(samples, shown.clone(), true);
        let mut deviations =
            Vec::from_iter((0..raw.dim).map(|column| moments(&raw.values, raw.dim, column).1));
        deviations.sort_by(f64::total_cmp);
        if deviations[raw.dim - 1] > DROWNING * deviations[raw.dim / 2] {
            Self::new(samples, shown, false)
        } else {
            raw
        }
    }

    /// The PNG file of the map alone, with one pixel for each value, or else with the `most` across and up.
    pub(crate) fn to_png(&self, most: [usize; 2]) -> Result<Vec<u8>> {
        // Few shades make a small file.
        const SHADES: u8 = 64;
        let frames = self.values.len() / self.dim;
        let (width, height, last) = (frames.clamp(1, most[0]), self.dim.min(most[1]), f64::from(SHADES - 1));
        let shade = |(across, up)| {
            let share = self.share(part(across, width, frames), part(up, height, self.dim));
            share.map_or(SHADES, |share| (share.clamp(0.0, 1.0) * last).round() as u8)
        };
        let pixels = (0..height).rev().flat_map(|up| (0..width).map(move |across| (across, up))).map(shade);
        let palette = (0..SHADES).map(|shade| colour(f64::from(shade) / last)).chain([NOT_FINITE]);
        let palette = Vec::from_iter(palette.flat_map(|RGBColor(red, green, blue)| [red, green, blue]));
        canvas::encoded([width as u32, height as u32], &Vec::from_iter(pixels), Some(&palette))
    }

    /// Where on the scale the mean of some cells lies. `None` if it is not finite.
    fn share(&self, rows: Range<usize>, columns: Range<usize>) -> Option<f64> {
        let rows = rows.start..rows.end.min(self.values.len() / self.dim);
        let cells = rows.clone().flat_map(|row| &self.values[row * self.dim..][columns.clone()]);
        let mean = cells.sum::<f64>() / (rows.len() * columns.len()) as f64;
        mean.is_finite().then(|| (mean - self.scale.start) / (self.scale.end - self.scale.start))
    }

    pub(super) fn height(&self) -> i32 {
        (self.dim * 8).clamp(64, 320) as i32
    }

    /// Draws the map into `area`, whose width stands for `frames`, and its scales on both sides.
    pub(super) fn draw(&self, canvas: &Canvas<'_>, area: &Area, frames: usize) -> Result<()> {
        for (across, x) in area.x.clone().enumerate() {
            let rows = part(across, area.x.len(), frames);
            for (up, y) in
                area.y.clone().rev().enumerate().filter(|_| rows.start < self.values.len() / self.dim)
            {
                let share = self.share(rows.clone(), part(up, area.y.len(), self.dim));
                canvas.fill(x..x + 1, y..y + 1, share.map_or(NOT_FINITE, colour))?;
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

/// The mean and the standard deviation of a column's finite values.
fn moments(values: &[f64], dim: usize, column: usize) -> (f64, f64) {
    let finite = || values.iter().skip(column).step_by(dim).filter(|value| value.is_finite());
    let count = finite().count().max(1) as f64;
    let mean = finite().sum::<f64>() / count;
    (mean, (finite().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// Gives each column a mean of 0 and a variance of 1. Otherwise an energy drowns the cepstra.
fn standardise(values: &mut [f64], dim: usize) {
    for column in 0..dim {
        let (mean, deviation) = moments(values, dim, column);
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
