//! ADPCM of four bits a sample, whose blocks can each be decoded alone.

use std::ops::Range;

use framefeed_core::{Error, Result};
use symphonia::core::audio::Channels;
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::{
    CODEC_ID_ADPCM_IMA_QT, CODEC_ID_ADPCM_IMA_WAV, CODEC_ID_ADPCM_MS,
};
use symphonia::default::codecs::AdpcmDecoder;

use crate::faults::unsupported;
use crate::format::AudioFormat;
use crate::info::{AudioInfo, Codec};
use crate::input::ByteWindow;
use crate::library::SymphoniaDecoder;
use crate::output::SampleSink;

#[derive(Clone, Copy)]
pub(crate) enum AdpcmKind {
    Microsoft,
    Ima,
    /// IMA's in blocks of 64 samples, as in AIFF-C.
    QuickTime,
}

#[derive(Clone, Copy)]
pub(crate) struct AdpcmBlocks {
    kind: AdpcmKind,
    channels: u64,
    block_bytes: u64,
}

impl AdpcmBlocks {
    pub fn new(kind: AdpcmKind, channels: u64, block_bytes: u64) -> Result<Self> {
        let blocks = Self { kind, channels, block_bytes };
        if channels > 2 {
            Err(unsupported(format_args!("ADPCM with {channels} channels")))
        } else if blocks.block_samples() == 0 {
            Err(Error::malformed(format!("a block of ADPCM cannot have {block_bytes} bytes")))
        } else {
            Ok(blocks)
        }
    }

    pub fn codec(self) -> Codec {
        if matches!(self.kind, AdpcmKind::Microsoft) { Codec::MicrosoftAdpcm } else { Codec::ImaAdpcm }
    }

    pub fn block_samples(self) -> u64 {
        self.samples_in_block(self.block_bytes)
    }

    /// The last block may be short.
    pub fn samples_in(self, bytes: u64) -> u64 {
        let whole = (bytes / self.block_bytes).saturating_mul(self.block_samples());
        whole.saturating_add(self.samples_in_block(bytes % self.block_bytes))
    }

    /// A block starts with a header for each channel, which in WAV holds its first samples.
    fn samples_in_block(self, bytes: u64) -> u64 {
        let after = |header: u64| bytes.checked_sub(header * self.channels);
        let samples = match self.kind {
            AdpcmKind::Microsoft => after(7).map(|rest| 2 + 2 * rest / self.channels),
            // The channels take turns of four bytes.
            AdpcmKind::Ima => after(4).map(|rest| 1 + 8 * (rest / (4 * self.channels))),
            AdpcmKind::QuickTime => after(34).map(|_| 64),
        };
        samples.unwrap_or(0)
    }
}

pub(crate) struct Adpcm {
    pub bytes: Range<u64>,
    pub blocks: AdpcmBlocks,
}

impl AudioFormat for Adpcm {
    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        let (len, offset) =
            (self.blocks.block_samples(), |block| self.bytes.start + block * self.blocks.block_bytes);
        Ok(offset(samples.start / len)..offset(samples.end.div_ceil(len)).min(self.bytes.end))
    }

    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        let (len, size) = (self.blocks.block_samples(), self.blocks.block_bytes);
        let mut parameters = AudioCodecParameters::new();
        parameters
            .for_codec(match self.blocks.kind {
                AdpcmKind::Microsoft => CODEC_ID_ADPCM_MS,
                AdpcmKind::Ima => CODEC_ID_ADPCM_IMA_WAV,
                AdpcmKind::QuickTime => CODEC_ID_ADPCM_IMA_QT,
            })
            .with_sample_rate(info.rate)
            .with_channels(Channels::Discrete(info.channels as u16))
            .with_frames_per_block(len)
            .with_max_frames_per_packet(len);
        let mut decoder = SymphoniaDecoder::with_parameters::<AdpcmDecoder>(&parameters, "ADPCM block")?;

        let (bytes, mut block) = (self.extent(info, window, output.wanted())?, Vec::new());
        window.expect(bytes.clone());
        for (number, offset) in (output.wanted().start / len..).zip(bytes.clone().step_by(size as usize)) {
            window
                .exactly(offset, size.min(bytes.end - offset) as usize, "an ADPCM block")?
                .clone_into(&mut block);
            // The decoder takes only whole blocks.
            block.resize(size as usize, 0);
            decoder.decode(&block, offset)?;
            decoder.emit(number * len, output)?;
        }
        Ok(())
    }
}
