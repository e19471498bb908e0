//! Labels whose names or times could be taken for others.

use framefeed::{Error, ErrorKind};
use framefeed_mlf::Vocabulary;
use framefeed_tests::*;

use super::{assert_says, corpus, only, warnings};

const FILL: &str = "streams.y.fill=a";

/// The utterance `u` of so many frames, with these labels and the states `a` and `b`.
fn labelled(frames: usize, labels: &str) -> Folder {
    let streams = ["format='htk', path='u.mfc'", "format='mlf', path='u.lab', states='states'"];
    let folder = corpus(&streams, &[("u.lab", labels), ("states", "a\nb\n")]);
    folder.features("u.mfc", 1, "USER", &vec![0.0; frames]);
    folder
}

fn ids(folder: &Folder, settings: &[&str]) -> Vec<u32> {
    let batch = folder.builder(settings).unwrap().open().unwrap().next().unwrap().unwrap();
    batch.streams().last().unwrap().class_ids().unwrap().to_vec()
}

/// Writes the state list of `u.lab`, and gives the warnings.
fn make_states(folder: &Folder) -> Vec<Error> {
    let mut vocabulary = Vocabulary::default();
    vocabulary.add(&folder.path("u.lab")).unwrap();
    folder.write(
        "states",
        vocabulary.lines().into_iter().map(|(line, _)| line).collect::<Vec<_>>().join(&b'\n'),
    );
    vocabulary.warnings().collect()
}

#[test]
fn times_in_samples_or_seconds_are_not_left_to_fill() {
    let short = labelled(10, "0 480 a\n480 1600 b\n");
    assert_says(&short.read(&[FILL]).unwrap_err(), ErrorKind::LengthMismatch, &["1600 frames", "samples"]);
    let error = short.read(&[FILL, "streams.y.time_unit='100ns'"]).unwrap_err();
    assert_says(&error, ErrorKind::Ambiguous, &["u.lab", "0 of 10", "shorter than a frame", "time_unit"]);

    let long = labelled(500, "0 8000 a\n8000 80000 b\n");
    assert_says(
        &long.read(&[FILL]).unwrap_err(),
        ErrorKind::Ambiguous,
        &["1 of 500 frames", "100 ns", "samples"],
    );
    let many = labelled(500, "0 800 b\n800 8000 a\n8000 80000 b\n");
    let error = many.read(&[FILL, "streams.y.time_unit='100ns'"]).unwrap_err();
    assert_says(&error, ErrorKind::Ambiguous, &["were dropped"]);

    let seconds = labelled(300, "0 1 a\n1 3 b\n");
    assert_says(&seconds.read(&[FILL]).unwrap_err(), ErrorKind::Ambiguous, &["3 of 300", "\"seconds\""]);
    assert_eq!(ids(&seconds, &[FILL, "streams.y.time_unit=seconds"]), [vec![0; 100], vec![1; 200]].concat());
}

#[test]
fn labels_of_an_early_event_are_read_with_a_warning_until_the_unit_is_set() {
    let folder = labelled(10, "100000 300000 b\n");
    assert_eq!(ids(&folder, &[FILL, "strict=true"]), [0, 1, 1, 0, 0, 0, 0, 0, 0, 0]);
    assert_says(&only(warnings(&folder, &[FILL])), ErrorKind::Ambiguous, &["3 of 10 frames", "time_unit"]);
    assert!(warnings(&folder, &[FILL, "streams.y.time_unit='100ns'"]).is_empty());
    assert_eq!(ids(&labelled(100, "0 1 b\n"), &[FILL, "streams.y.time_unit=frames"])[..2], [1, 0]);
}

#[test]
fn a_few_utterances_with_a_tiny_event_or_an_empty_file_are_read_with_a_warning() {
    let folder = labelled(2, "100000 140000 b\n");
    for (name, labels) in [("v", "0 200000 b\n"), ("w", "")] {
        folder.features(&format!("{name}.mfc"), 1, "USER", &[0.0; 2]);
        folder.write(&format!("{name}.lab"), labels);
    }
    let settings = [
        FILL,
        "streams.x.path='*.mfc'",
        "streams.y.path='*.lab'",
        "streams.y.time_unit='100ns'",
        "strict=true",
    ];
    assert_eq!(ids(&folder, &settings), [0, 0, 1, 1, 0, 0]);
    let [empty, tiny] = warnings(&folder, &settings).try_into().unwrap();
    assert_says(&empty, ErrorKind::Ambiguous, &["w.lab", "is empty"]);
    assert_says(&tiny, ErrorKind::LengthMismatch, &["u.lab", "were dropped"]);
}

#[test]
fn a_guess_that_drops_most_labels_is_named() {
    let folder = labelled(1, "0 100 b\n100 200 b\n200 100000 a\n");
    assert_says(&only(warnings(&folder, &[])), ErrorKind::Ambiguous, &["u.lab, line 1", "dropped"]);
}

