//! What a shard gets of one utterance or recording.

use std::ops::Range;

use framefeed::{Bytes, Result, Supervision};
use framefeed_audio::AudioInput;
use serde_json::{Map, Value};

#[derive(Default)]
pub(super) struct PackedSample {
    /// Each audio file, with the name of its field.
    pub(super) audio: Vec<(String, AudioFile)>,
    pub(super) fields: Map<String, Value>,
    pub(super) supervisions: Option<Vec<Supervision>>,
    pub(super) regions: Option<Vec<Range<f64>>>,
}

/// An audio file, which may be read or made only as it is written.
pub(super) struct AudioFile(pub(super) Box<dyn AudioInput + Send>);

impl AudioInput for AudioFile {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.0.read(range)
    }
}

/// One number as itself, and several as a list.
pub(super) fn numbers_as_json(numbers: Vec<f64>) -> Value {
    if let [only] = numbers[..] { only.into() } else { numbers.into() }
}
