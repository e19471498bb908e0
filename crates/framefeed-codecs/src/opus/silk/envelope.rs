//! A frame's spectral envelope: the frequencies of line spectral pairs, and the predictor that they stand for.

use super::fixed::{clipped, high_product, reciprocal, rough_root, rounded, rounded_product, scaled};
use super::tables::{COSINES, EnvelopeBook, RESIDUAL_EXCESS};
use crate::opus::range::RangeDecoder;

pub(super) const MOST_TAPS: usize = 16;
/// The highest frequency.
const TOP: i32 = 1 << 15;

/// Those past a book's order are zero.
pub(super) type Frequencies = [i32; MOST_TAPS];
/// The weight of each earlier sample, from the nearest on, with 12 bits after the point.
pub(super) type Predictor = [i16; MOST_TAPS];

impl EnvelopeBook {
    #[inline(always)]
    pub fn read(&self, range: &mut RangeDecoder, is_voiced: bool) -> Frequencies {
        let first = self.order * range.symbol(&self.vector_odds[usize::from(is_voiced)]);
        let (vector, choices) = (&self.vectors[first..][..self.order], &self.choices[first..][..self.order]);
        let mut frequencies = [0; MOST_TAPS];
        for (steps, choice) in frequencies.iter_mut().zip(choices) {
            *steps = range.symbol(&self.residual_odds[usize::from(choice / 2)]) as i32 - 4;
            if steps.abs() == 4 {
                *steps += steps.signum() * range.symbol(&RESIDUAL_EXCESS) as i32;
            }
        }
        let mut residual = 0;
        for at in (0..self.order).rev() {
            let (steps, own) = (frequencies[at], i32::from(vector[at]));
            let predicted = (residual * i32::from(self.predictions[usize::from(choices[at] % 2)][at])) >> 8;
            residual = predicted + scaled((steps << 10) - 102 * steps.signum(), self.step);
            // A frequency that is close to its neighbours is coded more finely.
            let below = at.checked_sub(1).map_or(0, |before| vector[before].into());
            let above = vector.get(at + 1).map_or(256, |&next| next.into());
            let weight = rough_root((1024 / (own - below) + 1024 / (above - own)) << 16);
            frequencies[at] = ((residual << 14) / weight + (own << 7)).clamp(0, TOP - 1);
        }
        self.keep_apart(&mut frequencies[..self.order]);
        frequencies
    }

    /// Widens the gap that lacks the most until none does. If that takes too long, it pushes them all up and down.
    fn keep_apart(&self, frequencies: &mut [i32]) {
        let (order, gaps) = (self.order, self.gaps);
        for _ in 0..20 {
            let edge =
                |at: usize| at.checked_sub(1).map_or(0, |at| frequencies.get(at).copied().unwrap_or(TOP));
            let spare = (0..=order).map(|at| (edge(at + 1) - edge(at) - gaps[at], at));
            match spare.min().expect("there are gaps") {
                (0.., _) => return,
                (_, 0) => frequencies[0] = gaps[0],
                (_, at) if at == order => frequencies[at - 1] = TOP - gaps[at],
                (_, at) => {
                    let (least, most) =
                        (gaps[..at].iter().sum::<i32>(), TOP - gaps[at + 1..].iter().sum::<i32>());
                    let middle = rounded(frequencies[at - 1] + frequencies[at], 1);
                    frequencies[at - 1] =
                        middle.clamp(least + gaps[at] / 2, most - gaps[at] / 2) - gaps[at] / 2;
                    frequencies[at] = frequencies[at - 1] + gaps[at];
                }
            }
        }
        frequencies.sort_unstable();
        let (mut below, mut above) = (0, TOP);
        for (frequency, gap) in frequencies.iter_mut().zip(gaps) {
            below = (below + gap).min(TOP - 1).max(*frequency);
            *frequency = below;
        }
        for (frequency, gap) in frequencies.iter_mut().zip(&gaps[1..]).rev() {
            above = (above - gap).min(*frequency);
            *frequency = above;
        }
    }

