//! SpecAugment's time warp, as Lhotse does it.

use framefeed_core::{DenseSamples, Result, simd};
use framefeed_randomizer::Random;

/// Keys's cubic kernel has this parameter in PyTorch.
const SHARPNESS: f32 = -0.75;

/// Moves a random frame by up to `most` frames, and stretches what lies on each side of it to fit.
pub(crate) fn warp(samples: DenseSamples, most: usize, random: &mut Random) -> Result<DenseSamples> {
    let (len, dim) = (samples.len(), samples.dim());
    if len <= most.saturating_mul(2).saturating_add(1) {
        return Ok(samples);
    }
    let from = most + 1 + random.below(len - 2 * most - 1);
    let to = from - most + random.below(2 * most + 1);
    let (values, mut warped) = (samples.values(), vec![0.0; len * dim]);
    let ((left, right), (new_left, new_right)) = (values.split_at(from * dim), warped.split_at_mut(to * dim));
    stretch(left, new_left, dim);
    stretch(right, new_right, dim);
    DenseSamples::from_f32(warped, dim)
}

fn stretch(input: &[f32], out: &mut [f32], dim: usize) {
    let (rows, scale) = (input.len() / dim, input.len() as f64 / out.len() as f64);
    let near = |x: f32| ((SHARPNESS + 2.0) * x - (SHARPNESS + 3.0)) * x * x + 1.0;
    let far = |x: f32| (((x - 5.0) * x + 8.0) * x - 4.0) * SHARPNESS;
    simd::vectorized(
        #[inline(always)]
        || {
            for (number, out) in out.chunks_exact_mut(dim).enumerate() {
                let position = (number as f64 + 0.5) * scale - 0.5;
                let (before, t) = (position.floor() as isize, (position - position.floor()) as f32);
                let weights = [far(t + 1.0), near(t), near(1.0 - t), far(2.0 - t)];
                let [a, b, c, d] = [-1, 0, 1, 2]
                    .map(|step| &input[(before + step).clamp(0, rows as isize - 1) as usize * dim..][..dim]);
                for column in 0..dim {
                    out[column] = a[column] * weights[0]
                        + b[column] * weights[1]
                        + c[column] * weights[2]
                        + d[column] * weights[3];
                }
            }
        },
    );
}
