//! SPHERE's header and its plain samples.

use framefeed_core::ErrorKind;

use crate::checks::*;

const PCM: &str = "sample_n_bytes -i 2\nsample_byte_format -s2 01";

pub fn sphere(fields: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("NIST_1A\n   1024\n{fields}\nsample_rate -i 8000\nend_head\n");
    [format!("{header:1024}").as_bytes(), data].concat()
}

#[test]
fn each_coding_and_byte_order_is_read() {
    let cases: [(&str, &[u8], [f32; 2]); 4] = [
        (PCM, &[0, 0x40, 0, 0x80], [0.5, -1.0]),
        (
            "sample_coding -s3 pcm\nsample_n_bytes -i 2\nsample_byte_format -s2 10",
            &[0x40, 0, 0x80, 0],
            [0.5, -1.0],
        ),
        ("sample_coding -s4 ulaw\nsample_byte_format -s1 1", &[0xFE, 0], [8.0 / 32768.0, -32124.0 / 32768.0]),
        ("sample_coding -s4 alaw\nsample_n_bytes -s1 1", &[0xD5, 0x2A], [8.0 / 32768.0, -32256.0 / 32768.0]),
    ];
    for (fields, data, expected) in cases {
        let (info, samples) = decode(&sphere(&format!("channel_count -i 2\n{fields}"), data)).unwrap();
        assert_eq!((info.rate, info.channels, info.len, samples), (8000, 2, 1, expected.to_vec()));
    }
}

#[test]
fn the_count_is_the_length_and_a_false_one_is_refused() {
    let file = |count: u64, bytes| sphere(&format!("{PCM}\nsample_count -i {count}"), &vec![0; bytes]);
    assert_eq!(samples(&file(3, 1024)).len(), 3);
    refused(&file(3, 4000), ErrorKind::Malformed, "declares 3 samples, but holds more");
    refused(&file(u64::MAX, 4), ErrorKind::Truncated, "after 2 of the 18446744073709551615 samples");
    refused(&file(0, 0), ErrorKind::Empty, "no samples");
}

#[test]
fn a_rate_may_be_written_as_a_real() {
    assert_eq!(decode(&sphere(&format!("{PCM}\nsample_rate -r 16000.000"), &[0; 2])).unwrap().0.rate, 16000);
    refused(&sphere("sample_rate -r 0.5", &[0; 2]), ErrorKind::Malformed, "expected a whole number");
}

#[test]
fn a_header_that_is_cut_or_incomplete_is_refused() {
    let file = sphere(PCM, &[0; 2]);
    refused(&file[..500], ErrorKind::Truncated, "inside the SPHERE header");
    refused(&patched(&file, 11, b"size"), ErrorKind::Malformed, "the size of the SPHERE header");
    refused(&patched(&file, find(&file, b"end_head"), b"x"), ErrorKind::Malformed, "no end_head");
    refused(&patched(&file, find(&file, b"sample_rate"), b"x"), ErrorKind::Malformed, "no sample_rate");
    refused(&sphere("sample_n_bytes -i 2", &[0; 2]), ErrorKind::Malformed, "no sample_byte_format");
}

#[test]
fn other_compression_is_never_read_as_samples() {
    refused(&sphere("sample_coding -s20 pcm,embedded-wavpack", &[0; 2]), ErrorKind::WrongKind, "wavpack");
    let shortpack = "sample_n_bytes -i 2\nsample_byte_format -s12 shortpack-v0";
    refused(&sphere(shortpack, &[0; 2]), ErrorKind::WrongKind, "shortpack");
    refused(&sphere(PCM, b"ajkg\x02\0"), ErrorKind::Malformed, "the header does not say so");
}
