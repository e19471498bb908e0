//! The header of a WAV file: RIFF, RIFX or RF64, written to a file or to a pipe.

mod write;

use framefeed_core::{ByteOrder, Result};
pub use write::{float_wav_bytes, wav_bytes};

use crate::faults::{cut, false_length, malformed, no_samples, unsupported};
use crate::format::Opened;
use crate::info::{AudioInfo, Container, check_signal};
use crate::input::{ByteWindow, big_endian, little_endian};
use crate::pcm::{Coding, Pcm};

const INTEGER: u64 = 1;
const FLOAT: u64 = 3;
const A_LAW: u64 = 6;
const MU_LAW: u64 = 7;
const EXTENSIBLE: u64 = 0xFFFE;
const EXTENSIBLE_BYTES: u64 = 40;
const CHUNK_HEADER: u64 = 8;

/// The contents of a `fmt` chunk.
#[derive(Clone, Copy)]
struct FmtChunk {
    coding: Coding,
    rate: u32,
    channels: usize,
}

/// The samples' place. A header written to a pipe cannot know their size.
#[derive(Clone, Copy)]
struct DataChunk {
    start: u64,
    declared: Option<u64>,
}

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    match open_as_far_as_it_goes(window, start)? {
        (info, pcm, None) => Ok((info, Box::new(pcm))),
        (_, pcm, Some(bytes)) => {
            Err(false_length(window.size(), "bytes of samples", bytes, window.size() - pcm.start))
        }
    }
}

/// Opens a file that may be cut short. It also gives the bytes of samples that the header declares, if the file has fewer.
pub(crate) fn open_as_far_as_it_goes(
    window: &mut ByteWindow,
    start: u64,
) -> Result<(AudioInfo, Pcm, Option<u64>)> {
    let order = if window.up_to(start, 4)? == b"RIFX" { ByteOrder::Big } else { ByteOrder::Little };
    let (FmtChunk { coding, rate, channels }, data) = find_chunks(window, start + 12, order)?;
    let (row_bytes, available) = (coding.bytes() * channels as u64, window.size() - data.start);
    let bytes = data.declared.unwrap_or(available).min(available);
    let ends_in_pad_byte = bytes % row_bytes == 1 && bytes % 2 == 0;
    if data.declared.is_none() && bytes % row_bytes != 0 && !ends_in_pad_byte {
        return Err(cut(window.size(), "inside a sample"));
    }
    let info = AudioInfo {
        container: Container::Wav,
        codec: coding.codec(),
        rate,
        channels,
        len: bytes / row_bytes,
    };
    Ok((
        info,
        Pcm { start: data.start, coding, order },
        data.declared.filter(|&declared| declared > available),
    ))
}

fn find_chunks(window: &mut ByteWindow, mut offset: u64, order: ByteOrder) -> Result<(FmtChunk, DataChunk)> {
    let (mut signal, mut data, mut long_size) = (None, None, None);
    loop {
        if let (Some(signal), Some(data)) = (signal, data) {
            return Ok((signal, data));
        }
        let Some((id, mut size)) = chunk_at(window, offset, order)? else {
            let missing = if signal.is_none() { "fmt" } else { "data" };
            return Err(cut(offset.min(window.size()), format_args!("before its {missing} chunk")));
        };
        let body = offset + CHUNK_HEADER;
        match &id {
            b"fmt " => {
                let chunk = window.exactly(body, size.min(EXTENSIBLE_BYTES) as usize, "the fmt chunk")?;
                signal = Some(parse_signal(chunk, order, offset)?);
            }
            b"ds64" => long_size = Some(little_endian(&window.exactly(body, 16, "the ds64 chunk")?[8..])),
            b"data" => {
                let available = window.size() - body;
                let piped = match long_size.filter(|_| size == u32::MAX.into()) {
                    Some(long) => {
                        size = long;
                        long == 0 || long >= i64::MAX as u64
                    }
                    None => is_placeholder(size, available),
                };
                if size == 0 && only_chunks_follow(window, body, order)? {
                    return Err(no_samples());
                }
                data = Some(DataChunk { start: body, declared: (!piped).then_some(size) });
            }
            _ if !is_name(id) => return Err(malformed(offset, "expected the name of a WAV chunk")),
            _ => {}
        }
        offset = body.saturating_add(size);
        // Some writers leave out the pad byte after a chunk of odd size.
        if size % 2 == 1 && data.is_none() {
            offset += u64::from(!matches!(window.up_to(offset, 4)?, b"data" | b"fmt "));
        } else {
            offset = offset.saturating_add(size % 2);
        }
    }
}

