//! Ogg: granules, headers, and each way a stream can be wrong.

use framefeed_audio::{Channel, Recording};
use framefeed_core::ErrorKind;

use crate::bit_writer::crc;
use crate::checks::*;
use crate::flac::frame_bounds;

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
    sealed(&pages)
}

fn sealed(pages: &[Vec<u8>]) -> Vec<u8> {
    let sealed =
        |page: &Vec<u8>| patched(page, 22, &crc(&patched(page, 22, &[0; 4]), 0x04C1_1DB7, 32).to_le_bytes());
    pages.iter().flat_map(sealed).collect()
}

/// A page of whole `packets`, without its checksum.
fn page(flags: u8, serial: u32, number: u32, granule: i64, packets: &[&[u8]]) -> Vec<u8> {
    let lacing = |packet: &&[u8]| [vec![255; packet.len() / 255], vec![(packet.len() % 255) as u8]].concat();
    let sizes: Vec<u8> = packets.iter().flat_map(lacing).collect();
    let fields = [serial, number, 0].map(u32::to_le_bytes).concat();
    [
        b"OggS\0",
        &[flags][..],
        &granule.to_le_bytes(),
        &fields,
        &[sizes.len() as u8],
        &sizes,
        &packets.concat(),
    ]
    .concat()
}

