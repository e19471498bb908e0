//! GSM 06.10 as WAV and AIFF-C hold it, decoded from any block.

mod decoder;

use std::ops::Range;

use decoder::{FRAME, Fields, GsmState};
use framefeed_core::Result;

use crate::bits::Bits;
use crate::faults::malformed;
use crate::format::AudioFormat;
use crate::info::AudioInfo;
use crate::input::ByteWindow;
use crate::output::SampleSink;
use crate::pcm::from_i16;

/// The samples within which two decoders mostly come to agree.
const PRE_ROLL: u64 = 8000;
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
    /// A steady tone is remembered for as long as it lasts. So two decoders start from opposite extremes, ever further
    /// back, until they agree and have thus forgotten all that came before.
    fn state_at(&self, window: &mut ByteWindow, first: u64) -> Result<GsmState> {
        let (mut lead, mut frames) = (PRE_ROLL / self.packing.block_samples(), [[0; FRAME]; 2]);
        loop {
            let start = first.saturating_sub(lead);
            let mut state = GsmState::filled_with(if start == 0 { 0 } else { i16::MIN });
            let mut rival = (start > 0).then(|| GsmState::filled_with(i16::MAX));
            for block in start..first {
                self.decode(window, block, &mut state, &mut frames)?;
                if let Some(rival) = &mut rival {
                    self.decode(window, block, rival, &mut frames)?;
                }
                rival.take_if(|rival| *rival == state);
            }
            if rival.is_none() {
                return Ok(state);
            }
            lead *= 4;
        }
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
