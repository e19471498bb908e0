//! What happens to a frame before its FFT: removing the mean, pre-emphasis, the window, and the energy.

use std::f64::consts::TAU;

use crate::options::Settings;
use crate::simd::math::mul_add;
use crate::simd::{Vectors, vectorized};
use crate::{Scope, Window};

/// The partial sums over a frame: enough that no addition waits for the one before it.
const SUMS: usize = 8;

#[derive(Clone)]
pub(super) struct Taper {
    /// The window times the scale of the samples.
    weights: Vec<f32>,
    scale: f32,
    remove_dc: bool,
    preemphasis: f32,
    energy: Option<Energy>,
}

#[derive(Clone, Copy, PartialEq)]
enum Energy {
    Raw,
    Windowed,
}

impl Taper {
    pub fn new(settings: &Settings) -> Self {
        let weight = |sample| (settings.scale * window(settings, sample)) as f32;
        Self {
            weights: (0..settings.window_samples).map(weight).collect(),
            scale: settings.scale as f32,
            remove_dc: settings.remove_dc,
            preemphasis: settings.preemphasis_in(Scope::Frame),
            energy: settings.energy.then_some(if settings.raw_energy {
                Energy::Raw
            } else {
                Energy::Windowed
            }),
        }
    }

    /// Tapers the frames at the start of `padded`, zeroes the rest, and returns their energy if it is wanted.
    pub fn apply<S: Vectors>(&self, simd: S, padded: &mut [S::f32s]) -> Option<S::f32s> {
        let (frames, padding) = padded.split_at_mut(self.weights.len());
        vectorized!(simd, {
            let zero = simd.splat_f32s(0.0);
            let mut mean = zero;
            if self.remove_dc {
                let total = fold(
                    simd,
                    frames,
                    #[inline(always)]
                    |sum, sample| simd.add_f32s(sum, sample),
                );
                mean = simd.div_f32s(total, simd.splat_f32s(frames.len() as f32));
            }
            let mut energy = None;
            if self.energy == Some(Energy::Raw) {
                energy = Some(
                    simd.mul_f32s(squares(simd, frames, mean), simd.splat_f32s(self.scale * self.scale)),
                );
            }

            let preemphasis = simd.splat_f32s(self.preemphasis);
            let mut previous = simd.sub_f32s(frames[0], mean);
            for (sample, &weight) in frames.iter_mut().zip(&self.weights) {
                let centred = simd.sub_f32s(*sample, mean);
                *sample =
                    simd.mul_f32s(simd.sub_product(centred, preemphasis, previous), simd.splat_f32s(weight));
                previous = centred;
            }
            padding.fill(zero);
            if self.energy == Some(Energy::Windowed) { Some(squares(simd, frames, zero)) } else { energy }
        })
    }
}

/// Pre-emphasis of a whole signal, whose first sample stays as it is.
pub(super) fn preemphasize<S: Vectors>(simd: S, preemphasis: f32, signal: &mut [f32]) {
    vectorized!(simd, {
        // It goes backwards, so that each sample is read before it changes.
        let mut end = signal.len();
        while end > S::LANES {
            let start = end - S::LANES;
            let (samples, previous) = (simd.load(&signal[start..]), simd.load(&signal[start - 1..]));
            let emphasized = [simd.sub_product(samples, simd.splat_f32s(preemphasis), previous)];
            signal[start..end].copy_from_slice(bytemuck::cast_slice(&emphasized));
            end = start;
        }
        for index in (1..end).rev() {
            signal[index] = mul_add::<S>(-preemphasis, signal[index - 1], signal[index]);
        }
    });
}

fn window(settings: &Settings, sample: usize) -> f64 {
    let period = settings.window_samples - usize::from(settings.window != Window::Periodic);
    let angle = TAU * sample as f64 / period as f64;
    let (hann, blackman) = (0.5 - 0.5 * angle.cos(), settings.blackman_coeff);
    match settings.window {
        Window::Povey => hann.powf(0.85),
        Window::Hanning | Window::Periodic => hann,
        Window::Hamming => 0.54 - 0.46 * angle.cos(),
        Window::Sine => (angle / 2.0).sin(),
        Window::Rectangular => 1.0,
        Window::Blackman => blackman - 0.5 * angle.cos() + (0.5 - blackman) * (2.0 * angle).cos(),
    }
}

/// The sum of the squared distances from `mean`.
#[inline(always)]
fn squares<S: Vectors>(simd: S, frames: &[S::f32s], mean: S::f32s) -> S::f32s {
    fold(
        simd,
        frames,
        #[inline(always)]
        |sum, sample| simd.add_product(sum, simd.sub_f32s(sample, mean), simd.sub_f32s(sample, mean)),
    )
}

#[inline(always)]
fn fold<S: Vectors>(simd: S, frames: &[S::f32s], add: impl Fn(S::f32s, S::f32s) -> S::f32s) -> S::f32s {
    let (chunks, rest) = frames.as_chunks::<SUMS>();
    let mut sums = [simd.splat_f32s(0.0); SUMS];
    for chunk in chunks {
        for index in 0..SUMS {
            sums[index] = add(sums[index], chunk[index]);
        }
    }
    let mut total = simd.splat_f32s(0.0);
    for &sample in rest {
        total = add(total, sample);
    }
    for sum in sums {
        total = simd.add_f32s(total, sum);
    }
    total
}
