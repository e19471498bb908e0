//! Makes up lost frames as libopus does: the last pitch period and some of the last excitation, both fading.

use super::MOST_SAMPLES;
use super::channel::Voice;
use super::envelope::{Predictor, damp_predictor, inverse_gain};
use super::filters::whiten;
use super::fixed::{next_random, reciprocal, rounded, scaled};
use super::frame::{Frame, Shape, Signal};

/// The samples of the excitation that noise is drawn from.
const POOL: usize = 128;

pub(super) struct Loss {
    /// The frames in a row that have been lost.
    pub frames: u32,
    /// The rest is first that of the last good frame.
    shape: Shape,
    predictor: Predictor,
    /// Those of the last two subframes.
    gains: [i32; 2],
    /// It has 8 bits after the point.
    lag: i32,
    /// These have 14 bits after the point.
    pitch_share: i32,
    pitch_scale: i32,
    noise_share: i32,
    seed: i32,
    /// That of the last frame that was made up.
    energy: f32,
}

fn energy(samples: impl Iterator<Item = f32>) -> f32 {
    samples.map(|sample| sample * sample).sum()
}

impl Loss {
    pub fn new(shape: Shape) -> Self {
        let (predictor, gains, lag) = ([0; _], [1 << 16; 2], (shape.len() as i32) << 7);
        let (pitch_share, pitch_scale, noise_share) = (0, 0, 0);
        Self {
            frames: 0,
            shape,
            predictor,
            gains,
            lag,
            pitch_share,
            pitch_scale,
            noise_share,
            seed: 0,
            energy: 0.0,
        }
    }

    pub fn change_rate(&mut self, shape: Shape) {
        *self = Self { frames: self.frames, seed: self.seed, energy: self.energy, ..Self::new(shape) };
    }

    pub fn lag(&self) -> usize {
        rounded(self.lag, 8) as usize
    }

    /// The gain of the noise in what was made up last.
    pub fn noise_gain(&self) -> i32 {
        scaled(self.noise_share, self.gains[1])
    }

    /// Notes a good frame. If it follows a loss and is louder, its `samples` fade in.
    #[inline(always)]
    pub fn recover(
        &mut self,
        frame: &Frame,
        shape: Shape,
        predictor: &Predictor,
        gains: &[i32],
        samples: &mut [i16],
    ) {
        if std::mem::take(&mut self.frames) > 0 {
            self.fade_in(samples);
        }
        (self.shape, self.predictor, self.pitch_scale) = (shape, *predictor, frame.pitch.scale);
        self.gains = *gains.last_chunk().expect("a frame has two subframes");
        self.pitch_share = 0;
        if frame.signal != Signal::Voiced {
            self.lag = (shape.longest_lag() as i32) << 8;
            return;
        }
        // The strongest of the subframes within the last period counts.
        let reached = frame.pitch.lags[shape.subframes - 1].div_ceil(shape.subframe_len());
        for subframe in (0..shape.subframes).rev().take(reached) {
            let share = frame.pitch.filters[subframe].iter().sum();
            if share > self.pitch_share {
                (self.pitch_share, self.lag) = (share, (frame.pitch.lags[subframe] as i32) << 8);
            }
        }
        let share = self.pitch_share;
        self.pitch_share = match share {
            0 | 11_469..=15_565 => share,
            ..11_469 => (share * ((11_469 << 10) / share)) >> 10,
            _ => (share * ((15_565 << 14) / share)) >> 14,
        };
    }

    fn fade_in(&self, samples: &mut [i16]) {
        let first = (self.energy / energy(samples.iter().map(|&sample| sample.into())).max(1.0)).sqrt();
        let slope = 4.0 * (1.0 - first) / samples.len() as f32;
        let gains = (0..).map(|at| first + slope * at as f32).take_while(|&gain| gain < 1.0);
        samples.iter_mut().zip(gains).for_each(|(sample, gain)| *sample = (f32::from(*sample) * gain) as i16);
    }

    pub fn note_energy(&mut self, samples: &[i16]) {
        self.energy = energy(samples.iter().map(|&sample| sample.into()));
    }

    /// Writes the frame at hand of a `voice`, which `is_fresh` if it has had no frame since a restart.
    pub fn conceal(&mut self, voice: &mut Voice, shape: Shape, is_fresh: bool) {
        if is_fresh {
            self.predictor = [0; _];
        }
        damp_predictor(&mut self.predictor, 64_881);
        let (order, len, pool) = (shape.book().order, shape.subframe_len(), self.pool(voice, shape));
        let [pitch_decay, noise_decay] = self.decays(voice.signal == Signal::Voiced, order);
        self.lag = self.lag.min((shape.longest_lag() as i32) << 8);
        let (inverse, period) =
            (reciprocal(self.gains[1], 46).min(i32::MAX / 2), MOST_SAMPLES - self.lag() - 2);
        whiten(
            &voice.samples[..MOST_SAMPLES],
            &self.predictor,
            inverse,
            &mut voice.periods[period..MOST_SAMPLES],
        );
        for start in (MOST_SAMPLES..).step_by(len).take(shape.subframes) {
            for at in start..start + len {
                let noise = voice.excitation[pool + (next_random(&mut self.seed) >> 25) as usize % POOL];
                let pitch = 2 + scaled(voice.periods[at - self.lag()], self.pitch_share);
                voice.periods[at] = pitch.wrapping_add(scaled(noise, self.noise_share)) << 2;
            }
            let (driving, out) = (&voice.periods[start..][..len], &mut voice.samples[start..]);
            voice.resonator.run((&self.predictor, order), driving, self.gains[1], out);
            self.pitch_share = (self.pitch_share * pitch_decay) >> 15;
            self.noise_share = (self.noise_share * noise_decay) >> 15;
            self.lag = (self.lag + scaled(self.lag, 655)).min((shape.longest_lag() as i32) << 8);
        }
        self.frames = self.frames.saturating_add(1);
    }

    /// Where the [`POOL`] starts. It ends with the quieter of the last two subframes, which has no pitch pulse.
    fn pool(&self, voice: &Voice, shape: Shape) -> usize {
        let len = shape.subframe_len();
        let [earlier, later] = [0, 1].map(|at| {
            let excitation = &voice.excitation[(shape.subframes - 2 + at) * len..][..len];
            energy(excitation.iter().map(|&value| (scaled(value, self.gains[at] >> 6) >> 8) as f32))
        });
        (self.shape.len() - usize::from(earlier < later) * self.shape.subframe_len()).saturating_sub(POOL)
    }

    /// What the pitch and the noise keep from one subframe to the next, with 15 bits after the point.
    fn decays(&mut self, is_voiced: bool, order: usize) -> [i32; 2] {
        if self.frames > 0 {
            return [31_130, if is_voiced { 26_214 } else { 29_491 }];
        }
        if is_voiced {
            self.noise_share = (((1 << 14) - self.pitch_share).max(3277) * self.pitch_scale) >> 14;
            return [32_440, 31_130];
        }
        // Strong resonances get less noise.
        self.noise_share = 1 << 14;
        [32_440, scaled(inverse_gain(&self.predictor[..order]).clamp(1 << 22, 1 << 27) << 3, 32_440) >> 14]
    }
}
