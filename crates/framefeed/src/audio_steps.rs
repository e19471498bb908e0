//! The steps that a config can ask for on a waveform.

use framefeed_core::{Alignment, DenseSamples, Error, ErrorKind, Result, StreamInfo, limits, simd};
use framefeed_dsp::{FrontEnd, normalize_waveform};
use framefeed_pipeline::{SequenceContext, SequenceStep};

/// wav2vec2's normalisation, of each channel by itself.
pub(crate) struct NormalizeWaveform;

impl SequenceStep for NormalizeWaveform {
    fn apply(&self, samples: DenseSamples, _: &SequenceContext<'_>) -> Result<DenseSamples> {
        let (mut values, channels) = (samples.to_vec(), samples.dim());
        if channels == 1 {
            normalize_waveform(&mut values);
            return DenseSamples::from_f32(values, 1);
        }
        for channel in 0..channels {
            let mut own: Vec<f32> = values[channel..].iter().step_by(channels).copied().collect();
            normalize_waveform(&mut own);
            values[channel..].iter_mut().step_by(channels).zip(own).for_each(|(value, own)| *value = own);
        }
        DenseSamples::from_f32(values, channels)
    }

    fn is_random(&self) -> bool {
        false
    }
}

/// A front end, and if that dithers, the one for a sequence that is read as in validation.
pub(crate) struct FeatureStep(pub(crate) FrontEnd, pub(crate) Option<FrontEnd>);

impl SequenceStep for FeatureStep {
    fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
        let front_end = self.1.as_ref().filter(|_| !context.augments()).unwrap_or(&self.0);
        DenseSamples::from_f32(
            features_of(front_end, &samples.values(), context.random().bits())?,
            self.0.dim(),
        )
    }

    fn stream(&self, input: StreamInfo) -> Result<StreamInfo> {
        let rate = input.rate().and_then(|rate| rate.every(self.0.shift() as u64));
        let frames = StreamInfo::dense(input.name, [self.0.dim()]).alignment(Alignment::Frames);
        Ok(frames.at_rate(rate))
    }

    fn length(&self, len: u32) -> Result<u32> {
        frames_of_speech(&self.0, len.into())
    }

    fn padded_length(&self) -> Option<u32> {
        self.0.fixed_frames().map(|frames| frames as u32)
    }

    fn crop_shift(&self) -> Option<u32> {
        self.0.is_for_synthesis().then(|| self.0.shift() as u32)
    }

    fn is_random(&self) -> bool {
        self.0.is_random()
    }
}

fn frames_of_speech(front_end: &FrontEnd, len: u64) -> Result<u32> {
    let frames =
        front_end.frames_of_speech(len).map_err(|error| Error::new(ErrorKind::Empty, error.to_string()))?;
    let bytes = frames
        .max(front_end.fixed_frames().unwrap_or(0))
        .saturating_mul((front_end.dim() * size_of::<f32>()) as u64);
    limits::check("the size of the features in bytes", bytes, limits::MAX_BUFFER)?;
    limits::sequence_length(frames)
}

/// All the frames of `samples`, with any padding.
pub(crate) fn features_of(front_end: &FrontEnd, samples: &[f32], seed: u64) -> Result<Vec<f32>> {
    let len = samples.len() as u64;
    let frames =
        frames_of_speech(front_end, len).and_then(|_| front_end.num_frames(len).map_err(Error::external))?;
    let mut values = vec![0.0; frames as usize * front_end.dim()];
    front_end.compute(samples, seed, &mut values).map_err(Error::external)?;
    check_finite(&values).map(|()| values)
}

pub(crate) fn check_finite(features: &[f32]) -> Result<()> {
    if simd::all_finite(features) {
        return Ok(());
    }
    let error = Error::new(ErrorKind::NotFinite, "the features are NaN or infinite");
    Err(error.note("the samples are far beyond ±1, or the log has no guard").skippable())
}
