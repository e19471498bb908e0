//! Shorten's commands: each codes a block of one channel, or changes how the next are coded.

use framefeed_codecs::bits::{Bits, unfold};

use super::ranks;

pub(super) const LONGEST_BLOCK: usize = 1 << 16;
pub(super) const MOST_HISTORY: usize = 64;

const DIFF0: u32 = 0;
const DIFF1: u32 = 1;
const DIFF2: u32 = 2;
const DIFF3: u32 = 3;
const QUIT: u32 = 4;
const BLOCK_SIZE: u32 = 5;
const BIT_SHIFT: u32 = 6;
const QLPC: u32 = 7;
const ZERO: u32 = 8;
const VERBATIM: u32 = 9;
/// Fractional bits of a coefficient.
const LPC_BITS: u32 = 5;

/// What is wrong with the stream.
pub(super) type Fault = &'static str;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SampleKind {
    Linear { bits: u32, zero: i32 },
    MuLaw { has_two_zeros: bool },
}

/// What holds for the whole stream.
pub(super) struct ShortenLayout {
    pub version: u8,
    pub kind: SampleKind,
    /// Samples that predictors may look back.
    pub history: usize,
    /// Blocks whose means make the running mean.
    pub means: usize,
}

/// All that the next blocks depend on.
#[derive(Clone)]
pub(super) struct ShortenState {
    pub block: usize,
    pub shift: u32,
    /// For each channel, its last samples and then its last means.
    pub memory: Vec<i32>,
}

/// A number that is led by its own size.
pub(super) fn long(bits: &mut Bits) -> Result<usize, Fault> {
    let len = bits.rice(2);
    if len < 32 { Ok(bits.rice(len) as usize) } else { Err("a number is too long") }
}

impl ShortenLayout {
    pub fn memory_per_channel(&self) -> usize {
        self.history + self.means
    }

    /// Decodes the next block of `channel` into `samples`, at 16 bits. False at the end of the stream.
    pub fn next_block(
        &self,
        bits: &mut Bits,
        state: &mut ShortenState,
        channel: usize,
        samples: &mut Vec<i32>,
    ) -> Result<bool, Fault> {
        loop {
            match bits.rice(2) {
                _ if bits.is_overrun() => return Err("a block is too long"),
                QUIT => return Ok(false),
                BLOCK_SIZE => match long(bits)? {
                    block @ 1..=LONGEST_BLOCK if channel == 0 => state.block = block,
                    _ => return Err("the block size is out of range"),
                },
                BIT_SHIFT => match bits.rice(2) {
                    shift @ 0..=32 => state.shift = shift,
                    _ => return Err("the bit shift is out of range"),
                },
                VERBATIM => {
                    for _ in 0..(bits.rice(5) as usize).min(LONGEST_BLOCK) {
                        bits.rice(8);
                    }
                }
                command @ (DIFF0..=DIFF3 | QLPC | ZERO) => {
                    let len = self.memory_per_channel();
                    let (history, means) = state.memory[channel * len..][..len].split_at_mut(self.history);
                    samples.resize(self.history + state.block, 0);
                    samples[..self.history].copy_from_slice(history);
                    self.predict(bits, command, self.running_mean(means, state.shift), samples)?;
                    // The caller may try again with more bytes, so the memory must stay as it was.
                    if bits.is_overrun() {
                        return Err("a block is too long");
                    }
                    history.copy_from_slice(&samples[state.block..]);
                    samples.drain(..self.history);
                    self.note_mean(means, samples, state.shift);
                    return self.to_16_bits(samples, state.shift).map(|()| true);
                }
                _ => return Err("a command is unknown"),
            }
        }
    }

