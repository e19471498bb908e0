//! Reads the shape of one band. One with many bits is halved by angles until each part is a single number.

use framefeed_dsp::simd::{Vectors, vectorized};

use super::allocation::BIT;
use super::angle::{self, Odds, RIGHT};
use super::blocks::Regrouping;
use super::pulses::{self, Costs, WIDEST};
use super::tables::LOG_WIDTHS;
use crate::noise::{Noise, dot, normalize};
use crate::opus::range::RangeDecoder;

/// What a vector is read with.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    /// In eighths of a bit.
    pub bits: i32,
    pub length: f32,
    /// Lower lines that stand in for parts without pulses. If there are none, noise does.
    pub source: Option<&'a [f32]>,
    /// A bit for each block that may be filled in that way.
    pub fillable: u32,
}

/// Each method that reads returns a bit for each block that is not left empty.
pub(super) struct ShapeReader<'a, S> {
    pub simd: S,
    pub range: RangeDecoder<'a>,
    pub noise: Noise,
    pub band: usize,
    pub resolution: i8,
    /// The eighths of a bit that the frame has left.
    pub left: i32,
    pub doublings: i32,
    pub frame_blocks: usize,
    pub spread: usize,
    /// A decoder of one channel does not turn the sign of the other, since they would cancel.
    pub may_invert: bool,
}

