//! Vorbis: its headers, the length of a packet, and the decoder.

mod fallback;
mod setup;

use std::cell::Cell;

use framefeed_core::Result;
use setup::damaged;
use symphonia::core::codecs::audio::well_known::CODEC_ID_VORBIS;
use symphonia::default::codecs::VorbisDecoder;

use super::packet::{PacketCodec, PacketSignal, Positions};
use crate::faults::{malformed, unsupported};
use crate::info::Codec;
use crate::input::little_endian;
use crate::library;
use crate::output::SampleSink;

pub(crate) const MAGIC: &[u8] = b"\x01vorbis";
const SETUP_MAGIC: &[u8] = b"\x05vorbis";
const IDENT_BYTES: usize = 30;
const MOST_CHANNELS: usize = 8;
const MOST_MODES: usize = 64;

thread_local! {
    /// The last decoder and its setup. Building the codebooks costs as much as seconds of audio, and the
    /// files of a corpus mostly share them.
    static SPARE: Cell<Option<(Vec<u8>, Library)>> = const { Cell::new(None) };
}

#[derive(Clone)]
pub(crate) struct Vorbis {
    /// The identification header and the setup header, joined as the decoders take them.
    setup: Vec<u8>,
    channels: usize,
    /// The sizes of a short block and of a long one.
    sizes: [u16; 2],
    modes: Modes,
}

/// Whether each mode's blocks are long.
#[derive(Clone)]
struct Modes(Vec<bool>);

enum Library {
    Symphonia(library::SymphoniaDecoder),
    Lewton(Box<fallback::LewtonDecoder>),
}

pub(crate) struct VorbisState {
    library: Library,
    modes: Modes,
    /// A block gives samples only where it overlaps the one before.
    has_block: bool,
}

impl Modes {
    /// The bits of a packet's mode, which follow its first.
    fn bits(&self) -> u32 {
        self.0.len().next_power_of_two().ilog2()
    }

    /// `None` if no packet of audio starts with this byte.
    fn is_long(&self, first: u8) -> Option<bool> {
        self.0.get(usize::from(first >> 1) & ((1 << self.bits()) - 1)).copied().filter(|_| first & 1 == 0)
    }

    /// After its mode, a long block has a flag for the block before it and one for the next.
    fn is_long_before_short(&self, packet: &[u8]) -> bool {
        let start = little_endian(&packet[..packet.len().min(2)]);
        self.is_long(start as u8) == Some(true) && start >> (self.bits() + 2) & 1 == 0
    }
}

impl Vorbis {
    fn new_library(&self) -> Result<Library> {
        let (ident, setup) = self.setup.split_at(IDENT_BYTES);
        Ok(match setup::suits_symphonia(&setup[SETUP_MAGIC.len()..], self.channels)? {
            true => Library::Symphonia(library::SymphoniaDecoder::new::<VorbisDecoder>(
                CODEC_ID_VORBIS,
                &self.setup,
                "Vorbis packet",
            )?),
            false => Library::Lewton(Box::new(fallback::LewtonDecoder::new(ident, setup)?)),
        })
    }

    /// Reads the identification header and the setup header.
    pub fn new(ident: &[u8], setup: &[u8]) -> Result<(Self, PacketSignal)> {
        let head = ident.first_chunk::<IDENT_BYTES>().ok_or_else(damaged)?;
        let (channels, rate) = (usize::from(head[11]), little_endian(&head[12..16]) as u32);
        if channels > MOST_CHANNELS {
            return Err(unsupported(format_args!("Vorbis with {channels} channels")));
        }
        let sizes = [1u16 << (head[28] & 15), 1 << (head[28] >> 4)];
        let modes = setup.strip_prefix(SETUP_MAGIC).and_then(long_modes).ok_or_else(damaged)?;
        let signal = PacketSignal { rate, channels, pre_skip: 0, pre_roll: sizes[1].into() };
        Ok((Self { setup: [&head[..], setup].concat(), channels, sizes, modes: Modes(modes) }, signal))
    }
}

impl PacketCodec for Vorbis {
    type Decoder = VorbisState;

    fn codec(&self) -> Codec {
        Codec::Vorbis
    }

    fn duration(&self, packet: &[u8], previous: &mut u64) -> Option<u64> {
        let Some(&first) = packet.first() else { return Some(0) };
        let block = u64::from(self.sizes[usize::from(self.modes.is_long(first)?)]);
        let before = std::mem::replace(previous, block);
        Some(if before == 0 { 0 } else { (before + block) / 4 })
    }

    fn decoder(&self) -> Result<VorbisState> {
        let library = match SPARE.take().filter(|(setup, _)| *setup == self.setup) {
            Some((_, Library::Symphonia(spare))) => Library::Symphonia(spare.reset()),
            Some((_, Library::Lewton(spare))) => Library::Lewton(Box::new(spare.reset())),
            None => self.new_library()?,
        };
        Ok(VorbisState { library, modes: self.modes.clone(), has_block: false })
    }

    fn release(&self, decoder: VorbisState) {
        SPARE.set(Some((self.setup.clone(), decoder.library)));
    }

    fn decode(
        decoder: &mut VorbisState,
        packet: &[u8],
        offset: u64,
        span: Positions,
        output: &mut SampleSink,
    ) -> Result<()> {
        let symphonia = match &mut decoder.library {
            Library::Symphonia(symphonia) => symphonia,
            Library::Lewton(lewton) => {
                return lewton.decode(
                    packet,
                    decoder.modes.is_long_before_short(packet),
                    offset,
                    span,
                    output,
                );
            }
        };
        let (len, expected) = (symphonia.decode(packet, offset)? as u64, span.end - span.start);
        if !std::mem::replace(&mut decoder.has_block, true) {
            return Ok(());
        }
        if len != expected {
            return Err(malformed(
                offset,
                format!("the Vorbis packet has {len} samples, expected {expected}"),
            ));
        }
        symphonia.emit(span.start, output)
    }

    fn heap_bytes(&self) -> usize {
        self.setup.len() + self.modes.0.len()
    }
}

/// For each mode, whether its blocks are long.
///
/// The modes end the setup header, so reading backwards spares parsing its codebooks. Each has a flag,
/// 32 zeros and a mapping, and their number stands before them. Decoding checks the result.
fn long_modes(setup: &[u8]) -> Option<Vec<bool>> {
    let bits = setup.iter().rev().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1));
    let mut bits = bits.skip_while(|&bit| bit == 0).skip(1);
    fn number(bits: impl Iterator<Item = u8>, len: usize) -> Option<usize> {
        let (read, number) =
            bits.take(len).fold((0, 0), |(read, sum), bit| (read + 1, sum << 1 | usize::from(bit)));
        (read == len).then_some(number)
    }
    let (mut flags, mut count) = (Vec::new(), None);
    while flags.len() < MOST_MODES && number(&mut bits, 8)? < MOST_MODES && number(&mut bits, 32)? == 0 {
        flags.push(number(&mut bits, 1)? == 1);
        if number(bits.clone(), 6)? + 1 == flags.len() {
            count = Some(flags.len());
        }
    }
    Some(flags[..count?].iter().rev().copied().collect())
}
