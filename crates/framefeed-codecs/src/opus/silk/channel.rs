//! Turns the frames of one channel into samples at SILK's own rate.

use super::MOST_SAMPLES;
use super::comfort::ComfortNoise;
use super::envelope::{Frequencies, MOST_TAPS, Predictor, damp_predictor};
use super::filters::{Resonator, repeat_pitch, whiten};
use super::fixed::{next_random, ratio, reciprocal, scaled};
use super::frame::{Frame, FrameReader, MOST_SUBFRAMES, Shape, Signal};
use super::loss::Loss;

/// The level that a gain starts from.
const FIRST_LEVEL: i32 = 10;

pub(super) struct Channel {
    pub reader: FrameReader,
    voice: Voice,
    /// The last gain, in steps of 1.37 dB.
    level: i32,
    /// Those of the last frame, unless there has been none since a restart.
    frequencies: Option<Frequencies>,
    loss: Loss,
    comfort: ComfortNoise,
}

/// The state of the filters, which lost frames go on from.
pub(super) struct Voice {
    /// The last 20 ms at the highest rate, and then the frame at hand.
    pub samples: [i16; 2 * MOST_SAMPLES],
    /// The same span before the resonator, with 15 bits after the point.
    pub periods: [i32; 2 * MOST_SAMPLES],
    /// That of the last frame that was not lost, with 14 bits after the point.
    pub excitation: [i32; MOST_SAMPLES],
    pub resonator: Resonator,
    pub signal: Signal,
    /// The last gain, with 16 bits after the point.
    gain: i32,
}

impl Channel {
    pub fn new(shape: Shape) -> Self {
        let voice = Voice {
            samples: [0; _],
            periods: [0; _],
            excitation: [0; _],
            resonator: Resonator::default(),
            signal: Signal::Inactive,
            gain: 1 << 16,
        };
        let (loss, comfort) = (Loss::new(shape), ComfortNoise::new(shape));
        Self { reader: FrameReader::default(), voice, level: FIRST_LEVEL, frequencies: None, loss, comfort }
    }

    /// Forgets the signal so far, as after a pause of the side channel.
    pub fn restart(&mut self) {
        (self.voice.samples, self.voice.resonator) = ([0; _], Resonator::default());
        (self.voice.signal, self.level, self.frequencies) = (Signal::Inactive, FIRST_LEVEL, None);
    }

    pub fn change_rate(&mut self, shape: Shape) {
        self.restart();
        self.loss.change_rate(shape);
        self.comfort = ComfortNoise::new(shape);
    }

    #[inline(always)]
    pub fn decode(&mut self, frame: &Frame, shape: Shape, out: &mut [i16]) {
        let (gains, book) = (self.gains(frame, shape), shape.book());
        let last = self.frequencies.replace(frame.frequencies).filter(|_| frame.progress < 4);
        let mut predictors = [book.predictor(&frame.frequencies); 2];
        if let Some(last) = last {
            let between = |at: usize| last[at] + ((frame.progress * (frame.frequencies[at] - last[at])) >> 2);
            predictors[0] = book.predictor(&std::array::from_fn(between));
        }
        let mut fading_lag = None;
        if self.loss.frames > 0 {
            predictors.iter_mut().for_each(|predictor| damp_predictor(predictor, 63_570));
            fading_lag = (self.voice.signal == Signal::Voiced).then(|| self.loss.lag());
        }
        self.voice.excite(frame, shape.len());
        self.voice.speak(frame, shape, (&predictors, last.is_some()), &gains, fading_lag);
        self.voice.finish(out);
        let gains = &gains[..shape.subframes];
        if frame.signal == Signal::Inactive {
            self.comfort.learn(shape, &frame.frequencies, gains, &self.voice.excitation);
        }
        self.comfort.pause();
        self.loss.recover(frame, shape, &predictors[1], gains, out);
    }

    /// Makes up a frame that was lost or left out.
    pub fn conceal(&mut self, shape: Shape, out: &mut [i16]) {
        self.loss.conceal(&mut self.voice, shape, self.frequencies.is_none());
        self.voice.finish(out);
        self.comfort.add(shape, self.loss.noise_gain(), out);
        self.loss.note_energy(out);
    }

