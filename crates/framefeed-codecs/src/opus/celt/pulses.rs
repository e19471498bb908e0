//! A shape that is one number among all the vectors of integers whose magnitudes have a given sum.

use std::f32::consts::FRAC_PI_2;
use std::hint::select_unpredictable;

use super::tables::{COST_ROWS, COSTS};
use crate::opus::range::RangeDecoder;

/// The lines of the widest band.
pub(super) const WIDEST: usize = 176;
const MOST_PULSES: usize = 128;

/// The magnitudes up to this are found without a branch.
const USUAL_MAGNITUDE: usize = 3;

/// For a number of lines and one of pulses, the vectors whose first value is above zero. With those where it is zero,
/// they are as many as that for one pulse more. A row starts with [`USUAL_MAGNITUDE`] zeros, as if for fewer pulses than
/// none. Only counts that fit are ever used.
static POSITIVE: [[u32; USUAL_MAGNITUDE + MOST_PULSES + 2]; WIDEST + 1] = {
    let (mut counts, mut at) = ([[0u32; USUAL_MAGNITUDE + MOST_PULSES + 2]; WIDEST + 1], USUAL_MAGNITUDE + 1);
    while at < counts[0].len() {
        counts[1][at] = 1;
        let mut lines = 2;
        while lines <= WIDEST {
            let shorter = counts[lines - 1][at].saturating_add(counts[lines - 1][at - 1]);
            counts[lines][at] = shorter.saturating_add(counts[lines][at - 1]);
            lines += 1;
        }
        at += 1;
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
    let counts = &POSITIVE[len][USUAL_MAGNITUDE..];
    let energy = unrank(range.below(counts[all] + counts[all + 1]), all, lines);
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

/// Writes the vector that has this `number` among those with so many `pulses`, and returns the square of its length.
///
/// For each first value, from the largest down to zero, come the positive vectors. Then come the negative ones.
#[inline(always)]
fn unrank(mut number: u32, mut pulses: usize, lines: &mut [f32]) -> i32 {
    let (mut energy, rows) = (0, &POSITIVE[1..=lines.len()]);
    for (line, row) in lines.iter_mut().zip(rows.iter().rev()) {
        let near = &row[pulses..][..USUAL_MAGNITUDE + 2];
        let is_negative = number >= near[USUAL_MAGNITUDE + 1];
        number -= select_unpredictable(is_negative, near[USUAL_MAGNITUDE + 1], 0);
        let (mut magnitude, mut passed) = (0, near[USUAL_MAGNITUDE]);
        for at in (0..USUAL_MAGNITUDE).rev() {
            let is_larger = near[at + 1] > number;
            (magnitude, passed) =
                (magnitude + usize::from(is_larger), select_unpredictable(is_larger, near[at], passed));
        }
        while passed > number {
            magnitude += 1;
            passed = row[USUAL_MAGNITUDE + pulses - magnitude];
        }
        (number, pulses) = (number - passed, pulses - magnitude);
        let value = select_unpredictable(is_negative, -(magnitude as i32), magnitude as i32);
        (*line, energy) = (value as f32, energy + value * value);
    }
    energy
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
