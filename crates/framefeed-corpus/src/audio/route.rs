//! The way from a file's samples to a stream's: a channel, a volume, trims and changes of rate.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use framefeed_audio::{Channel, Padded, audible_mean};
use framefeed_core::{Error, ErrorKind, Rate, Result, limits};
use framefeed_dsp::{Filter, Resampler};
use framefeed_io::{Cached, Io};

use super::effect::Effect;
use super::header::{AudioShape, HeaderFacts};
use super::span::perturbed;

/// The values that an utterance may have on its way, at any rate.
const MAX_VALUES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Change {
    from: u32,
    to: u32,
    filter: Filter,
}

enum Stage {
    /// It comes with the length of its input.
    Resample(Change, u64),
    /// Drops so many samples at the start.
    Skip(u64),
    Amplify(f32),
    Clip,
    Mix,
}

pub(super) struct Route {
    /// What is decoded. Picking commutes with every stage, and mixing with all but clipping, so they come first.
    channel: Channel,
    /// How many channels that is.
    decoded_channels: usize,
    /// Where the file's samples lie at the route's start. Around them is silence.
    audio: Range<u64>,
    stages: Vec<Stage>,
    /// The form that the audio has at the route's end.
    pub(super) shape: AudioShape,
    /// The rate at which it is delivered, unless another is asked for.
    pub(super) own_rate: u32,
}

impl Route {
    /// The route of a pipe.
    pub(super) fn new(stored: HeaderFacts, effects: &[Effect]) -> Result<Self> {
        let HeaderFacts { shape, in_sox, .. } = stored;
        let channel = if shape.channels == 1 { Channel::One(0) } else { Channel::All };
        let mut route = Self {
            channel,
            decoded_channels: shape.channels,
            audio: 0..shape.len,
            stages: Vec::new(),
            shape,
            own_rate: stored.own_rate(None),
        };
        for &effect in effects {
            let AudioShape { rate, channels, len } = route.shape;
            match effect {
                Effect::SoxDecodes => {
                    if let Some(Padded { lead, len }) = in_sox {
                        (route.audio, route.shape.len) = (lead.into()..u64::from(lead) + shape.len, len);
                    }
                }
                Effect::Pick(channel) => route.select(Channel::One(channel))?,
                Effect::Channels(1) => route.select(Channel::Mix)?,
                Effect::Downmix if channels <= 2 => route.select(Channel::Mix)?,
                Effect::Channels(count) | Effect::Has(count) if count == channels => {}
                Effect::Channels(_) | Effect::Has(_) | Effect::Downmix => {
                    let message =
                        format!("the audio has {channels} channels, which the pipe would rearrange");
                    return Err(
                        Error::new(ErrorKind::Dimension, message).note("pick one, or mix them with sox")
                    );
                }
                Effect::Rate(to) => route.as_sox(rate, to, to),
                Effect::Speed(factor) => {
                    route.as_sox((f64::from(rate) * factor).round().max(1.0) as u32, rate, rate)
                }
                Effect::LhotseRate(to) => route.resample(to, Filter::Kaldi),
                Effect::LhotseSpeed(factor) => {
                    route.shape.rate = (f64::from(rate) * factor).round().max(1.0) as u32;
                    route.resample(rate, Filter::Kaldi);
                }
                Effect::Volume(factor) => route.stages.push(Stage::Amplify(factor as f32)),
                Effect::Clip => route.stages.push(Stage::Clip),
                Effect::StartAt(point) => route.keep(point.sample(rate, len)..len)?,
                Effect::EndAt(point) => route.keep(0..point.sample(rate, len))?,
            }
            if let Effect::Rate(to) | Effect::LhotseRate(to) = effect {
                route.own_rate = to;
            }
        }
        Ok(route)
    }

    fn keep(&mut self, samples: Range<u64>) -> Result<()> {
        if samples.is_empty() {
            let seconds = self.shape.len as f64 / f64::from(self.shape.rate);
            let message = format!("the pipe's trim leaves nothing of {seconds:.3} s of audio");
            return Err(Error::new(ErrorKind::Range, message));
        }
        self.stages.push(Stage::Skip(samples.start));
        self.shape.len = samples.end - samples.start;
        Ok(())
    }

