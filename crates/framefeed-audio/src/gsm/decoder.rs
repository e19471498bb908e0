//! The decoder of GSM 06.10, in the standard's own 16-bit arithmetic.

use framefeed_codecs::bits::Bits;

/// Samples in a frame.
pub(super) const FRAME: usize = 160;
const SUBFRAME: usize = 40;
const PULSES: usize = 13;
const LONGEST_LAG: usize = 120;
const ORDER: usize = 8;

/// For each log-area ratio: its bits, its offset, and the inverse of its scale.
const RATIOS: [(u32, i16, i16); ORDER] = [
    (6, 0, 13107),
    (6, 0, 13107),
    (5, 2048, 13107),
    (5, -2560, 13107),
    (4, 94, 19223),
    (4, -1792, 17476),
    (3, -341, 31454),
    (3, -1144, 29708),
];
const PITCH_GAINS: [i16; 4] = [3277, 11469, 21299, 32767];
const DE_EMPHASIS: i16 = 28180;

/// Reads the fields of frames.
pub(super) struct Fields<'a> {
    pub bits: Bits<'a>,
    /// WAV stores each field with its lowest bit first.
    pub is_reversed: bool,
}

impl Fields<'_> {
    fn next(&mut self, len: u32) -> i16 {
        let field = self.bits.unsigned(len);
        (if self.is_reversed { field.reverse_bits() >> (32 - len) } else { field }) as i16
    }
}

/// All that one frame leaves for the next.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct GsmState {
    excitation: [i16; LONGEST_LAG],
    lag: usize,
    ratios: [i16; ORDER],
    lattice: [i16; ORDER],
    last_sample: i16,
}

impl GsmState {
    /// A state whose filters hold `level` throughout. A stream starts with 0.
    pub fn filled_with(level: i16) -> Self {
        Self {
            excitation: [level; LONGEST_LAG],
            lag: SUBFRAME,
            ratios: [0; ORDER],
            lattice: [level; ORDER],
            last_sample: level,
        }
    }

    pub fn decode(&mut self, fields: &mut Fields, samples: &mut [i16; FRAME]) {
        let ratios = RATIOS.map(|(bits, offset, inverse)| {
            let scaled = (fields.next(bits) - (1 << (bits - 1))) << 10;
            product(inverse, scaled.saturating_sub(2 * offset)).saturating_mul(2)
        });
        for subframe in samples.as_chunks_mut().0 {
            self.excite(fields, subframe);
        }
        // The filter moves from the last frame's ratios to this one's in three steps.
        let before = std::mem::replace(&mut self.ratios, ratios);
        for (step, part) in [0..13, 13..27, 27..SUBFRAME, SUBFRAME..FRAME].into_iter().enumerate() {
            let coefficients = std::array::from_fn(|at| {
                let (old, new) = (before[at], ratios[at]);
                reflection(match step {
                    0 => (old >> 2) + (new >> 2) + (old >> 1),
                    1 => (old >> 1) + (new >> 1),
                    2 => (old >> 2) + (new >> 2) + (new >> 1),
                    _ => new,
                })
            });
            self.filter(&coefficients, &mut samples[part]);
        }
    }

    /// Adds a subframe's pulses to the excitation of one pitch period before.
    fn excite(&mut self, fields: &mut Fields, subframe: &mut [i16; SUBFRAME]) {
        let [lag, gain, grid] = [7, 2, 2].map(|len| fields.next(len) as usize);
        if (SUBFRAME..=LONGEST_LAG).contains(&lag) {
            self.lag = lag;
        }
        for (value, &past) in subframe.iter_mut().zip(&self.excitation[LONGEST_LAG - self.lag..]) {
            *value = product(PITCH_GAINS[gain], past);
        }
        let (scale, shift) = pulse_scale(fields.next(6));
        for value in subframe[grid..].iter_mut().step_by(3).take(PULSES) {
            let pulse = product(scale, (2 * fields.next(3) - 7) << 12);
            *value = value.saturating_add(pulse.saturating_add(1 << shift >> 1) >> shift);
        }
        self.excitation.copy_within(SUBFRAME.., 0);
        self.excitation[LONGEST_LAG - SUBFRAME..].copy_from_slice(subframe);
    }

    /// Turns the excitation into speech of 13 bits.
    fn filter(&mut self, coefficients: &[i16; ORDER], samples: &mut [i16]) {
        let lattice = &mut self.lattice;
        for sample in samples {
            let mut value = *sample;
            for stage in (0..ORDER).rev() {
                value = value.saturating_sub(product(coefficients[stage], lattice[stage]));
                if stage + 1 < ORDER {
                    lattice[stage + 1] = lattice[stage].saturating_add(product(coefficients[stage], value));
                }
            }
            lattice[0] = value;
            self.last_sample = value.saturating_add(product(self.last_sample, DE_EMPHASIS));
            *sample = self.last_sample.saturating_mul(2) & !7;
        }
    }
}

/// The rounded product of two fractions. No caller has −1 for both.
#[inline(always)]
fn product(a: i16, b: i16) -> i16 {
    ((i32::from(a) * i32::from(b) + (1 << 14)) >> 15) as i16
}

/// The factor and the shift for a subframe's pulses, from the code of their peak, which is a small float.
fn pulse_scale(peak: i16) -> (i16, i16) {
    let mut exponent = ((peak >> 3) - 1).max(0);
    let mut mantissa = peak - (exponent << 3);
    while mantissa < 8 {
        (mantissa, exponent) = (mantissa << 1 | 1, exponent - 1);
    }
    (2048 * mantissa + 2047, 6 - exponent)
}

fn reflection(ratio: i16) -> i16 {
    ratio.signum()
        * match ratio.saturating_abs() {
            size @ ..11059 => 2 * size,
            size @ 11059..20070 => size + 11059,
            size => (size >> 2).saturating_add(26112),
        }
}
