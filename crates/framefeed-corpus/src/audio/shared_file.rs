//! An open file that streams of several rates read, each through its own route.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use framefeed_audio::Channel;
use framefeed_core::sync::lock;
use framefeed_core::{DenseSamples, Result, limits};

use super::file::{FileInput, OpenRecording};
use super::held::HeldStretches;

pub(super) struct SharedFile {
    pub(super) recording: Arc<OpenRecording>,
    input: FileInput,
    /// What the first stream decodes of it. Only that is held.
    channel: Channel,
    held: Mutex<HeldStretches>,
}

impl SharedFile {
    pub(super) fn new(recording: Arc<OpenRecording>, input: FileInput, channel: Channel) -> Arc<Self> {
        Arc::new(Self { recording, input, channel, held: Mutex::default() })
    }

    /// Holding costs a copy, so a stream that has always had the file to itself goes without.
    fn holds(self: &Arc<Self>, channel: Channel) -> bool {
        channel == self.channel && (Arc::strong_count(self) > 1 || !lock(&self.held).is_unused())
    }

    pub(super) fn announce(self: &Arc<Self>, wanted: Range<u64>, channel: Channel) {
        if self.holds(channel) {
            lock(&self.held).announce(wanted);
        }
    }

    pub(super) fn read(self: &Arc<Self>, wanted: Range<u64>, channel: Channel) -> Result<Vec<f32>> {
        let (recording, len) = (&self.recording.0, wanted.end - wanted.start);
        let read = |range| recording.read_audibly(&self.input, range, channel);
        // At the file's own rate, the samples can be more than a sequence may have.
        if !self.holds(channel) || len > limits::MAX_SEQUENCE as u64 / 16 {
            return read(wanted);
        }
        let channels = if channel == Channel::All { recording.info().channels } else { 1 };
        Ok(lock(&self.held).get(wanted, |range| DenseSamples::from_f32(read(range)?, channels))?.to_vec())
    }
}
