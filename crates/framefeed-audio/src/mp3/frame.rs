//! The header and the side information of an MP3 frame.

use crate::bits::Bits;

/// The furthest that a frame's data can start before the frame.
pub(super) const RESERVOIR_BYTES: usize = 511;
pub(super) const HEADER_BYTES: usize = 4;

const MPEG1_KBITS: [u32; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_KBITS: [u32; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];

#[derive(Clone, Copy)]
pub(super) struct Header {
    bytes: [u8; HEADER_BYTES],
    pub rate: u32,
    /// Of the whole frame, in bytes.
    pub size: usize,
}

/// How a frame uses the bit reservoir, in bytes.
pub(super) struct Usage {
    /// How far its data starts before its own payload.
    pub borrowed: usize,
    pub len: usize,
}

impl Header {
    /// The header of layer III that `bytes` starts with.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes @ [0xFF, kind, rates, _] = *bytes.first_chunk()? else { return None };
        let (halvings, kbits) = match kind & 0xFE {
            0xFA => (0, &MPEG1_KBITS),
            0xF2 => (1, &MPEG2_KBITS),
            0xE2 => (2, &MPEG2_KBITS),
            _ => return None,
        };
        let rate = [44100, 48000, 32000].get(usize::from(rates >> 2 & 3))? >> halvings;
        let kbits = kbits.get(usize::from(rates >> 4).checked_sub(1)?)?;
        let size = if halvings == 0 { 144_000 } else { 72_000 } * kbits / rate + u32::from(rates >> 1 & 1);
        Some(Self { bytes, rate, size: size as usize })
    }

    /// Whether `bytes` starts with a header that names no bit rate.
    pub fn is_free_format(bytes: &[u8]) -> bool {
        matches!(*bytes, [sync, kind, rates @ 0..16, mode, ..] if Self::parse(&[sync, kind, rates | 16, mode]).is_some())
    }

    pub fn channels(&self) -> usize {
        if self.bytes[3] >> 6 == 3 { 1 } else { 2 }
    }

    /// Blocks of 576 samples.
    pub fn granules(&self) -> usize {
        if self.rate >= 32000 { 2 } else { 1 }
    }

    pub fn samples(&self) -> u64 {
        576 * self.granules() as u64
    }

    pub fn same_signal(&self, other: &Self) -> bool {
        (self.rate, self.channels()) == (other.rate, other.channels())
    }

    pub fn side_bytes(&self) -> usize {
        [[9, 17], [17, 32]][self.granules() - 1][self.channels() - 1]
    }

    /// Where the bytes that go into the reservoir start. Every frame is longer than that.
    pub fn payload_start(&self) -> usize {
        let has_crc = self.bytes[1] & 1 == 0;
        HEADER_BYTES + 2 * usize::from(has_crc) + self.side_bytes()
    }

    pub fn usage(&self, frame: &[u8]) -> Usage {
        let mut bits = Bits::new(frame, 8 * (self.payload_start() - self.side_bytes()));
        let parts = self.granules() * self.channels();
        let (borrowed_bits, part_bits) = if self.granules() == 2 { (9, 59) } else { (8, 63) };
        let borrowed = bits.unsigned(borrowed_bits) as usize;
        // The side information ends with a part for each granule and channel, led by its length.
        let lengths = (1..=parts).map(|part| {
            bits.position = 8 * self.payload_start() - part * part_bits;
            bits.unsigned(12) as usize
        });
        Usage { borrowed, len: lengths.sum::<usize>().div_ceil(8) }
    }

    /// A silent frame that leaves a decoder with the end of `reservoir`, as if it had seen those frames.
    pub fn carrier_of(&self, reservoir: &[u8]) -> Vec<u8> {
        let [sync, kind, rates, mode] = self.bytes;
        let largest = [sync, kind | 1, 0xE0 | rates & 0x0C, mode & 0xC0];
        let header = Self::parse(&largest).expect("only the bit rate has changed, to a valid one");
        let kept = reservoir.len().min(header.size - header.payload_start());
        let mut frame = largest.to_vec();
        frame.resize(header.size - kept, 0);
        frame.extend(&reservoir[reservoir.len() - kept..]);
        frame
    }
}

/// Whether `head` starts with a chain of frames: one header alone is too easily met by chance.
pub(crate) fn starts_with_frames(head: &[u8]) -> bool {
    let Some(first) = Header::parse(head) else { return false };
    let after = |offset: usize| {
        let header = Header::parse(head.get(offset..)?).filter(|header| header.same_signal(&first))?;
        Some(offset + header.size)
    };
    match after(first.size) {
        Some(third) => after(third).is_some() || head.len() < third + HEADER_BYTES,
        None => head.len() == first.size,
    }
}