    /// After a loss, a frame's first gain may fall by any amount.
    pub fn forget_level(&mut self) {
        self.level = FIRST_LEVEL;
    }

    /// These have 16 bits after the point.
    #[inline(always)]
    fn gains(&mut self, frame: &Frame, shape: Shape) -> [i32; MOST_SUBFRAMES] {
        let mut gains = [0; MOST_SUBFRAMES];
        for (subframe, gain) in gains[..shape.subframes].iter_mut().enumerate() {
            let change = frame.gain_changes[subframe];
            self.level = match frame.first_level.filter(|_| subframe == 0) {
                Some(level) => level.max(self.level - 16),
                // A large change counts double.
                None => (self.level + change).max(2 * change - 8).clamp(0, 63),
            };
            let logarithm = scaled(0x1D_1C71, self.level) + 2090;
            let (power, fraction) = (1 << (logarithm >> 7), logarithm & 127);
            *gain = power + (power >> 7) * (fraction + scaled(fraction * (128 - fraction), -174));
        }
        gains
    }
}

impl Voice {
    #[inline(always)]
    fn excite(&mut self, frame: &Frame, len: usize) {
        let offsets = if frame.signal == Signal::Voiced { [32, 100] } else { [100, 240] };
        let (offset, mut seed) = (offsets[usize::from(frame.is_raised)], frame.seed);
        for (value, &pulses) in self.excitation[..len].iter_mut().zip(&frame.pulses) {
            let (pulses, sign) = (i32::from(pulses), next_random(&mut seed) >> 31);
            *value = ((((pulses << 10) - 80 * pulses.signum() + offset) << 4) ^ sign) - sign;
            seed = seed.wrapping_add(pulses);
        }
    }

    /// Each half of the frame has a predictor, and those may differ. A lost voice fades out with its own lag.
    #[inline(always)]
    fn speak(
        &mut self,
        frame: &Frame,
        shape: Shape,
        (predictors, differ): (&[Predictor; 2], bool),
        gains: &[i32],
        fading_lag: Option<usize>,
    ) {
        let (len, mut driving) = (shape.subframe_len(), self.excitation);
        for (subframe, driving) in driving[..shape.len()].chunks_exact_mut(len).enumerate() {
            let (predictor, gain, start) =
                (&predictors[subframe / 2], gains[subframe], MOST_SAMPLES + subframe * len);
            let change = if gain == self.gain { 1 << 16 } else { ratio(self.gain, gain) };
            self.resonator.0 = self.resonator.0.map(|value| scaled(value, change));
            self.gain = gain;
            let pitch = match frame.signal {
                Signal::Voiced => Some((frame.pitch.lags[subframe], &frame.pitch.filters[subframe])),
                _ => fading_lag.filter(|_| subframe < 2).map(|lag| (lag, &[0, 0, 4096, 0, 0])),
            };
            if let Some((lag, filter)) = pitch {
                let period = &mut self.periods[start - lag - 2..start];
                if subframe == 0 || subframe == 2 && differ {
                    let inverse = reciprocal(gain, 47);
                    let inverse =
                        if subframe == 0 { scaled(inverse, frame.pitch.scale) << 2 } else { inverse };
                    whiten(&self.samples[..start], predictor, inverse, period);
                } else if change != 1 << 16 {
                    period.iter_mut().for_each(|value| *value = scaled(*value, change));
                }
                repeat_pitch(&mut self.periods, start, lag, filter, driving);
            }
            self.resonator.run((predictor, shape.book().order), driving, gain, &mut self.samples[start..]);
        }
        self.signal = frame.signal;
    }

    /// Gives the frame at hand, which becomes the past.
    #[inline(always)]
    fn finish(&mut self, out: &mut [i16]) {
        const { assert!(MOST_SAMPLES >= 18 * 16 + 2 + MOST_TAPS, "the longest lag reaches no further") };
        out.copy_from_slice(&self.samples[MOST_SAMPLES..][..out.len()]);
        self.samples.copy_within(out.len()..MOST_SAMPLES + out.len(), 0);
    }
}
