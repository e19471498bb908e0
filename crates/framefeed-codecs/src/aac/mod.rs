//! AAC of the low-complexity profile, in mono or stereo.

mod channel;
mod framing;
mod noise_shaping;
mod spectrum;
mod stereo;
mod tables;

use channel::Channel;
use framefeed_dsp::InstructionSet;
use framing::Framing;
use stereo::MidSide;
use tables::{BANDS, Bands};

use crate::bits::Bits;
use crate::fault::require;
use crate::lapped::Lapped;
use crate::noise::Noise;
use crate::{Decoder, Fault};

/// The samples in a packet.
pub const PACKET: usize = 1024;

// These are the kinds of a packet's elements.
const SINGLE: u32 = 0;
const PAIR: u32 = 1;
const DATA: u32 = 4;
const FILL: u32 = 6;
const END: u32 = 7;
/// The kinds of fill that hold HE-AAC's high band, without and with a checksum.
const HIGH_BAND: [u32; 2] = [13, 14];

/// Decodes raw data blocks. In a stream of stereo, a packet of mono is heard on both channels.
pub struct AacDecoder {
    bands: &'static Bands,
    channels: Vec<Channel>,
    /// For each channel, its blocks and the framing of its last packet.
    outputs: Vec<(Lapped, Framing)>,
    noise: Noise,
    instructions: InstructionSet,
}

impl AacDecoder {
    /// A decoder that has seen no packet.
    pub fn new(rate: u32, channels: usize, instructions: InstructionSet) -> Self {
        let bands = BANDS.iter().find(|bands| bands.lowest_rate <= rate).expect("the last starts at 0");
        let output = |_| (Lapped::new(PACKET / 2, PACKET, instructions), Framing::default());
        let outputs = (0..channels).map(output).collect();
        Self {
            bands,
            channels: vec![Channel::new(); channels],
            outputs,
            noise: Noise::default(),
            instructions,
        }
    }

    /// Returns how many channels it has filled.
    fn read_elements(&mut self, bits: &mut Bits) -> Result<usize, Fault> {
        let (bands, instructions, mut filled) = (self.bands, self.instructions, 0);
        let noise = &mut self.noise;
        loop {
            let kind = bits.unsigned(3);
            require(!bits.is_overrun(), "it ends inside its data")?;
            if kind == END {
                return Ok(filled);
            }
            let tag = bits.unsigned(4) as usize;
            match (kind, &mut self.channels[filled..]) {
                (SINGLE, [channel, ..]) => {
                    channel.read(bits, bands, None, noise, instructions)?;
                    filled += 1;
                }
                (PAIR, [left, right, ..]) => {
                    let common = bits.flag().then(|| Framing::read(bits, bands)).transpose()?;
                    let mid_side = common.as_ref().map(|framing| MidSide::read(bits, framing)).transpose()?;
                    left.read(bits, bands, common, noise, instructions)?;
                    right.read(bits, bands, common, noise, instructions)?;
                    stereo::separate(instructions, mid_side.unwrap_or_default(), left, right);
                    filled += 2;
                }
                (SINGLE | PAIR, _) => return Err(Fault::Damaged("it has more channels than the stream")),
                (DATA, _) => {
                    let (is_aligned, len) = (bits.flag(), bits.unsigned(8));
                    let len = len + if len == 255 { bits.unsigned(8) } else { 0 };
                    bits.position = bits.position.next_multiple_of(if is_aligned { 8 } else { 1 });
                    bits.position += 8 * len as usize;
                }
                (FILL, _) => {
                    let len = if tag == 15 { 14 + bits.unsigned(8) as usize } else { tag };
                    if len > 0 && HIGH_BAND.contains(&{ *bits }.unsigned(4)) {
                        return Err(Fault::Unsupported("HE-AAC"));
                    }
                    bits.position += 8 * len;
                }
                _ => return Err(Fault::Damaged("it has an element that belongs to surround sound")),
            }
        }
    }
}

impl Decoder for AacDecoder {
    fn locate(&mut self, end: u64) {
        self.noise = Noise((end.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32);
    }

    fn push(&mut self, packet: &[u8]) -> Result<(), Fault> {
        let filled = self.read_elements(&mut Bits::new(packet, 0))?;
        require(filled > 0, "it has no audio")?;
        for channel in &mut self.channels[..filled] {
            noise_shaping::apply(&channel.filters, &mut channel.spectrum);
        }
        for (number, (blocks, last)) in self.outputs.iter_mut().enumerate() {
            let Channel { framing, spectrum, .. } = &self.channels[number.min(filled - 1)];
            for lines in spectrum.chunks_exact(framing.block_len()) {
                blocks.push(lines.len(), framing.slope_after(last)).copy_from_slice(lines);
                *last = *framing;
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.outputs[0].0.is_full(PACKET)
    }

    fn synthesize(&mut self) -> usize {
        self.outputs.iter_mut().for_each(|(blocks, _)| blocks.synthesize(PACKET / 2));
        self.plane(0).len()
    }

    fn plane(&self, channel: usize) -> &[f32] {
        self.outputs[channel].0.finished()
    }
}
