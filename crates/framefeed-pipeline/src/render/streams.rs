//! Renders each stream of a sequence: decodes what the crop needs, runs the steps, and fits it to the others.

use std::ops::Range;

use framefeed_core::{Alignment, DenseSamples, Error, Rate, RawSamples, Result, Samples};

use super::address::Address;
use super::decoding::{announce, avoid_quiet_crops, decode, is_audio};
use super::padding;
use super::timing::{ByStream, Timing};
use crate::corpus::activity_frames::frames_in;
use crate::corpus::measure::Measure;
use crate::corpus::shared_time::example_clock;
use crate::corpus::stream::CorpusStream;
use crate::step::{SequenceContext, run_steps};

/// A sequence after its steps and its crop.
pub(crate) struct Rendered {
    /// Each stream, repeated or cut to fit the others, and with labels brought to the sequence's length.
    pub(crate) samples: Vec<Samples>,
    /// The time that each stream lasts, in samples as the deserializer gives them.
    pub(crate) read_lengths: ByStream<u32>,
    pub(crate) measure: Measure,
    /// The second of its recording at which it starts.
    pub(crate) start: f64,
    /// The padding that has been taken off some streams, each with the stream's number.
    pub(crate) paddings: Vec<(usize, DenseSamples)>,
    /// If the pass keeps them, the waveforms that features were computed from, each with the stream's number.
    pub(crate) sounds: Vec<(usize, DenseSamples, Rate)>,
}

/// Renders a sequence that has been opened. With `aligned`, streams of different lengths are an error.
pub(crate) fn render(address: Address<'_>, opened: Vec<RawSamples>, aligned: bool) -> Result<Rendered> {
    let lengths = opened.iter().map(RawSamples::len).collect();
    let rendered =
        Timing::draw(address, lengths, |own| is_audio(&opened[own]), aligned).and_then(|mut timing| {
            if let Some(least) = address.pass.crop.and_then(|crop| crop.min_loudness) {
                avoid_quiet_crops(address, &mut timing, &opened, least)?;
            }
            if opened.iter().filter(|own| is_audio(own)).count() > 1 {
                announce(&timing, &opened, 0..opened.len());
            }
            let (samples, read_lengths, paddings, sounds) = Default::default();
            let first =
                example_clock(&address.corpus.streams).map_or(0.0, |(clock, _)| opened[clock].start());
            let start = first + address.pass.crop.map_or(0.0, |_| timing.time_map().start());
            let mut rendered =
                Rendered { samples, read_lengths, measure: timing.measure, start, paddings, sounds };
            let streams = opened.into_iter().enumerate();
            let samples =
                streams.map(|(number, raw)| render_stream(address, &timing, number, raw, &mut rendered));
            rendered.samples = samples.collect::<Result<_>>()?;
            render_activity(address, &timing, &mut rendered).map(|()| rendered)
        });
    rendered.map_err(|error| address.named(error))
}

/// Gives the samples of one stream, and adds all else that is to be told of it to `rendered`.
fn render_stream(
    address: Address<'_>,
    timing: &Timing<'_>,
    number: usize,
    raw: RawSamples,
    rendered: &mut Rendered,
) -> Result<Samples> {
    let (stream, speed, mut len) =
        (&address.corpus.streams[number], timing.speeds[number], timing.lengths[number]);
    let located = |error| address.located(error, number);
    let crop = address.pass.crop.filter(|crop| crop.wanted(stream).is_some());
    let (mut samples, mut is_cut) = match raw {
        RawSamples::Ready(samples) => (samples, false),
        audio => {
            let range = timing.to_decode(number);
            (decode(stream, &audio, range.clone()).map_err(located)?, range.is_some())
        }
    };
    let mut read_len = samples.len() as u32;
    if !stream.options.speeds.is_empty() {
        read_len = (f64::from(read_len) / speed).round() as u32;
    }

    match &mut samples {
        Samples::Dense(dense) if !stream.options.steps.is_empty() => {
            let mut taken = 0;
            if let Some((crop, exact)) = crop.zip(stream.exact_crop) {
                take_steps_in(0..exact.place, address, stream, speed, dense).map_err(located)?;
                *dense = timing.crop_audio(number, dense.clone(), is_cut)?;
                (taken, is_cut, len) = (exact.place, true, crop.length(stream, len));
            }
            if address.pass.keeps_sounds
                && let Some((place, rate)) = stream.sound_steps().filter(|&(place, _)| place >= taken)
            {
                take_steps_in(taken..place, address, stream, speed, dense).map_err(located)?;
                rendered.sounds.push((
                    number,
                    timing.repeated_like_frames(number, dense.clone(), rate)?,
                    rate,
                ));
                taken = place;
            }
            let padding = take_steps(address, stream, speed, taken, dense).map_err(located)?;
            rendered.paddings.extend(padding.map(|padding| (number, padding)));
            samples.check(&stream.stored).map_err(located)?;
        }
        Samples::Classes(tokens) if let Some(placeholder) = &stream.options.placeholder => {
            *tokens = placeholder.repeated_in(tokens, len).map_err(located)?;
        }
        Samples::Classes(labels) if stream.follows_speed => {
            *labels = labels.clone().rescaled(stream.length_after_steps(labels.len() as u32, speed)?);
        }
        Samples::Spans(spans) if stream.options.aligned != Some(false) => {
            *spans = timing.time_map().supervisions(spans).into();
        }
        _ => {}
    }
    if !is_cut {
        samples = fit(stream, samples, len, timing.measure)?;
    } else if samples.len() as u32 > len {
        samples = samples.stretched(1, len)?;
    }

    if let Some(crop) = crop {
        let before = samples.len();
        samples = timing.apply_crop(crop, number, samples, is_cut)?;
        if let Some(hop) = stream.hop(1.0).filter(|_| is_cut || samples.len() != before) {
            read_len = (samples.len() as f64 * hop).round() as u32;
        }
        rendered.measure.len = crop.measured(timing.measure.len);
        if !stream.is_beside && timing.uncropped(number) == timing.measure.frames {
            rendered.measure.frames = samples.len() as u32;
        }
    }
    rendered.read_lengths.push(read_len);
    match &stream.speed_classes {
        Some(classes) => classes.at_speed(samples, address.corpus.example_speed(address.pass)),
        None => Ok(samples),
    }
}

