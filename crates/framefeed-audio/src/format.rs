//! What each container gives a [`Recording`](crate::Recording).

use std::ops::Range;

use framefeed_core::Result;
use serde::{Deserialize, Serialize};

use crate::info::AudioInfo;
use crate::input::ByteWindow;
use crate::output::SampleSink;
use crate::seek_table::SeekTable;

/// What opening a container gives.
pub(crate) type Opened = (AudioInfo, Box<dyn AudioFormat>);

/// What a format remembers of a file, to find its samples again.
pub(crate) trait AudioFormat: Send + Sync {
    /// Fills `output`, whose range is not empty and lies within the recording.
    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()>;

    /// The bytes that [`read`](Self::read) needs for these samples. They may go beyond the end of the file.
    fn extent(&self, info: &AudioInfo, window: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>>;

    /// The size of its tables.
    fn heap_bytes(&self) -> usize {
        0
    }

    /// The same with only every `step`th point of its seek table, if that can be thinned.
    fn thinned(&self, _step: usize) -> Option<Box<dyn AudioFormat>> {
        None
    }

    /// Adds what its walk has found of `len` samples to a `table`. False if opening it takes no walk that this spares.
    fn save(&self, _len: u64, _table: &mut SeekTable) -> bool {
        false
    }

    /// Where SoX would put the audio, if it decodes the file to another length.
    fn in_sox(&self) -> Option<Padded> {
        None
    }

    fn opus_rate(&self) -> Option<u32> {
        None
    }

    /// Whether it ends as both a tool's cut and a download that stopped can leave a file.
    fn may_be_cut(&self) -> bool {
        false
    }
}

/// A recording as a decoder gives it that trims nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Padded {
    /// The samples before the audio.
    pub lead: u32,
    /// All the samples. The audio's end may lie beyond them.
    pub len: u64,
}
