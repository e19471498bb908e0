//! lewton's decoder, for the streams that Symphonia's gets wrong.

use framefeed_core::{Place, Result};
use lewton::audio::{PreviousWindowRight, read_audio_packet_generic};
use lewton::header::{IdentHeader, SetupHeader, read_header_ident, read_header_setup};

use crate::codecs::opus::in_wav_order;
use crate::codecs::packet::Positions;
use crate::faults::malformed;
use crate::library::contained;
use crate::output::SampleSink;

/// Ogg times a packet up to the middle of its block. lewton goes on from there for as long as the next block does not
/// overlap, which is a good way if this block is long and that one short.
pub(super) struct LewtonDecoder {
    ident: IdentHeader,
    setup: SetupHeader,
    /// The stream's channel for each of WAV's.
    sources: Vec<u8>,
    overlap: PreviousWindowRight,
    /// The samples that the last packet gave past its middle.
    ahead: usize,
}

impl LewtonDecoder {
    pub fn new(ident: &[u8], setup: &[u8]) -> Result<Self> {
        let ident = contained("codec's header", || read_header_ident(ident))?;
        let sizes = (ident.blocksize_0, ident.blocksize_1);
        let setup = contained("codec's header", || read_header_setup(setup, ident.audio_channels, sizes))?;
        let sources = in_wav_order(&Vec::from_iter(0..ident.audio_channels));
        Ok(Self { ident, setup, sources, overlap: PreviousWindowRight::new(), ahead: 0 })
    }

    pub fn reset(self) -> Self {
        Self { overlap: PreviousWindowRight::new(), ahead: 0, ..self }
    }

    /// `is_before_short` tells whether the packet's block is a long one that announces a short one.
    pub fn decode(
        &mut self,
        packet: &[u8],
        is_before_short: bool,
        offset: u64,
        span: Positions,
        output: &mut SampleSink,
    ) -> Result<()> {
        let overhang = ((1 << self.ident.blocksize_1) - (1 << self.ident.blocksize_0)) / 4;
        let ahead = if is_before_short { overhang } else { 0 };
        let given = std::mem::replace(&mut self.ahead, ahead);
        let is_first = self.overlap.is_empty();
        let mut planes = self.planes(packet, offset)?;
        let len = match (is_first, ahead) {
            (true, 0) => return Ok(()),
            // A first packet gives nothing. Its samples past the middle need no overlap, so any will do.
            (true, _) => {
                planes = self.planes(packet, offset)?;
                ahead
            }
            (false, _) => ((span.end - span.start) as usize + ahead).saturating_sub(given),
        };
        let found = planes[0].len();
        if found < len || found > len && !is_first {
            return Err(malformed(offset, format!("the Vorbis packet has {found} samples, expected {len}")));
        }
        let plane = |channel: usize| &planes[usize::from(self.sources[channel])][found - len..];
        output.push_planes(span.end + ahead as u64 - len as u64, len, plane, |value| value)
    }

    fn planes(&mut self, packet: &[u8], offset: u64) -> Result<Vec<Vec<f32>>> {
        let decode = || read_audio_packet_generic(&self.ident, &self.setup, packet, &mut self.overlap);
        contained("Vorbis packet", decode).map_err(|error| error.at_place(Place::Offset(offset)))
    }
}
