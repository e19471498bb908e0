//! Shorten in SPHERE: every command, µ-law, restart points, and each way it can be wrong.

use framefeed_audio::{Channel, Recording, wav_bytes};
use framefeed_core::ErrorKind;

use crate::checks::*;
use crate::shorten_encoder::*;
use crate::sphere::sphere;

const SIGNED_16: i64 = 5;

fn file(channels: usize, len: usize, stream: &[u8]) -> Vec<u8> {
    let coding = "sample_coding -s26 pcm,embedded-shorten-v2.00";
    sphere(&format!("channel_count -i {channels}\nsample_count -i {len}\n{coding}"), stream)
}

/// A stream of random commands, and its interleaved samples.
fn random_stream(version: u8, channels: usize, means: usize, blocks: usize) -> (Vec<u8>, Vec<f32>) {
    let (mut encoder, mut random, mut samples) =
        (Encoder::new(version, SIGNED_16, channels, means), Random(6), Vec::new());
    encoder.verbatim(&wav_bytes(&[], 8000, channels).unwrap());
    for _ in 0..blocks {
        let (start, len) = (samples.len(), [256, 256, 100, 7][random.below(4)]);
        samples.resize(start + len * channels, 0.0);
        for channel in 0..channels {
            let (command, shift) =
                ([DIFF0, DIFF1, DIFF2, DIFF3, QLPC, ZERO][random.below(6)], random.below(3) as u32);
            let level = random.signed(10);
            let values: Vec<i64> = (0..len)
                .map(|_| if command == ZERO { 0 } else { (level + random.signed(8)).into() })
                .collect();
            encoder.block(command, shift, &values);
            for (at, value) in values.into_iter().enumerate() {
                samples[start + at * channels + channel] = (value << shift) as f32 / 32768.0;
            }
        }
    }
    (encoder.finish(), samples)
}

pub fn small_file() -> Vec<u8> {
    let (stream, samples) = random_stream(2, 2, 4, 12);
    file(2, samples.len() / 2, &stream)
}

fn one_block(kind: i64, shift: u32, values: &[i64]) -> Vec<u8> {
    let mut encoder = Encoder::new(2, kind, 1, 0);
    encoder.block(DIFF1, shift, values);
    file(1, values.len(), &encoder.finish())
}

fn at_16_bits(file: &[u8]) -> Vec<i32> {
    samples(file).iter().map(|sample| (sample * 32768.0) as i32).collect()
}

#[test]
fn every_command_is_read() {
    for (version, channels, means) in [(2, 1, 4), (2, 2, 4), (2, 2, 0), (1, 1, 3)] {
        let (stream, expected) = random_stream(version, channels, means, 120);
        let file = file(channels, expected.len() / channels, &stream);
        assert!(samples(&file) == expected);
        assert_segments_equal_the_whole(&file, 0.0);
    }
}

#[test]
fn mu_law_is_ranked_by_amplitude() {
    assert_eq!(
        at_16_bits(&one_block(0, 0, &[0, 1, 16, 127, -1, -127, -128])),
        [0, 8, 132, 32124, -8, -32124, 0]
    );
    assert_eq!(at_16_bits(&one_block(8, 0, &[0, 1, -1, -2, -128])), [0, 8, 0, -8, -32124]);
    assert_eq!(at_16_bits(&one_block(0, 2, &[1, 4, 5, -1])), [32, 132, 164, -32]);
    assert_eq!(at_16_bits(&one_block(8, 2, &[1, -1, -2])), [32, 0, -32]);
}

#[test]
fn unsigned_and_8_bit_samples_are_scaled() {
    assert_eq!(samples(&one_block(1, 0, &[64, -128])), [0.5, -1.0]);
    assert_eq!(samples(&one_block(2, 0, &[192, 0])), [0.5, -1.0]);
    assert_eq!(samples(&one_block(6, 0, &[49152, 0])), [0.5, -1.0]);
}

#[test]
fn a_block_far_longer_than_its_samples_is_read() {
    let values: Vec<i64> = (0..256).map(|at| at % 2 * 30000).collect();
    assert!(at_16_bits(&one_block(SIGNED_16, 0, &values)).into_iter().map(i64::from).eq(values));
}

#[test]
fn later_segments_start_from_restart_points() {
    let (stream, expected) = random_stream(2, 1, 4, 1500);
    let (input, mut out) = (Counted::new(file(1, expected.len(), &stream)), Vec::new());
    let recording = Recording::open(&input).unwrap();
    assert_eq!(input.take(), 4096);
    for (start, most_read) in [(200_000, stream.len()), (150_000, stream.len() / 7)] {
        recording.read(&input, start..start + 1000, Channel::Mix, &mut out).unwrap();
        assert_eq!(out, expected[start as usize..][..1000]);
        assert!(input.take() <= most_read as u64);
    }
}

#[test]
fn a_false_count_is_refused() {
    let (stream, samples) = random_stream(2, 1, 4, 10);
    let words = format!("after {} of the 99999999999 samples", samples.len());
    refused(&file(1, 99_999_999_999, &stream), ErrorKind::Truncated, &words);
    for len in 0..300 {
        refused(&file(1, samples.len() - 1 - len, &stream), ErrorKind::Malformed, "but holds more");
    }
}

#[test]
fn a_cut_stream_is_refused() {
    refused(&small_file()[..2000], ErrorKind::Truncated, "inside a shorten block");
    refused(&small_file()[..1030], ErrorKind::Truncated, "inside the shorten header");
}

#[test]
fn a_sample_out_of_range_is_damage() {
    refused(&one_block(SIGNED_16, 1, &[16384]), ErrorKind::Malformed, "a sample is out of range");
    refused(&one_block(0, 0, &[128]), ErrorKind::Malformed, "a sample is out of range");
}

#[test]
fn a_header_that_disagrees_or_is_unknown_is_refused() {
    refused(&file(1, 10, &random_stream(2, 2, 4, 1).0), ErrorKind::Malformed, "has 2 channels");
    refused(&file(1, 10, &[0; 20]), ErrorKind::Malformed, "ajkg");
    refused(&file(1, 10, b"ajkg\x07"), ErrorKind::WrongKind, "version 7 of shorten");
    refused(&one_block(10, 0, &[0]), ErrorKind::WrongKind, "shorten of A-law");
}
