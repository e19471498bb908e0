//! Opens a clip and all that it is made of, and gives it a form.

use std::sync::Arc;

use framefeed_audio::{Channel, check_signal};
use framefeed_core::{Result, limits};
use framefeed_dsp::Filter;

use super::clip::{Clip, Composite, MixedTrack};
use super::header::{AudioShape, HeaderFacts};
use super::open_clip::{Access, MadeAudio, OpenClip, Origin, in_file_of};
use super::options::AudioOptions;
use super::reach::Need;
use super::reverberation::{Reverberation, SimulatedResponse};
use super::shared_file::SharedFile;
use super::span::nearest_sample;
use super::stack::Stack;
use super::tempo::TempoChange;
use super::tracks::{Mixer, Silence, TracksOf};

/// The samples of a clip that is made of others: a day at 48 kHz.
const MAX_MADE: u64 = 1 << 32;

/// The rate and the channels that a clip is given.
#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    /// Those of a stream.
    Stream { options: &'a AudioOptions, rate: u32, channels: usize },
    /// Its own channels at this rate, or else at its own, as a part of another clip.
    Part(Option<u32>),
}

impl Access {
    /// If samples are needed, every error is [skippable](framefeed_core::Error::skippable), unless a file that is
    /// there cannot be read.
    pub(super) fn open(&self, clip: &Clip, form: Form<'_>, need: Need) -> Result<OpenClip> {
        let opened =
            self.origin(clip, form, need).and_then(|(stored, origin)| routed(clip, stored, origin, form));
        opened.map_err(
            |error| if need.is_header() { in_file_of(clip, error) } else { self.fault_of(clip, error) },
        )
    }

    /// As [`open`](Self::open), for a clip whose file is open already.
    pub(super) fn open_shared(
        &self,
        clip: &Clip,
        form: Form<'_>,
        file: &Arc<SharedFile>,
    ) -> Result<OpenClip> {
        routed(clip, (&file.recording.0).into(), Origin::Shared(file.clone()), form)
            .map_err(|error| self.fault_of(clip, error))
    }

    /// What the clip's route starts with.
    pub(super) fn origin(&self, clip: &Clip, form: Form<'_>, need: Need) -> Result<(HeaderFacts, Origin)> {
        if let Some(composite) = &clip.composite {
            let made = self.make(composite, form, clip.need_of_parts(need))?;
            let shape = made.shape();
            check_signal(shape.rate.into(), shape.channels as u64)?;
            limits::check("the number of samples", shape.len, MAX_MADE)?;
            return Ok((HeaderFacts { shape, in_sox: None, opus_rate: None }, Origin::Made(made)));
        }
        let known = clip.member.as_ref().map_or(clip.header.as_deref().copied(), |member| member.form);
        if let Some(known) = known.filter(|_| need.is_header()) {
            return Ok((known, Origin::Unopened));
        }
        let open = || clip.recording(&self.io, need, &self.versions);
        if need.is_header() && clip.member.is_none() && self.io.has_findings() {
            let question = || (format!("{:?}", (&clip.bytes, clip.offset)), vec![self.io.stamp(&clip.path)]);
            return Ok((self.io.find_out(question, || Ok((&open()?.0.0).into()))?, Origin::Unopened));
        }
        let (recording, input) = open()?;
        Ok(((&recording.0).into(), Origin::File(recording, input)))
    }

    fn make(&self, composite: &Composite, form: Form<'_>, need: Need) -> Result<Box<dyn MadeAudio>> {
        let own = |clip, rate| self.open(clip, Form::Part(rate), need);
        Ok(match composite {
            Composite::Mixture { tracks, exactly } => {
                exactly.iter().try_for_each(|&(rate, _)| check_signal(rate.into(), 1))?;
                let mut form = exactly.map_or(form, |(rate, _)| Form::Part(Some(rate)));
                let mixer =
                    Mixer::open(tracks.iter().map(MixedTrack::borrowed), TracksOf::Mixture, |track| {
                        let clip = self.open(track.clip, form, track.need(need))?;
                        if let Form::Part(rate) = &mut form {
                            *rate = Some(clip.shape().rate);
                        }
                        Ok(clip)
                    })?;
                let len =
                    exactly.map_or(mixer.shape().len, |(rate, seconds)| nearest_sample(seconds, rate) as u64);
                Box::new(mixer.lasting(len))
            }
            &Composite::Silence { rate, seconds } => {
                let (rate, channels) = match form {
                    Form::Stream { rate, channels, .. } => (rate, channels),
                    Form::Part(asked) => (asked.unwrap_or(rate), 1),
                };
                Box::new(Silence(AudioShape { rate, channels, len: nearest_sample(seconds, rate) as u64 }))
            }
            Composite::Stack(parts) => {
                let mut opened: Vec<(OpenClip, _)> = Vec::new();
                for (clip, channels) in parts {
                    let rate = opened.first().map(|(first, _)| first.shape().rate);
                    opened.push((own(clip, rate)?.closed(), channels.clone()));
                }
                Box::new(Stack::new(opened)?)
            }
            Composite::Reverberation { dry, response, keeps_power } => {
                let dry = own(dry, None)?.closed();
                let response = own(response, Some(dry.shape().rate))?.closed();
                Box::new(Reverberation::new(dry, response, *keeps_power)?)
            }
            &Composite::SimulatedResponse(room) => Box::new(SimulatedResponse::new(room)?),
            Composite::Tempo { original, factor } => {
                Box::new(TempoChange::new(own(original, None)?.closed(), *factor))
            }
        })
    }
}

/// Lays the way from the clip's origin to `form`.
pub(super) fn routed(
    clip: &Clip,
    stored: HeaderFacts,
    mut origin: Origin,
    form: Form<'_>,
) -> Result<OpenClip> {
    let (mut route, file_rate) = (clip.route(stored)?, clip.file_rate_of(stored));
    let channel = clip.channel_among(route.shape.channels);
    if let Origin::Made(made) = &mut origin
        && !clip.is_whole_file()
    {
        made.confine(route.without_margins(clip.span.samples(route.shape, file_rate)?));
    }
    let mut has_form = Ok(());
    match form {
        _ if clip.takes_any_form() && clip.effects.is_empty() && channel.is_none() => {}
        Form::Stream { options, rate, channels } => {
            route.select(options.channel_for(channel, clip.prefers_first_channel))?;
            has_form = options.check_form(&route, (rate, channels));
            route.resample(rate, options.resampler);
        }
        Form::Part(rate) => {
            route.select(channel.map_or(Channel::All, Channel::One))?;
            route.resample(rate.unwrap_or(route.own_rate), Filter::default());
        }
    }
    if let (Origin::Made(made), Channel::One(channel)) = (&mut origin, route.decoded_channel()) {
        made.pick(channel);
    }
    // Padding that is shorter than a sample is no fault.
    let range = if clip.is_silence() && route.shape.len == 0 {
        0..0
    } else {
        clip.span.samples(route.shape, file_rate)?
    };
    // A stretch that its file does not have is only skipped, whatever that file's rate.
    has_form.map(|()| OpenClip { clip: clip.clone(), origin, route, range })
}
