//! Who speaks when: a row for each speaker, with a box for each turn and a tint where several speak at once.

use std::ops::Range;

use framefeed_core::{DenseSamples, Result, Supervision};
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBColor};

use super::canvas::{Area, Canvas, INK, PAPER, hue_of, middle, shortened};
use crate::speech::overlaps;

const ROW_HEIGHT: i32 = 28;
/// Further turns are drawn over those of the last row.
const MAX_ROWS: usize = 32;
const OVERLAP: RGBColor = RGBColor(255, 205, 205);
/// The room for a speaker's name, left of the rows.
const NAME_WIDTH: i32 = 66;

/// Turns of one speaker that do not overlap.
pub(crate) struct Row {
    /// The speaker's number, by first appearance.
    pub(crate) speaker: usize,
    pub(crate) name: String,
    pub(crate) turns: Vec<Supervision>,
}

/// Who speaks when, with a row for each speaker.
pub struct Turns {
    pub(crate) rows: Vec<Row>,
    pub(crate) overlaps: Vec<Range<f64>>,
    shown: Range<f64>,
}

impl Turns {
    /// `shown` is in seconds.
    pub fn new(all: &[Supervision], shown: Range<f64>) -> Self {
        let (mut rows, mut speakers) = (Vec::<Row>::new(), Vec::new());
        for turn in all {
            let name = turn.speaker().unwrap_or_default();
            let speaker = speakers.iter().position(|known| *known == name).unwrap_or(speakers.len());
            speakers.extend((speaker == speakers.len()).then_some(name));
            if !turn.is_heard_in(shown.clone()) {
                continue;
            }
            let has_room = |row: &Row| {
                row.speaker == speaker && row.turns.last().is_none_or(|last| last.end <= turn.start)
            };
            let row = rows.iter().position(has_room).unwrap_or(rows.len()).min(MAX_ROWS - 1);
            if row == rows.len() {
                rows.push(Row { speaker, name: name.into(), turns: Vec::new() });
            }
            rows[row].turns.push(turn.clone());
        }
        rows.sort_by_key(|row| row.speaker);
        Self { rows, overlaps: overlaps(all), shown }
    }

    /// A row for each column of an activity whose frames last `period` seconds, be its speaker heard or not.
    pub fn of_activity(activity: &DenseSamples, period: f64, shown: Range<f64>) -> Self {
        let (values, columns) = (activity.to_vec(), activity.dim());
        let row = |speaker: usize| {
            let active: Vec<_> =
                values.iter().skip(speaker).step_by(columns).map(|&value| value > 0.5).collect();
            let (mut turns, mut frame) = (Vec::new(), 0);
            for run in active.chunk_by(|one, next| one == next) {
                let [start, end] = [frame, frame + run.len()].map(|frame| frame as f64 * period);
                turns.extend(run[0].then(|| Supervision::new(start, end)));
                frame += run.len();
            }
            Row { speaker, name: speaker.to_string(), turns }
        };
        let rows: Vec<_> = (0..columns.min(MAX_ROWS)).map(row).collect();
        let all: Vec<_> = rows.iter().flat_map(|row| row.turns.iter().cloned()).collect();
        Self { rows, overlaps: overlaps(&all), shown }
    }

    pub(super) fn has_overlaps(&self) -> bool {
        !self.overlaps.is_empty()
    }

    pub(super) fn height(&self) -> i32 {
        self.rows.len().max(1) as i32 * ROW_HEIGHT
    }

    fn columns(&self, area: &Area, seconds: Range<f64>) -> Range<i32> {
        let share =
            |second: f64| ((second - self.shown.start) / (self.shown.end - self.shown.start)).clamp(0.0, 1.0);
        let [start, end] = [seconds.start, seconds.end]
            .map(|at| area.x.start + (share(at) * area.x.len() as f64).round() as i32);
        start..end
    }

    pub(super) fn draw(&self, canvas: &Canvas<'_>, area: &Area) -> Result<()> {
        canvas.fill(area.x.clone(), area.y.clone(), PAPER)?;
        for overlap in &self.overlaps {
            canvas.fill(self.columns(area, overlap.clone()), area.y.clone(), OVERLAP)?;
        }
        for (row, top) in self.rows.iter().zip(area.y.clone().step_by(ROW_HEIGHT as usize)) {
            let y = top + 4..top + ROW_HEIGHT - 4;
            canvas.text(&shortened(&row.name, NAME_WIDTH), (area.x.start - 8, middle(&y)), HPos::Right)?;
            for turn in &row.turns {
                let x = self.columns(area, turn.start..turn.end);
                canvas.fill(x.clone(), y.clone(), hue_of(row.speaker as u32, 0.8))?;
                // The border parts turns that touch, and is all that shows of a very short one.
                if turn.is_heard_in(self.shown.clone()) {
                    canvas.fill(x.start..x.start + 1, y.clone(), INK.mix(0.6))?;
                }
                let text = shortened(turn.text().unwrap_or_default(), x.len() as i32 - 8);
                canvas.text(&text, (x.start + 5, middle(&y)), HPos::Left)?;
            }
        }
        Ok(())
    }
}
