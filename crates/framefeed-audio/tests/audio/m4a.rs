//! M4A: what is trimmed, what is refused, and each way the tables can be wrong.

use framefeed_core::ErrorKind;

use crate::bit_writer::BitWriter;
use crate::checks::*;

/// Its `moov` box comes last, so that it can grow.
const FILE: &str = "noise.m4a";

fn boxed(name: &[u8], body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes(), name, body].concat()
}

/// The file with `bytes` at an `offset` into the contents of the box `name`.
fn with(name: &[u8], offset: usize, bytes: &[u8]) -> Vec<u8> {
    let file = fixture(FILE);
    patched(&file, find(&file, name) + 4 + offset, bytes)
}

fn renamed(name: &[u8], to: &[u8]) -> Vec<u8> {
    let file = fixture(FILE);
    patched(&file, find(&file, name), to)
}

fn with_config(config: &[u8]) -> Vec<u8> {
    with(b"\x05\x80\x80\x80", 1, config)
}

#[test]
fn without_an_edit_list_the_delay_stays() {
    assert_eq!(samples(&renamed(b"edts", b"free"))[1024..], samples(&fixture(FILE)));
}

#[test]
fn an_edit_may_cut_the_end() {
    assert_eq!(samples(&with(b"elst", 8, &500u32.to_be_bytes())), samples(&fixture(FILE))[..16000]);
}

#[test]
fn the_itunes_tag_tells_the_delay_and_the_length() {
    let file = renamed(b"udta", b"free");
    let text = boxed(b"data", b"\0\0\0\x01\0\0\0\0 00000000 00000840 000001CA 0000000000001000 00000000");
    let tags = boxed(b"ilst", &boxed(b"----", &[boxed(b"name", b"\0\0\0\0iTunSMPB"), text].concat()));
    let user_data = boxed(b"udta", &boxed(b"meta", &[vec![0; 4], tags].concat()));
    let movie = find(&file, b"moov") + 4;
    let tagged = [&file[..movie - 8], &boxed(b"moov", &[&file[movie..], &user_data].concat())].concat();
    assert_eq!(samples(&tagged), samples(&file)[2112 - 1024..][..4096]);
}

#[test]
fn he_aac_is_refused_however_the_header_announces_it() {
    refused(&with_config(b"\x2B\x11\x88"), ErrorKind::WrongKind, "HE-AAC");
    refused(&with_config(b"\x13\x88\x56\xE5\xA0"), ErrorKind::WrongKind, "HE-AAC");
}

#[test]
fn he_aac_is_refused_when_only_the_packets_show_it() {
    let mut file = fixture(FILE);
    let (table, mut end) = (find(&file, b"stsz") + 12, find(&file, b"mdat") + 4);
    let number = |file: &[u8], at: usize| u32::from_be_bytes(*file[at..].first_chunk().unwrap()) as usize;
    let mut tail = BitWriter::default();
    [(6, 3), (2, 4), (13, 4), (0xABC, 12), (7, 3)].into_iter().for_each(|(value, len)| tail.put(value, len));
    for packet in 0..number(&file, table) {
        end += number(&file, table + 4 + 4 * packet);
        file[end - tail.bytes.len()..end].copy_from_slice(&tail.bytes);
    }
    refused(&file, ErrorKind::WrongKind, "HE-AAC");
}

#[test]
fn what_is_not_supported_is_named() {
    refused(&renamed(b"mp4a", b"alac"), ErrorKind::WrongKind, "ALAC in M4A");
    refused(&renamed(b"udta", b"mvex"), ErrorKind::WrongKind, "fragmented MPEG-4");
    refused(&renamed(b"soun", b"vide"), ErrorKind::WrongKind, "no audio track");
    refused(&with_config(b"\x12\xB0"), ErrorKind::WrongKind, "neither mono nor stereo");
    refused(&with_config(b"\x0A\x88"), ErrorKind::WrongKind, "object type 1");
}

#[test]
fn a_cut_file_is_refused_at_open() {
    refused(&fixture(FILE)[..5000], ErrorKind::Truncated, "inside its mdat box");
    refused(&fixture("stereo.m4a")[..3000], ErrorKind::Truncated, "of the 21 AAC packets");
}

#[test]
fn a_false_duration_is_refused() {
    refused(&with(b"stts", 8, &9999u32.to_be_bytes()), ErrorKind::Malformed, "but its packets hold 151552");
}

#[test]
fn false_counts_allocate_nothing() {
    refused(&with(b"stsz", 8, &[0xFF; 4]), ErrorKind::Malformed, "the stsz box is damaged");
    refused(&with(b"stsz", 7, &[9, 0xFF]), ErrorKind::Truncated, "AAC packets");
    refused(&with(b"stsc", 12, &[0xFF; 4]), ErrorKind::Malformed, "the stsc box is damaged");
}

#[test]
fn a_missing_box_is_named() {
    refused(&renamed(b"stco", b"free"), ErrorKind::Malformed, "the stbl box has no stco box");
}
