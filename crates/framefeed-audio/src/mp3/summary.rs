//! The Xing, Info or VBRI frame, which encoders put first to describe the others.

use framefeed_codecs::mp3::{FrameHeader, HEADER_BYTES};

use crate::input::big_endian;

/// Samples by which every decoder lags, beyond the delay that the encoder records.
const DECODER_DELAY: u64 = 529;
const VBRI_OFFSET: usize = 36;

#[derive(Default)]
pub(super) struct SummaryFrame {
    pub frames: Option<u64>,
    pub bytes: Option<u64>,
    /// Decoded samples before the audio.
    pub delay: u64,
    /// Decoded samples after it.
    pub padding: u64,
}

impl SummaryFrame {
    /// `None` for a frame of audio.
    pub fn parse(header: &FrameHeader, frame: &[u8]) -> Option<Self> {
        // Encoders differ on whether a CRC moves the mark.
        let xing = [HEADER_BYTES + header.side_bytes(), header.payload_start()]
            .into_iter()
            .filter_map(|at| frame.get(at..))
            .find_map(|rest| rest.strip_prefix(b"Xing").or_else(|| rest.strip_prefix(b"Info")));
        if let Some(fields) = xing {
            return Some(Self::from_xing(fields));
        }
        let fields = frame.get(VBRI_OFFSET..)?.strip_prefix(b"VBRI")?;
        Some(Self { bytes: count(fields.get(6..10)), frames: count(fields.get(10..14)), ..Self::default() })
    }

    fn from_xing(mut fields: &[u8]) -> Self {
        let flags = fields.split_off(..4).map_or(0, big_endian);
        let mut field =
            |flag: u64, len: usize| if flags & flag == 0 { None } else { fields.split_off(..len) };
        let [frames, bytes, _seek_table, _quality] = [field(1, 4), field(2, 4), field(4, 100), field(8, 4)];
        let mut summary = Self { frames: count(frames), bytes: count(bytes), ..Self::default() };
        if [b"LAME", b"Lavf", b"Lavc", b"L3.9"].iter().any(|encoder| fields.starts_with(*encoder))
            && let Some(trims) = fields.get(21..24).map(big_endian)
        {
            summary.delay = (trims >> 12) + DECODER_DELAY;
            summary.padding = (trims & 0xFFF).saturating_sub(DECODER_DELAY);
        }
        summary
    }
}

/// An encoder that cannot seek back leaves 0.
fn count(field: Option<&[u8]>) -> Option<u64> {
    field.map(big_endian).filter(|&count| count > 0)
}
