//! MP3: summaries, tags, and each way a stream can be wrong.

use framefeed_audio::{Channel, Recording};
use framefeed_core::ErrorKind;

use crate::checks::*;

/// Every frame of `bare.mp3` has this many bytes.
const FRAME: usize = 72;

fn ape_tag(has_header: bool) -> Vec<u8> {
    let flags = u32::from(has_header) << 31;
    let end = [b"APETAGEX".to_vec(), [2000, 52, 1, flags, 0, 0].map(u32::to_le_bytes).concat()].concat();
    [if has_header { &end[..] } else { &[] }, &[7; 20], &end].concat()
}

#[test]
fn tags_at_either_end_change_nothing() {
    let lyrics = b"LYRICSBEGINwords000016LYRICS200".to_vec();
    let tails =
        [id3v1(), ape_tag(true), [ape_tag(false), id3v1()].concat(), [lyrics, id3v1()].concat(), vec![0; 33]];
    for file in ["bare.mp3", "stereo-crc.mp3"].map(fixture) {
        for tail in &tails {
            let tagged = [&id3v2(5000)[..], &[0; 21], &file, tail].concat();
            assert!(decode(&tagged).unwrap() == decode(&file).unwrap());
        }
    }
}

#[test]
fn without_the_lame_extension_nothing_is_trimmed() {
    let file = fixture("vbr.mp3");
    let plain = samples(&patched(&file, find(&file, b"LAME"), b"none"));
    assert_eq!(plain.len(), 54 * 1152);
    assert_eq!(plain[1105..][..60001], samples(&file));
}

#[test]
fn a_vbri_frame_is_not_audio_and_its_count_is_checked() {
    let bare = fixture("bare.mp3");
    let file = |frames: u32| {
        let fields = [b"VBRI\0\x01\0\0\0\0\0\0\0\0".as_slice(), &frames.to_be_bytes()].concat();
        [patched(&patched(&[0; FRAME], 0, &bare[..4]), 36, &fields), bare.clone()].concat()
    };
    assert_eq!(samples(&file(72)), samples(&bare));
    refused(&file(73), ErrorKind::Truncated, "after 72 of the 73 MP3 frames");
}

#[test]
fn a_false_frame_count_is_refused() {
    let file = fixture("vbr.mp3");
    let with_count = |frames: u32| patched(&file, find(&file, b"Xing") + 8, &frames.to_be_bytes());
    refused(&with_count(u32::MAX), ErrorKind::Truncated, "after 54 of the 4294967295 MP3 frames");
    refused(&with_count(20), ErrorKind::Malformed, "declares 20 MP3 frames, but holds more");
    for harmless in [0, 55] {
        assert_eq!(samples(&with_count(harmless)), samples(&file));
    }
}

#[test]
fn a_cut_frame_is_refused_even_before_a_tag() {
    let file = fixture("bare.mp3");
    refused(&file[..10 * FRAME + 30], ErrorKind::Truncated, "offset 720: the file ends inside an MP3 frame");
    refused(&file[..10 * FRAME + 2], ErrorKind::Truncated, "offset 720: the file ends inside an MP3 frame");
    refused(&[&file[..10 * FRAME + 30], &id3v1()].concat(), ErrorKind::Malformed, "expected an MP3 frame");
}

#[test]
fn a_broken_header_does_not_shorten_the_recording() {
    let file = patched(&fixture("bare.mp3"), 10 * FRAME, b"junk");
    refused(&file, ErrorKind::Malformed, "offset 720: expected an MP3 frame");
}

#[test]
fn zeros_in_place_of_frames_are_refused() {
    let file = fixture("bare.mp3");
    refused(
        &patched(&file, 10 * FRAME, &[0; FRAME]),
        ErrorKind::Malformed,
        "offset 720: expected an MP3 frame",
    );
    refused(&patched(&file, 10 * FRAME, &[0; 62 * FRAME]), ErrorKind::Malformed, "but found zeros");
}

