//! M4A: what is trimmed, what is refused, and each way the tables can be wrong.

use framefeed_core::ErrorKind;

use crate::adts::{HIGH_BAND, with_elements};
use crate::checks::*;

/// Its `moov` box comes last, so that it can grow.
const FILE: &str = "noise.m4a";

fn boxed(name: &[u8], body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 8).to_be_bytes(), name, body].concat()
}

/// The file with other contents in the last box of `path`.
fn rewritten(file: &[u8], path: &[&[u8; 4]], contents: &[u8]) -> Vec<u8> {
    let Some((name, deeper)) = path.split_first() else { return contents.to_vec() };
    let at = find(file, *name) - 4;
    let end = at + number(file, at);
    [&file[..at], &boxed(*name, &rewritten(&file[at + 8..end], deeper, contents)), &file[end..]].concat()
}

fn number(file: &[u8], at: usize) -> usize {
    u32::from_be_bytes(*file[at..].first_chunk().unwrap()) as usize
}

/// The contents of a box that is a list of rows.
fn rows<const N: usize>(rows: &[[u32; N]]) -> Vec<u8> {
    [0, rows.len() as u32].iter().chain(rows.as_flattened()).flat_map(|field| field.to_be_bytes()).collect()
}

fn with_table(file: &[u8], name: &[u8; 4], contents: &[u8]) -> Vec<u8> {
    rewritten(file, &[b"moov", b"trak", b"mdia", b"minf", b"stbl", name], contents)
}

/// Each edit is a length in milliseconds and a start in samples.
fn with_edits(file: &[u8], edits: &[[u32; 2]]) -> Vec<u8> {
    let edits: Vec<_> = edits.iter().map(|&[len, start]| [len, start, 1 << 16]).collect();
    rewritten(file, &[b"moov", b"trak", b"edts", b"elst"], &rows(&edits))
}

/// The file with `bytes` at an `offset` into the contents of the box `name`.
fn with(name: &[u8], offset: usize, bytes: &[u8]) -> Vec<u8> {
    let file = fixture(FILE);
    patched(&file, find(&file, name) + 4 + offset, bytes)
}

fn renamed(name: &[u8], to: &[u8]) -> Vec<u8> {
    let file = fixture(FILE);
    patched(&file, find(&file, name), to)
}

fn with_config(config: &[u8]) -> Vec<u8> {
    with(b"\x05\x80\x80\x80", 1, config)
}

#[test]
fn without_an_edit_list_the_delay_stays() {
    assert_eq!(samples(&renamed(b"edts", b"free"))[1024..], samples(&fixture(FILE)));
}

#[test]
fn an_edit_may_cut_the_end() {
    assert_eq!(samples(&with(b"elst", 8, &500u32.to_be_bytes())), samples(&fixture(FILE))[..16000]);
}

#[test]
fn the_itunes_tag_tells_the_delay_and_the_length() {
    let whole = samples(&fixture(FILE));
    assert_eq!(samples(&with_itunes_length(148_000)), whole[2112 - 1024..][..148_000]);
    // A tag that was copied onto a longer or a shorter track is stale.
    for len in [4096, 200_000] {
        assert_eq!(samples(&with_itunes_length(len)), whole);
    }
}

fn with_itunes_length(len: u64) -> Vec<u8> {
    let file = renamed(b"udta", b"free");
    let text = boxed(
        b"data",
        format!("\0\0\0\x01\0\0\0\0 00000000 00000840 000001CA {len:016X} 00000000").as_bytes(),
    );
    let tags = boxed(b"ilst", &boxed(b"----", &[boxed(b"name", b"\0\0\0\0iTunSMPB"), text].concat()));
    let user_data = boxed(b"udta", &boxed(b"meta", &[vec![0; 4], tags].concat()));
    let movie = find(&file, b"moov") + 4;
    [&file[..movie - 8], &boxed(b"moov", &[&file[movie..], &user_data].concat())].concat()
}

#[test]
fn he_aac_is_refused_however_the_header_announces_it() {
    refused(&with_config(b"\x2B\x11\x88"), ErrorKind::WrongKind, "HE-AAC");
    refused(&with_config(b"\x13\x88\x56\xE5\xA0"), ErrorKind::WrongKind, "HE-AAC");
}

#[test]
fn he_aac_is_refused_when_only_the_packets_show_it() {
    let file = fixture(FILE);
    let (table, mut rest) = (find(&file, b"stsz") + 12, &file[find(&file, b"mdat") + 4..]);
    let packet =
        |at: usize| with_elements(rest.split_off(..number(&file, table + 4 + 4 * at)).unwrap(), &HIGH_BAND);
    let packets: Vec<_> = (0..number(&file, table)).map(packet).collect();
    let sizes = rows(&packets.iter().map(|packet| [packet.len() as u32]).collect::<Vec<_>>());
    let file =
        rewritten(&with_table(&file, b"stsz", &[vec![0; 4], sizes].concat()), &[b"mdat"], &packets.concat());
    refused(&file, ErrorKind::WrongKind, "HE-AAC");
}

