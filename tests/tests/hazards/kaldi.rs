//! Stale scripts, cut alignments and odd statistics.

use framefeed::ErrorKind;
use framefeed_tests::*;

use super::{assert_says, corpus, only, warnings};

const ALIGNMENTS: &str = "format='kaldi-alignment', dim=2000, path='s.scp'";

fn script_over(archive: &str, script: &str) -> Folder {
    corpus(&["format='kaldi', path='s.scp'"], &[("a.ark", archive), ("s.scp", script)])
}

#[test]
fn a_script_over_a_rewritten_archive_loses_the_entries_that_moved() {
    let folder = script_over("u1 [\n1 ]\nu3 [\n3 ]\nu2 [\n2 ]\n", "u1 a.ark:3\nu2 a.ark:12\nu3 a.ark:21\n");
    assert_eq!(values(&folder.read(&[]).unwrap(), 0), [1.0]);
    let error = folder.read(&["strict=true"]).unwrap_err();
    assert_says(&error, ErrorKind::Malformed, &["key \"u2\"", "has the key \"u3\"", "s.scp, line 2", ": 2;"]);

    let files = [("a.ark", "u1 5 5 5 5 \nu2 6 \n"), ("s.scp", "u1 a.ark:3\nu2 a.ark:9\n")];
    let error = corpus(&[ALIGNMENTS], &files).read(&["strict=true"]).unwrap_err();
    assert_says(&error, ErrorKind::Malformed, &["key \"u2\"", "inside the entry \"u1\""]);
}

#[test]
fn keys_that_a_script_renames_are_read() {
    let archive = "u1 [\n1 ]\nu2 [\n2 ]\n";
    let folder =
        script_over(archive, "sp0.9-u1 a.ark:3\nu2 a.ark:12\nagain a.ark:12\nu1-0-100 a.ark:3[0:0]\n");
    assert_eq!(values(&folder.read(&["strict=true"]).unwrap(), 0), [1.0, 2.0, 2.0, 1.0]);
    assert!(warnings(&folder, &[]).is_empty());

    let renumbered = script_over(archive, "u1 a.ark:3\nu2 a.ark:12\nu3 b.ark:3\nu4 b.ark:12\n");
    renumbered.write("b.ark", "u1 [\n3 ]\nu2 [\n4 ]\n");
    assert_eq!(values(&renumbered.read(&["strict=true"]).unwrap(), 0), [1.0, 2.0, 3.0, 4.0]);
    let words = ["has the key \"u1\"", "renamed_keys", "entries: 2"];
    assert_says(&only(warnings(&renumbered, &[])), ErrorKind::Malformed, &words);

    let divided_anew = script_over(archive, "u1 a.ark:3\nu7 b.ark:3\nu8 b.ark:14\n");
    divided_anew.write("b.ark", "u3 [\n3 ]\nu4 [\n4 ]\n");
    assert_eq!(keys(&divided_anew.read(&[]).unwrap()), ["u1"]);

    let (paired, meant) =
        (script_over(archive, "u2 a.ark:3\nu1 a.ark:12\n"), ["streams.x.renamed_keys=true"]);
    assert_eq!(values(&paired.read(&meant).unwrap(), 0), [1.0, 2.0]);
    assert!(warnings(&paired, &meant).is_empty() && paired.read(&[]).is_err());
}

#[test]
fn other_texts_that_stop_in_a_number_draw_a_warning() {
    let files = [("a", "u 1 2 \n"), ("map", "1 10\n2 1"), ("c", "|x 0.25\n|x 0.7")];
    for (keys, file) in
        [("format='kaldi-alignment', path='a', map='map'", "map"), ("format='ctf', path='c', dim=1", "c")]
    {
        let warning = only(warnings(&corpus(&[keys], &files), &[]));
        assert_says(&warning, ErrorKind::Ambiguous, &[&format!("/{file}: "), "no line end"]);
    }
}

#[test]
fn a_text_alignment_that_is_cut_in_a_number_is_not_read() {
    let files = [("a.ark", "u0 1 2 3 \nu1 1234 1234 12"), ("s.scp", "u0 a.ark:3\nu1 a.ark:13\n")];
    let folder = corpus(&[ALIGNMENTS], &files);
    for path in ["streams.x.path=a.ark", "streams.x.path=s.scp"] {
        assert_eq!(keys(&folder.read(&[path]).unwrap()), ["u0"]);
        assert_says(
            &folder.read(&[path, "strict=true"]).unwrap_err(),
            ErrorKind::Truncated,
            &["\"u1\"", "cut"],
        );
    }
    folder.write("a.ark", "u0 1 2 34\nu1 1234 1234 12");
    assert_eq!(keys(&folder.read(&["strict=true"]).unwrap()), ["u0", "u1"]);
    assert_says(&only(warnings(&folder, &[])), ErrorKind::Ambiguous, &["\"u1\"", "no line end"]);
    folder.write(
        "a.ark",
        "\u{FEFF}u0 1 2 34\nu1 1234 1234 12".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_says(&only(warnings(&folder, &[])), ErrorKind::Ambiguous, &["\"u1\"", "no line end"]);
}

#[test]
fn phones_with_lengths_are_named() {
    let binary = "u \0B\x04\x02\0\0\0\x04\x01\0\0\0\x04\x02\0\0\0\x04\x05\0\0\0\x04\x04\0\0\0";
    for archive in [binary, &format!("{binary}v{}", &binary[1..]), "u 1 2 ; 5 4 \n"] {
        let error = corpus(&["format='kaldi-alignment', path='a'"], &[("a", archive)]).read(&[]).unwrap_err();
        assert_says(&error, ErrorKind::WrongKind, &["pairs", "--per-frame"]);
    }
}

fn normalized_by(statistics: &str) -> Folder {
    corpus(&["format='kaldi', path='a', normalize={stats='s'}"], &[("a", "u [\n5 7 ]\n"), ("s", statistics)])
}

#[test]
fn statistics_of_one_row_give_a_mean_and_no_variance() {
    for statistics in [" [\n 2 4 2 ]\n", " [ 2 4 2 ]\n", "global [\n 2 4 2 ]\n"] {
        let folder = normalized_by(statistics);
        assert_eq!(values(&folder.read(&["streams.x.normalize.variance=false"]).unwrap(), 0), [4.0, 5.0]);
        assert_says(&folder.read(&[]).unwrap_err(), ErrorKind::WrongKind, &["one row", "variance = false"]);
    }
}

#[test]
fn statistics_beyond_f32_are_refused() {
    let json = |mean: &str, variance: &str| {
        let stream = format!(r#"{{"kind":"dense","samples":2,"mean":[0,{mean}],"variance":[1,{variance}]}}"#);
        format!(r#"{{"format":"framefeed-stats","version":1,"streams":{{"x":{stream}}}}}"#)
    };
    let kaldi = [" [\n 0 1e300 1\n 1 1 0 ]\n".into(), " [\n 0 0 1\n 1 1e300 0 ]\n".into()];
    for statistics in [json("1e300", "1"), json("0", "1e300"), json("1e38", "1e-10"), json("0", "-1")]
        .into_iter()
        .chain(kaldi)
    {
        assert_says(
            &normalized_by(&statistics).read(&[]).unwrap_err(),
            ErrorKind::NotFinite,
            &["s: ", "column 1"],
        );
    }
    assert_eq!(values(&normalized_by(&json("3", "4")).read(&[]).unwrap(), 0), [5.0, 2.0]);
}
