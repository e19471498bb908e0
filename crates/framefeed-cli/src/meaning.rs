//! What a config's numbers mean to a person: frames as time, and class ids as names.

use framefeed::bstr::ByteSlice;
use framefeed::mlf::StateList;
use framefeed::{Alignment, Config, Corpus, Rate, Result};

/// The seconds from one frame to the next: by a stream's rate, or 10 ms. Frames count before a waveform.
/// `None` if no stream is known to run in time, as with text.
pub(crate) fn frame_seconds(config: &Config, corpus: &Corpus) -> Option<f64> {
    let broadcast = |name: &str| config.streams.get(name).is_some_and(|stream| stream.broadcast);
    let own = || corpus.stored_streams().filter(|stream| !broadcast(&stream.name));
    let rate = own()
        .filter(|stream| stream.alignment != Alignment::Free)
        .chain(own())
        .find_map(|stream| stream.rate());
    let in_time = corpus.stored_streams().any(|stream| stream.alignment != Alignment::Free);
    rate.or(Rate::new(100, 1).filter(|_| in_time)).map(|rate| rate.seconds(1))
}

/// The names of a stream's classes.
#[derive(Default)]
pub(crate) struct ClassNames {
    pub(crate) states: Option<StateList>,
    /// 1 if class 0 is CTC's blank.
    pub(crate) first: u32,
}

impl ClassNames {
    pub(crate) fn of(config: &Config, stream: &str) -> Result<Self> {
        let Some(stream) = config.streams.get(stream) else { return Ok(Self::default()) };
        let states =
            stream.states.as_ref().map(|path| StateList::open(config.base.join(path))).transpose()?;
        Ok(Self { states, first: stream.reserve_blank.into() })
    }

    /// The name in the state list, or else the id.
    pub(crate) fn name(&self, class: u32) -> String {
        let listed = class.checked_sub(self.first).and_then(|state| self.states.as_ref()?.name(state));
        listed.map_or_else(|| class.to_string(), |name| name.to_str_lossy().into())
    }
}
