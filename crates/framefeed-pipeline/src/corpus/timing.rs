//! How the streams of a corpus keep in step when one is cropped, warped or played at another speed.

use framefeed_core::{Error, Result};

use super::stream::Stream;

/// A table of lengths is kept for each.
const MAX_SPEEDS: usize = 32;

/// The stream that tells the time: the first of those with the highest rate.
pub(super) fn clock(streams: &[Stream]) -> Option<usize> {
    let own = streams.iter().enumerate().filter(|(_, stream)| !stream.options.broadcast);
    let rates = own.filter_map(|(number, stream)| Some((number, stream.stored.rate()?.hertz())));
    rates.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(number, _)| number)
}

pub(super) fn set_paces(streams: &mut [Stream]) {
    let first = |test: fn(&Stream) -> bool| {
        streams.iter().position(|stream| !stream.options.broadcast && test(stream))
    };
    let leader = first(|stream| stream.output.defines_mb_size).or_else(|| clock(streams));
    let Some(leader) =
        leader.or_else(|| first(Stream::is_aligned)).or_else(|| first(|stream| stream.is_measured))
    else {
        return;
    };
    let (rate, is_aligned) = (streams[leader].stored.rate(), streams[leader].is_aligned());
    for (number, stream) in streams.iter_mut().enumerate() {
        stream.pace = match stream.stored.rate().zip(rate) {
            _ if stream.options.broadcast || stream.stored.is_strings() => None,
            _ if number == leader || (is_aligned && stream.is_aligned()) => Some(1.0),
            rates => rates.map(|(own, leading)| own.hertz() / leading.hertz()),
        };
    }
    // A stream with no rate of its own keeps in step with those that it is aligned with.
    let of_frames = streams.iter().filter(|stream| stream.is_aligned()).find_map(|stream| stream.pace);
    streams.iter_mut().filter(|stream| stream.is_aligned()).for_each(|stream| stream.pace = of_frames);
}

/// Lets labels with times follow the speed, and refuses streams that would silently fall out of step.
pub(super) fn follow_speeds(streams: &mut [Stream]) -> Result<()> {
    let warped =
        streams.iter().find(|stream| stream.masks.is_some_and(|masks| masks.warp > 0) && stream.is_aligned());
    if let Some(warped) = warped
        && let Some(other) = streams.iter().find(|other| other.is_aligned() && other.name() != warped.name())
    {
        return Err(Error::config(format!(
            "masks.warp would move the frames of `{}` against `{}`",
            warped.name(),
            other.name()
        )));
    }

    let Some(leader) = streams.iter().find(|stream| !stream.options.speeds.is_empty()) else { return Ok(()) };
    let (name, speeds) = (leader.name().to_owned(), leader.options.speeds.clone());
    if speeds.len() > MAX_SPEEDS || speeds.iter().any(|speed| !(0.1..=10.0).contains(speed)) {
        return Err(Error::config(format!(
            "stream `{name}`: expected up to {MAX_SPEEDS} speeds, each from 0.1 to 10"
        )));
    }
    for stream in
        streams.iter_mut().filter(|stream| stream.options.speeds != speeds && !stream.options.broadcast)
    {
        stream.follows_speed = stream.has_times();
        if !stream.options.speeds.is_empty() || (stream.is_aligned() && !stream.follows_speed) {
            return Err(Error::config(format!("`{}` cannot follow the speeds of `{name}`", stream.name()))
                .note("only labels with times can, and audio with the same augment.speed"));
        }
    }
    Ok(())
}