    /// Fills what follows the history in `samples`.
    fn predict(&self, bits: &mut Bits, command: u32, mean: i32, samples: &mut [i32]) -> Result<(), Fault> {
        let start = self.history;
        if command == ZERO {
            samples[start..].fill(0);
            return Ok(());
        }
        let low_bits = bits.rice(3).saturating_add(1);
        let order = if command == QLPC { bits.rice(2) as usize } else { 0 };
        if low_bits >= 32 || order > start {
            return Err("a block's header is out of range");
        }
        let coefficients: Vec<i32> = (0..order).map(|_| unfold(bits.rice(LPC_BITS + 1) as i32)).collect();
        bits.rice_run(low_bits, &mut samples[start..]);
        let (history, block) = samples.split_at_mut(start);
        match command {
            DIFF0 => extrapolate(history, block, |_, _, _| mean),
            DIFF1 => extrapolate(history, block, |a, _, _| a),
            DIFF2 => extrapolate(history, block, |a, b, _| a.wrapping_add(a).wrapping_sub(b)),
            DIFF3 => extrapolate(history, block, |a, b, c| a.wrapping_sub(b).wrapping_mul(3).wrapping_add(c)),
            _ => {
                let bias = if self.version >= 2 { 1 << LPC_BITS } else { 0 };
                // As in shorten itself, the history does not get the mean back.
                history[start - order..].iter_mut().for_each(|past| *past = past.wrapping_sub(mean));
                for at in start..samples.len() {
                    let terms = samples[..at].iter().rev().zip(&coefficients);
                    let sum = terms.fold(bias, |sum: i32, (past, &c)| sum.wrapping_add(past.wrapping_mul(c)));
                    samples[at] = unfold(samples[at]).wrapping_add(sum >> LPC_BITS);
                }
                samples[start..].iter_mut().for_each(|sample| *sample = sample.wrapping_add(mean));
            }
        }
        Ok(())
    }

    fn running_mean(&self, means: &[i32], shift: u32) -> i32 {
        match self.kind {
            SampleKind::Linear { zero, .. } if means.is_empty() => zero,
            SampleKind::MuLaw { .. } if means.is_empty() => 0,
            _ => (self.mean(means) >> if self.version >= 2 { shift } else { 0 }) as i32,
        }
    }

    fn note_mean(&self, means: &mut [i32], block: &[i32], shift: u32) {
        if let Some(oldest) = means.first_mut() {
            *oldest = (self.mean(block) << if self.version >= 2 { shift } else { 0 }) as i32;
            means.rotate_left(1);
        }
    }

    /// Rounded as shorten does: version 2 adds a half, and then all round towards zero.
    fn mean(&self, values: &[i32]) -> i64 {
        let (sum, len) = (values.iter().map(|&value| i64::from(value)).sum::<i64>(), values.len() as i64);
        (sum + if self.version >= 2 { len / 2 } else { 0 }) / len
    }

    /// The stream has no checksum, so a sample out of range is the best sign of damage.
    fn to_16_bits(&self, samples: &mut [i32], shift: u32) -> Result<(), Fault> {
        let mut all_fit = true;
        match self.kind {
            SampleKind::Linear { bits, zero } => {
                for sample in samples {
                    let value = (i64::from(*sample) << shift).wrapping_sub(zero.into());
                    all_fit &= (-1 << (bits - 1)..1 << (bits - 1)).contains(&value);
                    *sample = (value as i32) << (16 - bits);
                }
            }
            SampleKind::MuLaw { has_two_zeros } => {
                for sample in samples {
                    let value = ranks::sample(*sample, shift, has_two_zeros);
                    all_fit &= value.is_some();
                    *sample = value.unwrap_or(0).into();
                }
            }
        }
        if all_fit { Ok(()) } else { Err("a sample is out of range") }
    }
}

/// Adds to each folded residual a `prediction` from the three samples before it, latest first.
fn extrapolate(history: &[i32], block: &mut [i32], prediction: impl Fn(i32, i32, i32) -> i32) {
    let [mut c, mut b, mut a] = *history.last_chunk().expect("the history has at least three samples");
    for sample in block {
        *sample = unfold(*sample).wrapping_add(prediction(a, b, c));
        (a, b, c) = (*sample, a, b);
    }
}
