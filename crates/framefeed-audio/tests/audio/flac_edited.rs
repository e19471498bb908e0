//! FLAC that tools have cut, joined or streamed, and that of old encoders.

use framefeed_audio::{Channel, Recording};
use framefeed_core::{Bytes, ErrorKind};

use crate::bit_writer::crc;
use crate::checks::*;
use crate::flac::{frame_bounds, with_length};
use crate::flac_encoder::encode;

/// A fixture, its frames' samples, and its channels.
const FILES: [(&str, usize, usize); 2] = [("mono.flac", 576, 1), ("24-bit.flac", 192, 2)];

/// What `ffmpeg -c copy` makes of a file when it keeps these ranges of frames.
fn copied(file: &[u8], kept: &[(usize, usize)]) -> Vec<u8> {
    let bounds = frame_bounds(file);
    let mut header = file[..bounds[0]].to_vec();
    if let Some(vendor) = header.windows(9).position(|name| name == b"reference") {
        header = patched(&header, vendor, b"Lavf");
    }
    kept.iter().fold(header, |all, &(first, end)| [&all, &file[bounds[first]..bounds[end]]].concat())
}

#[test]
fn frames_that_were_copied_out_are_read() {
    let cuts: [&[(usize, usize)]; 7] = [
        &[(0, 5)],
        &[(4, 14)],
        &[(4, 9)],
        &[(6, 7)],
        &[(13, 14)],
        &[(2, 5), (8, 11)],
        &[(0, 9), (0, 3), (1, 14)],
    ];
    for (name, block, channels) in FILES {
        let (file, whole) = (fixture(name), samples(&fixture(name)));
        let sample = |frame: usize| whole.len().min(frame * block * channels);
        for kept in cuts {
            let expected = kept.iter().flat_map(|&(first, end)| &whole[sample(first)..sample(end)]);
            let expected: Vec<f32> = expected.copied().collect();
            let cut = copied(&file, kept);
            for cut in [with_length(&cut, 0), [&cut[..], &id3v1()].concat(), cut] {
                assert!(samples(&cut) == expected, "{name} {kept:?}");
                assert_segments_equal_the_whole(&cut, 0.0);
            }
        }
    }
}

#[test]
fn the_pieces_of_a_file_may_be_joined_again_with_a_gap_or_without() {
    for (name, block, channels) in FILES {
        let (file, whole) = (fixture(name), samples(&fixture(name)));
        let frames = frame_bounds(&file).len() - 1;
        let joined = |end| [copied(&file, &[(0, end)]), id3v1(), copied(&file, &[(7, frames)])].concat();
        for gapped in [joined(5), copied(&file, &[(0, 5), (7, frames)])] {
            assert!(
                samples(&gapped) == [&whole[..5 * block * channels], &whole[7 * block * channels..]].concat()
            );
        }
        assert!(samples(&joined(7)) == whole);
        assert_segments_equal_the_whole(&joined(7), 0.0);
    }
}

#[test]
fn a_long_join_of_piped_files_is_found_by_probes() {
    let piped = [60, 90].map(|frames| with_length(&encode(5, 16, 1, frames, 4096, false).bytes, 0));
    let file = Bytes::from([&piped[0][..], &piped[1], &piped[1]].concat());
    assert!(file.len() > 1 << 20);
    assert_eq!(Recording::open(&file).unwrap().info().len, 240 * 4096);
}

#[test]
fn frames_may_start_late_behind_the_header_of_their_encoder() {
    let (file, bounds) = (fixture("mono.flac"), frame_bounds(&fixture("mono.flac")));
    assert!(samples(&[&file[..bounds[0]], &file[bounds[2]..]].concat()) == samples(&file)[2 * 576..]);
}

#[test]
fn only_a_missing_end_could_be_a_download_that_stopped() {
    let file = fixture("mono.flac");
    assert!(may_be_cut(&copied(&file, &[(0, 5)])));
    assert!(!may_be_cut(&copied(&file, &[(4, 9)])) && !may_be_cut(&file));
}

#[test]
fn a_download_that_stopped_is_refused_whatever_was_done_to_the_file() {
    let file = fixture("mono.flac");
    let (head, tail) = (copied(&file, &[(0, 9)]), copied(&file, &[(4, 12)]));
    for whole in [with_length(&tail, 0), head.repeat(2), head, tail] {
        for missing in [2, 3, 100, 301] {
            let part = &whole[..whole.len() - missing];
            assert!(
                decode(part).is_err() && decode(&[part, &vec![0; missing]].concat()).is_err(),
                "{missing}"
            );
        }
    }
    // Room was made for the rest, and the download stopped between two frames.
    assert!(decode(&[copied(&file, &[(0, 9)]), vec![0; 500]].concat()).is_err());
}

