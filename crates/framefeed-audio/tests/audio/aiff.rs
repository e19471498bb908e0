//! AIFF and AIFF-C in their codings, and written to a pipe.

use framefeed_core::ErrorKind;

use crate::checks::*;

fn chunk(name: &[u8], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_be_bytes(), body, &[0][..body.len() % 2]].concat()
}

/// One channel at 8 kHz, after two bytes that are no samples.
fn aiff(coding: &[u8], bits: u8, data: &[u8]) -> Vec<u8> {
    let common = [&[0, 1, 0, 0, 0, 2, 0, bits], b"\x40\x0B\xFA\0\0\0\0\0\0\0".as_slice(), coding].concat();
    let sound = [b"\0\0\0\x02\0\0\0\0xx", data].concat();
    let kind = if coding.is_empty() { b"AIFF" } else { b"AIFC" };
    chunk(
        b"FORM",
        &[kind.to_vec(), chunk(b"NAME", b"odd"), chunk(b"COMM", &common), chunk(b"SSND", &sound)].concat(),
    )
}

#[test]
fn each_coding_has_its_scale() {
    let cases: [(&[u8], u8, &[u8]); 8] = [
        (b"", 8, &[0x40, 0x80]),
        (b"", 12, &[0x40, 0, 0x80, 0]),
        (b"NONE", 24, &[0x40, 0, 0, 0x80, 0, 0]),
        (b"sowt", 16, &[0, 0x40, 0, 0x80]),
        (b"raw ", 8, &[0xC0, 0]),
        (b"in32", 32, &[0x40, 0, 0, 0, 0x80, 0, 0, 0]),
        (b"42n1", 24, &[0, 0, 0x40, 0, 0, 0x80]),
        (b"FL32", 32, &[0x3F, 0, 0, 0, 0xBF, 0x80, 0, 0]),
    ];
    for (coding, bits, data) in cases {
        let (info, samples) = decode(&aiff(coding, bits, data)).unwrap();
        assert_eq!((info.rate, samples), (8000, vec![0.5, -1.0]));
    }
    refused(&aiff(b"MAC3", 8, &[0; 4]), ErrorKind::WrongKind, "MAC3 in AIFF-C");
}

#[test]
fn piped_headers_read_to_the_end() {
    let file = aiff(b"", 16, &[0x40, 0, 0x80, 0]);
    for size in [0, 0x7F00_0008, u32::MAX] {
        assert_eq!(samples(&patched(&file, find(&file, b"SSND") + 4, &size.to_be_bytes())), [0.5, -1.0]);
    }
}

#[test]
fn a_cut_file_or_an_absurd_rate_is_refused() {
    let file = aiff(b"", 16, &[0x40, 0, 0x80, 0]);
    refused(&file[..file.len() - 2], ErrorKind::Truncated, "after 2 of the 4 bytes");
    refused(&file[..30], ErrorKind::Truncated, "before its COMM chunk");
    refused(&patched(&file, find(&file, b"\x40\x0B"), &[0x7F]), ErrorKind::Limit, "the sample rate");
}
