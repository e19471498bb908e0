//! What lies along an example's time axis: heat maps, turns, labels, and the axis itself.

use std::ops::Range;

use framefeed_core::{ClassSamples, DenseSamples, Result, StreamInfo, Supervision, counted};

use super::markup::{NAME, data_url, first, name, text};
use crate::class_name;
use crate::picture::canvas::hue;
use crate::picture::ticks::round_values;
use crate::picture::{HeatMap, Turns};

/// The most pixels of a heat map, across and up.
const PIXELS: [usize; 2] = [1200, 160];
/// The most boxes in a row, and the most rows.
const BOXES: usize = 400;
const ROWS: usize = 12;

/// The time that an example's lanes share.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    /// How long its longest stream lasts. It is 1 if none has a rate.
    pub(super) whole: f64,
    /// How much of that is shown.
    pub(super) shown: f64,
    pub(super) is_in_seconds: bool,
}

impl Axis {
    pub(super) fn percent(self, seconds: f64) -> f64 {
        (100.0 * seconds / self.shown).clamp(0.0, 100.0)
    }

    /// The time that each of a stream's `len` samples takes. Without a rate they are spread evenly.
    fn period(self, stream: &StreamInfo, len: usize) -> f64 {
        stream
            .rate()
            .filter(|_| self.is_in_seconds)
            .map_or(self.whole / len.max(1) as f64, |rate| rate.seconds(1))
    }

    /// The style that places a box.
    fn place(self, seconds: &Range<f64>) -> String {
        let [left, right] = [seconds.start, seconds.end].map(|second| self.percent(second));
        format!("left:{left:.2}%;width:{:.2}%", right - left)
    }

    pub(super) fn ticks(self) -> String {
        let tick = |second: f64| {
            format!("<span style=\"left:{:.2}%\">{} s</span>", self.percent(second), second as f32)
        };
        let ticks = round_values(0.0..self.shown, 10).filter(|&second| self.percent(second) < 95.0);
        format!("<div class=\"ff-axis\">{}</div>\n", String::from_iter(ticks.map(tick)))
    }

    /// A dense stream, as far as it is shown.
    pub(super) fn features(self, stream: &StreamInfo, frames: &DenseSamples) -> Result<(String, String)> {
        let period = self.period(stream, frames.len());
        let shown = frames.len().min((self.shown / period).ceil() as usize);
        let map = HeatMap::legible(frames, 0..shown);
        let standardised = if map.raw { "" } else { ", each column standardised" };
        let details = format!("{} × {}{standardised}", counted(frames.len(), "frame"), frames.dim());
        Ok((details, image(&map, self.percent(shown as f64 * period), "features")?))
    }

    /// Frames of class ids, as named boxes.
    pub(super) fn labels(self, stream: &StreamInfo, labels: &ClassSamples) -> String {
        let (period, names, mut start) = (self.period(stream, labels.len()), stream.class_names(), 0.0);
        let mut runs = Vec::new();
        for segment in labels.to_segments() {
            let end = f64::from(segment.end) * period;
            runs.extend((start < self.shown).then_some((start..end, segment.class)));
            start = end;
        }
        let label = |(seconds, class): &(Range<f64>, u32)| {
            self.boxed(seconds, *class, &class_name(names.map(|names| &**names), *class))
        };
        let more = |rest| self.boxed(&(runs[BOXES].0.start..self.shown), 0, &format!("{rest} more labels"));
        format!("<div class=\"ff-row\">{}</div>", first(&runs, BOXES, label, more))
    }

    /// A row for each speaker, with a tint where several speak at once.
    pub(super) fn turns(self, turns: &Turns) -> String {
        let tint = |seconds| format!("<i class=\"ff-overlap\" style=\"{}\"></i>", self.place(seconds));
        let mut html = format!(
            "<div class=\"ff-turns\">{}",
            String::from_iter(turns.overlaps.iter().take(BOXES).map(tint))
        );
        for row in turns.rows.iter().take(ROWS) {
            let turn = |turn: &Supervision| {
                let said = [Some(&*row.name).filter(|name| !name.is_empty()), turn.text()];
                self.boxed(
                    &(turn.start..turn.end),
                    row.speaker as u32,
                    &Vec::from_iter(said.into_iter().flatten()).join(": "),
                )
            };
            let boxes = String::from_iter(row.turns.iter().take(BOXES / turns.rows.len().min(4)).map(turn));
            html += &format!("<div class=\"ff-row\">{boxes}</div>");
        }
        html + "</div>"
    }

    /// The words of some turns, if their corpus tells their times.
    pub(super) fn words(self, turns: &[Supervision]) -> Option<String> {
        let words =
            turns.iter().flat_map(Supervision::words).filter(|word| word.start < self.shown).take(BOXES);
        let boxes = words.map(|word| self.boxed(&(word.start..word.end), 0, word.text().unwrap_or_default()));
        Some(String::from_iter(boxes))
            .filter(|all| !all.is_empty())
            .map(|all| format!("<div class=\"ff-row\">{all}</div>"))
    }

    fn boxed(self, seconds: &Range<f64>, colour: u32, label: &str) -> String {
        let (place, label) = (self.place(seconds), text(label, NAME / 2));
        format!(
            "<span dir=\"auto\" style=\"{place};--hue:{:.0}\" title=\"{label}\">{label}</span>",
            360.0 * hue(colour)
        )
    }
}

/// A heat map that takes `percent` of the time axis.
pub(super) fn image(map: &HeatMap, percent: f64, kind: &str) -> Result<String> {
    let url = data_url("image/png", &map.to_png(PIXELS)?);
    Ok(format!("<img class=\"ff-map\" style=\"width:{percent:.2}%\" alt=\"{kind}\" src=\"{url}\">"))
}

/// All the turns with their times, for reading.
pub(super) fn transcript(turns: &[Supervision]) -> String {
    let line = |turn: &Supervision| {
        format!(
            "<tr><td class=\"ff-time\">{:.2}–{:.2}</td><td>{}</td><td dir=\"auto\">{}</td></tr>",
            turn.start,
            turn.end,
            name(turn.speaker().unwrap_or_default()),
            text(turn.text().unwrap_or_default(), 2 * NAME),
        )
    };
    let more = |rest| format!("<tr><td colspan=\"3\">and {}</td></tr>", counted(rest, "more turn"));
    format!("<table>{}</table>", first(turns, BOXES / 4, line, more))
}
