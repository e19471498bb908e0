//! Turns a middle and a side channel into left and right.

use super::fixed::{clipped, rounded, scaled};
use super::tables::{EVEN, STEREO_PAIR, STEREO_WEIGHTS};
use crate::opus::range::RangeDecoder;

/// The samples of the last frame that stand before each frame's own. The output is one sample late.
pub(super) const LEAD: usize = 2;

/// How much of the middle's low-pass and of the middle itself the side lacks, with 13 bits after the point.
pub(super) type Weights = [i32; 2];

pub(super) fn read_weights(range: &mut RangeDecoder) -> Weights {
    let pair = range.symbol(&STEREO_PAIR);
    let [low, whole] = [pair / 5, pair % 5].map(|coarse| {
        let step = 3 * coarse + range.symbol(EVEN[3]);
        let tenth = scaled(STEREO_WEIGHTS[step + 1] - STEREO_WEIGHTS[step], 6554);
        STEREO_WEIGHTS[step] + tenth * (2 * range.symbol(EVEN[5]) as i32 + 1)
    });
    [low - whole, whole]
}

pub(super) fn read_lacks_side(range: &mut RangeDecoder) -> bool {
    range.toss(64)
}

/// Works in place, on all but the first and the last sample. The weights move from the `last` ones over 8 ms.
pub(super) fn separate(middle: &mut [i16], side: &mut [i16], last: Weights, weights: Weights, khz: usize) {
    let steps = [0, 1]
        .map(|at| rounded(i32::from((weights[at] - last[at]) as i16) * (65_536 / (8 * khz as i32)), 16));
    let mut before = i32::from(middle[0]);
    for at in 1..middle.len() - 1 {
        let [low, whole] =
            if at <= 8 * khz { [0, 1].map(|own| last[own] + steps[own] * at as i32) } else { weights };
        let own = i32::from(middle[at]);
        let low_pass = (std::mem::replace(&mut before, own) + 2 * own + i32::from(middle[at + 1])) << 9;
        let predicted = scaled(low_pass, (low as i16).into()) + scaled(own << 11, (whole as i16).into());
        let gap = i32::from(clipped(rounded((i32::from(side[at]) << 8) + predicted, 8)));
        (middle[at], side[at]) = (clipped(own + gap), clipped(own - gap));
    }
}
