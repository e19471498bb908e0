//! The peak and the loudness of a waveform, and the gain that brings either to a target.

use std::f64::consts::PI;

/// ITU-R BS.1770 takes blocks of 400 ms, one every 100 ms.
const STEPS_A_SECOND: u64 = 10;
const STEPS_A_BLOCK: usize = 4;
/// It makes up for the filter's gain at 1 kHz.
const OFFSET_DB: f64 = -0.691;
/// A block below this loudness counts as silence.
const SILENT_LUFS: f64 = -70.0;
/// A block with less than this share of the mean power counts as a pause.
const PAUSE_SHARE: f64 = 0.1;
const SURROUND_WEIGHT: f64 = 1.41;

/// The level that a whole utterance is brought to.
///
/// ```
/// let mut samples = [0.1, -0.25, 0.2];
/// framefeed_dsp::Level::Peak(1.0).apply(&mut samples, 16_000, 1);
/// assert_eq!(samples, [0.4, -1.0, 0.8]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// The largest magnitude of a sample.
    Peak(f64),
    /// The [`loudness`], in LUFS.
    Loudness(f64),
}

impl Level {
    /// The factor that brings interleaved samples to this level. It is 1 for silence.
    pub fn gain(self, samples: &[f32], rate: u32, channels: usize) -> f32 {
        let mut meter = self.meter(rate, channels);
        meter.add(samples);
        meter.gain()
    }

    /// Multiplies interleaved samples by their [`gain`](Self::gain). It clips nothing.
    pub fn apply(self, samples: &mut [f32], rate: u32, channels: usize) {
        let gain = self.gain(samples, rate, channels);
        samples.iter_mut().for_each(|sample| *sample *= gain);
    }

    /// A meter for a waveform that comes in pieces. However that is divided, it finds the same gain.
    pub fn meter(self, rate: u32, channels: usize) -> LevelMeter {
        LevelMeter(match self {
            Self::Peak(target) => Reading::Peak { target, peak: 0.0 },
            Self::Loudness(target) => Reading::Loudness { target, steps: Steps::new(rate, channels) },
        })
    }
}

/// See [`Level::meter`].
pub struct LevelMeter(Reading);

enum Reading {
    Peak { target: f64, peak: f32 },
    Loudness { target: f64, steps: Steps },
}

impl LevelMeter {
    /// Takes in the next samples of all the channels, interleaved.
    pub fn add(&mut self, samples: &[f32]) {
        match &mut self.0 {
            Reading::Peak { peak, .. } => {
                // Magnitudes have the order of their bits, which a compiler can compare in vectors.
                let bits = samples.iter().map(|sample| sample.abs().to_bits());
                *peak = f32::from_bits(bits.fold(peak.to_bits(), u32::max));
            }
            Reading::Loudness { steps, .. } => steps.add(samples),
        }
    }

    /// The factor that brings all that it has taken in to its level. It is 1 for silence.
    pub fn gain(&self) -> f32 {
        let gain = match &self.0 {
            &Reading::Peak { target, peak } => {
                let gain = (target / f64::from(peak)) as f32;
                // Rounding must not take a peak of 1 past full scale.
                if gain.is_finite() && gain * peak > target as f32 { gain.next_down() } else { gain }
            }
            Reading::Loudness { target, steps } => 10_f64.powf((target - steps.loudness()) / 20.0) as f32,
        };
        if gain.is_normal() { gain } else { 1.0 }
    }
}

/// The integrated loudness of interleaved samples by ITU-R BS.1770, in LUFS. It is −∞ for silence, which is anything
/// below −70 LUFS.
///
/// Audio of less than 400 ms is one block of its own length. Five channels count as 5.0 surround, and six as 5.1.
pub fn loudness(samples: &[f32], rate: u32, channels: usize) -> f64 {
    let mut steps = Steps::new(rate, channels);
    steps.add(samples);
    steps.loudness()
}

/// A filter of the second order, in the transposed direct form.
#[derive(Clone, Copy)]
struct Biquad {
    forward: [f64; 3],
    back: [f64; 2],
    state: [f64; 2],
}

impl Biquad {
    /// It stands for a filter whose corner lies above all that a rate can hold.
    const NONE: Self = Self { forward: [1.0, 0.0, 0.0], back: [0.0; 2], state: [0.0; 2] };

    /// `forward` is given the warped corner and the factor that the filter is divided by.
    fn new(rate: u32, hertz: f64, quality: f64, forward: impl Fn(f64, f64) -> [f64; 3]) -> Self {
        if 2.0 * hertz >= f64::from(rate) {
            return Self::NONE;
        }
        let corner = (PI * hertz / f64::from(rate)).tan();
        let (square, damping) = (corner * corner, corner / quality);
        let scale = 1.0 + damping + square;
        let back = [2.0 * (square - 1.0) / scale, (1.0 - damping + square) / scale];
        Self { forward: forward(corner, scale), back, ..Self::NONE }
    }

