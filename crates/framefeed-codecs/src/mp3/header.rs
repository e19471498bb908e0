//! The header of an MP3 frame, and how much of the bit reservoir the frame takes.

use crate::bits::Bits;

/// The furthest that a frame's data can start before the frame.
pub const RESERVOIR_BYTES: usize = 511;
/// The size of a header.
pub const HEADER_BYTES: usize = 4;
/// The size of the largest frame.
pub const LONGEST_FRAME: usize = 1441;

const MPEG1_KBITS: [u32; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_KBITS: [u32; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];

/// The first bytes of a frame of layer III.
#[derive(Clone, Copy)]
pub struct FrameHeader {
    /// The header as it is stored.
    pub bytes: [u8; HEADER_BYTES],
    /// The samples in a second.
    pub rate: u32,
    /// The bytes of the whole frame.
    pub size: usize,
}

/// How a frame uses the bit reservoir, in bytes.
pub struct Usage {
    /// How far its data starts before its own payload.
    pub borrowed: usize,
    /// The size of its data.
    pub len: usize,
    /// What the frame itself adds to the reservoir.
    pub payload: usize,
}

impl Usage {
    /// Whether the frame's data ends within the frame.
    pub fn fits(&self) -> bool {
        self.len <= self.borrowed + self.payload
    }

    /// The bytes that are unread after the frame, if so many were before it.
    pub fn leaves(&self, unread: usize) -> usize {
        let lacking = self.borrowed.saturating_sub(unread);
        (self.borrowed - lacking + self.payload).saturating_sub(self.len.saturating_sub(lacking))
    }
}

impl FrameHeader {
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

    /// One or two.
    pub fn channels(&self) -> usize {
        if self.bytes[3] >> 6 == 3 { 1 } else { 2 }
    }

    /// Blocks of 576 samples.
    pub fn granules(&self) -> usize {
        if self.rate >= 32000 { 2 } else { 1 }
    }

    /// The samples of each channel.
    pub fn samples(&self) -> u64 {
        576 * self.granules() as u64
    }

    /// Whether both have the same rate and channels.
    pub fn same_signal(&self, other: &Self) -> bool {
        (self.rate, self.channels()) == (other.rate, other.channels())
    }

    /// The size of the side information, which tells how the data is coded.
    pub fn side_bytes(&self) -> usize {
        [[9, 17], [17, 32]][self.granules() - 1][self.channels() - 1]
    }

    /// Where the bytes that go into the reservoir start. Every frame is longer than that.
    pub fn payload_start(&self) -> usize {
        let has_crc = self.bytes[1] & 1 == 0;
        HEADER_BYTES + 2 * usize::from(has_crc) + self.side_bytes()
    }

    /// The bit at which the side information of each granule and channel starts. These parts end it.
    pub(super) fn parts(&self) -> impl Iterator<Item = usize> {
        let (end, part_bits) = (8 * self.payload_start(), if self.granules() == 2 { 59 } else { 63 });
        (1..=self.granules() * self.channels()).rev().map(move |part| end - part * part_bits)
    }

    /// Reads the `frame`'s side information.
    pub fn usage(&self, frame: &[u8]) -> Usage {
        let mut bits = Bits::new(frame, 8 * (self.payload_start() - self.side_bytes()));
        let borrowed = bits.unsigned(if self.granules() == 2 { 9 } else { 8 }) as usize;
        let lengths = self.parts().map(|start| Bits::new(frame, start).unsigned(12) as usize);
        Usage { borrowed, len: lengths.sum::<usize>().div_ceil(8), payload: self.size - self.payload_start() }
    }

    /// Whether the channels are coded as their sum and their difference, and whether as one signal and its direction.
    pub(super) fn joint_stereo(&self) -> [bool; 2] {
        [0x20, 0x10].map(|flag| self.bytes[3] >> 6 == 1 && self.bytes[3] & flag != 0)
    }
}
