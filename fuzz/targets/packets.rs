//! The packets of a lossy codec, without a container to get past. The first byte chooses the decoder.

use std::sync::Arc;

use framefeed_codecs::Decoder;
use framefeed_codecs::aac::AacDecoder;
use framefeed_codecs::mp3::{FrameHeader, Mp3Decoder};
use framefeed_codecs::opus::OpusDecoder;
use framefeed_codecs::vorbis::{VorbisDecoder, VorbisSetup};
use framefeed_core::bstr::ByteSlice;

pub fn run(input: &[u8]) {
    let Some((&choice, rest)) = input.split_first() else { return };
    let (channels, variant, set) = (1 + usize::from(choice >> 2 & 1), choice >> 3, Default::default());
    let mut packets = rest.split_str("====");
    match choice % 4 {
        0 => {
            let sized = |packet: &[u8]| {
                let size = FrameHeader::parse(packet).map_or(0, |header| header.size);
                packet.iter().copied().chain(std::iter::repeat(0)).take(size).collect::<Vec<_>>()
            };
            decode(Mp3Decoder::new(channels, set), channels, packets.map(sized));
        }
        1 => decode(AacDecoder::new(3000 * u32::from(variant), channels, set), channels, packets),
        2 => {
            let (channels, sizes) =
                (channels << (variant / 16), [64 << (variant % 4), 256 << (variant / 4 % 4)]);
            if let Ok(setup) = VorbisSetup::read(packets.next().unwrap_or_default(), channels, sizes) {
                decode(VorbisDecoder::new(Arc::new(setup), set), channels, packets);
            }
        }
        _ => {
            let decoder = OpusDecoder::new(1 + variant % 2, channels as u8 - 1, &[0, 1][..channels], 0, set);
            decode(decoder.expect("its streams have those channels"), channels, packets);
        }
    }
}

fn decode(mut decoder: impl Decoder, channels: usize, packets: impl Iterator<Item = impl AsRef<[u8]>>) {
    let mut packets = packets.peekable();
    while packets.next().is_some_and(|packet| decoder.push(packet.as_ref()).is_ok()) {
        if decoder.is_full() || packets.peek().is_none() {
            let len = decoder.synthesize();
            assert!((0..channels).all(|channel| decoder.plane(channel).len() == len));
        }
    }
}
