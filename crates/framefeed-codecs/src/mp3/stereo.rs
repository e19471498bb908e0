//! Turns the spectra of joint stereo into those of the left and the right channel.

use std::f32::consts::{FRAC_1_SQRT_2, PI};

use framefeed_dsp::InstructionSet;

use super::granule::{Granule, LINES, ScaleFactors, Window};
use super::header::FrameHeader;
use crate::{accelerated, power_law};

/// `directions` are the scale factors of the right channel.
pub(super) fn separate(
    instructions: InstructionSet,
    header: &FrameHeader,
    granules: &mut [Granule; 2],
    directions: &ScaleFactors,
    [left, right]: [&mut [f32; LINES]; 2],
) {
    let [has_mid_side, has_intensity] = header.joint_stereo();
    if !has_mid_side && !has_intensity {
        return;
    }
    let extent = granules[0].extent.max(granules[1].extent);
    (granules[0].extent, granules[1].extent) = (extent, extent);
    if !has_intensity {
        return accelerated!(instructions, from_mid_side(&mut left[..extent], &mut right[..extent]));
    }
    // Intensity stereo is in the bands above all that the right channel has in the same window.
    let (granule, mut end, mut is_above) = (&granules[1], LINES, [true; 3]);
    let windows = if granule.window == Window::Short { 3 } else { 1 };
    let without_factors = granule.bands().len() - windows;
    for (number, band) in granule.bands().enumerate().rev() {
        let (left, right) = (&mut left[end - band.width..end], &mut right[end - band.width..end]);
        end -= band.width;
        let is_above = &mut is_above[band.short.map_or(0..3, |window| window..window + 1)];
        if right.iter().any(|&line| line != 0.0) {
            is_above.fill(false);
        }
        let direction =
            directions.direction(if number < without_factors { number } else { number - windows });
        match direction.filter(|_| !is_above.contains(&false)) {
            Some(direction) => {
                let [to_left, to_right] = shares(header, granule, direction);
                for (left, right) in left.iter_mut().zip(right) {
                    (*left, *right) = (*left * to_left, *left * to_right);
                }
            }
            None if has_mid_side => from_mid_side(left, right),
            None => {}
        }
    }
}

#[inline(always)]
fn from_mid_side(left: &mut [f32], right: &mut [f32]) {
    for (left, right) in left.iter_mut().zip(right) {
        (*left, *right) = ((*left + *right) * FRAC_1_SQRT_2, (*left - *right) * FRAC_1_SQRT_2);
    }
}

fn shares(header: &FrameHeader, granule: &Granule, direction: u8) -> [f32; 2] {
    if header.granules() == 2 {
        let (sin, cos) = (f32::from(direction) * PI / 12.0).sin_cos();
        return [sin / (sin + cos), cos / (sin + cos)];
    }
    let weaker =
        power_law::gain(-(i32::from(direction.div_ceil(2)) << u8::from(granule.has_wide_directions)));
    if direction % 2 == 1 { [weaker, 1.0] } else { [1.0, weaker] }
}