#[test]
fn times_that_are_all_zero_point_to_ignore_times() {
    let folder = labelled(6, "0 0 a\n0 0 b\n");
    for (settings, kind) in [(&[][..], ErrorKind::LengthMismatch), (&[FILL], ErrorKind::Ambiguous)] {
        assert_says(&folder.read(settings).unwrap_err(), kind, &["ignore_times"]);
    }
    assert_eq!(ids(&folder, &["streams.y.ignore_times=true"]), [0, 1]);
}

#[test]
fn a_name_with_a_space_after_a_tab_is_kept_whole_or_warned_of() {
    let audacity = labelled(3, "0.000000\t0.010000\tcar horn\n0.010000\t0.030000\tcar door\n");
    assert!(make_states(&audacity).is_empty());
    assert_eq!(ids(&audacity, &["streams.y.time_unit=seconds"]), [1, 0, 0]);

    // The blank lines let the first lines take the short cut for plain ones.
    let whole_times =
        labelled(3, &format!("0\t100000\tcar horn\n100000\t300000\tcar door{}", "\n".repeat(200)));
    assert_says(&only(make_states(&whole_times)), ErrorKind::Ambiguous, &["line 1", "first word"]);
    assert_says(&only(warnings(&whole_times, &[])), ErrorKind::Ambiguous, &["line 1", "first word"]);
    whole_times.write("states", "car\ncar door\ncar horn\n");
    assert_eq!(ids(&whole_times, &[]), [2, 1, 1]);

    for htk in ["0 100000 a word\n", "0\t100000\ta -1.5 word\n", "0\t100000\ta\tword\n"] {
        assert!(warnings(&labelled(1, htk), &[]).is_empty(), "{htk}");
    }
}

#[test]
fn names_that_differ_by_a_backslash_are_two_classes() {
    let folder = labelled(4, &format!("0 1 r\\`\n1 2 r`\n2 3 \\'em\n3 4 'em{}", "\n".repeat(200)));
    assert!(make_states(&folder).is_empty());
    assert_eq!(ids(&folder, &[]), [1, 2, 0, 0]);
    assert!(warnings(&folder, &[]).is_empty());
    for (states, line) in [("'em\nr`", "line 1"), ("'em\nr\\`", "line 2")] {
        folder.write("states", states);
        assert_says(&only(warnings(&folder, &[])), ErrorKind::Ambiguous, &[line, "backslash"]);
    }
}

#[test]
fn a_festival_file_is_refused_by_name() {
    for header in ["", "separator ;\nnfields 1\n"] {
        let folder = labelled(10, &format!("{header}#\n0.030 125 a\n0.100 125 b\n"));
        let read = folder.read(&["streams.y.ignore_times=true"]).unwrap_err();
        for error in [read, Vocabulary::default().add(&folder.path("u.lab")).unwrap_err()] {
            assert_says(&error, ErrorKind::WrongKind, &["u.lab", "Festival"]);
        }
    }
    let entry = corpus(&[], &[("t.mlf", "\"u.lab\"\n#\n0.030 125 a\n.\n")]);
    let mut vocabulary = Vocabulary::default();
    vocabulary.add(&entry.path("t.mlf")).unwrap();
    assert_says(&only(vocabulary.warnings().collect()), ErrorKind::Malformed, &["line 2", "Festival"]);

    let transcript = labelled(10, "a\n#\nb\n");
    transcript.write("states", "a\nb\n#\n");
    assert_eq!(ids(&transcript, &[]), [0, 2, 1]);
}

#[test]
fn a_dot_that_ends_an_entry_early_or_is_missing_is_warned_of() {
    let of = |entries: &str| {
        let files = [("t.mlf", &*format!("#!MLF!#\n{entries}")), ("states", "hello\nworld\n.\n")];
        corpus(&["format='mlf', path='t.mlf', states='states'"], &files)
    };
    for (entries, kind, words) in [
        ("\"*/u.lab\"\nhello\n.\nworld\n.\n", ErrorKind::Malformed, ["line 5", "another entry"]),
        ("u.lab\nhello\n.\nworld\nhello\n.\n", ErrorKind::Malformed, ["line 5", "another entry"]),
        ("u\nhello\n.\nworld\n.\n", ErrorKind::Ambiguous, ["line 5", "another entry"]),
        ("\"*/u.lab\"\nhello\n.\n.\n", ErrorKind::Ambiguous, ["line 5", "this dot"]),
        ("\"*/u.lab\"\nhello\n", ErrorKind::Ambiguous, ["line 3", "cut short"]),
    ] {
        assert_says(&only(warnings(&of(entries), &[])), kind, &words);
    }
    for (entries, expected) in
        [("u.lab\nhello\n\".\"\nworld\n.\n", &[0, 2, 1][..]), ("u\nhello\n.\nv\nworld\n.\n", &[0, 1])]
    {
        assert!(warnings(&of(entries), &[]).is_empty());
        assert_eq!(ids(&of(entries), &[]), expected);
    }
}
