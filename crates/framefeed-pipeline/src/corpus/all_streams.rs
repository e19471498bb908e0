//! Gathers the streams of all the sources, and works out how they go together.

use std::sync::Arc;

use framefeed_core::{Error, Result, Storage};

use super::source::Source;
use super::stream::CorpusStream;
use super::{activity_frames, own_crops, placeholders, shared_time};

/// The streams of all the sources, in order.
pub(super) fn streams_of(sources: &[Source]) -> Result<Vec<CorpusStream>> {
    let (mut streams, mut masked): (Vec<CorpusStream>, u64) = (Vec::new(), 0);
    for (number, source) in sources.iter().enumerate() {
        let stored = source.deserializer.streams();
        if stored.is_empty() {
            return Err(Error::config("a deserializer needs at least one stream"));
        }
        if let Some((name, _)) =
            source.options.iter().find(|(name, _)| stored.iter().all(|info| info.name != *name))
        {
            return Err(Error::config(format!(
                "there are options for `{name}`, but the deserializer has no such stream"
            )));
        }
        let index = source.deserializer.index();
        let shares_lengths = stored.len() > 1 && index.is_some_and(|index| !index.has_stream_lengths());
        for (place, stored) in stored.into_iter().enumerate() {
            if streams.iter().any(|other| other.stored.name == stored.name) {
                return Err(Error::config(format!("two streams are called `{}`", stored.name)));
            }
            let options = source.options.iter().rfind(|(name, _)| *name == stored.name);
            let mut options = options.map(|(_, options)| options.clone()).unwrap_or_default();
            let is_of_other = source.composer.as_ref().is_some_and(|own| own.other_of(place).is_some());
            if is_of_other || options.crop_seconds.is_some() {
                options.aligned = Some(false);
            }
            if shares_lengths && options.factor() > 1 {
                return Err(Error::config(format!(
                    "stream `{}`: upsample needs each stream's own length, but the deserializer tells one \
                         length for all",
                    stored.name
                )));
            }
            let has_masks = options.masks.is_some_and(|masks| masks.draws_any());
            let stream = CorpusStream::new(number, source.deserializer.decodes(), stored, options, masked)?;
            streams.push(CorpusStream { is_of_other, ..stream });
            masked += u64::from(has_masks);
        }
    }

    own_crops::set_beside(&mut streams);
    if !streams.is_empty() && streams.iter().all(|stream| stream.is_beside) {
        return Err(Error::config("every stream has `other_of`, so none reads the example itself"));
    }
    if !streams.iter().any(|stream| stream.is_measured && !stream.options.broadcast) {
        streams.iter_mut().for_each(|stream| stream.is_measured = !stream.is_beside);
    }
    follow_the_features(&mut streams);
    shared_time::free_other_rates(&mut streams);
    for number in 0..streams.len() {
        let labels = &streams[number];
        let rate = labels.stored.rate().filter(|_| labels.has_times() && labels.is_aligned());
        let sets_end = |other: &CorpusStream| {
            other.is_computed && other.stored.storage == Storage::Dense && other.stored.rate() == rate
        };
        streams[number].ends_with = rate.and_then(|_| streams.iter().position(sets_end));
    }

    shared_time::set_paces(&mut streams);
    shared_time::share_time(&mut streams);
    own_crops::set_own_crops(&mut streams)?;
    shared_time::follow_speeds(&mut streams)?;
    activity_frames::set_frames(&mut streams)?;
    placeholders::find_audio(&mut streams)?;
    super::exact_crop::set_exact_crops(&mut streams);

    let defining: Vec<_> =
        streams.iter().filter(|stream| stream.output.defines_mb_size).map(CorpusStream::name).collect();
    match streams.first() {
        None => Err(Error::config("there are no streams to read")),
        Some(first) if first.options.broadcast => Err(Error::config(format!(
            "the first stream, `{}`, sets the order and cannot be broadcast",
            first.name()
        ))),
        _ if defining.len() > 1 => {
            Err(Error::config(format!("only one stream can define the minibatch size, not {defining:?}")))
        }
        _ => Ok(streams),
    }
}

/// Gives upsampled streams the rate of the features that they are repeated to fit. Their own says little: a
/// file of i-vectors often has the period of those features in its header.
fn follow_the_features(streams: &mut [CorpusStream]) {
    let is_dense = |stream: &CorpusStream| stream.is_aligned() && stream.stored.storage == Storage::Dense;
    let features = streams.iter().find(|stream| is_dense(stream) && stream.options.factor() == 1);
    let Some(rate) = features.map(|features| features.stored.rate()) else { return };
    for stream in streams.iter_mut().filter(|stream| is_dense(stream) && stream.options.factor() > 1) {
        for info in [&mut stream.stored, Arc::make_mut(&mut stream.output)] {
            *info = info.clone().period(None).at_rate(rate);
        }
    }
}