fn number(bytes: &[u8], order: ByteOrder) -> u64 {
    if order == ByteOrder::Big { big_endian(bytes) } else { little_endian(bytes) }
}

fn chunk_at(window: &mut ByteWindow, offset: u64, order: ByteOrder) -> Result<Option<([u8; 4], u64)>> {
    let header = window.up_to(offset, CHUNK_HEADER as usize)?.as_chunks::<4>().0;
    Ok(if let [id, size] = header { Some((*id, number(size, order))) } else { None })
}

fn is_name(id: [u8; 4]) -> bool {
    id.iter().all(|byte| (b' '..=b'~').contains(byte))
}

/// Writers that cannot seek leave 0, or a size near 2 or 4 GiB, which SoX rounds to whole samples.
fn is_placeholder(size: u64, available: u64) -> bool {
    matches!(size, 0 | 0x7FFF_F000 | 0xFFFF_FFFF)
        || size > available && matches!(size, 0x7FFF_0000..=0x8000_0000 | 0xFFFF_0000..)
}

/// Tells a recording that is truly empty from one whose size was never filled in.
fn only_chunks_follow(window: &mut ByteWindow, mut offset: u64, order: ByteOrder) -> Result<bool> {
    while let Some((_, size)) = chunk_at(window, offset, order)?.filter(|&(id, _)| is_name(id)) {
        offset += CHUNK_HEADER + size;
        offset += u64::from(size % 2 == 1 && offset < window.size());
    }
    Ok(offset == window.size())
}

fn parse_signal(chunk: &[u8], order: ByteOrder, offset: u64) -> Result<FmtChunk> {
    let field = |at: usize, len: usize| match chunk.get(at..at + len) {
        Some(bytes) => Ok(number(bytes, order)),
        None => Err(malformed(offset, format!("the fmt chunk has only {} bytes", chunk.len()))),
    };
    let (channels, rate, row_bytes, bits) = (field(2, 2)?, field(4, 4)?, field(12, 2)?, field(14, 2)?);
    let tag = match field(0, 2)? {
        // In RIFX the tag is the first half of the sub-format's first number, or all of it.
        EXTENSIBLE => field(24, 2)?.max(field(26, 2)?),
        tag => tag,
    };
    check_signal(rate, channels)?;
    // Samples fill the high bits of their bytes, so 12 or 20 bits are read as 16 or 24.
    let coding = match (tag, bits.div_ceil(8)) {
        (INTEGER, 1) => Coding::U8,
        (INTEGER, 2) => Coding::I16,
        (INTEGER, 3) => Coding::I24,
        (INTEGER, 4) => Coding::I32,
        (FLOAT, 4) => Coding::F32,
        (FLOAT, 8) => Coding::F64,
        (A_LAW, 1) => Coding::ALaw,
        (MU_LAW, 1) => Coding::MuLaw,
        (INTEGER | FLOAT | A_LAW | MU_LAW, _) => {
            return Err(unsupported(format_args!("WAV format {tag} with {bits} bits a sample")));
        }
        (0x02 | 0x11, _) => return Err(unsupported("ADPCM in WAV")),
        (0x31, _) => return Err(unsupported("GSM in WAV")),
        (0x50 | 0x55, _) => return Err(unsupported("MPEG audio in WAV")),
        _ => return Err(unsupported(format_args!("WAV format {tag:#06x}"))),
    };
    if row_bytes != coding.bytes() * channels {
        let message = format!("the block size is {row_bytes}, but {channels} channels have {bits} bits each");
        return Err(malformed(offset, message));
    }
    Ok(FmtChunk { coding, rate: rate as u32, channels: channels as usize })
}
