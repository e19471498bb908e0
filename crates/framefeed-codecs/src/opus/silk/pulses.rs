//! Reads a frame's excitation. Each block of 16 samples has a number of pulses, which is halved down to single samples.

use super::MOST_SAMPLES;
use super::tables::{PULSES, RATE_LEVEL, SIGNS, SPLITS};
use crate::opus::range::RangeDecoder;

pub(super) const BLOCK: usize = 16;
/// In place of a number of pulses, this tells that the block's samples have one more low bit.
const MORE_BITS: usize = 17;
const MOST_LOW_BITS: u8 = 10;

/// Fills `samples`, which are zeros, for a frame of this `kind`.
#[inline(always)]
pub(super) fn read(range: &mut RangeDecoder, kind: usize, samples: &mut [i16]) {
    let blocks = samples.as_chunks_mut::<BLOCK>().0;
    let level = &PULSES[range.symbol(&RATE_LEVEL[kind / 4])];
    let mut counts = [(0, 0); MOST_SAMPLES / BLOCK];
    for (count, low_bits) in &mut counts[..blocks.len()] {
        *count = range.symbol(level);
        while *count == MORE_BITS {
            *low_bits += 1;
            *count = range.symbol(&PULSES[9][usize::from(*low_bits == MOST_LOW_BITS)..]);
        }
    }
    for (block, &(count, _)) in blocks.iter_mut().zip(&counts) {
        place_16(range, count, block);
    }
    for (block, &(_, low_bits)) in blocks.iter_mut().zip(&counts).filter(|(_, (_, low_bits))| *low_bits > 0) {
        for sample in block {
            for _ in 0..low_bits {
                *sample = 2 * *sample + i16::from(range.toss(120));
            }
        }
    }
    for (block, &(count, _)) in blocks.iter_mut().zip(&counts) {
        let chance = SIGNS[kind][count.min(6)];
        // Going by a mask spares a branch for each sample that cannot be guessed.
        let mut unsigned = block.iter().rfold(0u32, |mask, &sample| mask << 1 | u32::from(sample != 0));
        while unsigned != 0 {
            block[unsigned.trailing_zeros() as usize % BLOCK] *= 2 * i16::from(range.toss(chance)) - 1;
            unsigned &= unsigned - 1;
        }
    }
}

/// Defines a function that places so many pulses among some samples, by way of that for half as many.
macro_rules! placing {
    ($name:ident, $level:literal, $smaller:ident) => {
        #[inline(always)]
        fn $name(range: &mut RangeDecoder, count: usize, samples: &mut [i16]) {
            if count > 0 {
                let first = range.symbol(&SPLITS[$level][count * (count + 1) / 2 - 1..]);
                let (front, back) = samples.split_at_mut(1 << $level);
                $smaller(range, first, front);
                $smaller(range, count - first, back);
            }
        }
    };
}

#[inline(always)]
fn place_1(_: &mut RangeDecoder, count: usize, samples: &mut [i16]) {
    samples[0] = count as i16;
}

placing!(place_2, 0, place_1);
placing!(place_4, 1, place_2);
placing!(place_8, 2, place_4);
placing!(place_16, 3, place_8);
