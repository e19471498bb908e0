//! Stacks the streams' pictures over one time axis.

use std::ops::Range;

use framefeed_core::{Result, Storage, StreamInfo, counted};
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordusize;
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Area, Canvas, INK};
use super::heat_map::HeatMap;
use super::label_band::LabelBand;
use super::ticks::round_values;
use super::turns::Turns;
use super::waveform::Waveform;

const LEFT_MARGIN: i32 = 76;
const RIGHT_MARGIN: i32 = 84;
const TITLE_HEIGHT: i32 = 36;
const CAPTION_HEIGHT: i32 = 24;
const AXIS_HEIGHT: i32 = 28;
/// Shows where a stream has no samples.
const ABSENT: RGBColor = RGBColor(200, 200, 200);

/// How a stream is drawn.
pub enum Picture {
    /// Dense values, as colours.
    Values(HeatMap),
    /// Classes or words, as named boxes.
    Labels(LabelBand),
    /// Audio.
    Waveform(Waveform),
    /// Who speaks when.
    Turns(Turns),
}

/// One stream of a [`Figure`].
pub struct Panel {
    /// The stream.
    pub info: StreamInfo,
    /// The number of its samples.
    pub len: usize,
    /// Whether its samples are the frames of the time axis. Otherwise they are spread evenly.
    pub in_time: bool,
    /// The samples that its width stands for.
    pub shown: Range<usize>,
    /// What is drawn.
    pub picture: Picture,
    /// Whether its caption calls it augmented.
    pub is_augmented: bool,
}

/// The streams of one sequence, one above the other.
pub struct Figure {
    /// What stands at its top.
    pub title: String,
    /// The frames that its time axis shows.
    pub frames: Range<usize>,
    /// The seconds from one frame to the next, if they are known.
    pub frame_seconds: Option<f64>,
    /// The streams, from the top.
    pub panels: Vec<Panel>,
}

impl Panel {
    fn labels(&self) -> Option<&LabelBand> {
        if let Picture::Labels(labels) = &self.picture { Some(labels) } else { None }
    }

    fn caption(&self, area: &Area) -> String {
        let Self { info, len, .. } = self;
        let name = format!("{}{}", info.name, if self.is_augmented { ", augmented" } else { "" });
        if let (Picture::Waveform(waveform), Some(rate)) = (&self.picture, info.rate()) {
            let tracks = if waveform.has_tracks {
                format!("{} of ", counted(info.dim(), "track"))
            } else {
                String::new()
            };
            return format!("{name}: {tracks}{} at {rate}", counted(*len, "sample"));
        }
        if let Picture::Turns(turns) = &self.picture {
            let size = match info.storage {
                Storage::Spans => counted(*len, "turn"),
                _ => format!("{} × {}", counted(*len, "frame"), counted(info.dim(), "speaker")),
            };
            return format!(
                "{name}: {size}{}",
                if turns.has_overlaps() { ", red where they overlap" } else { "" }
            );
        }
        let mut caption = format!("{name}: {}", counted(*len, if self.in_time { "frame" } else { "sample" }));
        match &self.picture {
            Picture::Values(map) if map.raw => caption += &format!(" × {}", info.dim()),
            Picture::Values(_) => caption += &format!(" × {}, each column standardised", info.dim()),
            Picture::Labels(_) if info.storage == Storage::Sparse => caption += ", the largest entry of each",
            Picture::Labels(_) | Picture::Waveform(_) | Picture::Turns(_) => {}
        }
        if !self.in_time {
            caption += ", without times, spread evenly";
        }
        match self.labels().map_or(0, |labels| labels.unnamed(area)) {
            0 => caption,
            unnamed => {
                format!("{caption}; labels too short for a name: {unnamed} (see --frames and --width)")
            }
        }
    }
}

