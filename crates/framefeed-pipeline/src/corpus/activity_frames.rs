//! Gives each stream of activity its frames, by the streams that keep the example's time.

use std::sync::Arc;

use framefeed_core::{Error, Result, Storage};

use super::shared_time::example_clock;
use super::stream::CorpusStream;

pub(super) fn set_frames(streams: &mut [CorpusStream]) -> Result<()> {
    for number in 0..streams.len() {
        let Some(activity) = streams[number].options.activity else { continue };
        let refusal = |message| Error::config(format!("stream `{}`: {message}", streams[number].name()));
        if example_clock(streams).is_none() {
            return Err(refusal("activity needs a stream of audio, or one of features with a rate"));
        }
        let is_signal = |own: &CorpusStream| {
            own.stored.storage == Storage::Dense && own.pace.is_some() && !own.has_own_time
        };
        let signals =
            || streams.iter().enumerate().filter(|(_, own)| is_signal(own) && own.hertz().is_some());
        let shared = signals().find(|(_, own)| match activity.rate {
            Some(rate) => own.stored.period == Some(rate.period().round() as u32),
            None => !own.stored.is_waveform(),
        });
        let rate = shared.and_then(|(_, own)| own.stored.rate()).or(activity.rate);
        let rate = rate.ok_or_else(|| refusal("activity needs `frame_ms`, since no stream has features"))?;
        let room_of = |(_, own): (_, &CorpusStream)| {
            Some(frames_in(f64::from(own.padded?) / own.hertz()?, rate.hertz()))
        };
        let padded = shared.map_or_else(|| signals().find_map(room_of), |(_, own)| own.padded);

        let (frames_of, stream) = (shared.map(|(other, _)| other), &mut streams[number]);
        (stream.frames_of, stream.padded) = (frames_of, padded);
        for info in [&mut stream.stored, Arc::make_mut(&mut stream.output)] {
            *info = info.clone().at_rate(rate);
        }
    }
    Ok(())
}

/// The frames that cover so many seconds.
pub(crate) fn frames_in(seconds: f64, hertz: f64) -> u32 {
    const NUDGE: f64 = 1e-6;
    ((seconds * hertz - NUDGE).ceil() as u32).max(1)
}
