//! How the streams of a corpus keep in step when one is cropped, warped or played at another speed.

use std::sync::Arc;

use framefeed_core::{Alignment, Error, ErrorKind, Result, Storage};

use super::stream::CorpusStream;

/// A table of lengths is kept for each.
const MAX_SPEEDS: usize = 32;
/// Rates that differ by less are one rate, rounded in two ways.
const SAME_RATE: f64 = 0.01;
/// Resampling rounds the length of each of two waveforms.
const SLACK_SAMPLES: f64 = 2.0;
/// A front end loses up to a window at the edges of its audio, which is a few frames or a tenth of a second.
const SLACK_FRAMES: f64 = 4.0;
const SLACK_SECONDS: f64 = 0.1;

/// The stream that tells the time: the first of those with the highest rate.
pub(super) fn clock(streams: &[CorpusStream]) -> Option<usize> {
    fastest(streams, |stream| !stream.is_beside).map(|(number, _)| number)
}

/// The stream with the highest rate among those that keep the example's time, and its samples in a second.
pub(crate) fn example_clock(streams: &[CorpusStream]) -> Option<(usize, f64)> {
    fastest(streams, |stream| stream.pace.is_some() && !stream.has_own_time)
}

fn fastest(streams: &[CorpusStream], counts: fn(&CorpusStream) -> bool) -> Option<(usize, f64)> {
    let own = streams.iter().enumerate().filter(|(_, stream)| !stream.options.broadcast && counts(stream));
    let rates = own.filter_map(|(number, stream)| Some((number, stream.hertz()?)));
    rates.reduce(|best, next| if next.1 > best.1 { next } else { best })
}

/// Frames of two known rates cannot be equally many, so such streams need only last equally long.
pub(super) fn free_other_rates(streams: &mut [CorpusStream]) {
    // The period in a file's header is often a default that nobody has set.
    let known_hertz = |stream: &CorpusStream| {
        let is_known = stream.is_computed || stream.options.rate.is_some();
        stream.hertz().filter(|_| {
            is_known && stream.is_aligned() && !stream.has_times() && stream.options.factor() == 1
        })
    };
    let Some(first) = streams.iter().find_map(known_hertz) else { return };
    for stream in streams.iter_mut().filter(|stream| stream.options.aligned.is_none()) {
        if known_hertz(stream).is_some_and(|own| (own / first - 1.0).abs() > SAME_RATE) {
            stream.stored.alignment = Alignment::Free;
            Arc::make_mut(&mut stream.output).alignment = Alignment::Free;
        }
    }
}

pub(super) fn set_paces(streams: &mut [CorpusStream]) {
    let first = |test: fn(&CorpusStream) -> bool| {
        streams.iter().position(|stream| !stream.options.broadcast && test(stream))
    };
    let leader = first(|stream| stream.output.defines_mb_size).or_else(|| clock(streams));
    let Some(leader) =
        leader.or_else(|| first(CorpusStream::is_aligned)).or_else(|| first(|stream| stream.is_measured))
    else {
        return;
    };
    let (hertz, is_aligned) = (streams[leader].hertz(), streams[leader].is_aligned());
    for (number, stream) in streams.iter_mut().enumerate() {
        stream.pace = match stream.hertz().zip(hertz) {
            _ if stream.options.broadcast || stream.stored.storage.is_list() => None,
            _ if number == leader || (is_aligned && stream.is_aligned()) => Some(1.0),
            rates => rates.map(|(own, leading)| own / leading),
        };
    }
    // A stream with no rate of its own keeps in step with those that it is aligned with.
    let of_frames = streams.iter().filter(|stream| stream.is_aligned()).find_map(|stream| stream.pace);
    streams.iter_mut().filter(|stream| stream.is_aligned()).for_each(|stream| stream.pace = of_frames);
}

/// Marks the streams that draw their own speeds and crops, and pairs the others for [`check_durations`].
pub(super) fn share_time(streams: &mut [CorpusStream]) {
    // Labels with times are always of the example's audio.
    let has_signal =
        |stream: &CorpusStream| (stream.pace.is_some() || stream.hertz().is_some()) && !stream.has_times();
    for stream in streams.iter_mut().filter(|stream| has_signal(stream)) {
        stream.has_own_time = stream.options.aligned == Some(false);
    }
    // If no stream keeps the example's time, the first one's time is the example's.
    if streams.iter().filter(|stream| has_signal(stream)).all(|stream| stream.has_own_time)
        && let Some(first) = streams.iter_mut().find(|stream| stream.has_own_time && !stream.is_beside)
    {
        first.has_own_time = false;
    }

    let has_duration = |stream: &CorpusStream| {
        let is_repeated = stream.options.broadcast || stream.options.factor() > 1;
        has_signal(stream) && !stream.has_own_time && !is_repeated && stream.read.rate().is_some()
    };
    let waveform = streams.iter().position(|stream| has_duration(stream) && stream.read.is_waveform());
    let Some(first) = waveform.or_else(|| streams.iter().position(has_duration)) else { return };
    let is_aligned = streams[first].is_aligned();
    for (number, stream) in streams.iter_mut().enumerate() {
        // Aligned streams are compared frame by frame.
        let is_compared = number != first && has_duration(stream) && !(is_aligned && stream.is_aligned());
        stream.lasts_like = is_compared.then_some(first);
    }
}

