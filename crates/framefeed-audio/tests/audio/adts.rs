//! ADTS as streams leave it, and how HE-AAC is told from AAC-LC.

use framefeed_core::ErrorKind;

use crate::bit_writer::BitWriter;
use crate::checks::*;

const FILE: &str = "mono.aac";
const HEADER: usize = 7;

/// The fixture's packets, of 1,024 samples each at 16 kHz.
pub fn packets() -> Vec<Vec<u8>> {
    let file = fixture(FILE);
    let mut rest = &file[..];
    std::iter::from_fn(|| {
        let size = (u32::from_be_bytes(*rest.get(2..)?.first_chunk()?) >> 5 & 0x1FFF) as usize;
        Some(rest.split_off(..size)?[HEADER..].to_vec())
    })
    .collect()
}

fn stream(packets: &[Vec<u8>], rate_index: i64, checksum: &[u8]) -> Vec<u8> {
    let frame = |packet: &Vec<u8>| {
        let (mut header, size) = (BitWriter::default(), (HEADER + checksum.len() + packet.len()) as i64);
        let fields = [
            (0x7FF8, 15),
            (checksum.is_empty().into(), 1),
            (1, 2),
            (rate_index, 4),
            (1, 4),
            (size, 17),
            (0, 13),
        ];
        fields.into_iter().for_each(|(value, len)| header.put(value, len));
        [&header.bytes, checksum, packet].concat()
    };
    packets.iter().flat_map(frame).collect()
}

/// The packet with more elements before the one that ends it.
pub fn with_elements(packet: &[u8], fields: &[(i64, u32)]) -> Vec<u8> {
    let bits: Vec<u8> = packet.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1)).collect();
    let mut longer = BitWriter::default();
    bits[..bits.iter().rposition(|&bit| bit == 1).unwrap() - 2]
        .iter()
        .for_each(|&bit| longer.put(bit.into(), 1));
    fields.iter().chain(&[(7, 3)]).for_each(|&(value, len)| longer.put(value, len));
    longer.bytes
}

pub const HIGH_BAND: [(i64, u32); 4] = [(6, 3), (2, 4), (13, 4), (0xABC, 12)];
const PADDING: [(i64, u32); 4] = [(6, 3), (3, 4), (0x10, 8), (0xA5A5, 16)];

#[test]
fn a_header_may_have_a_checksum() {
    assert_eq!(samples(&stream(&packets(), 8, &[1, 2])), samples(&fixture(FILE)));
}

#[test]
fn tags_and_padding_are_passed_over() {
    let file = fixture(FILE);
    let twice = samples(&file.repeat(2));
    for tag in trailing_tags() {
        assert_eq!(
            samples(&[id3v2(30), file.clone(), tag.clone(), id3v2(9), file.clone(), tag].concat()),
            twice
        );
    }
    assert_eq!(samples(&[file.repeat(2), vec![0; 500]].concat()), twice);
    assert!(may_be_cut(&file));
}

#[test]
fn a_stream_may_be_picked_up_within_a_frame() {
    assert_eq!(samples(&fixture(FILE)[9..]), samples(&stream(&packets()[1..], 8, &[])));
}

#[test]
fn a_change_of_rate_gives_the_higher_one() {
    let (first, file) = (fixture(FILE), [fixture(FILE), stream(&packets(), 9, &[])].concat());
    let (info, len) = (decode(&file).unwrap().0, samples(&first).len() as u64);
    assert_eq!((info.rate, info.len), (16_000, len + (len * 4).div_ceil(3)));
}

#[test]
fn a_cut_frame_or_a_hole_is_an_error() {
    let file = fixture(FILE);
    refused(&file[..file.len() - 2], ErrorKind::Truncated, "inside an ADTS frame");
    refused(&[&file[..], &[0; 9], &file].concat(), ErrorKind::Malformed, "expected an ADTS frame");
    refused(&[&file[..], &[0; 5000]].concat(), ErrorKind::Malformed, "expected an ADTS frame");
}

#[test]
fn he_aac_is_refused_however_short_or_padded() {
    for (count, fields) in
        [(99, HIGH_BAND.to_vec()), (2, HIGH_BAND.to_vec()), (99, [HIGH_BAND, PADDING].concat())]
    {
        let packets: Vec<_> =
            packets().iter().take(count).map(|packet| with_elements(packet, &fields)).collect();
        refused(&stream(&packets, 8, &[]), ErrorKind::WrongKind, "HE-AAC");
    }
}

#[test]
fn what_only_looks_like_he_aac_is_read() {
    // These are the last three bytes of an element with the encoder's own data.
    let disguised = [[(4, 3), (0, 5), (3, 8), (0, 1)], HIGH_BAND].concat();
    for fields in [&disguised[..], &PADDING] {
        let packets: Vec<_> = packets().iter().map(|packet| with_elements(packet, fields)).collect();
        assert_eq!(samples(&stream(&packets, 8, &[])), samples(&fixture(FILE)));
    }
}
