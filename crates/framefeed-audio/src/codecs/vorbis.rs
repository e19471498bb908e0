//! Vorbis: its headers, the length of a packet, and the decoder.

use std::cell::RefCell;
use std::sync::Arc;

use framefeed_codecs::vorbis::{MOST_CHANNELS, VorbisDecoder, VorbisSetup};
use framefeed_core::{Error, Result};

use super::batched::{Batched, error_of};
use super::opus::in_wav_order;
use super::packet::{PacketCodec, PacketSignal};
use crate::faults::unsupported;
use crate::info::Codec;
use crate::input::little_endian;

pub(crate) const MAGIC: &[u8] = b"\x01vorbis";
const SETUP_MAGIC: &[u8] = b"\x05vorbis";
const IDENT_BYTES: usize = 30;
const MOST_MODES: usize = 64;

/// A thread keeps so many built setups. That takes as long as decoding seconds of audio, and most files share a few.
const MOST_KEPT: usize = 4;

thread_local! {
    static KEPT: RefCell<Vec<(Vorbis, Arc<VorbisSetup>)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, PartialEq)]
pub(crate) struct Vorbis {
    /// The setup header, without its signature.
    setup: Vec<u8>,
    channels: usize,
    /// The sizes of a short block and of a long one.
    sizes: [u16; 2],
    /// Whether each mode's blocks are long.
    modes: Vec<bool>,
}

fn damaged() -> Error {
    Error::malformed("the Vorbis header is damaged")
}

impl Vorbis {
    fn built_setup(&self) -> Result<Arc<VorbisSetup>> {
        KEPT.with_borrow_mut(|kept| {
            if let Some((_, built)) = kept.iter().find(|(codec, _)| codec == self) {
                return Ok(built.clone());
            }
            let built = VorbisSetup::read(&self.setup, self.channels, self.sizes);
            let built = Arc::new(built.map_err(|fault| error_of(fault, "Vorbis header"))?);
            if !built.long_modes().eq(self.modes.iter().copied()) {
                return Err(damaged());
            }
            kept.truncate(MOST_KEPT - 1);
            kept.insert(0, (self.clone(), built.clone()));
            Ok(built)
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
        let setup = setup.strip_prefix(SETUP_MAGIC).ok_or_else(damaged)?;
        let modes = long_modes(setup).ok_or_else(damaged)?;
        let signal = PacketSignal { rate, channels, pre_skip: 0, pre_roll: sizes[1].into() };
        Ok((Self { setup: setup.to_vec(), channels, sizes, modes }, signal))
    }
}

impl PacketCodec for Vorbis {
    type Decoder = Batched<VorbisDecoder>;

    fn codec(&self) -> Codec {
        Codec::Vorbis
    }

    fn duration(&self, packet: &[u8], previous: &mut u64) -> Option<u64> {
        let Some(&first) = packet.first() else { return Some(0) };
        // A packet of audio starts with a bit of 0, and then its mode.
        let mode = usize::from(first >> 1) % self.modes.len().next_power_of_two();
        let block = u64::from(self.sizes[usize::from(*self.modes.get(mode).filter(|_| first & 1 == 0)?)]);
        let before = std::mem::replace(previous, block);
        Some(if before == 0 { 0 } else { (before + block) / 4 })
    }

    fn decoder(&self) -> Result<Self::Decoder> {
        let mut decoder =
            Batched::new(VorbisDecoder::new(self.built_setup()?, Default::default()), "Vorbis packet");
        decoder.sources = in_wav_order(&Vec::from_iter(0..self.channels as u8));
        Ok(decoder)
    }

    fn heap_bytes(&self) -> usize {
        self.setup.len() + self.modes.len()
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