#[test]
fn data_that_is_not_in_the_reservoir_is_not_replaced_by_silence() {
    let file = patched(&fixture("bare.mp3"), 10 * FRAME + 4, &[255, 0x7F]);
    refused(&file, ErrorKind::Malformed, "offset 720: the MP3 frame is damaged");
}

#[test]
fn a_stream_cut_out_of_another_is_read() {
    let file = fixture("bare.mp3");
    let (whole, rest) = (samples(&file), samples(&file[10 * FRAME..]));
    assert_eq!(rest[8 * 576..], whole[18 * 576..]);
    assert_segments_equal_the_whole(&file[10 * FRAME..30 * FRAME], 0.0);
}

#[test]
fn a_change_of_rate_is_refused() {
    let joined = [fixture("bare.mp3"), fixture("vbr.mp3")].concat();
    refused(&joined, ErrorKind::Malformed, "changes from 8000 Hz with 1 channel(s) to 48000 Hz");
}

#[test]
fn a_free_bit_rate_is_named() {
    refused(&patched(&fixture("bare.mp3"), 2, &[0x08]), ErrorKind::WrongKind, "free bit rate");
}

#[test]
fn a_tag_alone_has_no_samples() {
    refused(&id3v2(30), ErrorKind::Empty, "no samples");
}

#[test]
fn a_segment_reads_little() {
    let (input, mut out) = (Counted::new(fixture("bare.mp3").repeat(50)), Vec::new());
    let recording = Recording::open(&input).unwrap();
    input.take();
    recording.read(&input, 1_000_000..1_008_000, Channel::Mix, &mut out).unwrap();
    assert!(input.take() <= 96 * FRAME as u64);
    assert_eq!(out, samples(&fixture("bare.mp3"))[1_000_000 % 41472..][..8000]);
}

/// Three silent frames of the `header`, the last with these bits set, counted from its start.
fn silence(header: [u8; 4], size: usize, bits: &[usize]) -> Vec<u8> {
    let mut file = patched(&vec![0; size], 0, &header).repeat(3);
    bits.iter().for_each(|bit| file[2 * size + bit / 8] |= 0x80 >> (bit % 8));
    file
}

#[test]
fn mixed_blocks_are_refused_by_name() {
    // The header, the frame's size, and the bit of each granule and channel that switches the window.
    let forms: [([u8; 4], usize, &[usize]); 4] = [
        ([0xFF, 0xFB, 0x90, 0xC0], 417, &[83, 142]),
        ([0xFF, 0xFB, 0x90, 0x00], 417, &[85, 144, 203, 262]),
        ([0xFF, 0xF3, 0x88, 0xC0], 288, &[79]),
        ([0xFF, 0xE3, 0x88, 0x00], 576, &[80, 143]),
    ];
    for (header, size, switches) in forms {
        for &switch in switches {
            let (short, start, mixed) = (switch + 1, switch + 2, switch + 3);
            for block in [short, start] {
                let file = silence(header, size, &[switch, block, mixed]);
                let error = refused(&file, ErrorKind::WrongKind, "MP3 with mixed blocks is not supported");
                assert!(error.to_string().contains(&(2 * size).to_string()), "{error}");
            }
            // Without the switch, that bit belongs to the number of a Huffman table.
            for bits in [&[switch, short][..], &[mixed]] {
                assert!(samples(&silence(header, size, bits)).iter().all(|&sample| sample == 0.0));
            }
        }
    }
}

#[test]
fn intensity_stereo_is_refused_only_in_mpeg2() {
    let (intensity, with_mid_side, mid_side, plain_stereo) = (0x50, 0x70, 0x60, 0x10);
    for mode in [intensity, with_mid_side] {
        refused(&silence([0xFF, 0xF3, 0x88, mode], 288, &[]), ErrorKind::WrongKind, "intensity stereo");
        assert_eq!(samples(&silence([0xFF, 0xFB, 0x90, mode], 417, &[])).len(), 3 * 1152 * 2);
    }
    for mode in [mid_side, plain_stereo] {
        assert_eq!(samples(&silence([0xFF, 0xF3, 0x88, mode], 288, &[])).len(), 3 * 576 * 2);
    }
}