/// Puts frames in place of the spans of each stream of activity. It comes last, since it goes by the others' lengths.
fn render_activity(address: Address<'_>, timing: &Timing<'_>, rendered: &mut Rendered) -> Result<()> {
    for (number, stream) in address.corpus.streams.iter().enumerate() {
        let (Some(activity), Samples::Spans(turns)) = (stream.options.activity, &rendered.samples[number])
        else {
            continue;
        };
        let rate = stream.stored.rate().expect("it was set at open");
        let len = match stream.frames_of {
            Some(other) => rendered.samples[other].len() as u32,
            None => {
                frames_in(timing.time_map().seconds(), rate.hertz()).min(stream.padded.unwrap_or(u32::MAX))
            }
        };
        rendered.samples[number] = activity.frames(turns, rate, len)?.into();
        if stream.padded.is_some() {
            rendered.paddings.push((number, activity.frames(&[], rate, 1)?));
        }
    }
    Ok(())
}

/// Runs the stream's steps at these places.
fn take_steps_in(
    places: Range<usize>,
    address: Address<'_>,
    stream: &CorpusStream,
    speed: f64,
    samples: &mut DenseSamples,
) -> Result<()> {
    let (random, place) = (&address.random_context(), places.start);
    let context = SequenceContext { random, stream: stream.name(), speed, place, unpadded: None };
    run_steps(&stream.options.steps[places], samples, context)
}

/// Runs the steps after those that are `taken`. It leaves only the speech in `samples`, and gives the padding if a step has added some.
fn take_steps(
    address: Address<'_>,
    stream: &CorpusStream,
    speed: f64,
    taken: usize,
    samples: &mut DenseSamples,
) -> Result<Option<DenseSamples>> {
    let places = taken..stream.options.steps.len();
    let speech = stream
        .length_through(places.clone(), samples.len() as u32, speed)
        .map_err(|error| address.of_length(error))?;
    stream.check_fits(speech).map_err(Error::skippable)?;
    take_steps_in(places, address, stream, speed, samples)?;
    let parts = stream.padded.map(|_| padding::split(samples, speech)).transpose()?;
    Ok(parts.map(|[speech, padding]| {
        *samples = speech;
        padding
    }))
}

/// Brings a stream's samples to the length `len` that [`Measure`] gave it, and labels to the sequence's.
fn fit(stream: &CorpusStream, mut samples: Samples, len: u32, measure: Measure) -> Result<Samples> {
    let (factor, stored) = (stream.options.factor(), samples.len() as u32);
    if (factor > 1 || len < stored) && !stream.read.storage.is_list() {
        samples = samples.stretched(factor, len.min(stored * factor))?;
    }
    let delivered = measure.delivered(stream, len);
    Ok(match (samples, stream.stored.alignment) {
        (Samples::Classes(labels), Alignment::Filled(class)) => labels.extended(delivered, class).into(),
        (Samples::Classes(labels), _) => labels.ending_at(delivered).into(),
        (samples, _) => samples,
    })
}