#[test]
fn what_is_not_supported_is_named() {
    refused(&renamed(b"mp4a", b"samr"), ErrorKind::WrongKind, "AMR in M4A");
    refused(&renamed(b"soun", b"vide"), ErrorKind::WrongKind, "no audio track");
    refused(&with_config(b"\x12\xB0"), ErrorKind::WrongKind, "neither mono nor stereo");
    refused(&with_config(b"\x0A\x88"), ErrorKind::WrongKind, "object type 1");
}

#[test]
fn a_cut_file_is_refused_at_open() {
    refused(&fixture(FILE)[..5000], ErrorKind::Truncated, "inside its mdat box");
    refused(&fixture("stereo.m4a")[..3000], ErrorKind::Truncated, "of the 21 packets");
}

#[test]
fn a_false_duration_is_refused() {
    refused(&with(b"stts", 8, &9999u32.to_be_bytes()), ErrorKind::Malformed, "10000 packets, but has 148");
}

#[test]
fn false_counts_allocate_nothing() {
    refused(&with(b"stsz", 8, &[0xFF; 4]), ErrorKind::Malformed, "the stsz box is damaged");
    refused(&with(b"stsz", 7, &[9, 0xFF]), ErrorKind::Truncated, "packets");
    refused(&with(b"stsc", 12, &[0xFF; 4]), ErrorKind::Malformed, "the stsc box is damaged");
}

#[test]
fn a_missing_box_is_named() {
    refused(&renamed(b"stco", b"free"), ErrorKind::Malformed, "the stbl box has no stco box");
}

#[test]
fn packets_whose_times_overlap_or_leave_gaps_all_count() {
    let (file, whole) = (fixture(FILE), samples(&fixture(FILE)));
    // Joining gives the packets at each seam such times.
    for seam in [1, 30_000] {
        let joined = with_table(&file, b"stts", &rows(&[[50, 1024], [5, seam], [92, 1024], [1, 497]]));
        assert_eq!(samples(&with_edits(&joined, &[[0, 1024]])), whole);
        assert_eq!(samples(&with_edits(&joined, &[[100, 50 * 1024 + 5 * seam]])), whole[54 * 1024..][..3200]);
    }
}

#[test]
fn several_edits_follow_each_other() {
    let (file, whole) = (fixture(FILE), samples(&fixture(FILE)));
    let edited = with_edits(&file, &[[500, 101_024], [7, u32::MAX], [250, 1024]]);
    assert_eq!(samples(&edited), [&whole[100_000..116_000], &whole[..8000]].concat());
    assert_segments_equal_the_whole(&edited, 0.0);
    refused(&with_edits(&file, &[[4000, 0]; 3]), ErrorKind::WrongKind, "edits loop");
}

#[test]
fn a_lossless_track_keeps_a_last_packet_that_has_no_time() {
    let file = fixture("alac.m4a");
    let times = find(&file, b"stts") + 4;
    assert_eq!(samples(&patched(&file, times + 20, &[0; 4])), samples(&file));
}

#[test]
fn fragments_may_be_joined_tagged_or_picked_up_late() {
    let file = fixture("fragments.m4a");
    let whole = samples(&file);
    assert_eq!(samples(&file.repeat(2)).len(), 40 * 1024 + 1024 + whole.len());
    for tail in [id3v1(), vec![0; 100]] {
        assert_eq!(samples(&[file.clone(), tail].concat()), whole);
    }
    let first = find(&file, b"moof");
    let second = first + 4 + find(&file[first + 4..], b"moof");
    let late = samples(&[&file[..first - 4], &file[second - 4..]].concat());
    assert_eq!(late[1024..], whole[8 * 1024..]);
    refused(&[file, fixture("alac.m4a")].concat(), ErrorKind::WrongKind, "changes its codec");
}

#[test]
fn fragments_that_are_cut_are_refused() {
    let file = fixture("fragments.m4a");
    refused(&file[..file.len() / 2], ErrorKind::Truncated, "the file ends");
    refused(&file[..find(&file, b"mdat") - 4], ErrorKind::Truncated, "the last packet of a fragment");
    refused(&[file, vec![0; 5000]].concat(), ErrorKind::Malformed, "found zeros");
    // With an index of the fragments, no cut goes unseen.
    let file = fixture("dash.m4a");
    assert!((0..file.len()).all(|len| decode(&file[..len]).is_err()));
}
