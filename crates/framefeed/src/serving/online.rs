//! The features of an utterance that comes piece by piece.

use std::borrow::Cow;

use framefeed_audio::Channel;
use framefeed_core::ndarray::Array2;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::Waveform;
use framefeed_dsp::{FrontEnd, OnlineFrontEnd, OnlineResampler, Resampler};

use crate::audio_steps::check_finite;

/// One utterance on its way through [`Features`](crate::Features). The frames of all its pieces and of its end are
/// those of the whole, bit for bit.
///
/// ```
/// use framefeed::{Features, FrontEndOptions, Preset};
///
/// let mut online = Features::new(FrontEndOptions::new(Preset::Lhotse))?.online(16_000)?;
/// assert_eq!(online.push(&[0.0; 1600], 1)?.dim(), (9, 80));
/// assert_eq!(online.finish()?.dim(), (1, 80));
/// # Ok::<(), framefeed::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OnlineFeatures {
    front_end: OnlineFrontEnd,
    resampler: Option<OnlineResampler>,
    rate: u32,
    channel: Channel,
}

impl OnlineFeatures {
    pub(super) fn new(
        front_end: FrontEnd,
        resampler: Option<Resampler>,
        (rate, channel): (u32, Channel),
    ) -> Result<Self> {
        let front_end = OnlineFrontEnd::new(front_end).map_err(|error| Error::config(error.to_string()))?;
        Ok(Self { front_end, resampler: resampler.map(OnlineResampler::new), rate, channel })
    }

    /// Takes the next samples, in which so many `channels` take turns, and gives the frames that they complete. A piece
    /// that is refused for its samples or its channels leaves the utterance as it was.
    pub fn push(&mut self, samples: &[f32], channels: usize) -> Result<Array2<f32>> {
        Waveform { samples: samples.into(), rate: self.rate, channels }.check()?;
        let mut mono = match self.channel {
            Channel::One(index) if index >= channels => {
                let message =
                    format!("channel {index}, counted from 0, was asked for, but the audio has {channels}");
                return Err(Error::new(ErrorKind::Dimension, message));
            }
            _ if channels == 1 => Cow::Borrowed(samples),
            Channel::One(index) => samples.iter().skip(index).step_by(channels).copied().collect(),
            _ => {
                let message = format!(
                    "only the whole utterance shows whether its {channels} channels cancel in their mean"
                );
                return Err(
                    Error::config(message).note("choose one with audio.channel, or mix each piece first")
                );
            }
        };
        if let Some(resampler) = &mut self.resampler {
            mono = resampler.push(&mono).into();
        }
        in_rows(self.front_end.push(&mono), self.front_end.dim())
    }

    /// Ends the utterance, and gives the frames that are left. It is an error if all of it is too short for a frame.
    pub fn finish(mut self) -> Result<Array2<f32>> {
        let mut values =
            self.front_end.push(&self.resampler.map(OnlineResampler::finish).unwrap_or_default());
        let dim = self.front_end.dim();
        values.extend(
            self.front_end.finish().map_err(|error| Error::new(ErrorKind::Empty, error.to_string()))?,
        );
        in_rows(values, dim)
    }
}

fn in_rows(values: Vec<f32>, dim: usize) -> Result<Array2<f32>> {
    check_finite(&values)?;
    Ok(Array2::from_shape_vec((values.len() / dim, dim), values).expect("whole frames"))
}
