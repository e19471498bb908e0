//! Writes FLAC. Each channel of a block gets a linear predictor of its own, and Rice codes for what that leaves.

use framefeed_codecs::bits::fold;

use super::crc::{crc8, crc16};

/// The samples of each channel in a frame, but for the last.
pub(crate) const BLOCK: usize = 4096;
const ORDER: usize = 8;
/// The bits of a predictor's weight. With 16-bit audio, a prediction then fits in 32.
const PRECISION: u32 = 12;
/// A full block has two to the power of this many Rice parameters.
const PARTITION_BITS: u32 = 4;

#[derive(Default)]
struct BitWriter {
    bytes: Vec<u8>,
    word: u64,
    held: u32,
}

impl BitWriter {
    /// Writes the low `len` bits, which are at most 32.
    fn put(&mut self, value: u32, len: u32) {
        (self.word, self.held) = (self.word << len | u64::from(value) & ((1 << len) - 1), self.held + len);
        while self.held >= 8 {
            self.held -= 8;
            self.bytes.push((self.word >> self.held) as u8);
        }
    }

    fn put_rice(&mut self, value: u32, low_bits: u32) {
        (0..(value >> low_bits) / 32).for_each(|_| self.put(0, 32));
        self.put(1, (value >> low_bits) % 32 + 1);
        self.put(value, low_bits);
    }
}

pub(crate) struct FlacEncoder {
    pub rate: u32,
    pub channels: usize,
    /// It is 16 or 24.
    pub bits: u32,
}

impl FlacEncoder {
    /// The start of a file of `len` samples. It has no digest, since the frames have checksums.
    pub fn header(&self, len: u64) -> Vec<u8> {
        let mut out = BitWriter { bytes: b"fLaC\x80\0\0\x22".into(), ..BitWriter::default() };
        let (block, channels) = (BLOCK as u32, self.channels as u32);
        let sizes = [(block, 16), (block, 16), (0, 24), (0, 24)];
        let signal = [
            (self.rate, 20),
            (channels - 1, 3),
            (self.bits - 1, 5),
            ((len >> 32) as u32, 4),
            (len as u32, 32),
        ];
        sizes.into_iter().chain(signal).chain([(0, 32); 4]).for_each(|(value, len)| out.put(value, len));
        out.bytes
    }

    /// The frame with this `number`, of samples within ±1 whose channels take turns.
    pub fn frame(&self, number: u32, samples: &[f32]) -> Vec<u8> {
        let (mut out, len) = (BitWriter::default(), samples.len() / self.channels);
        // The length follows the number, and the rate is the header's.
        let depth = if self.bits == 16 { 4 } else { 6 };
        out.put(0xFFF8_7000 | (self.channels as u32 - 1) << 4 | depth << 1, 32);
        // The number is spelt as a character is in UTF-8.
        let more = if number < 128 { 0 } else { (number.ilog2() - 1) / 5 };
        out.put(if more == 0 { number } else { 0xFF80 >> more | number >> (6 * more) }, 8);
        (0..more).rev().for_each(|digit| out.put(0x80 | number >> (6 * digit) & 63, 8));
        out.put(len as u32 - 1, 16);
        out.put(crc8(&out.bytes).into(), 8);
        let scale = (1 << (self.bits - 1)) as f32;
        for channel in 0..self.channels {
            let own = samples[channel..].iter().step_by(self.channels);
            let own = own.map(|sample| (sample * scale).round_ties_even().clamp(-scale, scale - 1.0) as i32);
            self.put_channel(&mut out, &Vec::from_iter(own));
        }
        out.put(0, (8 - out.held) % 8);
        out.put(crc16(&out.bytes).into(), 16);
        out.bytes
    }

    fn put_channel(&self, out: &mut BitWriter, samples: &[i32]) {
        const CONSTANT: u32 = 0;
        const VERBATIM: u32 = 1;
        const PREDICTED: u32 = 31 + ORDER as u32;
        let is_constant = samples.iter().all(|&sample| sample == samples[0]);
        let prediction = (!is_constant).then(|| Prediction::of(samples, self.bits)).flatten();
        let (kind, plain) = match &prediction {
            Some(_) => (PREDICTED, ORDER),
            None if is_constant => (CONSTANT, 1),
            None => (VERBATIM, samples.len()),
        };
        out.put(kind << 1, 8);
        samples[..plain].iter().for_each(|&sample| out.put(sample as u32, self.bits));
        let Some(Prediction { weights, shift, codes }) = prediction else { return };
        out.put((PRECISION - 1) << 5 | shift, 9);
        weights.iter().rev().for_each(|&weight| out.put(weight as u32, PRECISION));
        let (is_deep, partition_bits) =
            (self.bits > 16, if samples.len() == BLOCK { PARTITION_BITS } else { 0 });
        out.put(u32::from(is_deep) << 4 | partition_bits, 6);
        for partition in codes.rchunks(samples.len() >> partition_bits).rev() {
            let low_bits = mean_bits(partition).min(if is_deep { 30 } else { 14 });
            out.put(low_bits, 4 + u32::from(is_deep));
            partition.iter().for_each(|&code| out.put_rice(code, low_bits));
        }
    }
}

fn mean_bits(codes: &[u32]) -> u32 {
    (codes.iter().map(|&code| u64::from(code)).sum::<u64>() / codes.len() as u64).max(1).ilog2()
}

struct Prediction {
    /// From the furthest sample on, with `shift` bits after the point.
    weights: [i32; ORDER],
    shift: u32,
    /// The errors of the samples after the first [`ORDER`].
    codes: Vec<u32>,
}

impl Prediction {
    /// `None` if it would save nothing on samples of so many `bits`.
    fn of(samples: &[i32], bits: u32) -> Option<Self> {
        let half = Some(samples.len() as f64 / 2.0).filter(|_| samples.len() > 2 * ORDER)?;
        let taper = |(at, &sample): (usize, &i32)| {
            f64::from(sample) * (1.0 - ((at as f64 + 0.5) / half - 1.0).powi(2))
        };
        let tapered = Vec::from_iter(samples.iter().enumerate().map(taper));
        let mut correlations = [0.0; ORDER + 1];
        for window in [&[0.0; ORDER], &tapered[..]].concat().windows(ORDER + 1) {
            (0..=ORDER).for_each(|lag| correlations[lag] += window[ORDER] * window[ORDER - lag]);
        }
        let exact: [f64; ORDER] = framefeed_dsp::linear_predictor(&correlations, 1e-9);
        let largest = exact.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        let shift = (0..16)
            .rfind(|&shift| largest * f64::from(1 << shift) < f64::from(1 << (PRECISION - 1)) - 1.0)?;
        let weights = exact.map(|weight| (weight * f64::from(1 << shift)).round() as i32);
        let code = |window: &[i32]| {
            let sum: i64 = weights
                .iter()
                .zip(window)
                .map(|(&weight, &sample)| i64::from(weight) * i64::from(sample))
                .sum();
            let error = i64::from(window[ORDER]) - (sum >> shift);
            (error.abs() < 1 << 30).then_some(fold(error as i32) as u32)
        };
        let codes = samples.windows(ORDER + 1).map(code).collect::<Option<Vec<_>>>()?;
        (mean_bits(&codes) + 2 < bits).then_some(Self { weights, shift, codes })
    }
}
