//! WAV in all its forms, and each way it can be wrong.

use framefeed_audio::{Channel, Recording, float_wav_bytes, wav_bytes};
use framefeed_core::ErrorKind;

use crate::checks::*;

const PAIR: [u8; 4] = [0, 0x40, 0, 0x80];

fn chunk(name: &[u8], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

fn format(tag: u16, channels: u16, bits: u16) -> Vec<u8> {
    [tag, channels, 8000, 0, 0, 0, channels * bits.div_ceil(8), bits].map(u16::to_le_bytes).concat()
}

fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk(b"RIFF", &[b"WAVE".to_vec(), chunks.concat()].concat())
}

fn wav(format: &[u8], data: &[u8]) -> Vec<u8> {
    riff(&[chunk(b"fmt ", format), chunk(b"data", data)])
}

#[test]
fn each_coding_has_its_scale() {
    let doubles = [0.5f64, -1.5].map(f64::to_le_bytes).concat();
    let cases: [(u16, u16, &[u8], [f32; 2]); 9] = [
        (1, 8, &[192, 0], [0.5, -1.0]),
        (1, 12, &PAIR, [0.5, -1.0]),
        (1, 16, &[1, 0, 0xFF, 0x7F], [1.0 / 32768.0, 32767.0 / 32768.0]),
        (1, 24, &[1, 0, 0, 0, 0, 0x80], [1.0 / 8388608.0, -1.0]),
        (1, 32, &[0, 0, 0, 0x40, 0, 0, 0, 0x80], [0.5, -1.0]),
        (3, 32, &[0, 0, 0, 0x3F, 0, 0, 0xC0, 0xBF], [0.5, -1.5]),
        (3, 64, &doubles, [0.5, -1.5]),
        (6, 8, &[0xD5, 0x2A], [8.0 / 32768.0, -32256.0 / 32768.0]),
        (7, 8, &[0xFE, 0x00], [8.0 / 32768.0, -32124.0 / 32768.0]),
    ];
    for (tag, bits, data, expected) in cases {
        assert_eq!(samples(&wav(&format(tag, 1, bits), data)), expected);
        let extensible =
            [format(0xFFFE, 1, bits), vec![22, 0, 0, 0, 0, 0, 0, 0, tag as u8], vec![0; 15]].concat();
        assert_eq!(samples(&wav(&extensible, data)), expected);
    }
}

#[test]
fn rifx_is_big_endian() {
    let file = b"RIFX\0\0\0\x2AWAVEfmt \0\0\0\x10\0\x01\0\x01\0\0\x1F\x40\0\0\0\0\0\x03\0\x18data\0\0\0\x06\x40\0\0\x80\0\0";
    let (info, samples) = decode(file).unwrap();
    assert_eq!((info.rate, samples), (8000, vec![0.5, -1.0]));
}

#[test]
fn rf64_takes_its_size_from_ds64() {
    let file = |size: u64| {
        let sizes = chunk(b"ds64", &[0, size, 0].map(u64::to_le_bytes).concat());
        let data = [b"data\xFF\xFF\xFF\xFF".as_slice(), &PAIR].concat();
        patched(&riff(&[sizes, chunk(b"fmt ", &format(1, 1, 16)), data]), 0, b"RF64")
    };
    assert_eq!(samples(&file(2)), [0.5]);
    assert_eq!(samples(&file(0)), [0.5, -1.0]);
    refused(&file(1 << 40), ErrorKind::Truncated, "after 4 of the 1099511627776 bytes");
}

#[test]
fn piped_headers_read_to_the_end() {
    for size in [0, 0x7FFF_F000, 0x7FFF_EFFC, 0x8000_0000, u32::MAX] {
        let file = patched(&wav(&format(1, 1, 16), &PAIR), 40, &size.to_le_bytes());
        assert_eq!(samples(&file), [0.5, -1.0]);
        assert_eq!(samples(&file[..file.len() - 1]), [0.5]);
    }
}

#[test]
fn other_chunks_are_passed_over_wherever_they_stand() {
    let (format, data, odd) =
        (chunk(b"fmt ", &format(1, 1, 16)), chunk(b"data", &PAIR), chunk(b"LIST", b"odd"));
    let unpadded = odd[..odd.len() - 1].to_vec();
    for chunks in
        [[&odd, &format, &data], [&format, &data, &odd], [&data, &odd, &format], [&format, &unpadded, &data]]
    {
        assert_eq!(samples(&riff(&chunks.map(Vec::clone))), [0.5, -1.0]);
    }
}

#[test]
fn no_samples_is_an_error_even_before_another_chunk() {
    refused(&wav(&format(1, 1, 16), &[]), ErrorKind::Empty, "no samples");
    refused(&[wav(&format(1, 1, 16), &[]), chunk(b"LIST", b"tags")].concat(), ErrorKind::Empty, "no samples");
}

#[test]
fn a_cut_file_names_the_place() {
    let file = wav(&format(1, 1, 16), &PAIR);
    refused(&file[..46], ErrorKind::Truncated, "offset 46: the file ends after 2 of the 4 bytes of samples");
    refused(&file[..38], ErrorKind::Truncated, "before its data chunk");
    refused(&file[..30], ErrorKind::Truncated, "inside the fmt chunk");
}

