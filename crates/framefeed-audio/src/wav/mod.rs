//! The header of a WAV file: RIFF, RIFX or RF64, written to a file or to a pipe.

mod bare;
mod write;

pub use bare::{BareSamples, SampleType, SamplesAsWav};
use framefeed_core::{ByteOrder, Result};
pub use write::{float_wav_bytes, wav_bytes};

use crate::adpcm::{AdpcmBlocks, AdpcmKind};
use crate::chunks::{BlockCoding, BlockSignal, CHUNK_HEADER, SampleChunk, chunk_at, is_name, number};
use crate::faults::{cut, false_length, malformed, no_samples, unsupported};
use crate::format::Opened;
use crate::gsm::GsmPacking;
use crate::info::{AudioInfo, Container, check_signal};
use crate::input::{ByteWindow, little_endian};
use crate::mp3;
use crate::pcm::Coding;

const INTEGER: u64 = 1;
const MICROSOFT_ADPCM: u64 = 2;
const FLOAT: u64 = 3;
const A_LAW: u64 = 6;
const MU_LAW: u64 = 7;
const IMA_ADPCM: u64 = 0x11;
const GSM: u64 = 0x31;
const MP3: u64 = 0x55;
const EXTENSIBLE: u64 = 0xFFFE;
const EXTENSIBLE_BYTES: u64 = 40;

/// What the data chunk holds.
enum WavData {
    Blocks(SampleChunk),
    Mp3 { start: u64, declared: Option<u64> },
}

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    match find_samples(window, start)? {
        WavData::Blocks(chunk) => chunk.open(Container::Wav, window.size()),
        WavData::Mp3 { start, declared } => {
            let available = window.size() - start;
            // The size may count the header too.
            if let Some(declared) = declared.filter(|&declared| declared > window.size()) {
                return Err(false_length(window.size(), "bytes of samples", declared, available));
            }
            window.end_at(start + declared.unwrap_or(available));
            let (info, format) = mp3::open(window, start)?;
            Ok((AudioInfo { container: Container::Wav, ..info }, format))
        }
    }
}

/// What there is of a file that is cut short, and the samples that its header declares.
pub(crate) fn open_cut(window: &mut ByteWindow, start: u64) -> Option<(Opened, u64)> {
    let WavData::Blocks(chunk) = find_samples(window, start).ok()? else { return None };
    let declared = chunk.signal.samples_in(chunk.size_if_cut(window.size())?);
    Some((chunk.as_far_as_it_goes(Container::Wav, window.size()), declared))
}

