//! Draws one sequence: its waveform, its features as heat maps, and its turns and labels beneath.

pub(crate) mod canvas;
mod figure;
mod heat_map;
mod label_band;
pub(crate) mod ticks;
mod turns;
mod waveform;

pub use figure::{Figure, Panel, Picture};
pub use heat_map::HeatMap;
pub use label_band::{LabelBand, largest_entries};
pub use turns::Turns;
pub use waveform::Waveform;
