//! A long filter, applied in the frequency domain.
//!
//! The filter is cut into parts of one block each. A block of output is then the sum of each part's spectrum times
//! that of the input so many blocks earlier, so the transforms stay small enough for the cache.

use std::cell::RefCell;
use std::fmt;
use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::InstructionSet;
use crate::fft::{BlockFft, Spectrum, sum_products};
use crate::simd::{AlignedBuffer, Vectors, dispatch};
use crate::waveform::copy_padded;

const MAX_BLOCK: usize = 8192;

thread_local! {
    static SCRATCH: RefCell<AlignedBuffer> = RefCell::default();
}

/// All filters with blocks of one size share their transform.
fn transform(block: usize) -> &'static BlockFft {
    static ALL: [OnceLock<BlockFft>; MAX_BLOCK.ilog2() as usize + 1] = [const { OnceLock::new() }; _];
    ALL[block.ilog2() as usize].get_or_init(|| BlockFft::new(block))
}

#[derive(Clone)]
pub(crate) struct Convolution {
    block: usize,
    /// The spectrum of each part of the filter, in two blocks of floats.
    spectra: AlignedBuffer,
    /// The tap that leaves a sample at its time.
    delay: usize,
    instructions: InstructionSet,
}

impl Convolution {
    /// The filter is `taps`, of which there must be one, times `gain`.
    pub fn new(taps: &[f32], gain: f64, delay: usize, instructions: InstructionSet) -> Self {
        let block = taps.len().next_power_of_two().clamp(BlockFft::MIN_BLOCK, MAX_BLOCK);
        let (mut spectra, scale) = (AlignedBuffer::default(), gain / block as f64);
        let all = spectra.first::<f32>(taps.len().div_ceil(block) * 2 * block);
        SCRATCH.with_borrow_mut(|scratch| {
            let window = scratch.first::<f32>(2 * block);
            for (part, spectrum) in taps.chunks(block).zip(all.chunks_exact_mut(2 * block)) {
                window.iter_mut().zip(part).for_each(|(out, &tap)| *out = (f64::from(tap) * scale) as f32);
                window[part.len()..].fill(0.0);
                let blocks = window.split_at(block).into();
                dispatch!(instructions, simd => transform(block).forward(simd, blocks, cast_slice_mut(spectrum)));
            }
        });
        Self { block, spectra, delay, instructions }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.spectra[..])
    }

    /// As many samples as it is given. Before and after those there is silence.
    pub fn apply(&self, samples: &[f32]) -> Vec<f32> {
        SCRATCH.with_borrow_mut(
            |scratch| dispatch!(self.instructions, simd => self.apply_with(simd, samples, scratch)),
        )
    }

    fn apply_with<S: Vectors>(&self, simd: S, samples: &[f32], scratch: &mut AlignedBuffer) -> Vec<f32> {
        let (block, bins, fft) = (self.block, self.block / S::LANES, transform(self.block));
        let (parts, wanted): (&Spectrum<S>, _) =
            (cast_slice(&self.spectra), self.delay..self.delay + samples.len());
        // Later windows are silent.
        let windows = samples.len().div_ceil(block) + 1;
        let slots = windows.min(parts.len() / bins);
        let (window, scratch) = scratch.first::<f32>((2 + slots) * 2 * block).split_at_mut(2 * block);
        // The input's latest spectra are each at its block's number modulo `slots`.
        let (sum, recent): (&mut Spectrum<S>, _) = cast_slice_mut(scratch).split_at_mut(bins);
        let mut filtered = Vec::with_capacity(samples.len());
        for (number, start) in (0..wanted.end).step_by(block).enumerate() {
            if number < windows {
                let inside = start.checked_sub(block).and_then(|first| samples.get(first..start + block));
                if inside.is_none() {
                    copy_padded(samples, start as i64 - block as i64, window);
                }
                let blocks = inside.unwrap_or(window).split_at(block).into();
                fft.forward(simd, blocks, &mut recent[number % slots * bins..][..bins]);
            }
            if start + block <= wanted.start {
                continue;
            }
            let inputs =
                (0..=number).rev().zip(parts.chunks_exact(bins)).filter(|(input, _)| *input < windows);
            sum_products(
                simd,
                inputs.map(|(input, part)| [part, &recent[input % slots * bins..][..bins]]),
                sum,
            );
            fft.inverse(simd, sum, window);
            filtered.extend_from_slice(
                &window[wanted.start.saturating_sub(start)..block.min(wanted.end - start)],
            );
        }
        filtered
    }
}

impl fmt::Debug for Convolution {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} parts of {}", self.spectra.len() / (2 * self.block), self.block)
    }
}
