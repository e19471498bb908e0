//! Vorbis in Ogg: its headers, the length of a packet, and the decoder.

use std::cell::Cell;

use framefeed_core::{Error, Result};
use symphonia::core::codecs::audio::well_known::CODEC_ID_VORBIS;
use symphonia::default::codecs::VorbisDecoder;

use super::{Mapping, Signal, Span};
use crate::faults::{malformed, unsupported};
use crate::info::Codec;
use crate::input::little_endian;
use crate::library;
use crate::output::Output;

pub(super) const MAGIC: &[u8] = b"\x01vorbis";
const MOST_CHANNELS: usize = 8;
const MOST_MODES: usize = 64;

thread_local! {
    /// The last decoder and its setup. Building the codebooks costs as much as seconds of audio, and the
    /// files of a corpus mostly share them.
    static SPARE: Cell<Option<(Vec<u8>, library::Decoder)>> = const { Cell::new(None) };
}

pub(crate) struct Vorbis {
    /// The first header and the third.
    setup: Vec<u8>,
    /// The size of each mode's blocks.
    blocks: Vec<u16>,
}

pub(crate) struct Decoder {
    inner: library::Decoder,
    /// A block gives samples only where it overlaps the one before.
    has_block: bool,
}

impl Mapping for Vorbis {
    const CODEC: Codec = Codec::Vorbis;
    const HEADERS: usize = 3;
    type Decoder = Decoder;

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, Signal)> {
        let damaged = || Error::malformed("the Vorbis header is damaged");
        let head = headers[0].first_chunk::<30>().ok_or_else(damaged)?;
        let (channels, rate) = (usize::from(head[11]), little_endian(&head[12..16]) as u32);
        if channels > MOST_CHANNELS {
            return Err(unsupported(format_args!("Vorbis with {channels} channels")));
        }
        let sizes = [1u16 << (head[28] & 15), 1 << (head[28] >> 4)];
        let modes = headers[2].strip_prefix(b"\x05vorbis").and_then(long_modes).ok_or_else(damaged)?;
        let blocks = modes.into_iter().map(|is_long| sizes[usize::from(is_long)]).collect();
        let signal = Signal { rate, channels, pre_skip: 0, pre_roll: sizes[1].into() };
        Ok((Self { setup: [head, &*headers[2]].concat(), blocks }, signal))
    }

    fn duration(&self, packet: &[u8], previous: &mut u64) -> Option<u64> {
        let Some(&first) = packet.first() else { return Some(0) };
        let mode = usize::from(first >> 1) & (self.blocks.len().next_power_of_two() - 1);
        let block = u64::from(*self.blocks.get(mode).filter(|_| first & 1 == 0)?);
        let before = std::mem::replace(previous, block);
        Some(if before == 0 { 0 } else { (before + block) / 4 })
    }

    fn decoder(&self) -> Result<Decoder> {
        let inner = match SPARE.take() {
            Some((setup, spare)) if setup == self.setup => spare.reset(),
            _ => library::Decoder::new::<VorbisDecoder>(CODEC_ID_VORBIS, &self.setup, "Vorbis packet")?,
        };
        Ok(Decoder { inner, has_block: false })
    }

    fn release(&self, decoder: Decoder) {
        SPARE.set(Some((self.setup.clone(), decoder.inner)));
    }

    fn decode(
        decoder: &mut Decoder,
        packet: &[u8],
        offset: u64,
        span: Span,
        output: &mut Output,
    ) -> Result<()> {
        let (len, expected) = (decoder.inner.decode(packet, offset)? as u64, span.end - span.start);
        if !std::mem::replace(&mut decoder.has_block, true) {
            return Ok(());
        }
        if len != expected {
            return Err(malformed(
                offset,
                format!("the Vorbis packet has {len} samples, expected {expected}"),
            ));
        }
        decoder.inner.emit(span.start, output)
    }

    fn heap_bytes(&self) -> usize {
        self.setup.len() + size_of_val(&*self.blocks)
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
