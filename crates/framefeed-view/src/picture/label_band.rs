//! Labels as a row of named boxes.

use std::ops::Range;

use framefeed_core::{Result, Segment, SparseSamples};
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, WHITE};

use super::canvas::{Area, Canvas, INK, TEXT_SIZE, hue_of, middle, text_width};
use crate::class_name;

const MAX_NAME: usize = 24;
/// The width that a box needs for a name that reads upwards.
const UPRIGHT_WIDTH: usize = 11;
/// Boxes narrower than this on average would be hidden by their own borders.
const BORDERED_WIDTH: usize = 4;
/// Stands for a sparse sample without any entry.
const NO_CLASS: u32 = u32::MAX;

struct Named {
    samples: Range<usize>,
    class: u32,
    name: String,
}

/// Labels as a row of named boxes.
pub struct LabelBand {
    labels: Vec<Named>,
    shown: Range<usize>,
}

impl LabelBand {
    /// The words of a stream of strings, each as wide as it is long.
    pub fn of_string(text: &str) -> Self {
        let (text, mut start) = (text.as_bytes(), 0);
        let word = |(word, class): (&[u8], u32)| {
            start += word.len();
            let name = String::from_utf8_lossy(word).trim().chars().take(MAX_NAME).collect();
            Named { samples: start - word.len()..start, class, name }
        };
        Self {
            labels: text.split_inclusive(u8::is_ascii_whitespace).zip(0..).map(word).collect(),
            shown: 0..text.len().max(1),
        }
    }

    /// The labels among the samples that are `shown`.
    pub fn new(
        segments: &[Segment],
        shown: &Range<usize>,
        names: Option<&dyn framefeed_core::ClassNames>,
    ) -> Self {
        let (mut labels, mut start) = (Vec::new(), 0);
        for &Segment { end, class } in segments {
            let samples = start.max(shown.start)..shown.end.min(end as usize);
            if !samples.is_empty() && class != NO_CLASS {
                let mut name = class_name(names, class);
                if let Some((cut, _)) = name.char_indices().nth(MAX_NAME) {
                    name.replace_range(cut.., "…");
                }
                labels.push(Named { samples, class, name });
            }
            start = end as usize;
        }
        Self { labels, shown: shown.clone() }
    }

    pub(super) fn len(&self) -> usize {
        self.labels.len()
    }

    /// The width at which the shortest label has room for its name.
    pub(super) fn wanted_width(&self) -> usize {
        let shortest = self.labels.iter().map(|label| label.samples.len()).min();
        shortest.map_or(0, |shortest| (UPRIGHT_WIDTH + 1) * self.shown.len() / shortest)
    }

    fn boxes(&self, area: &Area) -> impl Iterator<Item = (&Named, Range<i32>)> {
        let column = move |sample: usize| area.column(&self.shown, sample as f64);
        self.labels.iter().map(move |label| (label, column(label.samples.start)..column(label.samples.end)))
    }

    /// Enough for the longest name that must read upwards at the width of `area`.
    pub(super) fn height(&self, area: &Area) -> i32 {
        let upright = self.boxes(area).filter(|(label, x)| x.len() >= UPRIGHT_WIDTH && !fits(&label.name, x));
        upright.map(|(label, _)| text_width(&label.name)).fold(2 * TEXT_SIZE, i32::max) + 10
    }

    /// The labels that are too narrow for a name at the width of `area`.
    pub(super) fn unnamed(&self, area: &Area) -> usize {
        self.boxes(area).filter(|(_, x)| x.len() < UPRIGHT_WIDTH).count()
    }

    fn borders(&self, area: &Area) -> impl Iterator<Item = i32> {
        let visible = self.len() * BORDERED_WIDTH <= area.x.len();
        self.boxes(area).map(|(_, x)| x.end).filter(move |&x| visible && x < area.x.end)
    }

    pub(super) fn draw(&self, canvas: &Canvas<'_>, area: &Area) -> Result<()> {
        for (label, x) in self.boxes(area) {
            canvas.fill(x, area.y.clone(), hue_of(label.class, 0.85))?;
        }
        self.borders(area).try_for_each(|x| canvas.fill(x..x + 1, area.y.clone(), INK.mix(0.45)))?;
        for (label, x) in self.boxes(area).filter(|(_, x)| x.len() >= UPRIGHT_WIDTH) {
            let centre = (middle(&x), middle(&area.y));
            if fits(&label.name, &x) {
                canvas.text(&label.name, centre, HPos::Center)?;
            } else {
                canvas.upright_text(&label.name, centre)?;
            }
        }
        Ok(())
    }

    /// Carries the borders through the heat map in `area`, where a shift against it shows.
    pub(super) fn draw_borders_over(&self, canvas: &Canvas<'_>, area: &Area) -> Result<()> {
        let strength = if self.len() * 40 <= area.x.len() { 0.9 } else { 0.45 };
        self.borders(area).try_for_each(|x| canvas.fill(x..x + 1, area.y.clone(), WHITE.mix(strength)))
    }
}

fn fits(name: &str, x: &Range<i32>) -> bool {
    text_width(name) + 4 <= x.len() as i32
}

/// The index of each sample's largest value, which for one-hot labels is the class.
pub fn largest_entries(samples: &SparseSamples) -> Vec<Segment> {
    let mut segments: Vec<Segment> = Vec::new();
    for row in 0..samples.len() {
        let indices = samples.indices(row..row + 1);
        let mut values = vec![0.0_f64; indices.len()];
        samples.read_values(row..row + 1, &mut values);
        let largest = indices.iter().zip(values).max_by(|a, b| a.1.total_cmp(&b.1));
        let class = largest.map_or(NO_CLASS, |(&index, _)| index);
        segments.pop_if(|last| last.class == class);
        segments.push(Segment { end: row as u32 + 1, class });
    }
    segments
}
