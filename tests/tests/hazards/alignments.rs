//! Timed labels as aligners and corpora write them, and tables of their names.

use framefeed::ErrorKind;
use framefeed_mlf::StateList;
use framefeed_tests::{Folder, keys};

use super::{FEATURES, assert_says, classes, corpus, frames, only, skips, warnings};

/// A TextGrid in the short form, with these phones and a tier of words.
fn textgrid(phones: &[(f64, f64, &str)]) -> String {
    let (count, rows) =
        (phones.len(), phones.iter().map(|(start, end, name)| format!("{start}\n{end}\n\"{name}\"\n")));
    let head = "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n0\n1\n<exists>\n2\n";
    let words = "\"IntervalTier\"\n\"words\"\n0\n1\n1\n0\n1\n\"word\"\n";
    format!("{head}{words}\"IntervalTier\"\n\"phones\"\n0\n1\n{count}\n{}", rows.collect::<String>())
}

/// The utterances `d/u` and `d/v` of six frames each, and labels with these keys.
fn labelled(keys: &str, files: &[(&str, &str)]) -> Folder {
    let features = frames(&[("d/u", 6), ("d/v", 6)]);
    let common = [("x.ark", &*features), ("states", "sil\naa\nə\n")];
    corpus(&[FEATURES, &format!("{keys}, states = 'states'")], &[&common, files].concat())
}

#[test]
fn every_form_of_the_same_labels_reads_alike() {
    let grid = textgrid(&[(0.0, 0.02, "sil"), (0.02, 0.06, "ə")]);
    let forms = [
        ("format = 'textgrid', path = 'l', tier = 'phones'", "l/u.TextGrid", &*grid),
        ("format = 'ctm', path = 'l/all.ctm'", "l/all.ctm", "d/u 1 0.00 0.02 sil\nd/u 1 0.02 0.04 ə 0.9\n"),
        (
            "format = 'mlf', path = 'l/u.PHN', time_unit = 'samples', sample_rate = 16000",
            "l/u.PHN",
            "0 320 sil\n320 960 ə\n",
        ),
        (
            "format = 'mlf', path = 'l/*.txt', time_unit = 'seconds'",
            "l/u.txt",
            "0.000\t0.020\tsil\n0.020\t0.060\tə\n",
        ),
    ];
    for (keys, name, text) in forms {
        let utf16 =
            |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
        for saved in [
            text.into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            utf16(text.trim_end()),
        ] {
            let folder = labelled(keys, &[]);
            folder.write(name, saved);
            // The second round reads the index that the first has cached.
            for _ in 0..2 {
                assert_eq!(classes(&folder, &["index_cache='cache'"]), [0, 0, 2, 2, 2, 2], "{keys}");
            }
            let transcript =
                ["index_cache='cache'", "streams.y.ignore_times=true", "streams.y.reserve_blank=true"];
            assert_eq!(classes(&folder, &transcript), [1, 3], "{keys}");
        }
    }
}

#[test]
fn an_interval_without_a_label_needs_fill() {
    let grids =
        [textgrid(&[(0.0, 0.01, ""), (0.01, 0.04, "aa"), (0.04, 0.06, " ")]), textgrid(&[(0.0, 0.06, "ə")])];
    let folder = labelled(
        "format = 'textgrid', path = 'l', tier = 'phones'",
        &[("l/d/u.TextGrid", &grids[0]), ("l/d/v.textgrid", &grids[1])],
    );
    let parts = ["u.TextGrid, line 23", "from 0 to 0.01 seconds has no label", "`fill`"];
    assert_says(&only(skips(&folder, &[])), ErrorKind::UnknownLabel, &parts);
    assert_eq!(classes(&folder, &["streams.y.fill='sil'"]), [0, 1, 1, 1, 0, 0, 2, 2, 2, 2, 2, 2]);
    assert_eq!(classes(&folder, &["streams.y.ignore_times=true"]), [1, 2]);
}

#[test]
fn a_bad_utterance_costs_only_itself() {
    let grid = textgrid(&[(0.0, 0.06, "aa")]);
    let ctm = |first: &str| format!("{first}\nd/v 1 0 0.06 aa\nd/u 1 0.03 0.03 aa\n");
    let (grids, ctms, phones) = (
        "format = 'textgrid', path = '*.TextGrid', tier = 'phones'",
        "format = 'ctm', path = 'a.ctm'",
        "format = 'mlf', path = '*.phn'",
    );
    for (stream, files, part) in [
        (grids, vec![("u.TextGrid", &grid[..grid.len() - 6]), ("v.TextGrid", &grid)], "the file ends here"),
        (
            ctms,
            vec![("a.ctm", &*ctm("d/u 1 0 0.03 zz"))],
            "a.ctm, line 1: key \"d/u\": the label \"zz\" is not",
        ),
        (
            ctms,
            vec![("a.ctm", &*ctm("d/u 1 0 0.05 aa"))],
            "line 3: key \"d/u\": the label starts at frame 3, expected 5",
        ),
        (ctms, vec![("a.ctm", &*ctm("d/u 1 0 0.01 aa"))], "no label covers frames 1 to 2"),
        (ctms, vec![("a.ctm", &*ctm("d/u 1 0.02 -0.01 aa"))], "expected 0 ≤ start ≤ end"),
        (ctms, vec![("a.ctm", &*ctm("d/u 1 0 1e300 aa"))], "past the limit"),
        (phones, vec![("u.phn", "0 6"), ("v.phn", "0 6 aa")], "u.phn, line 1"),
        (phones, vec![("u.phn", ""), ("v.phn", "0 6 aa")], "has 0 frames"),
    ] {
        let folder = labelled(stream, &files);
        assert_eq!(keys(&folder.read(&[]).unwrap()), ["d/v"], "{part}");
        let skip = only(skips(&folder, &[]));
        assert!(skip.to_string().contains(part), "{skip}");
    }
}

