//! Gives each stream with a placeholder the stream of its audio, and the length that comes of that.

use framefeed_core::{Error, Result, Storage};

use super::stream::CorpusStream;

pub(super) fn find_audio(streams: &mut [CorpusStream]) -> Result<()> {
    for number in 0..streams.len() {
        let stream = &streams[number];
        let found = audio_for(stream, streams);
        streams[number].placeholder_of =
            found.map_err(|error| error.context(format_args!("stream `{}`", stream.name())))?;
    }
    Ok(())
}

fn audio_for(stream: &CorpusStream, streams: &[CorpusStream]) -> Result<Option<usize>> {
    let Some(placeholder) = &stream.options.placeholder else { return Ok(None) };
    placeholder.validate()?;
    if stream.stored.storage != Storage::Classes || stream.is_aligned() || stream.options.broadcast {
        return Err(Error::config("a placeholder needs a stream of tokens that is not aligned"));
    }
    let is_signal = |own: &CorpusStream| own.stored.storage == Storage::Dense && !own.stored.is_annotation;
    let signals = Vec::from_iter((0..streams.len()).filter(|&own| is_signal(&streams[own])));
    let found = match (&placeholder.of, &signals[..]) {
        (Some(name), _) => signals.iter().copied().find(|&own| streams[own].name() == name),
        (None, &[only]) => Some(only),
        (None, _) => None,
    };
    let found = found.ok_or_else(|| {
        let names = Vec::from_iter(signals.iter().map(|&own| streams[own].name()));
        Error::config(format!("placeholder.of must name a stream of audio or features; those are {names:?}"))
    })?;
    if placeholder.needs_rate() && streams[found].hertz().is_none() {
        return Err(Error::config(format!("placeholder.ms needs the rate of `{}`", streams[found].name()))
            .note("give that a `frame_period`, or write placeholder.frames"));
    }
    Ok(Some(found))
}

/// What `len` tokens of a stream become when its placeholder is repeated. `lengths` are those of the streams after
/// their steps. `None` if they end before that of its audio.
pub(super) fn with_placeholders(
    streams: &[CorpusStream],
    lengths: &[u32],
    stream: usize,
    len: u32,
) -> Option<u32> {
    let own = &streams[stream];
    let Some((placeholder, audio)) = own.options.placeholder.as_ref().zip(own.placeholder_of) else {
        return Some(len);
    };
    let count = placeholder.count(*lengths.get(audio)?, streams[audio].hertz().unwrap_or(1.0));
    Some(len.saturating_sub(1).saturating_add(count))
}
