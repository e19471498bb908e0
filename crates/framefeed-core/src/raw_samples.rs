//! One stream of a sequence as a chunk opens it, before any audio is decoded.

use std::ops::Range;

use crate::{DenseSamples, Result, Samples};

/// One stream of an opened sequence. Its length is known, so a reader can draw a crop and then decode only that.
pub enum RawSamples {
    /// Samples that cost nothing more to read.
    Ready(Samples),
    /// Audio that is decoded only where it is wanted.
    Audio(UndecodedAudio),
}

/// See [`RawSamples::audio`].
pub struct UndecodedAudio {
    len: u32,
    start: f64,
    decoder: Box<dyn AudioDecoder>,
}

/// Decodes any part of one waveform.
pub trait AudioDecoder {
    /// Exactly the samples `wanted`, which lie within the waveform.
    fn decode(&self, wanted: Range<u32>) -> Result<DenseSamples>;

    /// Writes to `out` all the samples that [`decode`](Self::decode) would give, which saves a copy into the minibatch.
    ///
    /// It declines with `None` unless they have the size of `out` and are sure to be finite.
    fn decode_into(&self, _out: &mut [f32]) -> Option<Result<()>> {
        None
    }

    /// Tells that these samples will be asked for, perhaps twice. Streams that share their audio can then decode all
    /// that they want in one go.
    fn announce(&self, _wanted: Range<u32>) {}
}

impl<F: Fn(Range<u32>) -> Result<DenseSamples>> AudioDecoder for F {
    fn decode(&self, wanted: Range<u32>) -> Result<DenseSamples> {
        self(wanted)
    }
}

impl RawSamples {
    /// Audio whose true length is `len`. `decode` is given a range within that, and must give exactly those samples.
    pub fn audio(len: u32, decode: impl Fn(Range<u32>) -> Result<DenseSamples> + 'static) -> Self {
        Self::from_decoder(len, decode)
    }

    /// As [`audio`](Self::audio), for a decoder that makes use of what is [announced](Self::announce).
    pub fn from_decoder(len: u32, decoder: impl AudioDecoder + 'static) -> Self {
        Self::Audio(UndecodedAudio { len, start: 0.0, decoder: Box::new(decoder) })
    }

    /// See [`AudioDecoder::announce`].
    pub fn announce(&self, range: Range<u32>) {
        if let Self::Audio(audio) = self {
            audio.decoder.announce(range);
        }
    }

    /// Sets [`start`](Self::start), if they are audio.
    pub fn starting_at(self, start: f64) -> Self {
        if let Self::Audio(audio) = self { Self::Audio(UndecodedAudio { start, ..audio }) } else { self }
    }

    /// The second of its recording at which the audio starts. It is 0 for all other samples.
    pub fn start(&self) -> f64 {
        if let Self::Audio(audio) = self { audio.start } else { 0.0 }
    }

    /// The true number of samples.
    #[inline]
    pub fn len(&self) -> u32 {
        match self {
            Self::Ready(samples) => samples.len() as u32,
            Self::Audio(audio) => audio.len,
        }
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The samples `range`. Panics if there are none such.
    pub fn decode(&self, range: Range<u32>) -> Result<Samples> {
        assert!(range.start <= range.end && range.end <= self.len(), "no such samples");
        match self {
            Self::Ready(samples) if range == (0..self.len()) => Ok(samples.clone()),
            Self::Ready(samples) => samples.clone().excerpt(range.start, range.end - range.start),
            Self::Audio(audio) => audio.decoder.decode(range).map(Samples::Dense),
        }
    }

    /// See [`AudioDecoder::decode_into`].
    pub fn decode_into(&self, out: &mut [f32]) -> Option<Result<()>> {
        if let Self::Audio(audio) = self { audio.decoder.decode_into(out) } else { None }
    }

    /// All the samples.
    #[inline]
    pub fn into_samples(self) -> Result<Samples> {
        match self {
            Self::Ready(samples) => Ok(samples),
            audio => audio.decode(0..audio.len()),
        }
    }
}
