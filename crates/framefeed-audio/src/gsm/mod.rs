//! GSM 06.10 as WAV and AIFF-C hold it, decoded from any block.

mod decoder;

use std::ops::Range;

use decoder::{FRAME, Fields, GsmState};
use framefeed_codecs::bits::Bits;
use framefeed_core::Result;

use crate::faults::malformed;
use crate::format::AudioFormat;
use crate::info::AudioInfo;
use crate::input::ByteWindow;
use crate::output::SampleSink;
use crate::pcm::from_i16;

/// The fewest samples that are decoded before a segment. In speech, decoders come to agree within a quarter of them.
const PRE_ROLL: u64 = 16_000;
const PAIR_BYTES: usize = 65;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GsmPacking {
    /// Two frames in a block, lowest bit first, as in WAV.
    Pairs,
    /// One frame in a block, after a signature of four bits.
    Single,
}

impl GsmPacking {
    pub fn block_bytes(self) -> u64 {
        if self == Self::Pairs { PAIR_BYTES as u64 } else { 33 }
    }

    pub fn block_samples(self) -> u64 {
        FRAME as u64 * if self == Self::Pairs { 2 } else { 1 }
    }
}

pub(crate) struct Gsm {
    pub start: u64,
    pub packing: GsmPacking,
}

impl Gsm {
    fn blocks(&self, samples: Range<u64>) -> Range<u64> {
        samples.start / self.packing.block_samples()..samples.end.div_ceil(self.packing.block_samples())
    }

    fn offset(&self, block: u64) -> u64 {
        self.start + block * self.packing.block_bytes()
    }

    fn decode<'a>(
        &self,
        window: &mut ByteWindow,
        block: u64,
        state: &mut GsmState,
        frames: &'a mut [[i16; FRAME]; 2],
    ) -> Result<&'a [i16]> {
        const SIGNATURE: u32 = 0xD;
        let offset = self.offset(block);
        let bytes = window.exactly(offset, self.packing.block_bytes() as usize, "a GSM frame")?;
        if self.packing == GsmPacking::Pairs {
            let reversed: [u8; PAIR_BYTES] = std::array::from_fn(|at| bytes[at].reverse_bits());
            let mut fields = Fields { bits: Bits::new(&reversed, 0), is_reversed: true };
            frames.iter_mut().for_each(|frame| state.decode(&mut fields, frame));
            return Ok(frames.as_flattened());
        }
        let mut bits = Bits::new(bytes, 0);
        if bits.unsigned(4) != SIGNATURE {
            return Err(malformed(offset, "expected a GSM frame"));
        }
        state.decode(&mut Fields { bits, is_reversed: false }, &mut frames[0]);
        Ok(&frames[0])
    }

    /// The state in which a decode of the whole reaches the block `first`.
    ///
    /// A steady tone is remembered for as long as it lasts. So decoders start from opposite extremes, ever further back,
    /// until they soon agree and have thus forgotten all that came before.
    fn state_at(&self, window: &mut ByteWindow, first: u64) -> Result<GsmState> {
        let (mut lead, mut frames) = (PRE_ROLL / self.packing.block_samples(), [[0; FRAME]; 2]);
        let (mut state, next) = loop {
            let (start, mut state) = (first.saturating_sub(lead), GsmState::filled_with(0));
            if start == 0 {
                break (state, 0);
            }
            let (mut rivals, mut block) = (Vec::from([i16::MIN, i16::MAX].map(GsmState::filled_with)), start);
            while !rivals.is_empty() && block < start + lead / 4 {
                for state in rivals.iter_mut().chain([&mut state]) {
                    self.decode(window, block, state, &mut frames)?;
                }
                rivals.retain(|rival| *rival != state);
                block += 1;
            }
            if rivals.is_empty() {
                break (state, block);
            }
            lead *= 4;
        };
        for block in next..first {
            self.decode(window, block, &mut state, &mut frames)?;
        }
        Ok(state)
    }
}

impl AudioFormat for Gsm {
    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        // These bytes are few, so they allow for a second try at the state.
        let blocks = self.blocks(samples.start.saturating_sub(4 * PRE_ROLL)..samples.end);
        Ok(self.offset(blocks.start)..self.offset(blocks.end))
    }

    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        let (blocks, bytes) = (self.blocks(output.wanted()), self.extent(info, window, output.wanted())?);
        window.expect(bytes);
        let (mut state, mut frames) = (self.state_at(window, blocks.start)?, [[0; FRAME]; 2]);
        for block in blocks {
            let samples = self.decode(window, block, &mut state, &mut frames)?;
            output.push_interleaved(block * self.packing.block_samples(), samples, from_i16)?;
        }
        Ok(())
    }
}
