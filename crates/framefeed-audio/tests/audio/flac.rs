//! FLAC: the fast path against the library, seeking, and each way a file can be wrong.

use framefeed_audio::{Channel, Recording};
use framefeed_core::{Bytes, ErrorKind, Place};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, well_known::CODEC_ID_FLAC};
use symphonia::core::packet::PacketRef;
use symphonia::core::units::{Duration, Timestamp};
use symphonia::default::codecs::FlacDecoder;

use crate::bit_writer::crc;
use crate::checks::*;
use crate::flac_encoder::encode;

const LENGTH_AT: usize = 22;

pub fn with_length(file: &[u8], len: u32) -> Vec<u8> {
    patched(file, LENGTH_AT, &len.to_be_bytes())
}

/// Where each frame starts, and where the last ends.
pub fn frame_bounds(file: &[u8]) -> Vec<usize> {
    let (mut start, mut is_last) = (4, false);
    while !is_last {
        is_last = file[start] >= 0x80;
        start += 4 + usize::from(u16::from_be_bytes([file[start + 2], file[start + 3]]));
    }
    let mut bounds = vec![start];
    let sync = &file[bounds[0]..][..2];
    for at in bounds[0] + 1..=file.len() {
        if (at == file.len() || file[at..].starts_with(sync))
            && crc(&file[*bounds.last().unwrap()..at], 0x8005, 16) == 0
        {
            bounds.push(at);
        }
    }
    bounds
}

fn by_symphonia(file: &[u8]) -> Vec<f32> {
    let mut parameters = AudioCodecParameters::new();
    parameters.for_codec(CODEC_ID_FLAC).with_extra_data(file[8..42].into());
    let mut decoder = FlacDecoder::try_new(&parameters, &Default::default()).unwrap();
    let (mut all, mut block) = (Vec::new(), Vec::<f32>::new());
    for bounds in frame_bounds(file).windows(2) {
        let packet = PacketRef::new(0, Timestamp::ZERO, Duration::ZERO, &file[bounds[0]..bounds[1]]);
        decoder.decode_ref(&packet).unwrap().copy_to_vec_interleaved(&mut block);
        all.extend(&block);
    }
    all
}

#[test]
fn the_fast_path_equals_the_library_bit_for_bit() {
    for name in ["mono.flac", "stereo.flac"] {
        assert!(samples(&fixture(name)) == by_symphonia(&fixture(name)), "{name}");
    }
    let shapes = [(16, 1), (16, 2), (16, 2), (8, 2), (12, 3), (16, 5), (16, 8), (20, 2)];
    for (seed, (bits, channels)) in (0..32).zip(shapes.into_iter().cycle()) {
        let flac = encode(seed, bits, channels, 21, [64, 201][seed as usize % 2], seed % 3 == 0);
        let ours = samples(&flac.bytes);
        assert!(ours == flac.samples && ours == by_symphonia(&flac.bytes), "seed {seed}");
    }
}

#[test]
fn segments_equal_the_whole_with_fixed_and_variable_blocks() {
    for (bits, variable) in [(16, false), (16, true), (20, true)] {
        assert_segments_equal_the_whole(&encode(1, bits, 2, 200, 192, variable).bytes, 0.0);
    }
}

#[test]
fn opening_and_a_segment_read_little() {
    let flac = encode(2, 16, 1, 2000, 128, false);
    // With a digest, the header is one that its encoder finished.
    let (size, input, mut out) =
        (flac.bytes.len() as u64, Counted::new(patched(&flac.bytes, 30, &[1])), Vec::new());
    let recording = Recording::open(&input).unwrap();
    assert_eq!(input.take(), 4096);
    for start in [3000, 130_000, 255_000] {
        recording.read(&input, start..start + 1000, Channel::Mix, &mut out).unwrap();
        assert_eq!(out, flac.samples[start as usize..][..1000]);
        assert!(input.take() < size / 30);
    }
}

#[test]
fn an_unknown_length_is_taken_from_the_last_frame() {
    let generated =
        [(1, false), (30, true)].map(|(frames, variable)| encode(3, 16, 1, frames, 64, variable).bytes);
    for file in ["mono.flac", "24-bit.flac"].map(fixture).into_iter().chain(generated) {
        for tail in [vec![], id3v1(), vec![7; 27]] {
            assert_eq!(decode(&[with_length(&file, 0), tail].concat()).unwrap(), decode(&file).unwrap());
        }
    }
}

#[test]
fn a_cut_file_of_unknown_length_is_refused_at_open() {
    let file = with_length(&fixture("mono.flac"), 0);
    let bounds = frame_bounds(&file);
    for len in [file.len() - 2, bounds[9] + 100, bounds[9] + 3] {
        let error = Recording::open(&Bytes::copy_from_slice(&file[..len])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Truncated);
    }
    refused(&file[..bounds[0]], ErrorKind::Empty, "no samples");
}

#[test]
fn a_cut_file_says_how_far_it_goes() {
    let file = fixture("mono.flac");
    let bounds = frame_bounds(&file);
    for len in [bounds[10], bounds[10] + 2, bounds[10] + 100] {
        refused(&file[..len], ErrorKind::Truncated, "the file ends after 5760 of the 20011 samples");
    }
    refused(&file[..50], ErrorKind::Truncated, "inside the FLAC metadata");
}

#[test]
fn a_stale_length_gives_way_to_the_frames() {
    let file = fixture("mono.flac");
    let without_digest = patched(&file, 26, &[0; 16]);
    let stale = [u32::MAX, 20012, 20010, 5760].map(|len| with_length(&without_digest, len));
    for stale in stale.into_iter().chain([u32::MAX, 5760].map(|len| with_length(&file, len))) {
        assert!(decode(&stale).unwrap() == decode(&file).unwrap());
    }
    refused(&with_length(&file, 20010), ErrorKind::Malformed, "declares 20010 samples, but holds more");
}

#[test]
fn a_damaged_frame_is_named_and_spoils_only_its_own_segments() {
    for name in ["mono.flac", "24-bit.flac"] {
        let file = fixture(name);
        let frame = frame_bounds(&file)[2];
        let damaged = patched(&file, frame + 50, &[!file[frame + 50]]);
        let error = refused(&damaged, ErrorKind::Checksum, "the FLAC frame is damaged");
        assert_eq!(error.location().unwrap().place, Place::Offset(frame as u64));

        let (damaged, mut out) = (Bytes::from(damaged), Vec::new());
        let recording = Recording::open(&damaged).unwrap();
        let len = recording.info().len;
        for range in [0..100, len - 100..len] {
            recording.read(&damaged, range, Channel::Mix, &mut out).unwrap();
        }
    }
}

#[test]
fn a_missing_frame_is_noticed() {
    let file = fixture("mono.flac");
    let bounds = frame_bounds(&file);
    let spliced = [&file[..bounds[3]], &file[bounds[4]..]].concat();
    refused(&spliced, ErrorKind::Malformed, "starts at sample 2304, expected 1728");
}

#[test]
fn a_header_that_makes_no_sense_is_refused() {
    let file = fixture("mono.flac");
    refused(&patched(&file, 4, &[1]), ErrorKind::Malformed, "STREAMINFO");
    refused(&patched(&file, 10, &[0, 0]), ErrorKind::Malformed, "blocks of 0 samples");
    refused(&patched(&file, 18, &[0, 0]), ErrorKind::Malformed, "the sample rate is 0");
}
