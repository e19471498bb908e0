//! The filters that make speech of an excitation: one repeats the last pitch period, and one adds the resonances.

use super::envelope::{MOST_TAPS, Predictor};
use super::fixed::{clipped, rounded, scaled, shifted};

/// The samples of the longest subframe.
const LONGEST: usize = 80;
/// The order of the predictor below 16 kHz.
const FEWEST_TAPS: usize = 10;

/// Writes what a predictor leaves of the last samples of `past`, times a `gain` with 16 bits after the point.
#[inline(always)]
pub(super) fn whiten(past: &[i16], predictor: &Predictor, gain: i32, residual: &mut [i32]) {
    let past = &past[past.len() - residual.len() - MOST_TAPS..];
    residual.iter_mut().zip(&past[MOST_TAPS..]).for_each(|(sum, &sample)| *sum = i32::from(sample) << 12);
    for (distance, pair) in (2..).step_by(2).zip(predictor.as_chunks::<2>().0) {
        let samples = past[MOST_TAPS - distance + 1..].iter().zip(&past[MOST_TAPS - distance..]);
        for (sum, (&near, &far)) in residual.iter_mut().zip(samples) {
            let products = [i32::from(near) * i32::from(pair[0]), i32::from(far) * i32::from(pair[1])];
            *sum = sum.wrapping_sub(products[0].wrapping_add(products[1]));
        }
    }
    residual.iter_mut().for_each(|sum| *sum = scaled(gain, clipped(rounded(*sum, 12)).into()));
}

/// Adds the pitch `filter`'s prediction to an `excitation`, and writes twice the sum to `periods` from `start` on.
#[inline(always)]
pub(super) fn repeat_pitch(
    periods: &mut [i32],
    start: usize,
    lag: usize,
    filter: &[i32; 5],
    excitation: &mut [i32],
) {
    /// No lag is so short that these depend on each other. Every subframe is a multiple of 4.
    #[inline(always)]
    fn run<const N: usize>(
        periods: &mut [i32],
        start: usize,
        lag: usize,
        filter: &[i32; 5],
        own: &mut [i32; N],
    ) {
        let (past, mut sums) = (&periods[start - lag - 2..][..N + 4], [2i32; N]);
        for (tap, &weight) in filter.iter().enumerate() {
            (0..N).for_each(|at| sums[at] = sums[at].wrapping_add(scaled(past[at + 4 - tap], weight)));
        }
        *own = std::array::from_fn(|at| own[at].wrapping_add(sums[at] << 1));
        periods[start..][..N].copy_from_slice(&own.map(|value| value << 1));
    }
    let end = start + excitation.len();
    let (groups, rest) = excitation.as_chunks_mut::<8>();
    for (start, group) in (start..).step_by(8).zip(groups) {
        run(periods, start, lag, filter, group);
    }
    if let Some(group) = rest.first_chunk_mut::<4>() {
        run(periods, end - 4, lag, filter, group);
    }
}

/// The last values of an all-pole filter, with 14 bits after the point and before the gain.
#[derive(Clone, Copy, Default)]
pub(super) struct Resonator(pub [i32; MOST_TAPS]);

impl Resonator {
    /// Filters one subframe's `excitation` with a predictor of this `order`. The `gain` has 16 bits after the point.
    #[inline(always)]
    pub fn run(
        &mut self,
        (predictor, order): (&Predictor, usize),
        excitation: &[i32],
        gain: i32,
        out: &mut [i16],
    ) {
        let (len, mut values) = (excitation.len().min(LONGEST), [0; MOST_TAPS + LONGEST]);
        values[..MOST_TAPS].copy_from_slice(&self.0.map(i64::from));
        match order {
            MOST_TAPS => resonate::<MOST_TAPS>(predictor, &excitation[..len], &mut values),
            _ => resonate::<FEWEST_TAPS>(predictor, &excitation[..len], &mut values),
        }
        self.0 = std::array::from_fn(|at| values[len + at] as i32);
        for (sample, &value) in out.iter_mut().zip(&values[MOST_TAPS..][..len]) {
            *sample = clipped(rounded(scaled(value as i32, gain >> 6), 8));
        }
    }
}

/// This is kept from the instruction sets of its callers. A vector of the last values would wait for their stores.
#[inline(never)]
fn resonate<const ORDER: usize>(
    predictor: &Predictor,
    excitation: &[i32],
    values: &mut [i64; MOST_TAPS + LONGEST],
) {
    #[cold]
    fn saturated(input: i32, sum: i64) -> i64 {
        input.saturating_add(shifted(sum as i32, 4)).into()
    }
    let (taps, mut last) = (predictor.map(i64::from), values[MOST_TAPS - 1]);
    for (at, &input) in excitation.iter().enumerate().take(LONGEST) {
        let earlier = (1..ORDER).rev().map(|tap| (values[at + MOST_TAPS - 1 - tap] * taps[tap]) >> 16);
        let sum = earlier.sum::<i64>() + ORDER as i64 / 2 + ((last * taps[0]) >> 16);
        last = i64::from(input) + (sum << 4);
        if i32::try_from(sum << 4).and(i32::try_from(last)).is_err() {
            last = saturated(input, sum);
        }
        values[at + MOST_TAPS] = last;
    }
}
