//! Turns the spectra of a pair into those of the left and the right channel.

use framefeed_dsp::InstructionSet;

use super::channel::{Channel, INTENSITY, NOISE, OPPOSITE_INTENSITY};
use super::framing::Framing;
use crate::bits::Bits;
use crate::{Fault, accelerated};

/// A bit for each band that holds the sum and the difference of the channels.
#[derive(Clone, Copy, Default)]
pub(super) struct MidSide(u128);

impl MidSide {
    pub fn read(bits: &mut Bits, framing: &Framing) -> Result<Self, Fault> {
        match bits.unsigned(2) {
            0 => Ok(Self(0)),
            1 => Ok(Self((0..framing.groups * framing.bands).map(|at| u128::from(bits.flag()) << at).sum())),
            2 => Ok(Self(u128::MAX)),
            _ => Err(Fault::Damaged("it names no kind of stereo")),
        }
    }
}

pub(super) fn separate(
    instructions: InstructionSet,
    mid_side: MidSide,
    left: &mut Channel,
    right: &mut Channel,
) {
    accelerated!(instructions, {
        let framing = &right.framing;
        for group in 0..framing.groups {
            for band in 0..framing.bands {
                let at = group * framing.bands + band;
                let (is_marked, book) = (mid_side.0 >> at & 1 == 1, right.books[at]);
                for block in framing.blocks(group) {
                    let lines = framing.lines(block, band);
                    let pairs = left.spectrum[lines.clone()].iter_mut().zip(&mut right.spectrum[lines]);
                    if book >= OPPOSITE_INTENSITY {
                        // Here the mark turns the sign.
                        let gain =
                            right.gains[at] * if (book == INTENSITY) == is_marked { -1.0 } else { 1.0 };
                        pairs.for_each(|(left, right)| *right = *left * gain);
                    } else if is_marked && book.max(left.books[at]) < NOISE {
                        pairs.for_each(|(left, right)| (*left, *right) = (*left + *right, *left - *right));
                    }
                }
            }
        }
    });
}
