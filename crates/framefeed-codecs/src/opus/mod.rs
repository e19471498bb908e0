//! Opus at 48 kHz, as RFC 6716 and RFC 8251 define it.
//!
//! A frame is coded by SILK, a linear predictor for speech, by CELT, a cosine transform, or by both. A packet has one
//! or more frames of each *stream*, and a stream has one or two channels.

mod celt;
mod packet;
mod range;
mod silk;
mod stream;

use framefeed_dsp::InstructionSet;
use framefeed_dsp::simd::MAX_LANES;
use packet::Packet;
pub use packet::packet_len;
use stream::Stream;

use crate::fault::require;
use crate::{Decoder, Fault};

/// The samples in 2.5 ms, which is the shortest frame and the overlap between two.
const SHORTEST: usize = 120;
/// The samples in 20 ms, which is the longest frame of CELT.
const USUAL: usize = 8 * SHORTEST;
/// The source of a channel that is silent.
const NO_SOURCE: u8 = 255;

/// Decodes packets of any number of streams.
pub struct OpusDecoder {
    streams: Vec<Stream>,
    /// The stream of each channel, and its channel there.
    sources: Vec<Option<(usize, usize)>>,
    gain: f32,
    /// The samples of the packets that have not been synthesized.
    held: usize,
    silence: Vec<f32>,
}

impl OpusDecoder {
    /// The first of the `streams` are `stereo` ones. `sources` has, for each channel, its number among all of theirs.
    /// The `gain` is in 256ths of a decibel.
    pub fn new(
        streams: u8,
        stereo: u8,
        sources: &[u8],
        gain: i16,
        instructions: InstructionSet,
    ) -> Result<Self, Fault> {
        let (streams, stereo) = (usize::from(streams), usize::from(stereo));
        let exists = |&source: &u8| source == NO_SOURCE || usize::from(source) < streams + stereo;
        let is_sound = streams >= stereo.max(1) && streams + stereo < 256 && sources.iter().all(exists);
        require(is_sound, "its channels and streams do not fit together")?;
        let place = |&source: &u8| match usize::from(source) {
            _ if source == NO_SOURCE => None,
            source if source < 2 * stereo => Some((source / 2, source % 2)),
            source => Some((source - stereo, 0)),
        };
        Ok(Self {
            streams: (0..streams).map(|at| Stream::new(1 + usize::from(at < stereo), instructions)).collect(),
            sources: sources.iter().map(place).collect(),
            gain: 10f32.powf(f32::from(gain) / (20.0 * 256.0)),
            held: 0,
            silence: Vec::new(),
        })
    }
}

impl Decoder for OpusDecoder {
    fn push(&mut self, mut bytes: &[u8]) -> Result<(), Fault> {
        const MISFIT: Fault = Fault::Damaged("its frames do not fit its size");
        let (len, last) = (packet_len(bytes).ok_or(MISFIT)?, self.streams.len() - 1);
        for (number, stream) in self.streams.iter_mut().enumerate() {
            require(packet_len(bytes) == Some(len), "its streams differ in length")?;
            if self.held == 0 {
                stream.clear();
            }
            let packet = Packet::split_off(&mut bytes, number < last).ok_or(MISFIT)?;
            packet.frames().for_each(|frame| stream.decode(packet.form, frame));
        }
        self.held += len;
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.held >= MAX_LANES * USUAL
    }

    fn synthesize(&mut self) -> usize {
        for stream in &mut self.streams {
            if self.held == 0 { stream.clear() } else { stream.finish(self.gain) }
        }
        if self.sources.contains(&None) {
            self.silence.resize(self.held, 0.0);
        }
        std::mem::take(&mut self.held)
    }

    fn plane(&self, channel: usize) -> &[f32] {
        self.sources[channel].map_or(&self.silence, |(stream, channel)| &self.streams[stream].planes[channel])
    }
}