#[test]
fn damage_in_a_cut_file_spoils_only_its_own_segments() {
    let file = copied(&fixture("mono.flac"), &[(4, 14)]);
    let at = frame_bounds(&file)[5] + 50;
    let (damaged, mut out) = (Bytes::from(patched(&file, at, &[!file[at]])), Vec::new());
    refused(&damaged, ErrorKind::Checksum, "the FLAC frame is damaged");
    Recording::open(&damaged).unwrap().read(&damaged, 0..1000, Channel::Mix, &mut out).unwrap();
    assert_eq!(out, samples(&file)[..1000]);
}

#[test]
fn joined_files_are_read_in_turn() {
    for (name, ..) in FILES {
        let (file, twice) = (fixture(name), samples(&fixture(name)).repeat(2));
        let piped = [with_length(&file, 0), vec![7; 27]].concat();
        assert!(samples(&file.repeat(2)) == twice && samples(&piped.repeat(2)) == twice, "{name}");
        for tag in [id3v1(), id3v2(300), trailing_tags()[1].clone()] {
            assert!(samples(&[&file[..], &tag, &file].concat()) == twice, "{name}");
        }
    }
}

#[test]
fn channels_bits_and_blocks_may_change_with_or_without_a_header() {
    let (mono, stereo) = (encode(1, 16, 1, 9, 64, false), encode(2, 16, 2, 7, 201, false));
    let deep = encode(3, 20, 2, 5, 100, true);
    let file = [&mono.bytes[..], &stereo.bytes, &deep.bytes, &mono.bytes].concat();
    let widened = on_two_channels(&mono.samples);
    assert!(samples(&file) == [&widened[..], &stereo.samples, &deep.samples, &widened].concat());
    assert_segments_equal_the_whole(&file, 0.0);
    let frames_alone = [&mono.bytes[..], &stereo.bytes[frame_bounds(&stereo.bytes)[0]..]].concat();
    assert!(samples(&frames_alone) == [widened, stereo.samples].concat());
}

#[test]
fn rates_that_lie_absurdly_far_apart_are_refused() {
    let file = encode(1, 16, 1, 2, 64, false).bytes;
    let at_16_hz = patched(&file, 18, &[0, 1, 0]);
    refused(&[file, at_16_hz].concat(), ErrorKind::Limit, "the ratio of the rates within the file is 1000");
}

#[test]
fn numbers_are_understood_without_the_flag_of_variable_blocks() {
    let flac = encode(4, 16, 2, 60, 192, true);
    let mut old = flac.bytes.clone();
    for bounds in frame_bounds(&flac.bytes).windows(2) {
        let frame = &mut old[bounds[0]..bounds[1]];
        let (header, body) = (6 + frame[4].leading_ones().max(1) as usize, frame.len() - 2);
        frame[1] = 0xF8;
        frame[header] = crc(&frame[..header], 0x07, 8) as u8;
        let checksum = crc(&frame[..body], 0x8005, 16) as u16;
        frame[body..].copy_from_slice(&checksum.to_be_bytes());
    }
    assert!(samples(&old) == flac.samples && samples(&with_length(&old, 0)) == flac.samples);
    assert_segments_equal_the_whole(&old, 0.0);

    // These blocks have one size, though the header allows any.
    let file = fixture("mono.flac");
    assert!(samples(&patched(&file, 8, &[0, 16, 255, 255])) == samples(&file));
}

#[test]
fn opening_reads_only_the_ends_of_a_long_file_from_ffmpeg() {
    let input = Counted::new(encode(2, 16, 1, 1000, 128, false).bytes);
    Recording::open(&input).unwrap();
    assert!(input.take() <= 2 * 4096);
}

#[test]
fn a_join_that_opening_cannot_see_is_never_delivered_wrongly() {
    let file = encode(2, 16, 1, 1000, 128, false).bytes;
    for kept in [[(0, 500), (501, 1000)], [(0, 1000), (990, 1000)]] {
        refused(&copied(&file, &kept), ErrorKind::Malformed, "if pieces were joined");
    }
}

#[test]
fn a_segment_of_a_cut_and_joined_file_reads_little() {
    let flac = encode(2, 16, 1, 1000, 128, false);
    let file = copied(&flac.bytes, &[(300, 1000), (0, 900)]);
    let expected = [&flac.samples[300 * 128..], &flac.samples].concat();
    let (size, input, mut out) = (file.len() as u64, Counted::new(file), Vec::new());
    let recording = Recording::open(&input).unwrap();
    for start in [3000, 700 * 128 - 500, 200_000] {
        input.take();
        recording.read(&input, start..start + 1000, Channel::Mix, &mut out).unwrap();
        assert!(out == expected[start as usize..][..1000] && input.take() < size / 20);
        let extent = recording.extent(&input, start..start + 1000).unwrap();
        assert!(extent.end - extent.start < size / 20);
    }
}