    /// SoX and FFmpeg have steep filters, and round a length to the nearest sample.
    fn as_sox(&mut self, from: u32, to: u32, rate: u32) {
        let len = (u128::from(self.shape.len) * u128::from(to) + u128::from(from / 2)) / u128::from(from);
        self.change(Change { from, to, filter: Filter::Sharp }, rate, len);
    }

    pub(super) fn resample(&mut self, to: u32, filter: Filter) {
        let from = self.shape.rate;
        self.change(
            Change { from, to, filter },
            to,
            (u128::from(self.shape.len) * u128::from(to)).div_ceil(from.into()),
        );
    }

    fn change(&mut self, change: Change, rate: u32, len: u128) {
        if change.from != change.to {
            self.stages.push(Stage::Resample(change, self.shape.len));
            (self.shape.rate, self.shape.len) = (rate, len.min(1 << 62) as u64);
        }
    }

    pub(super) fn select(&mut self, channel: Channel) -> Result<()> {
        match (channel, self.shape.channels) {
            (Channel::One(index), channels) if index >= channels => {
                let message =
                    format!("channel {index}, counted from 0, was asked for, but the audio has {channels}");
                return Err(Error::new(ErrorKind::Dimension, message));
            }
            (Channel::All, _) | (_, 1) => {}
            (Channel::Mix, _) if self.stages.iter().any(|stage| matches!(stage, Stage::Clip)) => {
                self.stages.push(Stage::Mix);
                self.shape.channels = 1;
            }
            _ => (self.channel, self.decoded_channels, self.shape.channels) = (channel, 1, 1),
        }
        Ok(())
    }

    /// The samples `range` at the route's end. They equal that stretch of the whole, since each change of
    /// rate is given a margin on both sides.
    pub(super) fn read(
        &self,
        range: Range<u64>,
        io: &Io,
        decode: impl FnOnce(Range<u64>, Channel) -> Result<Vec<f32>>,
    ) -> Result<Vec<f32>> {
        let (mut channels, mut spans) = (self.decoded_channels, Vec::new());
        let wanted = self.trace_back(range, io, |span| spans.push(span))?;
        let recorded = self.in_recording(&wanted);
        let start = self.audio.start + recorded.start;
        let mut samples = decode(recorded, self.channel)?;
        samples.splice(..0, repeat_n(0.0, start.saturating_sub(wanted.start) as usize * channels));
        samples.resize((wanted.end - wanted.start) as usize * channels, 0.0);
        for stage in &self.stages {
            match *stage {
                // What it drops was never decoded.
                Stage::Skip(_) => {}
                Stage::Amplify(factor) => samples.iter_mut().for_each(|sample| *sample *= factor),
                Stage::Clip => samples.iter_mut().for_each(|sample| *sample = sample.clamp(-1.0, 1.0)),
                Stage::Mix => {
                    samples = audible_mean(&samples, channels);
                    channels = 1;
                }
                Stage::Resample(..) => {
                    let (resampler, margin, len) = spans.pop().expect("one for each change");
                    samples = resample(&resampler.0, &samples, channels, len);
                    samples.drain(..margin * channels);
                }
            }
        }
        Ok(samples)
    }

    /// The samples of the recording that `range` is, if the route does nothing to them.
    pub(super) fn untouched(&self, range: Range<u64>) -> Option<Range<u64>> {
        let is_recorded = self.audio.start <= range.start && range.end <= self.audio.end;
        (self.stages.is_empty() && is_recorded).then(|| self.in_recording(&range))
    }

    /// The samples of the recording that a [`read`](Self::read) of `range` decodes.
    pub(super) fn decoded_for(&self, range: Range<u64>, io: &Io) -> Result<Range<u64>> {
        self.trace_back(range, io, drop).map(|wanted| self.in_recording(&wanted))
    }

