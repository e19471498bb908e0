//! The header and the side information of an MP3 frame.

use crate::bits::Bits;

/// The furthest that a frame's data can start before the frame.
pub(super) const RESERVOIR_BYTES: usize = 511;
pub(super) const HEADER_BYTES: usize = 4;
pub(super) const LONGEST_FRAME: usize = 1441;

const MPEG1_KBITS: [u32; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_KBITS: [u32; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];

#[derive(Clone, Copy)]
pub(crate) struct FrameHeader {
    pub bytes: [u8; HEADER_BYTES],
    pub rate: u32,
    /// The bytes of the whole frame.
    pub size: usize,
}

/// How a frame uses the bit reservoir, in bytes.
pub(crate) struct Usage {
    /// How far its data starts before its own payload.
    pub borrowed: usize,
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

    /// The bit at which the side information of each granule and channel starts. These parts end it.
    fn parts(&self) -> impl Iterator<Item = usize> {
        let (end, part_bits) = (8 * self.payload_start(), if self.granules() == 2 { 59 } else { 63 });
        (1..=self.granules() * self.channels()).map(move |part| end - part * part_bits)
    }

    pub fn usage(&self, frame: &[u8]) -> Usage {
        let mut bits = Bits::new(frame, 8 * (self.payload_start() - self.side_bytes()));
        let borrowed = bits.unsigned(if self.granules() == 2 { 9 } else { 8 }) as usize;
        let lengths = self.parts().map(|start| Bits::new(frame, start).unsigned(12) as usize);
        Usage { borrowed, len: lengths.sum::<usize>().div_ceil(8), payload: self.size - self.payload_start() }
    }

    /// The name of a rare feature that the frame uses, and that Symphonia 0.6 decodes wrongly.
    ///
    /// Of a mixed block it leaves one band unscaled and drops all the short ones. In MPEG-2 it takes the position that
    /// turns intensity stereo off for an ordinary one.
    #[inline]
    pub fn misread_feature(&self, frame: &[u8]) -> Option<&'static str> {
        const JOINT_WITH_INTENSITY: (u8, u8) = (0b1101_0000, 0b0101_0000);
        const SWITCHED_AND_MIXED: u32 = 0b1001;
        let is_mpeg1 = self.granules() == 2;
        if !is_mpeg1 && self.bytes[3] & JOINT_WITH_INTENSITY.0 == JOINT_WITH_INTENSITY.1 {
            return Some("MP3 with the intensity stereo of MPEG-2");
        }
        let block_flags = |start| Bits::new(frame, start + if is_mpeg1 { 33 } else { 38 }).unsigned(4);
        let is_mixed = |start| block_flags(start) & SWITCHED_AND_MIXED == SWITCHED_AND_MIXED;
        self.parts().any(is_mixed).then_some("MP3 with mixed blocks")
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