#[test]
fn absurd_rates_and_channels_are_refused() {
    let file = wav(&format(1, 1, 16), &PAIR);
    refused(&patched(&file, 24, &[0; 4]), ErrorKind::Malformed, "the sample rate is 0");
    refused(&patched(&file, 24, &1_536_001u32.to_le_bytes()), ErrorKind::Limit, "1536001");
    refused(&wav(&format(1, 0, 16), &PAIR), ErrorKind::Malformed, "the number of channels is 0");
    refused(&wav(&format(1, 9000, 16), &PAIR), ErrorKind::Limit, "9000");
}

#[test]
fn a_fmt_chunk_that_is_short_or_contradicts_itself_is_refused() {
    refused(&wav(&format(1, 1, 16)[..14], &PAIR), ErrorKind::Malformed, "only 14 bytes");
    refused(&patched(&wav(&format(1, 1, 16), &PAIR), 32, &[4]), ErrorKind::Malformed, "the block size is 4");
}

#[test]
fn compressed_formats_are_named() {
    refused(&wav(&format(0x11, 1, 3), &PAIR), ErrorKind::WrongKind, "ADPCM with 3 bits");
    refused(&wav(&format(0x83, 1, 4), &PAIR), ErrorKind::WrongKind, "G.729 in WAV");
    refused(&wav(&format(0x1234, 1, 16), &PAIR), ErrorKind::WrongKind, "0x1234");
}

#[test]
fn samples_that_are_not_finite_are_refused() {
    let file = |value: f32| wav(&format(3, 2, 32), &[0.0, 0.0, 0.0, value].map(f32::to_le_bytes).concat());
    refused(&file(f32::NAN), ErrorKind::NotFinite, "sample 1 is NaN");
    refused(&file(f32::NEG_INFINITY), ErrorKind::NotFinite, "sample 1 is -inf");
}

#[test]
fn opening_reads_the_header_and_a_segment_reads_itself() {
    let values: Vec<f32> = (0..600_000).map(|at| (at % 1000) as f32 / 1024.0).collect();
    let (input, mut out) = (Counted::new(wav_bytes(&values, 8000, 1).unwrap()), Vec::new());
    let recording = Recording::open(&input).unwrap();
    assert_eq!(input.take(), 4096);
    recording.read(&input, 1000..590_000, Channel::Mix, &mut out).unwrap();
    assert_eq!((input.take(), &*out), (2 * 589_000, &values[1000..590_000]));
}

#[test]
fn the_writers_round_clip_and_check() {
    let values = [0.1, 2.0, -2.0, -0.25];
    assert_eq!(
        samples(&wav_bytes(&values, 8000, 2).unwrap()),
        [3277.0 / 32768.0, 32767.0 / 32768.0, -1.0, -0.25]
    );
    assert_eq!(samples(&float_wav_bytes(&values, 8000, 2).unwrap()), values);
    assert_eq!(wav_bytes(&values, 8000, 3).unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(wav_bytes(&values, 0, 1).unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(wav_bytes(&[f32::NAN], 8000, 1).unwrap_err().kind(), ErrorKind::NotFinite);
}

#[test]
fn a_size_that_is_a_little_large_or_stale_is_forgiven() {
    let file = wav(&format(1, 1, 16), &PAIR.repeat(8000));
    let with_sizes = |riff: usize, data: usize| {
        patched(&patched(&file, 4, &(riff as u32).to_le_bytes()), 40, &(data as u32).to_le_bytes())
    };
    for (riff, data) in [(32_080, 32_044), (32_037, 32_001), (32_336, 32_300), (32_036, 900_000)] {
        assert_eq!(samples(&with_sizes(riff, data)), samples(&file));
    }
    refused(&with_sizes(33_036, 33_000), ErrorKind::Truncated, "32000 of the 33000 bytes");
    for name in ["ima.wav", "gsm.wav", "ima.aiff"] {
        refused(&fixture(name)[..2000], ErrorKind::Truncated, "bytes of samples");
    }
}

#[test]
fn the_bytes_a_second_outvote_a_wrong_block_size() {
    let file = patched(&wav(&format(1, 1, 16), &PAIR), 28, &[0x80, 0x3E, 0, 0, 4]);
    assert_eq!(samples(&file), [0.5, -1.0]);
}

#[test]
fn the_fact_chunk_trims_the_last_block_unless_it_is_stale() {
    for name in ["ima.wav", "microsoft.wav", "gsm.wav"] {
        let file = fixture(name);
        let (info, whole) = decode(&file).unwrap();
        let counting =
            |count: u64| samples(&patched(&file, find(&file, b"fact") + 8, &(count as u32).to_le_bytes()));
        assert_eq!(counting(info.len - 100), whole[..whole.len() - 100 * info.channels]);
        [0, info.len / 2, info.len + 1].into_iter().for_each(|count| assert_eq!(counting(count), whole));
    }
}

#[test]
fn the_last_block_of_adpcm_may_be_short() {
    for (name, lost) in [("ima.wav", 2 * 104), ("microsoft.wav", 2 * 99)] {
        let (file, whole) = (fixture(name), samples(&fixture(name)));
        let piped = patched(&file[..file.len() - 99], find(&file, b"data") + 4, &[0xFF; 4]);
        assert_eq!(samples(&piped), whole[..whole.len() - lost]);
    }
}

#[test]
fn mp3_is_read_as_far_as_its_chunk_goes() {
    let (frames, tags) = (fixture("bare.mp3"), chunk(b"LIST", &[b'x'; 5000]));
    let file = riff(&[chunk(b"fmt ", &format(0x55, 1, 0)), chunk(b"data", &frames), tags]);
    assert_eq!(samples(&file), samples(&frames));
    refused(&file[..3000], ErrorKind::Truncated, "bytes of samples");
}
