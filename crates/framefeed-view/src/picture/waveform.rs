//! A waveform as the span of its samples in each column of pixels, one lane for each channel.

use std::ops::Range;

use framefeed_core::{DenseSamples, Result};
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBColor};

use super::canvas::{Area, Canvas, INK, PAPER, hue_of};
use super::heat_map::part;
use super::ticks::round_values;

const TRACE: RGBColor = RGBColor(49, 104, 142);

/// Audio, with a lane for each channel.
pub struct Waveform {
    /// The shown samples, as far as the stream has them.
    values: Vec<f32>,
    channels: usize,
    peak: f32,
    /// Whether each channel is one talker's track, and so has that talker's colour.
    pub(super) has_tracks: bool,
}

impl Waveform {
    /// The samples that are `shown`. With `has_tracks`, each channel has the colour of one talker.
    pub fn new(samples: &DenseSamples, shown: Range<usize>, has_tracks: bool) -> Self {
        let rows = shown.start.min(samples.len())..shown.end.min(samples.len());
        let mut values = vec![0.0; rows.len() * samples.dim()];
        samples.read(rows, &mut values);
        let peak = values.iter().fold(0.001, |peak: f32, value| peak.max(value.abs()));
        Self { values, channels: samples.dim(), peak, has_tracks }
    }

    /// The largest magnitude, which takes all the height of a lane.
    pub(crate) fn peak(&self) -> f32 {
        self.peak
    }

    /// A channel's lowest and highest value in one of the `columns` that stand for so many `samples`.
    pub(crate) fn span(
        &self,
        channel: usize,
        column: usize,
        columns: usize,
        samples: usize,
    ) -> Option<(f32, f32)> {
        let rows = part(column, columns, samples);
        // One sample more joins each column to the next.
        let rows = rows.start..(rows.end + 1).min(self.values.len() / self.channels);
        let values = rows.map(|row| self.values[row * self.channels + channel]);
        values.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
    }

    pub(super) fn height(&self) -> i32 {
        (self.channels * 120).min(480) as i32
    }

    /// Draws it into `area`, whose width stands for so many `samples`.
    pub(super) fn draw(&self, canvas: &Canvas<'_>, area: &Area, samples: usize) -> Result<()> {
        canvas.fill(area.x.clone(), area.y.clone(), PAPER)?;
        let lane = area.y.len() as f32 / self.channels as f32;
        let y_of = |channel: usize, value: f32| {
            area.y.start + ((lane - 1.0) * (0.5 - 0.5 * value / self.peak) + lane * channel as f32) as i32
        };
        for (across, x) in area.x.clone().enumerate() {
            for channel in 0..self.channels {
                let Some((low, high)) = self.span(channel, across, area.x.len(), samples) else { continue };
                let colour =
                    if self.has_tracks { hue_of(channel as u32, 0.4).to_rgba() } else { TRACE.to_rgba() };
                canvas.fill(x..x + 1, y_of(channel, high)..y_of(channel, low) + 1, colour)?;
            }
        }
        let reach = 0.9 * f64::from(self.peak);
        round_values(-reach..reach, 5).try_for_each(|value| {
            let y = y_of(0, value as f32);
            canvas.fill(area.x.start - 5..area.x.start, y..y + 1, INK)?;
            canvas.text(&(value as f32).to_string(), (area.x.start - 8, y), HPos::Right)
        })
    }
}
