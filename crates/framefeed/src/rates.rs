//! The rates of the streams that have been opened so far, which labels with times go by.

use framefeed_core::{Alignment, Rate, Result, Storage, StreamInfo};
use framefeed_pipeline::StreamOptions;

use crate::config::Config;

/// A stream as its steps leave it, and whether it is upsampled.
pub(crate) type TimedStream = (StreamInfo, bool);

/// The first rate of frames, and the first of any kind. Upsampled streams have no say beside features that are not.
pub(crate) fn rates(streams: &[TimedStream]) -> (Option<Rate>, Option<Rate>) {
    let has_frames = |stream: &StreamInfo| stream.alignment == Alignment::Frames;
    let has_features = streams.iter().any(|(stream, is_upsampled)| {
        !is_upsampled && has_frames(stream) && stream.storage == Storage::Dense
    });
    let own = || {
        streams.iter().filter(|(_, is_upsampled)| !(*is_upsampled && has_features)).map(|(stream, _)| stream)
    };
    (own().filter(|stream| has_frames(stream)).find_map(StreamInfo::rate), own().find_map(StreamInfo::rate))
}

/// Those of a deserializer's `streams` that are among `numbers` and are not broadcast.
pub(crate) fn timed_streams(
    config: &Config,
    streams: Vec<StreamInfo>,
    numbers: &[usize],
    options: &[StreamOptions],
) -> Result<Vec<TimedStream>> {
    let mut timed = Vec::new();
    for stream in streams {
        let number = config.streams.get_index_of(&stream.name).filter(|number| numbers.contains(number));
        if let Some(options) = number.map(|number| &options[number]).filter(|options| !options.broadcast) {
            timed.push((options.after_steps(stream)?, options.upsample.is_some_and(|factor| factor > 1)));
        }
    }
    Ok(timed)
}