#[test]
fn a_file_of_another_format_is_named() {
    let files = [
        ("u.TextGrid", &*textgrid(&[(0.0, 0.06, "aa")])),
        ("a.ctm", "d/u 1 0 0.06 aa\n"),
        ("a.mlf", "#!MLF!#\n"),
    ];
    for (stream, part) in [
        ("format = 'mlf', path = 'a.ctm'", "format = \"ctm\""),
        ("format = 'mlf', path = 'u.TextGrid'", "format = \"textgrid\""),
        ("format = 'ctm', path = 'a.mlf'", "format = \"mlf\""),
        ("format = 'mlf', path = 'states'", "expected an MLF's first line"),
        (
            "format = 'textgrid', path = 'u.TextGrid'",
            "`tier` must name one (the file has [\"words\", \"phones\"])",
        ),
    ] {
        let error = labelled(stream, &files).read(&[]).unwrap_err();
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
fn a_key_in_two_ctm_files_draws_a_warning() {
    let folder = labelled(
        "format = 'ctm', path = '*.ctm'",
        &[("a.ctm", "d/u 1 0 0.06 aa\n"), ("b.ctm", "\nd/u 1 0 0.06 sil\n")],
    );
    assert_says(&only(warnings(&folder, &[])), ErrorKind::RepeatedKey, &["b.ctm, line 2", "a.ctm, line 1"]);
    assert_eq!(classes(&folder, &[]), [1; 6]);
}

#[test]
fn one_file_for_two_speakers_is_refused_unless_that_is_meant() {
    let folder = labelled("format = 'mlf', path = '**/*.PHN'", &[("a/SA1.PHN", "0 6 aa\n")]);
    folder.write("x.ark", frames(&[("a/SA1", 6), ("b/SA1", 6)]));
    assert_says(
        &folder.read(&[]).unwrap_err(),
        ErrorKind::RepeatedKey,
        &["SA1.PHN", "\"a/SA1\"", "\"b/SA1\"", "shared_files"],
    );
    assert_eq!(classes(&folder, &["streams.y.shared_files=true"]), [1; 12]);
    folder.write("b/SA1.PHN", "0 6 sil\n");
    assert!(warnings(&folder, &[]).is_empty());
}

#[test]
fn a_label_from_audacity_may_end_in_a_number() {
    let files = [("u.txt", "0.00\t0.02\ttake 2\n0.02\t0.06\ttake 1\n"), ("states", "take 1\ntake 2\n")];
    let folder = labelled("format = 'mlf', path = 'u.txt', time_unit = 'seconds'", &files);
    assert_eq!(classes(&folder, &[]), [1, 1, 0, 0, 0, 0]);
}

#[test]
fn times_in_samples_need_their_rate() {
    let folder = labelled("format = 'mlf', path = 'u.phn'", &[("u.phn", "0 320 sil\n320 960 aa\n")]);
    assert_says(
        &folder.read(&[]).unwrap_err(),
        ErrorKind::LengthMismatch,
        &["\"samples\" with a sample_rate"],
    );
    assert!(!folder.read(&[]).unwrap_err().message().contains("upsample"));
    for half in ["streams.y.time_unit='samples'", "streams.y.sample_rate=16000"] {
        assert_says(&folder.read(&[half]).unwrap_err(), ErrorKind::Config, &["sample_rate", "\"samples\""]);
    }
}

#[test]
fn a_state_list_may_be_a_table_of_names_and_ids() {
    let folder = labelled("format = 'mlf', path = 'u.lab'", &[("u.lab", "0 2 sil\n2 6 aa\n")]);
    folder.write("states", "aa\t2\r\n<eps> 0\nsil  1\nsp 1\n");
    assert_eq!(classes(&folder, &[]), [1, 1, 2, 2, 2, 2]);
    let table = StateList::open(folder.path("states")).unwrap();
    assert_eq!(
        (table.len(), table.name(1), table.name(3), table.class(b"sp")),
        (3, Some(&b"sil"[..]), None, Some(1))
    );

    for (text, cause) in [
        ("sil 0\naa\n", "but line 2 is \"aa\""),
        ("sil 0\naa 1\nsil 2\n", "\"sil\" is listed twice"),
        ("sil 9\naa 4\n", "may be counts"),
        ("sil 1\naa 1\n", "may be counts"),
    ] {
        folder.write("states", text);
        assert_says(&folder.read(&[]).unwrap_err(), ErrorKind::UnknownLabel, &[cause]);
        assert_says(&folder.read(&["streams.y.fill='sil'"]).unwrap_err(), ErrorKind::Config, &[cause]);
    }
}

#[test]
fn names_that_end_in_a_number_keep_their_classes() {
    let list = |text: &str| StateList::parse(text.as_bytes()).unwrap();
    assert_eq!(list("speaker 1\nspeaker 2\n").class(b"speaker 2"), Some(1));
    assert_eq!(list("room 1\nhall 2\n").class(b"hall 2"), Some(1));
    assert_eq!(list("music 0\nspeech 1\n").class(b"speech 1"), Some(1));
    assert_eq!(list("\"music 1\"\n\"speech 0\"\n").class(b"speech 0"), Some(1));
}
