//! Rectangles and text on a bitmap, placed by the pixel.

use std::ops::Range;

use framefeed_core::{Error, Result};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontStyle, register_font};

const FONT: &str = "sans-serif";
pub(super) const TEXT_SIZE: i32 = 14;
pub(super) const INK: RGBColor = RGBColor(30, 30, 30);
pub(super) const PAPER: RGBColor = RGBColor(248, 248, 248);

pub(super) struct Canvas<'a>(DrawingArea<BitMapBackend<'a>, Shift>);

/// The columns and the rows of some pixels.
#[derive(Clone)]
pub(super) struct Area {
    pub(super) x: Range<i32>,
    pub(super) y: Range<i32>,
}

impl Area {
    /// The column at which `sample` starts, if the area's width shows `samples`.
    pub(super) fn column(&self, samples: &Range<usize>, sample: f64) -> i32 {
        let share = (sample - samples.start as f64) / samples.len() as f64;
        self.x.start + (share * self.x.len() as f64).round() as i32
    }
}

pub(super) fn middle(pixels: &Range<i32>) -> i32 {
    pixels.start.midpoint(pixels.end)
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::external(format!("cannot draw the picture: {error}"))
}

/// Makes text possible. The font is part of the program, so none needs to be installed.
pub(super) fn load_font() -> Result<()> {
    register_font(FONT, FontStyle::Normal, dejavu::sans::regular()).map_err(|_| failed("the font is invalid"))
}

pub(super) fn text_width(text: &str) -> i32 {
    (FONT, TEXT_SIZE).into_font().box_size(text).map_or(0, |(width, _)| width as i32)
}

/// The start of a text, on one line and no wider than `width`.
pub(super) fn shortened(text: &str, width: i32) -> String {
    let line: Vec<_> = text.chars().map(|own| if own.is_control() { ' ' } else { own }).take(4000).collect();
    let first = |len: usize| String::from_iter(&line[..len]) + if len < line.len() { "…" } else { "" };
    let lengths = Vec::from_iter(1..=line.len());
    match lengths.partition_point(|&len| text_width(&first(len)) <= width) {
        0 => String::new(),
        len => first(len),
    }
}

/// The hue of a class or a speaker, from 0 to 1. Steps of the golden ratio keep neighbouring numbers far apart.
pub(crate) fn hue(number: u32) -> f64 {
    (f64::from(number) * 0.618_034 + 0.58).fract()
}

pub(super) fn hue_of(number: u32, lightness: f64) -> HSLColor {
    HSLColor(hue(number), 0.6, lightness)
}

/// The bytes of a PNG file that shows what `draw` draws on white.
pub(super) fn png(width: u32, height: u32, draw: impl FnOnce(&Canvas<'_>) -> Result<()>) -> Result<Vec<u8>> {
    let mut pixels = vec![u8::MAX; 3 * width as usize * height as usize];
    draw(&Canvas(BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area()))?;

    encoded([width, height], &pixels, None)
}

/// The PNG file of some pixels. Each is three bytes, or else one that picks three of a `palette`.
pub(super) fn encoded([width, height]: [u32; 2], pixels: &[u8], palette: Option<&[u8]>) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(palette.map_or(png::ColorType::Rgb, |_| png::ColorType::Indexed));
    palette.into_iter().for_each(|palette| encoder.set_palette(palette));
    let mut writer = encoder.write_header().map_err(failed)?;
    writer.write_image_data(pixels).and_then(|()| writer.finish()).map_err(failed)?;
    Ok(file)
}

impl Canvas<'_> {
    pub(super) fn fill(&self, x: Range<i32>, y: Range<i32>, colour: impl Color) -> Result<()> {
        let colour = colour.to_rgba();
        let mut pixels = y.flat_map(|row| x.clone().map(move |column| (column, row)));
        pixels.try_for_each(|pixel| self.0.draw_pixel(pixel, &colour)).map_err(failed)
    }

    /// Text with its middle at the height of `at`, and the part that `anchor` names in its column.
    pub(super) fn text(&self, text: &str, at: (i32, i32), anchor: HPos) -> Result<()> {
        self.styled_text(text, at, (FONT, TEXT_SIZE).into_font(), anchor)
    }

    pub(super) fn title(&self, text: &str, at: (i32, i32)) -> Result<()> {
        self.styled_text(text, at, (FONT, 21).into_font(), HPos::Left)
    }

    /// Text that reads upwards, centred on `at`.
    pub(super) fn upright_text(&self, text: &str, at: (i32, i32)) -> Result<()> {
        self.styled_text(
            text,
            at,
            (FONT, TEXT_SIZE).into_font().transform(FontTransform::Rotate270),
            HPos::Center,
        )
    }

    fn styled_text(&self, text: &str, at: (i32, i32), font: FontDesc<'_>, anchor: HPos) -> Result<()> {
        self.0.draw_text(text, &font.color(&INK).pos(Pos::new(anchor, VPos::Center)), at).map_err(failed)
    }
}