    pub(super) fn decoded_channel(&self) -> Channel {
        self.channel
    }

    /// The samples at the route's start that become `range`, as Lhotse traces a cut back through its transforms.
    pub(super) fn without_margins(&self, range: Range<u64>) -> Range<u64> {
        let (mut start, mut len) = (range.start, range.end - range.start);
        for stage in self.stages.iter().rev() {
            match *stage {
                Stage::Skip(skipped) => start += skipped,
                Stage::Resample(Change { from, to, .. }, _) => {
                    [start, len] = [start, len].map(|own| perturbed(own, f64::from(to) / f64::from(from)));
                }
                _ => {}
            }
        }
        self.in_recording(&(start..start + len))
    }

    /// The samples at the route's start that `wanted` depends on. For each change of rate, from the last to the first,
    /// `note` gets its resampler, the margin before its output, and the length of that output with the margin.
    fn trace_back(
        &self,
        mut wanted: Range<u64>,
        io: &Io,
        mut note: impl FnMut((Arc<Designed>, usize, usize)),
    ) -> Result<Range<u64>> {
        for stage in self.stages.iter().rev() {
            if let Stage::Skip(skipped) = *stage {
                wanted = wanted.start + skipped..wanted.end + skipped;
            }
            let Stage::Resample(change, len) = *stage else { continue };
            let resampler = Designed::get(io, change)?;
            let (input, first) = change.input_for(&wanted, len, resampler.0.reach() as u64);
            let values = (input.end - input.start)
                .max(wanted.end - first)
                .saturating_mul(self.decoded_channels as u64);
            limits::check("the number of samples to resample", values, MAX_VALUES)?;
            note((resampler, (wanted.start - first) as usize, (wanted.end - first) as usize));
            wanted = input;
        }
        Ok(wanted)
    }

    /// Leaves out the silence that the route has around the recording.
    fn in_recording(&self, wanted: &Range<u64>) -> Range<u64> {
        let [start, end] = [wanted.start, wanted.end].map(|at| at.clamp(self.audio.start, self.audio.end));
        start - self.audio.start..end - self.audio.start
    }
}

impl Change {
    /// The part of an input of `len` samples that `output` depends on, and the output sample at which that
    /// part starts. It starts where samples of both rates fall together, so the filter keeps its phase.
    fn input_for(self, output: &Range<u64>, len: u64, reach: u64) -> (Range<u64>, u64) {
        let (from, to) = Rate::new(self.from.into(), self.to.into()).expect("rates are above 0").fraction();
        let in_input = |sample: u64| (u128::from(sample) * u128::from(from) / u128::from(to)) as u64;
        let periods = in_input(output.start).saturating_sub(reach).min(len) / from;
        (periods * from..len.min(in_input(output.end) + reach + 1), periods * to)
    }
}

fn resample(resampler: &Resampler, samples: &[f32], channels: usize, len: usize) -> Vec<f32> {
    let mut all = vec![0.0; len * channels];
    if channels == 1 {
        resampler.resample(samples, &mut all);
        return all;
    }
    let mut one = vec![0.0; len];
    for channel in 0..channels {
        let input: Vec<f32> = samples.iter().skip(channel).step_by(channels).copied().collect();
        resampler.resample(&input, &mut one);
        all.iter_mut().skip(channel).step_by(channels).zip(&one).for_each(|(out, &sample)| *out = sample);
    }
    all
}

/// The resampler that a route takes between two rates.
pub(super) fn resampler(io: &Io, from: u32, to: u32, filter: Filter) -> Result<Resampler> {
    Designed::get(io, Change { from, to, filter }).map(|designed| designed.0.clone())
}

/// A resampler in the memory cache, since it takes long to design its filter.
struct Designed(Resampler);

impl Cached for Designed {
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

impl Designed {
    fn get(io: &Io, change: Change) -> Result<Arc<Self>> {
        let design = || Resampler::new(change.from, change.to, change.filter).map(Self);
        io.memory().get(&change, || design().map_err(|error| Error::new(ErrorKind::Limit, error.to_string())))
    }
}
