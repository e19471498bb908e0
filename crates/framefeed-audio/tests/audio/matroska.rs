//! Matroska as recorders and muxers write it, and each way it can be wrong.

use framefeed_audio::{Channel, Recording};
use framefeed_core::ErrorKind;

use crate::adts::{HIGH_BAND, packets, with_elements};
use crate::checks::*;

const SEGMENT: &[u8] = b"\x18\x53\x80\x67";
const CLUSTER: &[u8] = b"\x1F\x43\xB6\x75";

fn element(id: &[u8], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32 | 1 << 28).to_be_bytes(), body].concat()
}

fn without_size(id: &[u8], body: &[u8]) -> Vec<u8> {
    [id, b"\x01\xFF\xFF\xFF\xFF\xFF\xFF\xFF", body].concat()
}

fn track(number: u8, kind: u8, codec: &str, more: &[u8]) -> Vec<u8> {
    let audio = element(b"\xE1", &element(b"\xB5", &16000f32.to_be_bytes()));
    let fields = [element(b"\xD7", &[number]), element(b"\x83", &[kind]), element(b"\x86", codec.as_bytes())];
    element(b"\xAE", &[&fields.concat(), &audio, more].concat())
}

/// As a browser writes it: with no sizes, cues or duration.
fn recording(tracks: &[u8], blocks: &[Vec<u8>]) -> Vec<u8> {
    let clusters = blocks.chunks(7).flat_map(|blocks| without_size(CLUSTER, &blocks.concat()));
    let body = Vec::from_iter(element(b"\x16\x54\xAE\x6B", tracks).into_iter().chain(clusters));
    [element(b"\x1A\x45\xDF\xA3", &element(b"\x42\x82", b"webm")), without_size(SEGMENT, &body)].concat()
}

fn aac(blocks: &[Vec<u8>]) -> Vec<u8> {
    recording(&track(1, 2, "A_AAC/MPEG4/LC", &[]), blocks)
}

fn block(track: u8, flags: u8, data: &[u8]) -> Vec<u8> {
    element(b"\xA3", &[&[0x80 | track, 0, 0, flags], data].concat())
}

fn blocks() -> Vec<Vec<u8>> {
    packets().iter().map(|packet| block(1, 0, packet)).collect()
}

fn whole() -> Vec<f32> {
    samples(&fixture("mono.aac"))
}

#[test]
fn a_browsers_recording_is_read() {
    let file = aac(&blocks());
    assert_eq!(samples(&file), whole());
    for first_byte in [b"\xA3", b"\xA0", b"\x1F"] {
        assert_eq!(samples(&[&file[..], first_byte].concat()), whole());
    }
    assert!(may_be_cut(&file) && !may_be_cut(&fixture("opus.webm")));
    refused(&file[..file.len() - 2], ErrorKind::Truncated, "inside a Matroska element");
}

#[test]
fn each_kind_of_lace_is_split() {
    type Sizes = fn(&[usize]) -> Vec<u8>;
    let xiph: Sizes = |sizes| {
        sizes.iter().flat_map(|size| [vec![255; size / 255], vec![(size % 255) as u8]].concat()).collect()
    };
    let ebml: Sizes = |sizes| {
        let steps = sizes.windows(2).map(|pair| 0x1FFF + pair[1] - pair[0]);
        sizes
            .first()
            .copied()
            .into_iter()
            .chain(steps)
            .flat_map(|size| (0x4000 | size as u16).to_be_bytes())
            .collect()
    };
    for (flags, sizes) in [(2, xiph), (6, ebml), (4, |_| Vec::new())] {
        // The decoder stops at the element that ends a packet.
        let pad = |(at, packet): (usize, Vec<u8>)| {
            [packet.clone(), vec![0; if flags == 4 { 900 - packet.len() } else { at % 3 * 255 }]].concat()
        };
        let packets: Vec<_> = packets().into_iter().enumerate().map(pad).collect();
        let laced = |lace: &[Vec<u8>]| {
            let all_but_last: Vec<_> = lace[..lace.len() - 1].iter().map(Vec::len).collect();
            block(1, flags, &[vec![lace.len() as u8 - 1], sizes(&all_but_last), lace.concat()].concat())
        };
        let file = aac(&packets.chunks(5).map(laced).collect::<Vec<_>>());
        assert_eq!(samples(&file), whole());
        assert_segments_equal_the_whole(&file, 0.0);
    }
    refused(&aac(&[block(1, 2, &[1, 9, 0])]), ErrorKind::Malformed, "the Matroska block is damaged");
}

