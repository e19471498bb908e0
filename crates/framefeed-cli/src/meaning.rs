//! What a config's numbers mean to a person: frames as time.

use framefeed::{Alignment, Config, Corpus, Rate};

/// The seconds from one frame to the next: by a stream's rate, or 10 ms. Frames count before a waveform.
/// `None` if no stream is known to run in time, as with text.
pub(crate) fn frame_seconds(config: &Config, corpus: &Corpus) -> Option<f64> {
    let follows =
        |name: &str| config.streams.get(name).is_some_and(|own| own.broadcast || own.target.is_some());
    let own = || corpus.stored_streams().filter(|stream| !follows(&stream.name));
    let rate = own()
        .filter(|stream| stream.alignment != Alignment::Free)
        .chain(own())
        .find_map(|stream| stream.rate());
    let in_time = corpus.stored_streams().any(|stream| stream.alignment != Alignment::Free);
    rate.or(Rate::new(100, 1).filter(|_| in_time)).map(|rate| rate.seconds(1))
}
