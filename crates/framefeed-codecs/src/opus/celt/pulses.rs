//! A shape that is one number among all the vectors of integers whose magnitudes have a given sum.

use std::f32::consts::FRAC_PI_2;

use super::tables::{COST_ROWS, COSTS};
use crate::opus::range::RangeDecoder;

/// The lines of the widest band.
pub(super) const WIDEST: usize = 176;
const MOST_PULSES: usize = 128;

/// For a number of pulses and one of lines, the vectors of those whose first value is above zero. All with one pulse
/// more are those of the next row too. Only counts that fit are ever used.
static POSITIVE: [[u32; WIDEST + 1]; MOST_PULSES + 2] = {
    let (mut counts, mut pulses) = ([[0u32; WIDEST + 1]; MOST_PULSES + 2], 1);
    while pulses < MOST_PULSES + 2 {
        counts[pulses][1] = 1;
        let mut lines = 2;
        while lines <= WIDEST {
            let fewer = counts[pulses - 1][lines].saturating_add(counts[pulses - 1][lines - 1]);
            counts[pulses][lines] = fewer.saturating_add(counts[pulses][lines - 1]);
            lines += 1;
        }
        pulses += 1;
    }
    counts
};

/// The eighths of a bit that each step in the number of pulses takes in a part of a band.
#[derive(Clone, Copy)]
pub(super) struct Costs(&'static [u8]);

impl Costs {
    /// The part is as wide as the band would be in a frame of so many `doublings`, from −1 on.
    #[inline(always)]
    pub fn of(band: usize, doublings: i32) -> Self {
        let start = usize::from(COST_ROWS[(doublings + 1) as usize][band]);
        Self(&COSTS[start + 1..][..COSTS[start].into()])
    }

    #[inline(always)]
    pub fn cost(self, step: usize) -> i32 {
        step.checked_sub(1).map_or(0, |at| i32::from(self.0[at]) + 1)
    }

    #[inline(always)]
    pub fn highest(self) -> i32 {
        self.cost(self.0.len())
    }

    /// The step whose cost is nearest to `bits`, and at most what is `left`.
    #[inline(always)]
    pub fn step_for(self, bits: i32, left: i32) -> usize {
        let below = self.0.partition_point(|&cost| i32::from(cost) + 1 < bits);
        let rounds_up = below < self.0.len() && bits - self.cost(below) > self.cost(below + 1) - bits;
        let mut step = below + usize::from(rounds_up);
        while step > 0 && self.cost(step) > left {
            step -= 1;
        }
        step
    }
}

/// Reads a vector of this `length` at a `step` above 0. Returns a bit for each of so many `blocks` that got a pulse.
#[inline(always)]
pub(super) fn read(
    range: &mut RangeDecoder,
    step: usize,
    (blocks, spread): (usize, usize),
    length: f32,
    lines: &mut [f32],
) -> u32 {
    let (all, len) = (if step < 8 { step } else { (8 + step % 8) << (step / 8 - 1) }, lines.len());
    let mut number = range.below(POSITIVE[all][len] + POSITIVE[all + 1][len]);
    let (mut pulses, mut energy) = (all, 0);
    lines.fill(0.0);
    // For each first value, from the largest down to zero, come the positive vectors. Then come the negative ones.
    for (line, count) in lines.iter_mut().zip((1..len + 1).rev()) {
        let (positive, not_negative) = (POSITIVE[pulses][count], POSITIVE[pulses + 1][count]);
        if (positive..not_negative).contains(&number) {
            number -= positive;
            continue;
        }
        let (is_negative, before) = (number >= not_negative, pulses);
        number -= not_negative * u32::from(is_negative);
        pulses -= 1;
        while POSITIVE[pulses][count] > number {
            pulses -= 1;
        }
        number -= POSITIVE[pulses][count];
        let magnitude = (before - pulses) as i32;
        (*line, energy) =
            ((magnitude - 2 * magnitude * i32::from(is_negative)) as f32, energy + magnitude * magnitude);
        if pulses == 0 {
            break;
        }
    }
    let gain = length / (energy as f32).sqrt();
    lines.iter_mut().for_each(|line| *line *= gain);
    let block_len = len / blocks;
    let mut filled = 1;
    if blocks > 1 {
        let has_pulses = |block: &[f32]| block.iter().fold(false, |has, &line| has | (line != 0.0));
        filled = lines
            .chunks_exact(block_len)
            .rfold(0, |filled, block| filled << 1 | u32::from(has_pulses(block)));
    }
    if spread > 0 && 2 * all < len {
        let share = len as f32 / (len + [15, 10, 5][spread - 1] * all) as f32;
        let (sin, cos) = (FRAC_PI_2 * 0.5 * share * share).sin_cos();
        let distance = (1..).find(|&distance| (distance * distance + distance) * blocks + blocks / 4 >= len);
        for block in lines.chunks_exact_mut(block_len) {
            if let Some(distance) = distance.filter(|_| block_len >= 8) {
                rotate_pairs(block, distance, sin, cos);
            }
            rotate_neighbours(block, cos, sin);
        }
    }
    filled
}

/// Spreads few pulses out, which would else sound like tones: rotates each two lines at a distance, up and then down.
#[inline(always)]
fn rotate_pairs(lines: &mut [f32], distance: usize, cos: f32, sin: f32) {
    let len = lines.len();
    let mut rotate = |at: usize| {
        let (low, high) = (lines[at], lines[at + distance]);
        (lines[at], lines[at + distance]) = (cos * low - sin * high, cos * high + sin * low);
    };
    (0..len - distance).for_each(&mut rotate);
    (0..len.saturating_sub(2 * distance)).rev().for_each(rotate);
}

/// The same at a distance of 1, where what is passed on to the next pair can stay in a register.
#[inline(always)]
fn rotate_neighbours(lines: &mut [f32], cos: f32, sin: f32) {
    let (last, mut low) = (lines.len() - 1, lines[0]);
    for at in 0..last {
        (lines[at], low) = (cos * low - sin * lines[at + 1], cos * lines[at + 1] + sin * low);
    }
    lines[last] = low;
    let Some(top) = last.checked_sub(1) else { return };
    let mut high = lines[top];
    for at in (0..top).rev() {
        (lines[at + 1], high) = (cos * high + sin * lines[at], cos * lines[at] - sin * high);
    }
    lines[0] = high;
}