fn find_samples(window: &mut ByteWindow, start: u64) -> Result<WavData> {
    let head = window.exactly(start, CHUNK_HEADER as usize, "the WAV header")?;
    let order = if head.starts_with(b"RIFX") { ByteOrder::Big } else { ByteOrder::Little };
    let has_own_size = start + CHUNK_HEADER + number(&head[4..], order) == window.size();
    let (mut offset, mut signal, mut data, mut long_size, mut count) = (start + 12, None, None, None, None);
    loop {
        if let (Some(signal), Some((start, declared))) = (signal, data) {
            return Ok(match signal {
                Some(signal) => WavData::Blocks(SampleChunk { signal, start, declared, count }),
                None => WavData::Mp3 { start, declared },
            });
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
            b"fact" if size >= 4 => {
                count = Some(number(window.exactly(body, 4, "the fact chunk")?, order))
                    .filter(|&count| count > 0);
            }
            b"ds64" => long_size = Some(little_endian(&window.exactly(body, 16, "the ds64 chunk")?[8..])),
            b"data" => {
                let available = window.size() - body;
                let runs_to_end = match long_size.filter(|_| size == u32::MAX.into()) {
                    Some(long) => {
                        size = long;
                        long == 0 || long >= i64::MAX as u64
                    }
                    None => is_placeholder(size, available) || has_wrapped(size, available),
                };
                if size == 0 && only_chunks_follow(window, body, order)? {
                    return Err(no_samples());
                }
                // A tool that shortened the file has mended its size, but not that of the samples.
                let is_stale = has_own_size && long_size.is_none() && size > available;
                data = Some((body, (!runs_to_end && !is_stale).then_some(size)));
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

/// Writers that know no RF64 keep the low 32 bits of a size of 4 GiB or more.
fn has_wrapped(size: u64, available: u64) -> bool {
    available > size && available as u32 == size as u32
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

/// `None` for MP3, whose frames describe themselves.
fn parse_signal(chunk: &[u8], order: ByteOrder, offset: u64) -> Result<Option<BlockSignal>> {
    let field = |at: usize, len: usize| match chunk.get(at..at + len) {
        Some(bytes) => Ok(number(bytes, order)),
        None => Err(malformed(offset, format!("the fmt chunk has only {} bytes", chunk.len()))),
    };
    let (channels, rate, block_bytes, bits) = (field(2, 2)?, field(4, 4)?, field(12, 2)?, field(14, 2)?);
    let tag = match field(0, 2)? {
        // In RIFX the tag is the first half of the sub-format's first number, or all of it.
        EXTENSIBLE => field(24, 2)?.max(field(26, 2)?),
        tag => tag,
    };
    check_signal(rate, channels)?;
    let adpcm = |kind| AdpcmBlocks::new(kind, channels, block_bytes).map(BlockCoding::Adpcm);
    let coding = match tag {
        INTEGER | FLOAT | A_LAW | MU_LAW => {
            let coding = plain_coding(tag, bits)?;
            let row_bytes = coding.bytes() * channels;
            // The bytes a second can outvote a wrong block size.
            if block_bytes != row_bytes && field(8, 4)? != row_bytes * rate {
                let message =
                    format!("the block size is {block_bytes}, but {channels} channels have {bits} bits each");
                return Err(malformed(offset, message));
            }
            BlockCoding::Pcm(coding, order)
        }
        MICROSOFT_ADPCM if bits == 4 => adpcm(AdpcmKind::Microsoft)?,
        IMA_ADPCM if bits == 4 => adpcm(AdpcmKind::Ima)?,
        MICROSOFT_ADPCM | IMA_ADPCM => {
            return Err(unsupported(format_args!("ADPCM with {bits} bits a sample")));
        }
        GSM if (channels, block_bytes) == (1, GsmPacking::Pairs.block_bytes()) => {
            BlockCoding::Gsm(GsmPacking::Pairs)
        }
        GSM => {
            return Err(unsupported(format_args!(
                "GSM with {channels} channel(s) in blocks of {block_bytes} bytes"
            )));
        }
        MP3 => return Ok(None),
        _ => return Err(unsupported(format_args!("{} in WAV", foreign_codec(tag)))),
    };
    Ok(Some(BlockSignal { coding, rate: rate as u32, channels: channels as usize }))
}

fn plain_coding(tag: u64, bits: u64) -> Result<Coding> {
    let coding = match (tag, bits.div_ceil(8)) {
        (INTEGER, 1) => Some(Coding::U8),
        (INTEGER, _) => Coding::signed(bits),
        (FLOAT, 4) => Some(Coding::F32),
        (FLOAT, 8) => Some(Coding::F64),
        (A_LAW, 1) => Some(Coding::ALaw),
        (MU_LAW, 1) => Some(Coding::MuLaw),
        _ => None,
    };
    coding.ok_or_else(|| unsupported(format_args!("WAV format {tag} with {bits} bits a sample")))
}

fn foreign_codec(tag: u64) -> String {
    match tag {
        0x10 | 0x17 => "Dialogic ADPCM",
        0x20 => "Yamaha ADPCM",
        0x22 => "TrueSpeech",
        0x14 | 0x40 | 0x45 | 0x64 => "G.726",
        0x42 => "G.723.1",
        0x50 => "MPEG audio layer II (MP2)",
        0x65 | 0x28F => "G.722",
        0x83 => "G.729",
        0xFF => "AAC",
        0x160..=0x163 => "WMA",
        0x2000 => "AC-3",
        _ => return format!("the codec {tag:#06x}"),
    }
    .into()
}
