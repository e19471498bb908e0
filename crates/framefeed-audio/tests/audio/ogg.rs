//! Ogg: granules, headers, and each way a stream can be wrong.

use framefeed_core::ErrorKind;

use crate::bit_writer::crc;
use crate::checks::*;

fn pages(name: &str) -> Vec<Vec<u8>> {
    let (file, mut pages) = (fixture(name), Vec::new());
    let mut rest = &file[..];
    while !rest.is_empty() {
        let len = 27 + rest[27..][..rest[26].into()].iter().map(|&size| 1 + usize::from(size)).sum::<usize>();
        pages.push(rest.split_off(..len).unwrap().to_vec());
    }
    pages
}

/// The file after a `change` to its pages, with the checksums made right again.
fn edited(name: &str, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Vec<u8> {
    let mut pages = pages(name);
    change(&mut pages);
    let sealed =
        |page: &Vec<u8>| patched(page, 22, &crc(&patched(page, 22, &[0; 4]), 0x04C1_1DB7, 32).to_le_bytes());
    pages.iter().flat_map(sealed).collect()
}

fn shift_granule(page: &mut [u8], by: i64) {
    let granule = page[6..].first_chunk_mut().unwrap();
    *granule = (i64::from_le_bytes(*granule) + by).to_le_bytes();
}

#[test]
fn a_stream_may_start_at_any_granule() {
    for name in ["stereo.ogg", "silk.opus"] {
        let whole = decode(&fixture(name)).unwrap();
        let shifted =
            |by| edited(name, |pages| pages[2..].iter_mut().for_each(|page| shift_granule(page, by)));
        assert!(decode(&shifted(1 << 40)).unwrap() == whole);
        assert!(samples(&shifted(-500)) == whole.1[500 * whole.0.channels..]);
    }
}

#[test]
fn a_false_last_granule_is_refused() {
    for by in [1 << 50, 5000, -90_000] {
        let file = edited("stereo.ogg", |pages| shift_granule(pages.last_mut().unwrap(), by));
        refused(&file, ErrorKind::Malformed, "the last Ogg page declares");
    }
}

#[test]
fn a_cut_between_pages_is_noticed() {
    let file = edited("silk.opus", |pages| drop(pages.pop()));
    refused(&file, ErrorKind::Truncated, "before the Ogg page that is marked as the last");
}

#[test]
fn a_missing_page_is_noticed() {
    refused(
        &edited("silk.opus", |pages| drop(pages.remove(3))),
        ErrorKind::Malformed,
        "page 4 follows page 2",
    );
}

#[test]
fn a_damaged_page_is_named() {
    let (file, offset) = (fixture("silk.opus"), pages("silk.opus")[..3].concat().len());
    let words = format!("offset {offset}: the Ogg page is damaged");
    refused(&patched(&file, offset + 100, &[!file[offset + 100]]), ErrorKind::Checksum, &words);
}

#[test]
fn chained_and_multiplexed_streams_are_refused() {
    refused(&fixture("hybrid.opus").repeat(2), ErrorKind::WrongKind, "chained Ogg");
    let file = edited("hybrid.opus", |own| own.insert(1, pages("stereo.ogg").remove(0)));
    refused(&file, ErrorKind::WrongKind, "more than one stream");
}

#[test]
fn earlier_vorbis_files_leave_no_trace() {
    let file = fixture("stereo.ogg");
    let other = edited("stereo.ogg", |pages| pages[0][56] ^= 0x10);
    let first = samples(&file);
    assert!(samples(&file) == first);
    assert!(decode(&other).map_or(true, |(_, samples)| samples != first));
    assert!(samples(&file) == first);
}

#[test]
fn a_tag_may_follow() {
    let file = fixture("hybrid.opus");
    assert_eq!(samples(&[file.clone(), id3v1()].concat()), samples(&file));
}

#[test]
fn other_codecs_are_named() {
    let file = edited("hybrid.opus", |pages| pages[0][28..33].copy_from_slice(b"Speex"));
    refused(&file, ErrorKind::WrongKind, "Speex in Ogg");
}

#[test]
fn headers_alone_have_no_samples() {
    let file = edited("silk.opus", |pages| {
        pages.truncate(2);
        pages[1][5] = 4;
    });
    refused(&file, ErrorKind::Empty, "no samples");
}

#[test]
fn the_gain_of_opus_is_applied() {
    let file = edited("hybrid.opus", |pages| pages[0][44..46].copy_from_slice(&(-20i16 * 256).to_le_bytes()));
    let tenth: Vec<f32> = samples(&fixture("hybrid.opus")).iter().map(|sample| sample / 10.0).collect();
    assert!(largest_difference(&samples(&file), &tenth) < 1e-4);
}

#[test]
fn damaged_headers_are_refused() {
    refused(
        &edited("silk.opus", |pages| pages[0][37] = 3),
        ErrorKind::Malformed,
        "the Opus header is damaged",
    );
    refused(
        &edited("surround.opus", |pages| pages[0][47] = 0),
        ErrorKind::Malformed,
        "the Opus header is damaged",
    );
    refused(
        &edited("stereo.ogg", |pages| pages[0][40..44].fill(0)),
        ErrorKind::Malformed,
        "the sample rate is 0",
    );
}

#[test]
fn damage_behind_right_checksums_never_panics() {
    let mut random = Random(5);
    for name in ["stereo.ogg", "hybrid.opus"] {
        for _ in 0..30 {
            let file = edited(name, |pages| {
                let page = &mut pages[random.below(3)];
                let at = random.below(page.len());
                page[at] = random.below(256) as u8;
            });
            if let Ok((info, samples)) = decode(&file) {
                assert_eq!(samples.len() as u64, info.len * info.channels as u64);
            }
        }
    }
}
