//! Keeps what has been decoded of one utterance, for the other streams that read it.

use std::ops::Range;

use framefeed_core::{DenseSamples, Result};

/// Stretches of one waveform. Those that are announced and overlap are decoded as one.
#[derive(Default)]
pub(super) struct HeldStretches {
    announced: Vec<Range<u64>>,
    /// Each comes with its first sample.
    held: Vec<(u64, DenseSamples)>,
}

impl HeldStretches {
    /// Tells that these samples will be asked for.
    pub(super) fn announce(&mut self, wanted: Range<u64>) {
        if self.find(&wanted).is_none() {
            self.announced.push(wanted);
        }
    }

    /// Whether nothing has been announced or kept.
    pub(super) fn is_unused(&self) -> bool {
        self.announced.is_empty() && self.held.is_empty()
    }

    /// The samples `wanted`. Unless it holds them, it keeps what `read` gives for them and for their neighbours.
    pub(super) fn get(
        &mut self,
        wanted: Range<u64>,
        read: impl FnOnce(Range<u64>) -> Result<DenseSamples>,
    ) -> Result<DenseSamples> {
        if let Some(found) = self.find(&wanted) {
            return found;
        }
        let mut all = wanted.clone();
        while let Some(at) =
            self.announced.iter().position(|own| own.start <= all.end && all.start <= own.end)
        {
            let other = self.announced.swap_remove(at);
            all = all.start.min(other.start)..all.end.max(other.end);
        }
        let (first, samples) = self.held.push_mut((all.start, read(all)?));
        excerpt(*first, samples, &wanted)
    }

    fn find(&self, wanted: &Range<u64>) -> Option<Result<DenseSamples>> {
        let mut held = self.held.iter();
        held.find(|(first, own)| *first <= wanted.start && wanted.end <= first + own.len() as u64)
            .map(|(first, samples)| excerpt(*first, samples, wanted))
    }
}

fn excerpt(first: u64, samples: &DenseSamples, wanted: &Range<u64>) -> Result<DenseSamples> {
    samples.clone().rows((wanted.start - first) as usize..(wanted.end - first) as usize)
}
