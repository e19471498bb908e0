//! The noise with which AAC and CELT fill the bands that they do not code.

/// The state of a linear congruential generator.
#[derive(Clone, Copy, Default)]
pub(crate) struct Noise(pub u32);

impl Noise {
    #[inline(always)]
    pub fn next(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.0
    }

    /// Makes `lines` a random vector of this `length`, from numbers that lack so many `low_bits`.
    #[inline(always)]
    pub fn fill(&mut self, lines: &mut [f32], low_bits: u32, length: f32) {
        lines.fill_with(|| (self.next() as i32 >> low_bits) as f32);
        normalize(lines, length);
    }
}

/// Scales a vector to this `length`, unless it is all zeros.
#[inline(always)]
pub(crate) fn normalize(lines: &mut [f32], length: f32) {
    let gain = length / (dot(lines, lines) + 1e-15).sqrt();
    lines.iter_mut().for_each(|line| *line *= gain);
}

/// The sum has four parts on every processor, so it can be vectorised and still gives the same bits.
#[inline(always)]
pub(crate) fn dot(one: &[f32], other: &[f32]) -> f32 {
    let ((quads, rest), (other_quads, other_rest)) =
        (one.as_chunks::<4>(), other[..one.len()].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (one, other) in quads.iter().zip(other_quads) {
        sums = std::array::from_fn(|at| sums[at] + one[at] * other[at]);
    }
    let whole = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    rest.iter().zip(other_rest).fold(whole, |sum, (one, other)| sum + one * other)
}