    /// The standard gives its two filters only for 48 kHz. These are the analogue ones that give its numbers there.
    fn weighting(rate: u32) -> [Self; 2] {
        const SHELF_QUALITY: f64 = 0.707_175_236_955_419_6;
        let high = 10_f64.powf(3.999_843_853_973_347 / 20.0);
        let shelf = Self::new(rate, 1_681.974_450_955_533, SHELF_QUALITY, |corner, scale| {
            let (square, band) =
                (corner * corner, high.powf(0.499_666_774_154_541_6) * corner / SHELF_QUALITY);
            [high + band + square, 2.0 * (square - high), high - band + square].map(|own| own / scale)
        });
        [shelf, Self::new(rate, 38.135_470_876_024_44, 0.500_327_037_323_877_3, |_, _| [1.0, -2.0, 1.0])]
    }

    #[inline(always)]
    fn next(&mut self, input: f64) -> f64 {
        let Self { forward, back, state } = *self;
        let output = forward[0] * input + state[0];
        self.state =
            [forward[1] * input + state[1] - back[0] * output, forward[2] * input - back[1] * output];
        output
    }

    /// In silence the state would decay into subnormal numbers, which are slow.
    fn settle(&mut self) {
        self.state = self.state.map(|own| if own.abs() < 1e-30 { 0.0 } else { own });
    }
}

struct WeightedChannel {
    filters: [Biquad; 2],
    weight: f64,
    /// The sum of its filtered squares in the step that is under way.
    energy: f64,
}

/// The weighted energy in each 100 ms.
struct Steps {
    rate: u64,
    channels: Vec<WeightedChannel>,
    energies: Vec<f64>,
    /// The samples of each channel so far.
    len: u64,
}

impl Steps {
    fn new(rate: u32, channels: usize) -> Self {
        let filters = Biquad::weighting(rate);
        let weight = |channel| match (channels, channel) {
            (5, 3..) | (6, 4..) => SURROUND_WEIGHT,
            (6, 3) => 0.0,
            _ => 1.0,
        };
        let channel = |number| WeightedChannel { filters, weight: weight(number), energy: 0.0 };
        let (rate, channels) =
            (u64::from(rate).max(STEPS_A_SECOND), (0..channels.max(1)).map(channel).collect());
        Self { rate, channels, energies: Vec::new(), len: 0 }
    }

    fn start_of(&self, step: usize) -> u64 {
        step as u64 * self.rate / STEPS_A_SECOND
    }

    fn add(&mut self, mut samples: &[f32]) {
        let count = self.channels.len();
        while samples.len() >= count {
            let end = self.start_of(self.energies.len() + 1);
            let rows = (samples.len() / count).min((end - self.len) as usize);
            for (number, channel) in self.channels.iter_mut().enumerate() {
                let ([mut shelf, mut high_pass], mut energy) = (channel.filters, channel.energy);
                for &sample in samples[number..rows * count].iter().step_by(count) {
                    let heard = high_pass.next(shelf.next(sample.into()));
                    energy += heard * heard;
                }
                (channel.filters, channel.energy) = ([shelf, high_pass], energy);
            }
            (samples, self.len) = (&samples[rows * count..], self.len + rows as u64);
            if self.len == end {
                self.energies.push(self.open_energy());
                for channel in &mut self.channels {
                    channel.filters.iter_mut().for_each(Biquad::settle);
                    channel.energy = 0.0;
                }
            }
        }
    }

    fn open_energy(&self) -> f64 {
        self.channels.iter().map(|channel| channel.weight * channel.energy).sum()
    }

    fn loudness(&self) -> f64 {
        let power = |(first, block): (usize, &[f64])| {
            block.iter().sum::<f64>() / (self.start_of(first + STEPS_A_BLOCK) - self.start_of(first)) as f64
        };
        let mut blocks = Vec::from_iter(self.energies.windows(STEPS_A_BLOCK).enumerate().map(power));
        if blocks.is_empty() {
            blocks.push((self.energies.iter().sum::<f64>() + self.open_energy()) / self.len.max(1) as f64);
        }
        let in_lufs = |power: f64| OFFSET_DB + 10.0 * power.log10();
        let mean = |blocks: &[f64]| blocks.iter().sum::<f64>() / blocks.len().max(1) as f64;
        blocks.retain(|&power| in_lufs(power) > SILENT_LUFS);
        let pause = PAUSE_SHARE * mean(&blocks);
        blocks.retain(|&power| power > pause);
        in_lufs(mean(&blocks))
    }
}
