//! Writes Opus in Ogg.

use framefeed_core::{Error, Result};
use ropus::{Application, Bitrate, Channels, Encoder};

use super::page::{FIRST, LAST, checksum};
use crate::codecs::opus::{COMPLEXITY, MAGIC, MAX_PACKET_BYTES, OWN_RATES, PACKETS_A_SECOND, RATE};

pub(crate) struct OpusEncoder {
    encoder: Encoder,
    rate: u32,
    channels: usize,
    pages: u32,
    /// The samples of the packets so far, and where the audio ends among them, both at 48 kHz.
    position: u64,
    end: u64,
}

impl OpusEncoder {
    /// Also gives the start of a file of `len` samples. The `bit_rate` is that of each channel.
    pub fn start(rate: u32, channels: usize, len: u64, bit_rate: u32) -> Result<(Self, Vec<u8>)> {
        if !OWN_RATES.contains(&rate) || channels > 2 {
            let message = format!("Opus is written in mono or stereo at one of {OWN_RATES:?} Hz");
            return Err(Error::config(format!("{message}, not with {channels} channel(s) at {rate} Hz")));
        }
        let encoder = Encoder::builder(
            rate,
            if channels == 1 { Channels::Mono } else { Channels::Stereo },
            Application::Audio,
        );
        let encoder = encoder.bitrate(Bitrate::Bits(bit_rate * channels as u32)).complexity(COMPLEXITY);
        let encoder = encoder.build().map_err(Error::external)?;
        let delay = encoder.lookahead() * (RATE / rate);
        let head = [MAGIC, &[1, channels as u8], &(delay as u16).to_le_bytes(), &rate.to_le_bytes(), &[0; 3]]
            .concat();
        let end = u64::from(delay) + len * u64::from(RATE / rate);
        let mut own = Self { encoder, rate, channels, pages: 0, position: 0, end };
        let start = [own.page(FIRST, &[head]), own.page(0, &[b"OpusTags\x09\0\0\0framefeed\0\0\0\0".into()])];
        Ok((own, start.concat()))
    }

    /// The samples of each channel on a page. Its packets never need more than the 255 sizes that a page has.
    pub fn page_len(&self) -> usize {
        self.rate as usize / 2
    }

    /// The page of some samples, whose channels take turns. The last is filled up, and also gets what the encoder holds back.
    pub fn encode(&mut self, samples: &[f32], is_last: bool) -> Result<Vec<u8>> {
        let (mut frames, mut packets) =
            (samples.chunks(self.rate as usize / PACKETS_A_SECOND * self.channels), Vec::new());
        while let Some(own) = frames.next().or_else(|| (is_last && self.position < self.end).then_some(&[])) {
            let (mut frame, mut packet) = (own.to_vec(), vec![0; MAX_PACKET_BYTES]);
            frame.resize(self.rate as usize / PACKETS_A_SECOND * self.channels, 0.0);
            let len = self.encoder.encode_float(&frame, &mut packet).map_err(Error::external)?;
            packet.truncate(len);
            packets.push(packet);
            self.position += u64::from(RATE) / PACKETS_A_SECOND as u64;
        }
        Ok(self.page(if is_last { LAST } else { 0 }, &packets))
    }

    fn page(&mut self, flags: u8, packets: &[Vec<u8>]) -> Vec<u8> {
        let lacing = |packet: &Vec<u8>| {
            std::iter::repeat_n(255, packet.len() / 255).chain([(packet.len() % 255) as u8])
        };
        let sizes = Vec::from_iter(packets.iter().flat_map(lacing));
        let (position, numbers) =
            (self.position.min(self.end).to_le_bytes(), [1, self.pages, 0].map(u32::to_le_bytes));
        let header =
            [b"OggS\0", &[flags][..], &position, numbers.as_flattened(), &[sizes.len() as u8]].concat();
        let mut page = [header, sizes, packets.concat()].concat();
        let sum = checksum(&page);
        page[22..26].copy_from_slice(&sum.to_le_bytes());
        self.pages += 1;
        page
    }
}
