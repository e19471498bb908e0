//! Keeps a stream's padding apart from its speech, until the sequence is ready for its array.

use std::ops::Range;

use framefeed_core::{Decoder, DenseSamples, Result, Samples};

/// The speech, which is the first `len` of `samples`, and the rest. That is never empty, so it can be drawn out.
pub(super) fn split(samples: &DenseSamples, len: u32) -> Result<[DenseSamples; 2]> {
    let (all, first) = (samples.len() as u32, len.min(samples.len() as u32 - 1));
    let part = |first, len| match Samples::from(samples.clone()).excerpt(first, len)? {
        Samples::Dense(part) => Ok::<_, framefeed_core::Error>(part),
        _ => unreachable!("an excerpt keeps its storage"),
    };
    Ok([part(0, len)?, part(first, all - first)?])
}

/// `len` samples: the speech, and then the padding, whose last frame repeats. It copies no values.
pub(super) fn join(speech: DenseSamples, padding: DenseSamples, len: u32) -> Result<DenseSamples> {
    let dim = speech.dim();
    DenseSamples::from_decoder(PaddedFrames { speech, padding }, len as usize, dim)
}

struct PaddedFrames {
    speech: DenseSamples,
    padding: DenseSamples,
}

impl Decoder for PaddedFrames {
    fn decode(&self, rows: Range<usize>, mut out: &mut [f32]) {
        let (dim, mut start) = (self.speech.dim(), 0);
        for part in [&self.speech, &self.padding] {
            let [first, end] = [rows.start, rows.end].map(|row| row.saturating_sub(start).min(part.len()));
            part.read(first..end, out.split_off_mut(..(end - first) * dim).expect("the rows have room"));
            start += part.len();
        }
        let last = self.padding.len() - 1;
        out.chunks_exact_mut(dim).for_each(|frame| self.padding.read(last..last + 1, frame));
    }
}
