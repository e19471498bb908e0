//! Fills the blocks of a transient that got no pulse with noise, so that a band does not fall silent for a moment.

use std::f32::consts::SQRT_2;

use super::allocation::Allocation;
use super::bands::Filled;
use super::header::Header;
use super::levels::Levels;
use super::{Shapes, lines_of};
use crate::noise::{Noise, normalize};

pub(super) fn fill_gaps(
    header: &Header,
    allocation: &Allocation,
    levels: &Levels,
    filled: &Filled,
    noise: &mut Noise,
    shapes: &mut Shapes,
) {
    let (channels, blocks) = (header.coverage.channels, 1 << header.doublings);
    for band in header.coverage.bands() {
        for channel in (0..channels).filter(|&channel| filled[band][channel] != (1 << blocks) - 1) {
            let lines = &mut shapes[channel][lines_of(band, header.doublings)];
            // The noise is as loud as the frames before, unless the band has the bits to have coded that.
            let depth = (1 + allocation.shape_bits[band]) / lines.len() as i32;
            let as_before =
                2.0 * (-levels.rise(channels, channel, band)).exp2() * if blocks == 8 { SQRT_2 } else { 1.0 };
            let size = as_before.min(0.5 * (-depth as f32 / 8.0).exp2()) / (lines.len() as f32).sqrt();
            for block in (0..blocks).filter(|block| filled[band][channel] >> block & 1 == 0) {
                for line in lines[block..].iter_mut().step_by(blocks) {
                    *line = ((noise.next() >> 14 & 2) as f32 - 1.0) * size;
                }
            }
            normalize(lines, 1.0);
        }
    }
}
