//! What WAV and AIFF share: named chunks, and one of them with samples in blocks of one size.

use framefeed_core::{ByteOrder, Error, Result};

use crate::adpcm::{Adpcm, AdpcmBlocks};
use crate::faults::false_length;
use crate::format::{AudioFormat, Opened};
use crate::gsm::{Gsm, GsmPacking};
use crate::info::{AudioInfo, Codec, Container};
use crate::input::{ByteWindow, big_endian, little_endian};
use crate::pcm::{Coding, Pcm};

pub(crate) const CHUNK_HEADER: u64 = 8;

pub(crate) fn number(bytes: &[u8], order: ByteOrder) -> u64 {
    if order == ByteOrder::Big { big_endian(bytes) } else { little_endian(bytes) }
}

/// The name and the size of a chunk, unless the file ends first.
pub(crate) fn chunk_at(
    window: &mut ByteWindow,
    offset: u64,
    order: ByteOrder,
) -> Result<Option<([u8; 4], u64)>> {
    let header = window.up_to(offset, CHUNK_HEADER as usize)?.as_chunks::<4>().0;
    Ok(if let [id, size] = header { Some((*id, number(size, order))) } else { None })
}

pub(crate) fn is_name(id: [u8; 4]) -> bool {
    id.iter().all(|byte| (b' '..=b'~').contains(byte))
}

#[derive(Clone, Copy)]
pub(crate) enum BlockCoding {
    Pcm(Coding, ByteOrder),
    Adpcm(AdpcmBlocks),
    Gsm(GsmPacking),
}

/// What a header says of the samples, but for their place.
#[derive(Clone, Copy)]
pub(crate) struct BlockSignal {
    pub coding: BlockCoding,
    pub rate: u32,
    pub channels: usize,
}

impl BlockSignal {
    /// The samples that `bytes` hold, without a ragged end.
    pub fn samples_in(&self, bytes: u64) -> u64 {
        match self.coding {
            BlockCoding::Pcm(coding, _) => bytes / (coding.bytes() * self.channels as u64),
            BlockCoding::Adpcm(blocks) => blocks.samples_in(bytes),
            BlockCoding::Gsm(packing) => {
                (bytes / packing.block_bytes()).saturating_mul(packing.block_samples())
            }
        }
    }

    fn block_samples(&self) -> u64 {
        match self.coding {
            BlockCoding::Pcm(..) => 1,
            BlockCoding::Adpcm(blocks) => blocks.block_samples(),
            BlockCoding::Gsm(packing) => packing.block_samples(),
        }
    }
}

/// The chunk of samples.
pub(crate) struct SampleChunk {
    pub signal: BlockSignal,
    pub start: u64,
    /// Its size. A header that was written to a pipe cannot know that.
    pub declared: Option<u64>,
    /// The samples before the last block's padding, if the header counts them.
    pub count: Option<u64>,
}

impl SampleChunk {
    /// The size that it declares, if the file is cut short.
    ///
    /// Writers also overstate the size a little, as by giving that of the whole file or by counting the header too.
    /// A file that lacks no more than a header, or than a hundredth and a tenth of a second, is taken to be whole.
    pub fn size_if_cut(&self, file_size: u64) -> Option<u64> {
        const LONGEST_HEADER: u64 = 4096;
        let (declared, available) = (self.declared?, file_size - self.start);
        let missing = declared.saturating_sub(available);
        let lacks_header = missing <= (self.start + CHUNK_HEADER).min(LONGEST_HEADER).min(declared / 10);
        let lacks_moment =
            missing <= declared / 100 && self.signal.samples_in(missing) <= u64::from(self.signal.rate) / 10;
        (!lacks_header && !lacks_moment && declared != file_size).then_some(declared)
    }

    pub fn open(&self, container: Container, file_size: u64) -> Result<Opened> {
        match self.size_if_cut(file_size) {
            Some(declared) => Err(self.cut(declared, file_size)),
            None => Ok(self.as_far_as_it_goes(container, file_size)),
        }
    }

    fn cut(&self, declared: u64, file_size: u64) -> Error {
        false_length(file_size, "bytes of samples", declared, file_size - self.start)
    }

    pub fn as_far_as_it_goes(&self, container: Container, file_size: u64) -> Opened {
        let Self { signal: signal @ BlockSignal { coding, rate, channels }, start, .. } = *self;
        let bytes = self.declared.unwrap_or(u64::MAX).min(file_size - start);
        let (codec, format): (_, Box<dyn AudioFormat>) = match coding {
            BlockCoding::Pcm(coding, order) => (coding.codec(), Box::new(Pcm { start, coding, order })),
            BlockCoding::Adpcm(blocks) => {
                (blocks.codec(), Box::new(Adpcm { bytes: start..start + bytes, blocks }))
            }
            BlockCoding::Gsm(packing) => (Codec::Gsm, Box::new(Gsm { start, packing })),
        };
        // A count that does not end in the last block is stale.
        let stored = signal.samples_in(bytes);
        let count = self.count.filter(|&count| count <= stored && stored - count < signal.block_samples());
        (AudioInfo { container, codec, rate, channels, len: count.unwrap_or(stored) }, format)
    }
}
