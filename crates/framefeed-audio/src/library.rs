//! Calls into Symphonia's decoders, with their errors and panics turned into ours.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use framefeed_core::{Error, Place, Result};
use symphonia::core::audio::{Audio, GenericAudioBufferRef};
use symphonia::core::codecs::audio::{AudioCodecId, AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::codecs::registry::RegisterableAudioDecoder;
use symphonia::core::packet::PacketRef;
use symphonia::core::units::{Duration, Timestamp};

use crate::output::SampleSink;
use crate::pcm::from_i32;

/// Runs a library's code on `what`, a part of the file. After an error its state must not be used again.
fn contained<T, E: Display>(what: &str, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| Error::malformed(format!("the {what} is damaged: {error}"))),
        Err(_) => Err(Error::malformed(format!("the {what} is damaged, and made its decoder panic"))),
    }
}

/// One of Symphonia's decoders, fed packet by packet.
pub(crate) struct SymphoniaDecoder {
    inner: Box<dyn AudioDecoder>,
    packet_name: &'static str,
    /// The samples in a block, for the codecs that must be told.
    block_len: Duration,
}

impl SymphoniaDecoder {
    /// `setup` is the codec's own header.
    pub fn new<D: RegisterableAudioDecoder>(
        codec: AudioCodecId,
        setup: &[u8],
        packet_name: &'static str,
    ) -> Result<Self> {
        let mut parameters = AudioCodecParameters::new();
        parameters.for_codec(codec).with_extra_data(setup.into());
        Self::with_parameters::<D>(&parameters, packet_name)
    }

    pub fn with_parameters<D: RegisterableAudioDecoder>(
        parameters: &AudioCodecParameters,
        packet_name: &'static str,
    ) -> Result<Self> {
        let options = AudioDecoderOptions::default().gapless(false);
        let inner = contained("codec's header", || D::try_registry_new(parameters, &options))?;
        Ok(Self { inner, packet_name, block_len: Duration::new(parameters.frames_per_block.unwrap_or(0)) })
    }

    /// Decodes the `packet` that stands at `offset`, and returns its number of samples.
    pub fn decode(&mut self, packet: &[u8], offset: u64) -> Result<usize> {
        let packet = PacketRef::new(0, Timestamp::ZERO, self.block_len, packet);
        contained(self.packet_name, || self.inner.decode_ref(&packet).map(|block| block.frames()))
            .map_err(|error| error.at_place(Place::Offset(offset)))
    }

    /// Hands over the last packet's samples, which start at `first`.
    pub fn emit(&self, first: u64, output: &mut SampleSink) -> Result<()> {
        self.emit_in_order(first, |channel| channel, output)
    }

    /// As [`emit`](Self::emit), where `source` gives the decoder's channel for each of the output's.
    pub fn emit_in_order(
        &self,
        first: u64,
        source: impl Fn(usize) -> usize,
        output: &mut SampleSink,
    ) -> Result<()> {
        let GenericAudioBufferRef::S32(block) = self.inner.last_decoded() else {
            unreachable!("each of these codecs gives i32")
        };
        let plane =
            |at| block.plane(source(at)).expect("it has the channels of the header that it was given");
        output.push_planes(first, block.frames(), plane, from_i32)
    }
}
