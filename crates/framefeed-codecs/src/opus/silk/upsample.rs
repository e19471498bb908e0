//! Brings SILK's samples to 48 kHz.
//!
//! The standard leaves this filter open. That of libopus is far from linear in phase, so any other would give another
//! waveform. This is the same in floats: two chains of all-passes double the rate, and short filters interpolate.

use framefeed_dsp::simd::Vectors;

use super::MOST_SAMPLES;
use super::tables::INTERPOLATOR;

/// The coefficients of three all-passes, for the even samples and for the odd ones, in 65,536ths.
const ALL_PASSES: [[f32; 2]; 3] = [[1746.0, 6854.0], [14_986.0, 25_769.0], [39_083.0, 55_542.0]];
/// The pairs of samples before its own that an output depends on.
const REACH: usize = 4;
const MOST_DELAY: usize = 7;
const FULL_SCALE: f32 = 32_768.0;

#[derive(Clone, Default)]
pub(super) struct Upsampler {
    /// The end of the input, which is held back so that all rates are equally late.
    delayed: [i16; MOST_DELAY],
    /// The last input, and the last output of each all-pass.
    states: [[f32; 2]; 4],
    /// The last even samples and the last odd ones.
    doubled: [[f32; REACH]; 2],
}

impl Upsampler {
    #[inline(always)]
    pub fn run<S: Vectors>(&mut self, simd: S, input: &[i16], khz: usize, out: &mut [f32]) {
        let (len, mut late) = (input.len().min(MOST_SAMPLES), [0; MOST_DELAY + MOST_SAMPLES]);
        late[..MOST_DELAY].copy_from_slice(&self.delayed);
        late[MOST_DELAY..][..len].copy_from_slice(input);
        self.delayed.copy_from_slice(&late[len..][..MOST_DELAY]);
        let late = &late[MOST_DELAY - [0, 4, 7][khz / 4 - 2]..][..len];

        let mut doubled = [[0.0; REACH + MOST_SAMPLES]; 2];
        self.double(simd, late, &mut doubled);
        for (own, kept) in doubled.iter_mut().zip(&mut self.doubled) {
            own[..REACH].copy_from_slice(kept);
            kept.copy_from_slice(&own[len..][..REACH]);
            own.iter_mut().for_each(|value| *value = value.clamp(-FULL_SCALE, FULL_SCALE - 1.0));
        }
        match khz {
            8 => interpolate::<6>(&doubled, out),
            12 => interpolate::<4>(&doubled, out),
            _ => interpolate::<3>(&doubled, out),
        }
    }

    /// The two chains take the first two lanes. Left to itself, the compiler makes each stage wait for the others.
    #[inline(always)]
    fn double<S: Vectors>(
        &mut self,
        simd: S,
        input: &[i16],
        [even, odd]: &mut [[f32; REACH + MOST_SAMPLES]; 2],
    ) {
        let mut states = self.states.map(|state| simd.partial_load_f32s(&state));
        let coefficients = ALL_PASSES.map(|pair| simd.partial_load_f32s(&pair.map(|own| own / 65_536.0)));
        for ((&sample, even), odd) in input.iter().zip(&mut even[REACH..]).zip(&mut odd[REACH..]) {
            let mut values = simd.splat_f32s(sample.into());
            for stage in 0..3 {
                let forward = simd.add_product(
                    std::mem::replace(&mut states[stage], values),
                    coefficients[stage],
                    values,
                );
                values = simd.sub_product(forward, coefficients[stage], states[stage + 1]);
            }
            (states[3], [*even, *odd]) = (values, first_two::<S>(values));
        }
        // In silence they would end as denormal numbers, which are slow.
        self.states =
            states.map(|state| first_two::<S>(state).map(|own| if own.abs() < 1e-10 { 0.0 } else { own }));
    }
}

#[inline(always)]
fn first_two<S: Vectors>(vector: S::f32s) -> [f32; 2] {
    bytemuck::cast_slice(&[vector])[0]
}

/// Writes `N` outputs for each pair of `doubled` samples.
#[inline(always)]
fn interpolate<const N: usize>(doubled: &[[f32; REACH + MOST_SAMPLES]; 2], out: &mut [f32]) {
    let (groups, mut phases) = (out.as_chunks_mut::<N>().0, [[0.0; MOST_SAMPLES]; N]);
    let len = groups.len().min(MOST_SAMPLES);
    for (phase, outputs) in phases.iter_mut().enumerate() {
        let (first, twelfths) = (2 * phase / N, 2 * phase % N * 12 / N);
        let (mut weights, mut inputs) = ([0.0; 2 * REACH], [&doubled[0][..len]; 2 * REACH]);
        for tap in 0..2 * REACH {
            let weight =
                if tap < REACH { INTERPOLATOR[twelfths][tap] } else { INTERPOLATOR[11 - twelfths][7 - tap] };
            weights[tap] = f32::from(weight) / (FULL_SCALE * FULL_SCALE);
            inputs[tap] = &doubled[(first + tap) % 2][(first + tap) / 2..][..len];
        }
        for at in 0..len {
            let mut sum = 0.0;
            for tap in 0..2 * REACH {
                sum += weights[tap] * inputs[tap][at];
            }
            outputs[at] = sum.clamp(-1.0, 1.0 - 1.0 / FULL_SCALE);
        }
    }
    for at in 0..len {
        for phase in 0..N {
            groups[at][phase] = phases[phase][at];
        }
    }
}
