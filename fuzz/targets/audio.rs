//! An audio file of any format.

use framefeed_audio::{Channel, HEAD_BYTES, Recording, recognize};
use framefeed_core::Bytes;

/// A few bytes can hold hours of silence, and decoding it would only slow the search.
const MOST_DECODED: u64 = 1 << 16;

pub fn run(input: &[u8]) {
    read(input);
    if input.starts_with(b"OggS") {
        read(&with_right_checksums(input));
    }
}

/// Without this, no change to an Ogg file would reach its codec.
fn with_right_checksums(input: &[u8]) -> Vec<u8> {
    let page_len = |page: &[u8]| {
        let sizes = page.get(27..)?.get(..page[26].into())?;
        Some(27 + sizes.iter().map(|&size| 1 + usize::from(size)).sum::<usize>())
    };
    let mut file = input.to_vec();
    let mut rest = &mut file[..];
    while let Some(page) = page_len(rest).and_then(|len| rest.split_off_mut(..len)) {
        page[22..26].fill(0);
        let crc = page.iter().fold(0u32, |crc, &byte| {
            (0..8).fold(crc ^ u32::from(byte) << 24, |crc, _| crc << 1 ^ ((crc >> 31) * 0x04C1_1DB7))
        });
        page[22..26].copy_from_slice(&crc.to_le_bytes());
    }
    file
}

fn read(input: &[u8]) {
    recognize(&input[..input.len().min(HEAD_BYTES)]);
    let file = &Bytes::copy_from_slice(input);
    let Ok(recording) = Recording::open(file) else { return };
    decode(&recording, file);
    let changed = recording.seek_table().map(|table| changed_by_tail(table, input));
    if let Some(Ok(restored)) = changed.map(|table| Recording::open_with_seek_table(file, &table)) {
        decode(&restored, file);
    }
}

/// The last bytes of a file tell where and how to change its seek table, whose checksum is then set right.
fn changed_by_tail(mut table: Vec<u8>, input: &[u8]) -> Vec<u8> {
    let body = table.len() - 4;
    for &[at, change] in input.as_rchunks().1.iter().rev().take(3) {
        table[body - 1 - usize::from(at) % body] ^= change;
    }
    let checksum = crc32fast::hash(&table[..body]);
    table[body..].copy_from_slice(&checksum.to_le_bytes());
    table
}

fn decode(recording: &Recording, file: &Bytes) {
    let (info, mut samples) = (recording.info(), Vec::new());
    let len = info.len.min(MOST_DECODED);
    for (start, channel, width) in [(0, Channel::All, info.channels), (len / 3 * 2, Channel::Mix, 1)] {
        if let Ok(bytes) = recording.extent(file, start..len) {
            assert!(bytes.start <= bytes.end && bytes.end <= file.len() as u64);
        }
        if recording.read(file, start..len, channel, &mut samples).is_ok() {
            assert_eq!(samples.len(), (len - start) as usize * width);
            assert!(samples.iter().all(|sample| sample.is_finite()));
        }
    }
}
