//! Runs a decoder of lossy audio, which holds packets back until it can transform many at once.

use framefeed_codecs::{Decoder, Fault};
use framefeed_core::{Error, Place, Result, limits};

use super::packet::{PacketDecoder, Positions};
use crate::faults::unsupported;
use crate::output::SampleSink;

pub(crate) struct Batched<D> {
    pub decoder: D,
    /// What the codec calls a packet.
    packet_name: &'static str,
    /// The decoder's channel for each of WAV's, if they are in another order.
    pub sources: Vec<u8>,
    /// The position after the last packet.
    end: u64,
}

/// The error for a `fault` in `what`, a part of the file.
pub(crate) fn error_of(fault: Fault, what: &str) -> Error {
    match fault {
        Fault::Unsupported(feature) => unsupported(feature),
        Fault::TooLarge { what, count, limit } if let Err(error) = limits::check(what, count, limit) => error,
        _ => Error::malformed(format!("the {what} is damaged: {fault}")),
    }
}

impl<D: Decoder> Batched<D> {
    pub fn new(decoder: D, packet_name: &'static str) -> Self {
        Self { decoder, packet_name, sources: Vec::new(), end: 0 }
    }
}

impl<D: Decoder> PacketDecoder for Batched<D> {
    fn decode(&mut self, packet: &[u8], offset: u64, span: Positions, output: &mut SampleSink) -> Result<()> {
        self.decoder.locate(span.end);
        let placed = |fault| error_of(fault, self.packet_name).at_place(Place::Offset(offset));
        self.decoder.push(packet).map_err(placed)?;
        self.end = span.end;
        if self.decoder.is_full() { self.flush(output) } else { Ok(()) }
    }

    fn flush(&mut self, output: &mut SampleSink) -> Result<()> {
        let len = self.decoder.synthesize();
        let source = |channel| self.sources.get(channel).map_or(channel, |&own: &u8| own.into());
        let plane = |channel| self.decoder.plane(source(channel));
        output.push_planes(self.end.saturating_sub(len as u64), len, plane, |value| value)
    }
}
