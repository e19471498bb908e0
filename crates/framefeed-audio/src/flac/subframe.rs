//! Reads one channel of a FLAC frame, as residuals and the predictor that turns them into samples.
//!
//! Constants, plain samples and warm-up samples become residuals too, so one loop restores them all.

use framefeed_codecs::bits::{Bits, fold};

pub(super) const MAX_ORDER: usize = 32;
/// Coefficients are scaled to this shift, the largest that FLAC has.
pub(super) const SHIFT: u32 = 15;

const FIXED: [&[i32]; 5] = [&[], &[1], &[2, -1], &[3, -3, 1], &[4, -6, 4, -1]];

#[derive(Clone, Copy, Default)]
pub(super) struct Predictor {
    /// The weights of the sample before, the one before that, and so on. They are 0 from `order` on.
    pub coefficients: [i32; MAX_ORDER],
    pub order: usize,
    /// Low bits that are 0 in every sample, and were left out.
    pub wasted_bits: u32,
}

/// Fills `codes` with folded residuals. Gives up on anything irregular.
#[inline(always)]
pub(super) fn read(bits: &mut Bits, sample_bits: u32, codes: &mut [i32]) -> Option<Predictor> {
    let kind = bits.unsigned(7) as usize;
    let wasted_bits = if bits.unsigned(1) == 1 { bits.rice(0).saturating_add(1) } else { 0 };
    let sample_bits = sample_bits.checked_sub(wasted_bits).filter(|&left| left > 0)?;
    let mut predictor = Predictor { wasted_bits, ..Predictor::default() };
    match kind {
        0 => codes.fill(fold(bits.signed(sample_bits))),
        1 => codes.fill_with(|| fold(bits.signed(sample_bits))),
        8..=12 | 32..=63 => {
            let order = if kind < 32 { kind - 8 } else { kind - 31 };
            let warm_up = codes.get_mut(..order)?;
            warm_up.fill_with(|| bits.signed(sample_bits));
            predictor.order = order;
            let coefficients = &mut predictor.coefficients[..order];
            if kind < 32 {
                coefficients
                    .iter_mut()
                    .zip(FIXED[order])
                    .for_each(|(scaled, plain)| *scaled = plain << SHIFT);
            } else {
                let (precision, shift) = (bits.unsigned(4) + 1, bits.unsigned(5));
                let scale = SHIFT.checked_sub(shift).filter(|_| precision < 16)?;
                coefficients.fill_with(|| bits.signed(precision) << scale);
            }
            to_residuals(warm_up, coefficients);
            read_residuals(bits, order, codes)?;
        }
        _ => return None,
    }
    Some(predictor)
}

/// Replaces samples with what is left of them after prediction from silence.
fn to_residuals(samples: &mut [i32], coefficients: &[i32]) {
    for at in (0..samples.len()).rev() {
        let products = samples[..at].iter().rev().zip(coefficients).map(|(past, &c)| past.wrapping_mul(c));
        samples[at] = fold(samples[at] - (products.fold(0, i32::wrapping_add) >> SHIFT));
    }
}

#[inline(always)]
fn read_residuals(bits: &mut Bits, mut warm_up: usize, codes: &mut [i32]) -> Option<()> {
    let (method, partition_order) = (bits.unsigned(2), bits.unsigned(4));
    let len = codes.len() >> partition_order;
    if method > 1 || len << partition_order != codes.len() {
        return None;
    }
    let parameter_bits = 4 + method;
    let escape = (1 << parameter_bits) - 1;
    for partition in codes.chunks_exact_mut(len) {
        let partition = partition.get_mut(std::mem::take(&mut warm_up)..)?;
        let parameter = bits.unsigned(parameter_bits);
        if parameter == escape {
            let width = bits.unsigned(5);
            partition.fill_with(|| fold(bits.signed(width)));
        } else {
            bits.rice_run(parameter, partition);
        }
    }
    Some(())
}
