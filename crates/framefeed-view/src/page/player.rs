//! Audio that a browser plays, with its waveform.

use std::fmt::Write;

use framefeed_audio::wav_bytes;
use framefeed_core::{DenseSamples, Error, Rate, Result};
use framefeed_dsp::{Filter, FrontEnd, FrontEndOptions, Preset, Resampler};

use super::markup::data_url;
use crate::picture::Waveform;

/// The channels that get a player.
pub(super) const CHANNELS: usize = 8;
/// The rates that every browser plays.
const RATES: [u32; 2] = [8000, 96_000];
const COLUMNS: usize = 600;
/// A waveform's heights are whole steps from 0 to twice this.
const STEPS: f32 = 50.0;

/// One channel of some audio, as far as it is shown.
#[derive(PartialEq)]
pub(super) struct Player {
    samples: Vec<f32>,
    rate: u32,
    has_non_finite: bool,
}

impl Player {
    /// One for each of the first channels, with up to so many seconds.
    pub(super) fn all_of(audio: &DenseSamples, rate: Rate, seconds: f64) -> Vec<Self> {
        let (len, channels) = (audio.len().min(rate.samples(seconds) as usize), audio.dim());
        let mut values = vec![0.0; len * channels];
        audio.read(0..len, &mut values);
        let of_channel = |channel: usize| {
            let own = || values.iter().skip(channel).step_by(channels);
            Self {
                samples: own().map(|&value| if value.is_finite() { value } else { 0.0 }).collect(),
                rate: rate.hertz().round() as u32,
                has_non_finite: own().any(|value| !value.is_finite()),
            }
        };
        (0..channels.min(CHANNELS)).map(of_channel).collect()
    }

    pub(super) fn seconds(&self) -> f64 {
        self.samples.len() as f64 / f64::from(self.rate)
    }

    fn peak(&self) -> f32 {
        self.samples.iter().fold(0.0, |peak, value| value.abs().max(peak))
    }

    /// Its rate and its level, in words.
    pub(super) fn details(&self) -> String {
        let level = match self.peak() {
            0.0 => "silent".into(),
            peak if peak > 1.0 => format!("peak +{:.1} dB, turned down to be played", 20.0 * peak.log10()),
            peak => format!("peak {:.1} dB", 20.0 * peak.log10()),
        };
        format!(
            "{} Hz, {level}{}",
            self.rate,
            if self.has_non_finite { ", with NaN or infinities" } else { "" }
        )
    }

    /// The element that plays it.
    pub(super) fn controls(&self) -> Result<String> {
        let (rate, gain) = (self.rate.clamp(RATES[0], RATES[1]), 1.0 / self.peak().max(1.0));
        let mut samples: Vec<_> = self.samples.iter().map(|value| value * gain).collect();
        if rate != self.rate {
            let resampler = Resampler::new(self.rate, rate, Filter::default()).map_err(Error::external)?;
            let mut played = vec![0.0; resampler.output_len(samples.len() as u64) as usize];
            resampler.resample(&samples, &mut played);
            samples = played;
        }
        let url = data_url("audio/wav", &wav_bytes(&samples, rate, 1)?);
        Ok(format!("<audio controls preload=\"metadata\" src=\"{url}\"></audio>"))
    }

    /// Its outline, which takes `percent` of the time axis.
    pub(super) fn waveform(&self, percent: f64) -> Result<String> {
        let (len, samples) = (self.samples.len(), DenseSamples::from_f32(self.samples.clone(), 1)?);
        let (waveform, columns) = (Waveform::new(&samples, 0..len, false), COLUMNS.min(len));
        let spans: Vec<_> =
            (0..columns).filter_map(|column| waveform.span(0, column, columns, len)).collect();
        let (mut points, height) = (String::new(), |value: f32| STEPS * (1.0 - value / waveform.peak()));
        for (column, (_, high)) in spans.iter().enumerate() {
            _ = write!(points, "{column},{:.0} ", height(*high) - 1.0);
        }
        for (column, (low, _)) in spans.iter().enumerate().rev() {
            _ = write!(points, "{column},{:.0} ", height(*low) + 1.0);
        }
        Ok(format!(
            "<svg class=\"ff-wave\" style=\"width:{percent:.2}%\" viewBox=\"0 0 {} {}\" preserveAspectRatio=\"none\" \
             role=\"img\" aria-label=\"waveform\"><polygon points=\"{points}\"/></svg>",
            columns.max(2) - 1,
            2.0 * STEPS,
        ))
    }

    /// Its log mel spectrogram. `None` if it is too short for one.
    pub(super) fn spectrogram(&self) -> Option<DenseSamples> {
        // At a low rate, a narrower filter would fall between the bins of the transform.
        let bins = (self.rate as usize / 200).clamp(4, 80);
        let front_end = FrontEnd::new(&FrontEndOptions::new(Preset::Lhotse).bins(bins), self.rate).ok()?;
        let mut values = vec![0.0; front_end.num_frames(self.samples.len() as u64).ok()? as usize * bins];
        front_end.compute(&self.samples, 0, &mut values).ok()?;
        // Digital silence lies so far below all else that it would take most of the colours.
        const RANGE: f32 = 18.0;
        let floor = values.iter().copied().fold(f32::MIN, f32::max) - RANGE;
        DenseSamples::from_f32(Vec::from_iter(values.into_iter().map(|value| value.max(floor))), bins).ok()
    }
}