fn unmarked(name: &str) -> Vec<u8> {
    edited(name, |pages| pages.last_mut().unwrap()[5] &= !4)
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
fn a_false_last_granule_trims_nothing() {
    let whole = samples(&fixture("stereo.ogg"));
    for by in [1 << 50, 5000, -90_000] {
        let got = samples(&edited("stereo.ogg", |pages| shift_granule(pages.last_mut().unwrap(), by)));
        assert!(got.starts_with(&whole) && got.len() < whole.len() + 2 * 2048);
    }
}

#[test]
fn granules_may_jump() {
    for by in [1 << 30, 700, -700] {
        let file =
            edited("silk.opus", |pages| pages[3..].iter_mut().for_each(|page| shift_granule(page, by)));
        assert!(samples(&file) == samples(&fixture("silk.opus")));
    }
}

#[test]
fn the_last_page_need_not_be_marked() {
    for name in ["stereo.ogg", "silk.opus"] {
        let (file, whole) = (unmarked(name), samples(&fixture(name)));
        assert!(samples(&file) == whole && samples(&[&file[..], &id3v1()].concat()) == whole);
        assert!(may_be_cut(&file) && !may_be_cut(&fixture(name)));
        assert!(whole.starts_with(&samples(&edited(name, |pages| drop(pages.pop())))));
        for rest in [&b"Og"[..], b"junk", &[0; 4000]] {
            assert!(decode(&[&file, rest].concat()).is_err());
        }
    }
    // The recorder stopped in the middle of a packet.
    let (file, count) = (unmarked("hybrid.opus"), pages("hybrid.opus").len() as u32);
    let mut last = page(0, 0, count, -1, &[&[7; 255]]);
    last.remove(28);
    last[26] = 1;
    assert!(samples(&[file.clone(), sealed(&[last])].concat()) == samples(&file));
}

#[test]
fn a_broadcast_may_be_joined_at_any_page() {
    let whole = samples(&fixture("stereo.ogg"));
    for continued in [0, 1] {
        let file = edited("stereo.ogg", |pages| {
            pages.remove(2);
            pages[2][5] |= continued;
        });
        let got = samples(&file);
        assert!(got.len() > whole.len() / 4 && whole.ends_with(&got));
        assert_segments_equal_the_whole(&file, 0.0);
    }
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
fn the_links_of_a_chain_are_read_in_turn() {
    for name in ["hybrid.opus", "uncoupled.ogg"] {
        let (file, twice) = (fixture(name), samples(&fixture(name)).repeat(2));
        for between in [vec![], [id3v1(), id3v2(70)].concat(), b"junk".to_vec()] {
            assert!(samples(&[&file[..], &between, &file].concat()) == twice, "{name}");
        }
        assert!(samples(&unmarked(name).repeat(2)) == twice);
        assert_segments_equal_the_whole(&file.repeat(2), 0.0);
        for len in [2, 20, pages(name)[0].len(), file.len() - 9] {
            refused(&[&file, &file[..len]].concat(), ErrorKind::Truncated, "the file ends inside");
        }
        assert!(decode(&[&file[..], b"X", &file[1..]].concat()).is_err());
    }
}

#[test]
fn a_chain_has_the_most_channels_and_the_highest_rate_of_its_links() {
    let [mono, stereo] = ["hybrid.opus", "celt.opus"].map(fixture);
    let expected = [on_two_channels(&samples(&mono)), samples(&stereo)].concat();
    assert!(samples(&[mono, stereo].concat()) == expected);

    let file = ["stereo.ogg", "quad.ogg"].map(fixture).concat();
    let ((info, got), quad) = (decode(&file).unwrap(), samples(&fixture("quad.ogg")));
    assert_eq!((info.rate, info.channels, info.len), (48_000, 4, (100_003u64 * 160).div_ceil(147) + 20011));
    assert!(got.ends_with(&quad) && got[..1000].chunks(4).all(|row| row[2..] == [0.0; 2]));
    assert_segments_equal_the_whole(&file, 0.0);
    refused(&["stereo.ogg", "celt.opus"].map(fixture).concat(), ErrorKind::WrongKind, "from Vorbis to Opus");
}

#[test]
fn a_segment_of_a_chain_reads_little() {
    let link = fixture("hybrid.opus");
    let (input, mut out) = (Counted::new(link.repeat(50)), Vec::new());
    let (recording, range) = (Recording::open(&input).unwrap(), 20 * 24001 - 500..20 * 24001 + 500);
    let extent = recording.extent(&input, range.clone()).unwrap();
    input.take();
    recording.read(&input, range, Channel::Mix, &mut out).unwrap();
    assert!(input.take().max(extent.end - extent.start) <= 2 * link.len() as u64);
    assert!(out == samples(&link).repeat(2)[23501..24501]);
}

#[test]
fn streams_that_are_not_audio_are_passed_over() {
    let file = edited("silk.opus", |own| {
        own.insert(3, page(4, 77, 1, 0, &[b""]));
        own.insert(1, page(2, 78, 0, 0, &[b"\x80theora"]));
        own.insert(0, page(2, 77, 0, 0, &[b"fishead"]));
        own.push(page(4, 78, 1, 0, &[b"picture"]));
    });
    assert!(samples(&file.repeat(2)) == samples(&fixture("silk.opus")).repeat(2));
    let file = edited("hybrid.opus", |own| own.insert(1, pages("stereo.ogg").remove(0)));
    refused(&file, ErrorKind::WrongKind, "more than one stream of audio");
    let file = edited("hybrid.opus", |own| own.push(pages("stereo.ogg").remove(2)));
    refused(&file, ErrorKind::Malformed, "whose headers are missing");
}

#[test]
fn flac_in_ogg_equals_the_same_frames_in_a_file_of_their_own() {
    for name in ["mono.flac", "24-bit.flac"] {
        let native = fixture(name);
        let first = [b"\x7FFLAC\x01\0\0\x01", &native[..42]].concat();
        let mut pages = vec![page(2, 1, 0, 0, &[&first]), page(0, 1, 1, 0, &[b"\x81\0\0\0"])];
        let frames: Vec<_> = frame_bounds(&native).windows(2).map(|at| &native[at[0]..at[1]]).collect();
        pages.extend(frames.chunks(3).zip(2..).map(|(packets, number)| page(0, 1, number, 5, packets)));
        assert!(samples(&sealed(&pages)) == samples(&native));
        assert_segments_equal_the_whole(&sealed(&pages).repeat(2), 0.0);
        pages[3][200] ^= 1;
        refused(&sealed(&pages), ErrorKind::Checksum, "the FLAC frame is damaged");
    }
}

/// `stereo.ogg` with so many channels, and with 256 codebooks of this size in a few bytes each.
fn with_codebooks(channels: u8, dimensions: u64, entry_bits: u64) -> Vec<u8> {
    let lengths = [(1, 1), (entry_bits - 1, 5), (1 << entry_bits, entry_bits + 1)];
    let lookup = [(1, 4), (0, 32), (0, 32), (0, 5), (0, 1)];
    let book = [&[(0x564342, 24), (dimensions, 16), (1 << entry_bits, 24)][..], &lengths, &lookup].concat();
    let modes = [(0, 6), (1, 1), (0, 40), (1, 1)];
    let fields = [&[(255, 8)][..], &book.repeat(256), &[(255, 8); 9], &modes].concat();
    let bits: Vec<u8> =
        fields.iter().flat_map(|&(value, len)| (0..len).map(move |at| (value >> at & 1) as u8)).collect();
    let mut setup = b"\x05vorbis".to_vec();
    setup.extend(bits.chunks(8).map(|byte| byte.iter().rfold(0, |all, bit| all << 1 | bit)));
    edited("stereo.ogg", |pages| {
        pages[0][39] = channels;
        pages.truncate(1);
        pages.extend([page(0, 1, 1, 0, &[b"\x03vorbis", &setup]), page(4, 1, 2, 1024, &[&[0], &[0]])]);
    })
}

#[test]
fn codebooks_that_would_take_gigabytes_are_refused() {
    for channels in [1, 2, 3] {
        refused(&with_codebooks(channels, 32, 17), ErrorKind::Limit, "in the Vorbis codebooks");
        refused(&with_codebooks(channels, 24, 23), ErrorKind::Limit, "entries in the Vorbis codebooks");
        refused(&with_codebooks(channels, 65535, 10), ErrorKind::Limit, "values in the Vorbis codebooks");
    }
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
