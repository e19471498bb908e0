use framefeed_core::{ByteOrder, ErrorKind};
use framefeed_io::Deserializer;
use framefeed_io::Vectors;
use framefeed_io::files::IndexCache;
use framefeed_kaldi::KaldiDeserializer;

use crate::fixtures::*;

#[test]
fn reads_every_encoding_from_one_archive() {
    let folder = Folder::new();
    let percentiles = [0u16, 64, 192, 255].map(u16::to_le_bytes).concat();
    let by_column = [&percentiles[..], &percentiles, &[1, 100, 2, 255]].concat();
    let entries = [
        matrix("fm", 2, &[1.0, 2.0, 100.0, 255.0]),
        binary("dm", "DM ", &[2, 2], &doubles(&[1.0, 2.0, 100.0, 255.0])),
        b"text  [\n  1 2 \n  1e2 255.0 ]\n".to_vec(),
        compressed("cm", "CM ", [0.0, 65535.0], [2, 2], &by_column),
        compressed("cm2", "CM2 ", [1.0, 65535.0], [2, 2], &[0, 0, 1, 0, 99, 0, 254, 0]),
        compressed("cm3", "CM3 ", [1.0, 255.0], [2, 2], &[0, 1, 99, 254]),
    ];
    folder.write("all.ark", entries.concat());
    folder.write("all.ark.gz", gzip(&entries.concat()));
    for name in ["all.ark", "all.ark.gz"] {
        let features = folder.open(name).unwrap();
        assert_eq!(values(&features), [[1.0, 2.0, 100.0, 255.0]; 6]);
        assert_eq!(features.read(0).unwrap().f32_order(), Some(ByteOrder::Little));
    }

    let mut offset = 0;
    let script = entries.iter().enumerate().map(|(number, entry)| {
        let start = offset + entry.iter().position(|&byte| byte == b' ').unwrap() + 1;
        offset += entry.len();
        format!("r{number} all.ark:{start}[1:1,1:1]\n")
    });
    folder.write("corner.scp", script.collect::<String>());
    assert_eq!(values(&folder.open("corner.scp").unwrap()), [[255.0]; 6]);
}

#[test]
fn prefixes_lists_and_globs_name_the_files() {
    let folder = Folder::new();
    folder.write("raw.1.ark", matrix("a", 1, &[1.0]));
    folder.write("raw.2.ark", matrix("b", 1, &[2.0]));
    folder.write("odd.scp", matrix("a", 1, &[1.0]));
    folder.write("list.txt", "a raw.1.ark:2\nb raw.2.ark:2\n");
    let mut both = folder.options("ark:odd.scp");
    both.files.paths.push("raw.2.ark".into());
    for options in ["raw.*.ark", "ark,s,cs:raw.?.ark", "scp:list.txt"].map(|path| folder.options(path)) {
        assert_eq!(values(&KaldiDeserializer::open("x", &options).unwrap()), [[1.0], [2.0]]);
    }
    assert_eq!(values(&KaldiDeserializer::open("x", &both).unwrap()), [[1.0], [2.0]]);
}

#[test]
fn untidy_text_reads_as_clean_text_does() {
    let folder = Folder::new();
    let clean = "a  [\n  1 2 \n  3 4 ]\nb  [\n  5 6 ]\n";
    let utf16 = format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(' ', "\t"),
        clean.replace('\n', "  \n\n"),
        clean.trim_end().to_owned(),
        format!("\u{FEFF}{}", clean.replace("b ", "\u{FEFF}b ")),
        "a [1 2\n3 4]\n   b\n[\n+5 6.\n]".to_owned(),
    ];
    for variant in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        folder.write("untidy.ark", &variant);
        let features = folder.open("untidy.ark").unwrap();
        assert_eq!(values(&features), [&[1.0, 2.0, 3.0, 4.0][..], &[5.0, 6.0]]);
        assert_eq!([b"a", b"b"].map(|key| features.find(key)), [Some(0), Some(1)]);
    }
}