    pub fn predictor(&self, frequencies: &Frequencies) -> Predictor {
        let (order, mut cosines) = (self.order, [0; MOST_TAPS]);
        for (&frequency, &place) in frequencies.iter().zip(self.places) {
            let (step, fraction) = ((frequency >> 8) as usize, frequency & 255);
            cosines[place] =
                rounded((COSINES[step] << 8) + (COSINES[step + 1] - COSINES[step]) * fraction, 4);
        }
        let [even, odd] = multiplied_out(cosines[..order].as_chunks().0);
        // These have 17 bits after the point.
        let mut precise = [0; MOST_TAPS];
        for at in 0..order / 2 {
            let (sum, gap) = (even[at + 1].wrapping_add(even[at]), odd[at + 1].wrapping_sub(odd[at]));
            (precise[at], precise[order - 1 - at]) =
                (gap.wrapping_add(sum).wrapping_neg(), gap.wrapping_sub(sum));
        }
        fit_16_bits(&mut precise);
        for round in 0..16 {
            if inverse_gain(&precise.map(|tap| rounded(tap, 5) as i16)[..order]) > 0 {
                break;
            }
            damp(&mut precise, 65_536 - (2 << round), scaled);
        }
        precise.map(|tap| rounded(tap, 5) as i16)
    }
}

/// The first halves of two symmetric polynomials. Each pair has twice the cosine of a root of each.
fn multiplied_out(pairs: &[[i32; 2]]) -> [[i32; MOST_TAPS / 2 + 1]; 2] {
    let mut both = [[0; MOST_TAPS / 2 + 1]; 2];
    for (side, terms) in both.iter_mut().enumerate() {
        (terms[0], terms[1]) = (1 << 16, -pairs[0][side]);
        for (degree, pair) in pairs.iter().enumerate().skip(1) {
            let times_cosine = |term: i32| rounded_product(pair[side], term, 16) as i32;
            terms[degree + 1] = (terms[degree - 1] << 1).wrapping_sub(times_cosine(terms[degree]));
            for at in (2..=degree).rev() {
                terms[at] = terms[at].wrapping_add(terms[at - 2]).wrapping_sub(times_cosine(terms[at - 1]));
            }
            terms[1] -= pair[side];
        }
    }
    both
}

fn fit_16_bits(taps: &mut [i32; MOST_TAPS]) {
    for _ in 0..10 {
        let magnitudes = taps.iter().map(|tap| tap.saturating_abs()).zip(1..17).rev();
        let (largest, distance) = magnitudes.max_by_key(|&(magnitude, _)| magnitude).expect("there are taps");
        let largest = rounded(largest, 5).min(163_838);
        if largest <= 32_767 {
            return;
        }
        damp(taps, 65_470 - ((largest - 32_767) << 14) / ((largest * distance) >> 2), scaled);
    }
    *taps = taps.map(|tap| i32::from(clipped(rounded(tap, 5))) << 5);
}

/// Multiplies the taps by the powers of a `factor` in 65,536ths, which blunts the resonances.
fn damp<T: Copy>(taps: &mut [T], factor: i32, multiply: impl Fn(T, i32) -> T) {
    let mut power = factor;
    for tap in taps {
        *tap = multiply(*tap, power);
        power += rounded(power.wrapping_mul(factor - 65_536), 16);
    }
}

/// As [`damp`], for a finished predictor.
pub(super) fn damp_predictor(predictor: &mut Predictor, factor: i32) {
    damp(predictor, factor, |tap, power| rounded_product(tap.into(), power, 16) as i16);
}

/// The share of a signal's power that a predictor leaves, with 30 bits after the point. It is 0 if that is below
/// 1e-4, or if the predictor is not stable.
pub(super) fn inverse_gain(predictor: &[i16]) -> i32 {
    const MOST_REFLECTION: i32 = 16_773_022;
    const LEAST_SHARE: i32 = 107_374;
    if predictor.iter().map(|&tap| i32::from(tap)).sum::<i32>() >= 4096 {
        return 0;
    }
    let (mut taps, mut share) = ([0; MOST_TAPS], 1 << 30);
    taps.iter_mut().zip(predictor).for_each(|(precise, &tap)| *precise = i32::from(tap) << 12);
    for order in (0..predictor.len()).rev() {
        if !(-MOST_REFLECTION..=MOST_REFLECTION).contains(&taps[order]) {
            return 0;
        }
        let reflection = -(taps[order] << 7);
        let left = (1 << 30) - high_product(reflection, reflection);
        share = high_product(share, left) << 2;
        if share < LEAST_SHARE {
            return 0;
        }
        let (bits, before) = (left.ilog2() + 1, taps);
        let growth = reciprocal(left, bits as i32 + 30);
        for (at, tap) in taps[..order].iter_mut().enumerate() {
            let lowered = tap.saturating_sub(rounded_product(before[order - 1 - at], reflection, 31) as i32);
            let Ok(own) = i32::try_from(rounded_product(lowered, growth, bits)) else { return 0 };
            *tap = own;
        }
    }
    share
}
