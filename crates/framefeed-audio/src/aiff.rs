//! The header of an AIFF or AIFF-C file, written to a file or to a pipe.

use framefeed_core::ByteOrder::{Big, Little};
use framefeed_core::Result;

use crate::adpcm::{AdpcmBlocks, AdpcmKind};
use crate::chunks::{BlockCoding, BlockSignal, CHUNK_HEADER, SampleChunk, chunk_at, is_name};
use crate::faults::{cut, malformed, unsupported};
use crate::format::Opened;
use crate::gsm::GsmPacking;
use crate::info::{Container, check_signal};
use crate::input::{ByteWindow, big_endian};
use crate::pcm::Coding;

/// The bytes of AIFF's `COMM` chunk. AIFF-C adds the name of a coding.
const COMMON_BYTES: usize = 18;
/// The fields that start the `SSND` chunk.
const SOUND_HEADER: u64 = 8;

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let common_bytes = COMMON_BYTES + if window.up_to(start + 8, 4)? == b"AIFC" { 4 } else { 0 };
    let (mut offset, mut common, mut sound) = (start + 12, None, None);
    let ((signal, count), (start, declared)) = loop {
        if let Some(both) = common.zip(sound) {
            break both;
        }
        let Some((id, size)) = chunk_at(window, offset, Big)? else {
            let missing = if common.is_none() { "COMM" } else { "SSND" };
            return Err(cut(offset.min(window.size()), format_args!("before its {missing} chunk")));
        };
        let body = offset + CHUNK_HEADER;
        match &id {
            b"COMM" => {
                let chunk = window.exactly(body, common_bytes.min(size as usize), "the COMM chunk")?;
                common = Some(parse_common(chunk, offset)?);
            }
            b"SSND" => sound = Some(locate_samples(window, body, size)?),
            _ if !is_name(id) => return Err(malformed(offset, "expected the name of an AIFF chunk")),
            _ => {}
        }
        offset = body + size.next_multiple_of(2);
    };
    // Of ADPCM, the header counts the blocks.
    let count = matches!(signal.coding, BlockCoding::Gsm(_)).then_some(count);
    SampleChunk { signal, start, declared, count }.open(Container::Aiff, window.size())
}

/// Where the samples of the `SSND` chunk start, and their size unless it is a pipe's placeholder.
fn locate_samples(window: &mut ByteWindow, body: u64, size: u64) -> Result<(u64, Option<u64>)> {
    let lead =
        SOUND_HEADER + big_endian(&window.exactly(body, SOUND_HEADER as usize, "the SSND chunk")?[..4]);
    if body + lead > window.size() {
        return Err(cut(window.size(), "before its samples"));
    }
    // FFmpeg leaves 0, and SoX about 127 times 16 MiB.
    let is_placeholder =
        matches!(size, 0x7EFF_0000..0x7F01_0000 | 0xFFFF_0000..) && body + size > window.size();
    Ok((body + lead, size.checked_sub(lead).filter(|_| !is_placeholder)))
}

/// The signal, and the number of samples.
fn parse_common(chunk: &[u8], offset: u64) -> Result<(BlockSignal, u64)> {
    let Some((fields, name)) = chunk.split_first_chunk::<COMMON_BYTES>() else {
        return Err(malformed(offset, format!("the COMM chunk has only {} bytes", chunk.len())));
    };
    let [channels, count, bits, exponent, mantissa] =
        [0..2, 2..6, 6..8, 8..10, 10..18].map(|field| big_endian(&fields[field]));
    // The rate is a float of 80 bits.
    let rate = (mantissa as f64 * 2f64.powi(exponent as i32 - 16383 - 63)).round() as u64;
    check_signal(rate, channels)?;
    let integers = |order| {
        let coding = Coding::signed(bits).map(|coding| BlockCoding::Pcm(coding, order));
        coding.ok_or_else(|| unsupported(format_args!("AIFF with {bits} bits a sample")))
    };
    let coding = match &*name.to_ascii_lowercase() {
        b"" | b"none" | b"twos" => integers(Big)?,
        b"sowt" => integers(Little)?,
        b"raw " => BlockCoding::Pcm(Coding::U8, Big),
        b"in24" => BlockCoding::Pcm(Coding::I24, Big),
        b"in32" => BlockCoding::Pcm(Coding::I32, Big),
        b"42n1" | b"42ni" => BlockCoding::Pcm(Coding::I24, Little),
        b"23ni" => BlockCoding::Pcm(Coding::I32, Little),
        b"fl32" => BlockCoding::Pcm(Coding::F32, Big),
        b"fl64" => BlockCoding::Pcm(Coding::F64, Big),
        b"alaw" => BlockCoding::Pcm(Coding::ALaw, Big),
        b"ulaw" => BlockCoding::Pcm(Coding::MuLaw, Big),
        b"ima4" => BlockCoding::Adpcm(AdpcmBlocks::new(AdpcmKind::QuickTime, channels, 34 * channels)?),
        b"gsm " if channels == 1 => BlockCoding::Gsm(GsmPacking::Single),
        _ => return Err(unsupported(format_args!("the codec {} in AIFF-C", name.escape_ascii()))),
    };
    Ok((BlockSignal { coding, rate: rate as u32, channels: channels as usize }, count))
}
