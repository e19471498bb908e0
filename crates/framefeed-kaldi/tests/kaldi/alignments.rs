use framefeed_core::ErrorKind;
use framefeed_io::Deserializer;
use framefeed_io::files::InputFiles;
use framefeed_kaldi::{AlignmentDeserializer, AlignmentOptions};

use crate::fixtures::*;

fn options(folder: &Folder, bytes: impl AsRef<[u8]>) -> AlignmentOptions {
    AlignmentOptions::default().files(InputFiles::new(folder.path(), folder.write("ali", bytes)))
}

#[test]
fn reads_binary_text_and_gzip() {
    let folder = Folder::new();
    let stored = [binary("a", "", &[2, 5, 7], &[]), binary("b", "", &[1, 0], &[])];
    let members = stored.each_ref().map(|entry| gzip(entry)).concat();
    for bytes in
        [&stored.concat()[..], &members, b"a 5 7 \nb 0 \n", b"a\t5  7\r\n\r\nb 0", b"a [ 5 7 ]\nb [ 0 ]"]
    {
        let labels = AlignmentDeserializer::open("x", &options(&folder, bytes)).unwrap();
        assert_eq!([0, 1].map(|sequence| labels.read(sequence).unwrap().to_vec()), [&[5, 7][..], &[0]]);
        assert_eq!(labels.streams()[0].dim(), 8);
    }
}

#[test]
fn reads_a_gzipped_archive_too_large_for_the_heap() {
    let folder = Folder::new();
    let text: String = (0..300).map(|key| format!("k{key}{}\n", format!(" {key}").repeat(1000))).collect();
    let labels = AlignmentDeserializer::open("x", &options(&folder, gzip(text.as_bytes()))).unwrap();
    assert_eq!(labels.read(299).unwrap().to_vec(), [299; 1000]);
}

#[test]
fn a_map_turns_ids_into_classes() {
    let folder = Folder::new();
    folder.write("map", "\u{FEFF}1 0\r\n2\t0\n\n3 70000\n4 70001");
    let labels = AlignmentDeserializer::open("x", &options(&folder, "a 1 3 2\nb 1 9\n").map("map")).unwrap();
    assert_eq!((labels.read(0).unwrap().to_vec(), labels.streams()[0].dim()), (vec![0, 70000, 0], 70002));
    assert_says(fault(&labels, "b"), ErrorKind::UnknownLabel, &["frame 1", "id 9", "`map`"]);
}

#[test]
fn a_bad_map_is_an_error() {
    let folder = Folder::new();
    for (map, kind) in [
        ("1 0\n2\n", ErrorKind::Malformed),
        ("1 0\n1 1\n", ErrorKind::RepeatedKey),
        ("1 0\n4000000000 1\n", ErrorKind::Limit),
    ] {
        let options = options(&folder, "a 1\n").map(folder.write("map", map));
        assert_says(AlignmentDeserializer::open("x", &options).err(), kind, &["map, line 2"]);
    }
}

#[test]
fn a_class_beyond_dim_is_an_error_that_mentions_transition_ids() {
    let folder = Folder::new();
    let opened = AlignmentDeserializer::open("x", &options(&folder, "a 1\nb 4\n").dim(4));
    assert_says(opened.err(), ErrorKind::Dimension, &["key \"b\"", "class id 4", "transition ids"]);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let folder = Folder::new();
    let text = "a 1\nword sil 1\nminus 1 -1\nhalf 1 0.5\nnone \nz 2\n";
    let labels = AlignmentDeserializer::open("x", &options(&folder, text).dim(3)).unwrap();
    assert_says(fault(&labels, "word"), ErrorKind::Malformed, &["\"sil\""]);
    assert_says(fault(&labels, "minus"), ErrorKind::UnknownLabel, &["-1"]);
    assert_says(fault(&labels, "half"), ErrorKind::Malformed, &["frame 1", "0.5"]);
    assert_says(fault(&labels, "none"), ErrorKind::Empty, &["empty"]);
    assert_eq!(labels.read(5).unwrap().to_vec(), [2]);
}

#[test]
fn features_are_no_alignment() {
    let folder = Folder::new();
    let opened = AlignmentDeserializer::open("x", &options(&folder, matrix("a", 1, &[1.0])));
    assert_says(opened.err(), ErrorKind::WrongKind, &["float matrix of 1 × 1", "an alignment"]);
}