impl<S: Vectors> ShapeReader<'_, S> {
    /// Reads one channel. `copy` gets the lines, scaled to be the source of higher bands.
    pub fn mono(&mut self, lines: &mut [f32], task: Task, copy: &mut [f32]) -> u32 {
        vectorized!(self.simd, {
            let mut filled = 1;
            if let [line] = lines {
                *line = self.sign();
            } else {
                let regrouping = Regrouping::new(lines.len(), self.frame_blocks, self.resolution);
                filled = match regrouping.is_plain() {
                    true => self.part(lines, task, 1, self.doublings) & 1,
                    false => self.regrouped(lines, task, regrouping),
                };
            }
            let scale = (lines.len() as f32).sqrt();
            copy.iter_mut().zip(lines).for_each(|(copy, line)| *copy = *line * scale);
            filled
        })
    }

    #[inline(always)]
    fn regrouped(&mut self, lines: &mut [f32], task: Task, regrouping: Regrouping) -> u32 {
        let mut buffer = [0.0; WIDEST];
        let source = task.source.map(|source| {
            let own = &mut buffer[..lines.len()];
            own.copy_from_slice(source);
            regrouping.apply(own);
            &*own
        });
        let task = Task { source, fillable: regrouping.apply_to_bits(task.fillable), ..task };
        let filled = self.part(lines, task, regrouping.blocks(), self.doublings);
        regrouping.undo(lines);
        regrouping.undo_in_bits(filled)
    }

    #[inline(always)]
    fn sign(&mut self) -> f32 {
        if self.left < BIT {
            return 1.0;
        }
        self.left -= BIT;
        1.0 - 2.0 * self.range.plain(1) as f32
    }

    /// Reads two channels as their middle and their side. In `is_intensity`, there is no side.
    pub fn stereo(
        &mut self,
        [left, right]: [&mut [f32]; 2],
        task: Task,
        is_intensity: bool,
        copy: &mut [f32],
    ) -> u32 {
        let (len, blocks) = (left.len(), self.frame_blocks);
        if len == 1 {
            self.mono(left, task, copy);
            return self.mono(right, task, &mut []);
        }
        let (start, mut is_inverted) = (self.range.used_eighths(), false);
        let steps =
            if is_intensity { 1 } else { angle::steps(len, task.bits, self.log_width(self.doublings), true) };
        let angle = match steps {
            1 => {
                is_inverted = task.bits.min(self.left) > 2 * BIT && self.range.flag(2) && self.may_invert;
                0
            }
            _ => angle::read(&mut self.range, steps, if len > 2 { Odds::Stepped } else { Odds::Even }),
        };
        let (bits, ([middle, side], advantage)) =
            (task.bits - self.charge_since(start), angle::parts(angle, len));
        let filled;
        if len == 2 {
            // The side is at a right angle to the middle, so it takes only a sign.
            let sign_bits = i32::from(angle % RIGHT != 0);
            self.left -= BIT * sign_bits;
            let sign = 1.0 - 2.0 * self.range.plain(sign_bits as u32) as f32;
            let (coded, other) =
                if angle > RIGHT / 2 { (&mut *right, &mut *left) } else { (&mut *left, &mut *right) };
            filled = self.mono(coded, Task { bits: bits - BIT * sign_bits, ..task }, copy);
            other.copy_from_slice(&[-sign * coded[1], sign * coded[0]]);
            for (left, right) in left.iter_mut().zip(&mut *right) {
                (*left, *right) = (middle * *left - side * *right, middle * *left + side * *right);
            }
        } else {
            let [first, second] = halves_of(task.fillable, blocks, angle);
            filled = self.in_turn(bits, advantage, angle, |own, is_side, bits| match is_side {
                false => own.mono(left, Task { bits, fillable: first, ..task }, copy),
                true => own.mono(right, Task { bits, length: side, source: None, fillable: second }, &mut []),
            });
            from_middle_and_side(left, right, middle);
        }
        if is_inverted {
            right.iter_mut().for_each(|line| *line = -*line);
        }
        filled
    }

    #[inline(always)]
    fn log_width(&self, doublings: i32) -> i32 {
        LOG_WIDTHS[self.band] + BIT * doublings
    }

    #[inline(always)]
    fn charge_since(&mut self, start: i32) -> i32 {
        let cost = self.range.used_eighths() - start;
        self.left -= cost;
        cost
    }

    /// Shares `bits` between two parts. That with more is `read` first, and the other gets most of what it leaves.
    #[inline(always)]
    fn in_turn(
        &mut self,
        bits: i32,
        advantage: i32,
        angle: i32,
        mut read: impl FnMut(&mut Self, bool, i32) -> u32,
    ) -> u32 {
        let first_bits = ((bits - advantage) / 2).min(bits).max(0);
        let second_leads = first_bits < bits - first_bits;
        let (leading, before) = (first_bits.max(bits - first_bits), self.left);
        let filled = read(self, second_leads, leading);
        let (unused, is_empty) =
            (leading - (before - self.left), angle == if second_leads { RIGHT } else { 0 });
        filled
            | read(self, !second_leads, bits - leading + if is_empty { 0 } else { (unused - 3 * BIT).max(0) })
    }

    /// Reads lines that are sorted into so many `blocks`, and are as many as the band has after some `doublings`.
    fn part(&mut self, lines: &mut [f32], task: Task, blocks: usize, doublings: i32) -> u32 {
        vectorized!(self.simd, {
            let costs = Costs::of(self.band, doublings);
            if doublings >= 0 && task.bits > costs.highest() + 11 && lines.len() > 2 {
                return self.halved(lines, task, blocks, doublings - 1);
            }
            let step = costs.step_for(task.bits, self.left);
            self.left -= costs.cost(step);
            if step > 0 {
                return pulses::read(&mut self.range, step, (blocks, self.spread), task.length, lines);
            }
            let all = (1 << blocks) - 1;
            match task.source {
                _ if task.fillable & all == 0 => lines.fill(0.0),
                None => {
                    self.noise.fill(lines, 20, task.length);
                    return all;
                }
                Some(source) => {
                    // A little noise keeps a source of zeros from leaving a hole.
                    for (line, source) in lines.iter_mut().zip(source) {
                        *line = source + ((self.noise.next() >> 14 & 2) as f32 - 1.0) / 256.0;
                    }
                    normalize(lines, task.length);
                }
            }
            task.fillable & all
        })
    }

    /// `doublings` is that of the halves.
    #[inline(always)]
    fn halved(&mut self, lines: &mut [f32], task: Task, blocks: usize, doublings: i32) -> u32 {
        let (len, start) = (lines.len() / 2, self.range.used_eighths());
        let angle = match angle::steps(len, task.bits, self.log_width(doublings), false) {
            1 => 0,
            steps => angle::read(&mut self.range, steps, if blocks > 1 { Odds::Even } else { Odds::Peaked }),
        };
        let (bits, (lengths, mut advantage)) =
            (task.bits - self.charge_since(start), angle::parts(angle, len));
        if blocks > 1 && angle % RIGHT != 0 {
            // The halves differ in time. A loud one masks what follows it better than what comes before.
            advantage = match angle > RIGHT / 2 {
                true => advantage - (advantage >> (4 - doublings)),
                false => (advantage + ((BIT * len as i32) >> (5 - doublings))).min(0),
            };
        }
        let fillable = if blocks == 1 { task.fillable & 1 | task.fillable << 1 } else { task.fillable };
        let fillable = halves_of(fillable, blocks.div_ceil(2), angle);
        self.in_turn(bits, advantage, angle, |own, is_second, bits| {
            let half = usize::from(is_second);
            let source = task.source.map(|source| &source[half * len..][..len]);
            let task = Task { bits, length: task.length * lengths[half], source, fillable: fillable[half] };
            own.part(&mut lines[half * len..][..len], task, blocks.div_ceil(2), doublings)
                << (half * (blocks / 2))
        })
    }
}

/// The bits for two halves of so many `blocks` each. A half to which the `angle` gives nothing is not filled.
#[inline(always)]
fn halves_of(fillable: u32, blocks: usize, angle: i32) -> [u32; 2] {
    let all = (1 << blocks) - 1;
    let own = fillable & [!0, all, all << blocks][usize::from(angle == 0) + 2 * usize::from(angle == RIGHT)];
    [own, own >> blocks]
}

/// The `left` lines hold a middle of length 1 that should have this `length`, and the `right` ones a side.
fn from_middle_and_side(left: &mut [f32], right: &mut [f32], length: f32) {
    let (common, cross) = (length * length + dot(right, right), 2.0 * length * dot(left, right));
    let energies = [common - cross, common + cross];
    if energies.iter().any(|&energy| energy < 6e-4) {
        return right.copy_from_slice(left);
    }
    let gains = energies.map(|energy| energy.sqrt().recip());
    for (left, right) in left.iter_mut().zip(right) {
        (*left, *right) = (gains[0] * (length * *left - *right), gains[1] * (length * *left + *right));
    }
}