impl Figure {
    /// The bytes of its PNG file. By default its width goes by its length.
    pub fn to_png(&self, width: Option<u32>) -> Result<Vec<u8>> {
        canvas::load_font()?;
        let width = width.unwrap_or_else(|| self.natural_width());
        let mut area = Area { x: LEFT_MARGIN..width as i32 - RIGHT_MARGIN, y: 0..TITLE_HEIGHT };
        let mut areas = Vec::new();
        for panel in &self.panels {
            let height = match &panel.picture {
                Picture::Values(map) => map.height(),
                Picture::Waveform(waveform) => waveform.height(),
                Picture::Turns(turns) => turns.height(),
                Picture::Labels(labels) => labels.height(&area),
            };
            area.y = area.y.end + CAPTION_HEIGHT..area.y.end + CAPTION_HEIGHT + height;
            areas.push(area.clone());
        }
        let axes = 1 + i32::from(self.frame_seconds.is_some());
        canvas::png(width, (area.y.end + axes * AXIS_HEIGHT + 10) as u32, |canvas| {
            canvas.title(&self.title, (LEFT_MARGIN, TITLE_HEIGHT / 2 + 4))?;
            self.panels
                .iter()
                .zip(&areas)
                .try_for_each(|(panel, area)| self.draw_panel(canvas, panel, area))?;
            self.draw_time_axes(canvas, &area)
        })
    }

    fn natural_width(&self) -> u32 {
        let for_names = self.panels.iter().filter_map(Panel::labels).map(LabelBand::wanted_width);
        let margins = (LEFT_MARGIN + RIGHT_MARGIN) as usize;
        (for_names.fold(2 * self.frames.len(), usize::max) + margins).clamp(1200, 2400) as u32
    }

    fn draw_panel(&self, canvas: &Canvas<'_>, panel: &Panel, area: &Area) -> Result<()> {
        canvas.text(
            &panel.caption(area),
            (area.x.start, area.y.start - CAPTION_HEIGHT / 2 + 2),
            HPos::Left,
        )?;
        canvas.fill(area.x.clone(), area.y.clone(), ABSENT)?;
        match &panel.picture {
            Picture::Turns(turns) => turns.draw(canvas, area),
            Picture::Labels(labels) => labels.draw(canvas, area),
            Picture::Waveform(waveform) => waveform.draw(canvas, area, panel.shown.len()),
            Picture::Values(map) => {
                map.draw(canvas, area, panel.shown.len())?;
                let aligned = self.panels.iter().filter(|other| {
                    other.in_time && panel.in_time && other.is_augmented == panel.is_augmented
                });
                aligned
                    .filter_map(Panel::labels)
                    .take(1)
                    .try_for_each(|labels| labels.draw_borders_over(canvas, area))
            }
        }
    }

    fn draw_time_axes(&self, canvas: &Canvas<'_>, last: &Area) -> Result<()> {
        let most = (last.x.len() / 70).max(3);
        let frames = RangedCoordusize::from(self.frames.clone()).key_points(most);
        let ticks = frames.into_iter().map(|frame| (frame as f64, frame.to_string()));
        self.draw_axis(canvas, last, last.y.end, "frames", ticks)?;

        let Some(period) = self.frame_seconds else { return Ok(()) };
        let seconds = self.frames.start as f64 * period..self.frames.end as f64 * period;
        let ticks = round_values(seconds, most).map(|time| (time / period, (time as f32).to_string()));
        self.draw_axis(canvas, last, last.y.end + AXIS_HEIGHT, "seconds", ticks)
    }

    /// Each tick is a frame and its text.
    fn draw_axis(
        &self,
        canvas: &Canvas<'_>,
        area: &Area,
        y: i32,
        unit: &str,
        ticks: impl Iterator<Item = (f64, String)>,
    ) -> Result<()> {
        canvas.fill(area.x.clone(), y..y + 1, INK)?;
        canvas.text(unit, (area.x.start - 20, y + 16), HPos::Right)?;
        for (frame, text) in ticks {
            let x = area.column(&self.frames, frame);
            canvas.fill(x..x + 1, y..y + 5, INK)?;
            canvas.text(&text, (x, y + 16), HPos::Center)?;
        }
        Ok(())
    }
}