/// Refuses a sequence whose streams run in time but do not last equally long. `read_length` tells the samples that
/// a stream's deserializer has, if that is known. The error comes with the number of the stream at fault.
pub(crate) fn check_durations(
    streams: &[CorpusStream],
    read_length: impl Fn(usize) -> Option<u32>,
    tolerance: u32,
) -> Result<(), (usize, Error)> {
    for (number, stream) in streams.iter().enumerate() {
        let Some(other) = stream.lasts_like else { continue };
        let timed = |number: usize| Some((read_length(number)?, streams[number].read.rate()?));
        let Some(((len, rate), (other_len, other_rate))) = timed(number).zip(timed(other)) else { continue };
        let (own, expected) = (rate.seconds(len.into()), other_rate.seconds(other_len.into()));
        let period = rate.hertz().min(other_rate.hertz()).recip();
        let slack = match stream.read.is_waveform() {
            true => SLACK_SAMPLES * period,
            false => SLACK_SECONDS.max(SLACK_FRAMES * period),
        };
        let apart = (own - expected).abs();
        if apart > slack.max((f64::from(tolerance) + 0.5) * period) {
            let (name, other) = (stream.name(), streams[other].name());
            let message = format!("`{name}` lasts {own:.3} s, expected {expected:.3} s as in `{other}`");
            let remedy = match apart <= SLACK_SECONDS {
                true => format!("length_tolerance = {} would allow that", (apart / period).round()),
                false => format!("give `{name}` aligned = false if it is not of the same stretch of time"),
            };
            return Err((number, Error::new(ErrorKind::LengthMismatch, message).note(remedy)));
        }
    }
    Ok(())
}

/// The stream whose speeds the plan chooses among.
fn speed_leader(streams: &[CorpusStream]) -> Option<usize> {
    let with_speeds = (0..streams.len()).filter(|&number| !streams[number].options.speeds.is_empty());
    with_speeds.min_by_key(|&number| streams[number].has_own_time)
}

/// Lets labels with times follow the speed, and refuses streams that would silently fall out of step.
pub(super) fn follow_speeds(streams: &mut [CorpusStream]) -> Result<()> {
    let warped = streams
        .iter()
        .find(|stream| stream.options.masks.is_some_and(|masks| masks.warp > 0) && stream.is_aligned());
    if let Some(warped) = warped
        && let Some(other) = streams.iter().find(|other| other.is_aligned() && other.name() != warped.name())
    {
        return Err(Error::config(format!(
            "masks.warp would move the frames of `{}` against `{}`",
            warped.name(),
            other.name()
        )));
    }

    let Some(leader) = speed_leader(streams) else { return Ok(()) };
    let (name, speeds) = (streams[leader].name().to_owned(), streams[leader].options.speeds.clone());
    let timeline = streams[leader].timeline().map(String::from);
    let is_shared = timeline.is_none();
    for stream in streams.iter_mut().filter(|stream| !stream.options.broadcast) {
        let own = &stream.options.speeds;
        if own.len() > MAX_SPEEDS || own.iter().any(|speed| !(0.1..=10.0).contains(speed)) {
            return Err(Error::config(format!(
                "stream `{}`: expected up to {MAX_SPEEDS} speeds, each from 0.1 to 10",
                stream.name()
            )));
        }
        stream.draws_speed =
            stream.has_own_time && stream.timeline() != timeline.as_deref() && !own.is_empty();
        if stream.has_own_time || !is_shared || *own == speeds {
            continue;
        }
        stream.follows_speed = stream.has_times();
        let runs_in_time =
            stream.is_aligned() || (stream.hertz().is_some() && stream.stored.storage == Storage::Dense);
        if !stream.follows_speed && (runs_in_time || stream.options.rate.is_some()) {
            return Err(Error::config(format!("`{}` cannot follow the speeds of `{name}`", stream.name()))
                .note("only labels with times can, and audio with no other augment.speed")
                .note("with aligned = false it need not"));
        }
    }
    Ok(())
}

/// The speeds among which the plan chooses. There are none unless a stream has some.
pub(super) fn speeds_of(streams: &[CorpusStream]) -> &[f64] {
    speed_leader(streams).map_or(&[], |leader| &streams[leader].options.speeds)
}
