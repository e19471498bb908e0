//! Changes a band's resolution in time and in frequency, and sorts its lines by their blocks.

use std::f32::consts::FRAC_1_SQRT_2;

use super::pulses::WIDEST;
use super::tables::SEQUENCY;

/// How a band is coded, beside how the frame's transform has it.
#[derive(Clone, Copy)]
pub(super) struct Regrouping {
    /// The blocks of the frame.
    frame_blocks: usize,
    /// How many times blocks are joined in pairs, or else each is halved.
    joinings: u32,
    halvings: u32,
}

impl Regrouping {
    #[inline(always)]
    pub fn new(len: usize, frame_blocks: usize, resolution: i8) -> Self {
        let halvings = ((-resolution).max(0) as u32).min((len / frame_blocks).trailing_zeros());
        Self { frame_blocks, joinings: resolution.max(0) as u32, halvings }
    }

    /// The blocks that are coded.
    #[inline(always)]
    pub fn blocks(self) -> usize {
        self.frame_blocks >> self.joinings << self.halvings
    }

    /// Whether the band is coded just as the frame has it.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.frame_blocks == 1 && self.halvings == 0
    }

    /// Gives lines the form in which they are coded.
    pub fn apply(self, lines: &mut [f32]) {
        (0..self.joinings).for_each(|round| sums_and_gaps(lines, 1 << round));
        (0..self.halvings).for_each(|round| sums_and_gaps(lines, self.frame_blocks << round));
        self.reorder(lines, |sorted, mixed| (mixed, sorted));
    }

    pub fn undo(self, lines: &mut [f32]) {
        self.reorder(lines, |sorted, mixed| (sorted, mixed));
        (0..self.halvings).rev().for_each(|round| sums_and_gaps(lines, self.frame_blocks << round));
        (0..self.joinings).for_each(|round| sums_and_gaps(lines, 1 << round));
    }

    /// Turns a bit for each of the frame's blocks into one for each that is coded.
    #[inline(always)]
    pub fn apply_to_bits(self, bits: u32) -> u32 {
        let joined = |bits: u32, _| (0..4).map(|pair| u32::from(bits >> (2 * pair) & 3 != 0) << pair).sum();
        let bits = (0..self.joinings).fold(bits, joined);
        (0..self.halvings).fold(bits, |bits, round| bits | bits << (self.frame_blocks << round))
    }

    #[inline(always)]
    pub fn undo_in_bits(self, bits: u32) -> u32 {
        let bits =
            (0..self.halvings).rev().fold(bits, |bits, round| bits | bits >> (self.frame_blocks << round));
        let parted = |bits: u32, _| (0..4).map(|block| ((bits >> block & 1) * 3) << (2 * block)).sum();
        (0..self.joinings).fold(bits, parted) & ((1 << self.frame_blocks) - 1)
    }

    /// `from_and_to` gets a line's place when the blocks follow one another, and when they take turns.
    #[inline(always)]
    fn reorder(self, lines: &mut [f32], from_and_to: impl Fn(usize, usize) -> (usize, usize)) {
        if self.blocks() == 1 {
            return;
        }
        let (count, mut before) = (self.frame_blocks << self.halvings, [0.0; WIDEST]);
        let each = lines.len() / count;
        before[..lines.len()].copy_from_slice(lines);
        for block in 0..count {
            let rank = if self.frame_blocks == 1 { SEQUENCY[count - 2 + block] } else { block };
            for line in 0..each {
                let (from, to) = from_and_to(rank * each + line, line * count + block);
                lines[to] = before[from];
            }
        }
    }
}

/// One round of a Haar transform, between the lines at this `distance`.
#[inline(always)]
fn sums_and_gaps(lines: &mut [f32], distance: usize) {
    for group in lines.chunks_exact_mut(2 * distance) {
        let (front, back) = group.split_at_mut(distance);
        for (one, other) in front.iter_mut().zip(back) {
            (*one, *other) = ((*one + *other) * FRAC_1_SQRT_2, (*one - *other) * FRAC_1_SQRT_2);
        }
    }
}
