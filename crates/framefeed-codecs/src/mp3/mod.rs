//! MPEG-1, 2 and 2.5 audio of layer III.
//!
//! A frame has one or two *granules* of 576 samples. Its data may start in the frames before it, whose spare bytes are
//! the *bit reservoir*.

mod filter_bank;
mod granule;
mod header;
mod hybrid;
mod lines;
mod stereo;
mod synthesis;
mod tables;

use framefeed_dsp::InstructionSet;
use framefeed_dsp::simd::AlignedBuffer;
use granule::{Granule, ScaleFactors};
pub use header::{FrameHeader, HEADER_BYTES, LONGEST_FRAME, RESERVOIR_BYTES, Usage};
use synthesis::Synthesis;

use crate::bits::Bits;
use crate::fault::require;
use crate::{Decoder, Fault};

/// The reservoir is trimmed when it has grown to this size.
const MOST_KEPT: usize = 8 * RESERVOIR_BYTES;

/// Decodes whole frames. A granule whose data starts before the first frame that it was given is silent.
pub struct Mp3Decoder {
    reservoir: Vec<u8>,
    channels: Vec<Synthesis>,
    scratch: AlignedBuffer,
    instructions: InstructionSet,
}

impl Mp3Decoder {
    /// With two `channels`, a frame of mono is heard on both.
    pub fn new(channels: usize, instructions: InstructionSet) -> Self {
        let channels = (0..channels).map(|_| Synthesis::new()).collect();
        let reservoir = Vec::with_capacity(MOST_KEPT + LONGEST_FRAME);
        Self { reservoir, channels, scratch: AlignedBuffer::default(), instructions }
    }

    /// Takes only the `payload` of a frame, in which a later frame's data may start.
    pub fn remember(&mut self, payload: &[u8]) {
        if self.reservoir.len() > MOST_KEPT {
            self.reservoir.drain(..self.reservoir.len() - RESERVOIR_BYTES);
        }
        self.reservoir.extend_from_slice(payload);
    }
}

impl Decoder for Mp3Decoder {
    fn push(&mut self, frame: &[u8]) -> Result<(), Fault> {
        let header = FrameHeader::parse(frame).filter(|header| header.size == frame.len());
        let header = header.ok_or(Fault::Damaged("it has no header of its size"))?;
        require(header.channels() <= self.channels.len(), "it has more channels than the stream")?;
        let usage = header.usage(frame);
        require(usage.fits(), "its data is not in the bit reservoir")?;
        self.remember(&frame[header.payload_start()..]);

        let mut start = 8 * (self.reservoir.len() as isize - (usage.payload + usage.borrowed) as isize);
        let (mut parts, mut factors) = (header.parts(), [ScaleFactors::default(); 2]);
        for number in 0..header.granules() {
            let mut granules = [Granule::default(); 2];
            for (channel, part) in (0..header.channels()).zip(&mut parts) {
                let (granule, factors) = (&mut granules[channel], &mut factors[channel]);
                *granule = Granule::read(&header, frame, part, (number, channel))?;
                let spectrum = self.channels[channel].push();
                if let Ok(start) = usize::try_from(start) {
                    let mut bits = Bits::new(&self.reservoir, start);
                    factors.read(granule, &mut bits);
                    granule.extent = lines::read(self.instructions, granule, factors, bits, start, spectrum);
                }
                start += granule.bits as isize;
            }
            match &mut self.channels[..] {
                [left, right] if header.channels() == 2 => {
                    let spectra = [left.newest(), right.newest()];
                    stereo::separate(self.instructions, &header, &mut granules, &factors[1], spectra);
                }
                [left, right] => (*right.push(), granules[1]) = (*left.newest(), granules[0]),
                _ => {}
            }
            self.channels.iter_mut().zip(&granules).for_each(|(channel, granule)| channel.describe(granule));
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.channels[0].is_full()
    }

    fn synthesize(&mut self) -> usize {
        self.channels.iter_mut().for_each(|channel| channel.run(self.instructions, &mut self.scratch));
        self.plane(0).len()
    }

    fn plane(&self, channel: usize) -> &[f32] {
        self.channels[channel].finished()
    }
}