#[test]
fn the_default_track_of_audio_is_taken() {
    let spare = track(3, 2, "A_AC3", &element(b"\x88", &[0]));
    let tracks = [track(2, 1, "V_VP8", &[]), spare, track(1, 2, "A_AAC", &[])].concat();
    let mixed: Vec<_> =
        blocks().into_iter().flat_map(|own| [block(2, 0, b"video"), own, block(3, 0, b"x")]).collect();
    assert_eq!(samples(&recording(&tracks, &mixed)), whole());
}

#[test]
fn delay_and_padding_are_trimmed_wherever_they_are() {
    let (mut blocks, packets, whole) = (blocks(), packets(), whole());
    for (at, milliseconds) in [(3, 10), (20, -2), (packets.len() - 1, 1i32)] {
        let data = element(b"\xA1", &[b"\x81\0\0\0", &packets[at][..]].concat());
        blocks[at] = element(
            b"\xA0",
            &[data, element(b"\x75\xA2", &(milliseconds * 1_000_000).to_be_bytes())].concat(),
        );
    }
    let file = recording(&track(1, 2, "A_AAC", &element(b"\x56\xAA", &64_000_000u32.to_be_bytes())), &blocks);
    let kept = [1024..4096 - 160, 4096..20 * 1024, 20 * 1024 + 32..whole.len() - 16];
    assert_eq!(samples(&file), kept.map(|span| &whole[span]).concat());
    assert_segments_equal_the_whole(&file, 0.0);
}

#[test]
fn joined_files_are_read_if_they_are_alike() {
    assert_eq!(samples(&aac(&blocks()).repeat(2)), samples(&fixture("mono.aac").repeat(2)));
    let file = fixture("flac.mka");
    assert_eq!(samples(&file.repeat(2)), samples(&file).repeat(2));
    assert_eq!(samples(&[file.clone(), id3v1()].concat()), samples(&file));
    refused(&[file, fixture("opus.webm")].concat(), ErrorKind::WrongKind, "changes its codec");
}

#[test]
fn a_failed_checksum_or_a_hole_is_an_error() {
    let file = fixture("pcm.mka");
    let at = file.len() / 2;
    refused(&patched(&file, at, &[!file[at]]), ErrorKind::Checksum, "Matroska cluster");
    let file = fixture("opus.webm");
    refused(&patched(&file, file.len() / 2, &[0; 400]), ErrorKind::Malformed, "expected a Matroska element");
    refused(&[aac(&blocks()), vec![0; 5000]].concat(), ErrorKind::Malformed, "expected a Matroska element");
}

#[test]
fn what_is_not_supported_is_named() {
    let cases = [
        (track(1, 2, "A_AC3", &[]), "A_AC3 in Matroska"),
        (track(1, 2, "A_AAC/MPEG4/LC/SBR", &[]), "HE-AAC"),
        (track(1, 2, "A_AAC", &element(b"\x63\xA2", b"\x2B\x11\x88")), "HE-AAC"),
        (track(1, 2, "A_AAC", &element(b"\x6D\x80", &[])), "encrypted"),
        (track(1, 1, "V_VP8", &[]), "no audio track"),
    ];
    for (track, words) in cases {
        refused(&recording(&track, &blocks()), ErrorKind::WrongKind, words);
    }
    let hidden: Vec<_> =
        packets().iter().map(|packet| block(1, 0, &with_elements(packet, &HIGH_BAND))).collect();
    refused(&aac(&hidden), ErrorKind::WrongKind, "HE-AAC");
    refused(&aac(&[]), ErrorKind::Empty, "no samples");
}

#[test]
fn a_segment_of_a_long_file_costs_about_its_length() {
    for name in ["opus.webm", "mono.aac", "fragments.m4a", "pcm.mka"] {
        let (input, mut out) = (Counted::new(fixture(name).repeat(100)), Vec::new());
        let recording = Recording::open(&input).unwrap();
        let (opening, middle) = (input.take(), recording.info().len / 2);
        recording.read(&input, middle..middle + 1000, Channel::Mix, &mut out).unwrap();
        let size = 100 * fixture(name).len() as u64;
        assert!(opening < size * 5 / 4 && input.take() < size / 15, "{name}");
    }
}