#[test]
fn untidy_scripts_read_as_clean_ones_do() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path().join("my feats")).unwrap();
    folder.write("my feats/a[1].ark", matrix("a", 1, &[1.0, 2.0]));
    folder.write("my feats/one.mat", &matrix("", 1, &[3.0])[1..]);
    let script = b"\xEF\xBB\xBFa.b\t C:\\old\\a[1].ark:2 [ 1 : 1 ] \r\n\r\n  caf\xE9   ./my feats/one.mat";
    folder.write("untidy.scp", script);
    let mut options = folder.options("untidy.scp");
    options.files.replace_prefix = Some(("C:/old".into(), "my feats".into()));
    let features = KaldiDeserializer::open("x", &options).unwrap();
    assert_eq!(values(&features), [[2.0], [3.0]]);
    assert_eq!([features.find(b"a.b"), features.find(b"caf\xE9")], [Some(0), Some(1)]);
}

#[test]
fn rows_may_end_three_late_but_columns_may_not() {
    let folder = Folder::new();
    folder.write("a.ark", matrix("a", 1, &[1.0, 2.0, 3.0]));
    let ranges = [("late", "1:5"), ("later", "1:6"), ("after", "3:3"), ("wide", ":,0:1"), ("all", ":,:")];
    folder.write("a.scp", ranges.map(|(key, range)| format!("{key} a.ark:2[{range}]\n")).concat());
    let features = folder.open("a.scp").unwrap();
    assert_eq!(values(&features), [&[2.0, 3.0][..], &[1.0, 2.0, 3.0]]);
    assert_says(
        features.index().unwrap().warnings()[0].clone(),
        ErrorKind::Range,
        &["late", "line 1", "cut"],
    );
    assert_says(fault(&features, "later"), ErrorKind::Range, &["rows 1 to 6", "3 × 1", "a.ark", "line 2"]);
    assert_says(fault(&features, "after"), ErrorKind::Range, &["rows 3 to 3"]);
    assert_says(fault(&features, "wide"), ErrorKind::Range, &["columns 0 to 1"]);
}

#[test]
fn vectors_are_read_only_on_request() {
    let folder = Folder::new();
    let (fv, dv) =
        (binary("f", "FV ", &[2], &floats(&[1.0, 2.0])), binary("d", "DV ", &[2], &doubles(&[1.0, 2.0])));
    folder.write("v.ark", [&fv[..], &dv, b"t  [ 1 2 ]\n"].concat());
    assert_says(folder.open("v.ark").err(), ErrorKind::WrongKind, &["vector of 2", "a matrix", "broadcast"]);
    for (vectors, frames) in [(Vectors::OneSample, 1), (Vectors::OneValueAFrame, 2)] {
        let features = KaldiDeserializer::open("x", &folder.options("v.ark").vectors(vectors)).unwrap();
        assert_eq!(values(&features), [[1.0, 2.0]; 3]);
        assert_eq!(
            (features.index().unwrap().lengths(1)[0], features.read(1).unwrap().len()),
            (frames, frames as usize)
        );
    }
}

#[test]
fn text_keeps_double_precision_on_request() {
    let folder = Folder::new();
    folder.write("a.ark", "a [\n 0.1 ]");
    let features = KaldiDeserializer::open("x", &folder.options("a.ark").text_as_f64(true)).unwrap();
    assert_eq!(features.read(0).unwrap().to_vec_f64(), [0.1]);
}

#[test]
fn the_first_entry_of_a_key_counts() {
    let folder = Folder::new();
    folder.write("a.ark", [matrix("a", 1, &[1.0]), matrix("a", 1, &[2.0])].concat());
    let features = folder.open("a.ark").unwrap();
    assert_eq!(values(&features), [[1.0]]);
    assert_says(features.index().unwrap().warnings()[0].clone(), ErrorKind::RepeatedKey, &["offset 23"]);
}

#[test]
fn a_cached_index_serves_until_a_file_changes() {
    let folder = Folder::new();
    folder.write("a.scp", "a a.gz:2\n");
    let mut options = folder.options("a.scp");
    options.files.io = IndexCache::new(folder.path().join("cache")).into();
    for stored in [&[1.0][..], &[2.0, 3.0]] {
        folder.write("a.gz", gzip(&matrix("a", 1, stored)));
        for _ in 0..2 {
            assert_eq!(values(&KaldiDeserializer::open("x", &options).unwrap()), [stored]);
        }
        assert_eq!(
            std::fs::read_dir(folder.path().join("cache")).unwrap().count(),
            2,
            "an entry and the lock"
        );
    }
}
