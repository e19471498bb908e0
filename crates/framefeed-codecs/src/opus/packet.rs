//! Divides a packet into its frames.

use super::{SHORTEST, USUAL};

const MOST_SAMPLES: usize = 6 * USUAL;
const MOST_FRAMES: usize = MOST_SAMPLES / SHORTEST;
const LONGEST_FRAME: usize = 1275;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Silk,
    /// SILK codes up to 8 kHz, and CELT the rest.
    Hybrid,
    Celt,
}

/// What all the frames of a packet share.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub mode: Mode,
    /// From 0 to 4, for 4, 6, 8, 12 and 20 kHz.
    pub bandwidth: usize,
    /// The samples of a frame.
    pub len: usize,
    pub channels: usize,
}

impl Form {
    fn of(first_byte: u8) -> Self {
        let number = usize::from(first_byte >> 3);
        let (mode, bandwidth, len) = match number {
            ..12 => (Mode::Silk, number / 4, [1, 2, 4, 6][number % 4] * USUAL / 2),
            12..16 => (Mode::Hybrid, 3 + number / 2 % 2, (USUAL / 2) << (number % 2)),
            _ => (Mode::Celt, [0, 2, 3, 4][number / 4 - 4], SHORTEST << (number % 4)),
        };
        Self { mode, bandwidth, len, channels: 1 + usize::from(first_byte >> 2 & 1) }
    }
}

fn frame_count(packet: &[u8]) -> Option<usize> {
    match packet.first()? & 3 {
        0 => Some(1),
        3 => Some(usize::from(packet.get(1)? & 63)),
        _ => Some(2),
    }
}

/// The samples of each channel in a packet, unless its start is impossible.
pub fn packet_len(packet: &[u8]) -> Option<usize> {
    Some(frame_count(packet)? * Form::of(packet[0]).len).filter(|len| (1..=MOST_SAMPLES).contains(len))
}

pub(super) struct Packet<'a> {
    pub form: Form,
    count: usize,
    sizes: [u16; MOST_FRAMES],
    body: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Takes one stream's packet from the start of `bytes`. It tells its last frame's size only if another `follows`.
    pub fn split_off(bytes: &mut &'a [u8], follows: bool) -> Option<Self> {
        let count = packet_len(bytes).and(frame_count(bytes))?;
        let first = *bytes.split_off_first()?;
        let flags = if first & 3 == 3 { *bytes.split_off_first()? } else { 0 };
        let (are_equal, mut is_padded, mut padding) =
            (first & 3 != 2 && flags & 0x80 == 0, flags & 0x40 != 0, 0);
        while is_padded {
            let more = *bytes.split_off_first()?;
            (padding, is_padded) = (padding + usize::from(more.min(254)), more == 255);
        }
        let (mut sizes, told) = ([0; MOST_FRAMES], if are_equal { 0 } else { count - 1 });
        for size in &mut sizes[..told] {
            *size = read_size(bytes)?;
        }
        let known: usize = sizes[..told].iter().map(|&size| usize::from(size)).sum();
        let rest = bytes.len().checked_sub(known + padding)?;
        let each = if follows { read_size(bytes)?.into() } else { rest / (count - told) };
        if each > LONGEST_FRAME || !follows && each * (count - told) != rest {
            return None;
        }
        sizes[told..count].fill(each as u16);
        let body = bytes.split_off(..known + each * (count - told) + padding)?;
        Some(Self { form: Form::of(first), count, sizes, body })
    }

    pub fn frames(&self) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.body;
        self.sizes[..self.count].iter().filter_map(move |&size| rest.split_off(..size.into()))
    }
}

fn read_size(bytes: &mut &[u8]) -> Option<u16> {
    let low = u16::from(*bytes.split_off_first()?);
    Some(if low < 252 { low } else { low + 4 * u16::from(*bytes.split_off_first()?) })
}
