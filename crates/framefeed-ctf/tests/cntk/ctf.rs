//! CTF: clean, untidy and malformed files.

use std::fmt::Write;

use crate::common::{Streams, read_all, read_good, seeded};
use framefeed_core::{Dtype, Error, ErrorKind, Place, Result};
use framefeed_ctf::{CtfDeserializer, CtfOptions, CtfStream, CtfSummary};
use framefeed_io::Deserializer;
use framefeed_io::files::IndexCache;
use framefeed_io::files::InputFiles;
use proptest::prelude::*;
use tempfile::TempDir;

const CLEAN: &str = "0 |a 1 2 |b 3:1 1:2\n0 |a 3 4\n0 |a 5 6.5\n1 |b |a -7 8\n";

fn streams() -> [CtfStream; 2] {
    [CtfStream::dense("features", 2).field("a"), CtfStream::sparse("b", 4)]
}

fn save(text: impl AsRef<[u8]>) -> (TempDir, CtfOptions) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("data.ctf"), text).unwrap();
    let options = CtfOptions::new(InputFiles::new(folder.path(), "data.ctf"));
    (folder, options)
}

/// Reads both ways: from the values kept at open, and by parsing again.
fn read_as(text: impl AsRef<[u8]>, streams: &[CtfStream]) -> Result<Vec<(String, Result<Streams>)>> {
    let (_folder, options) = save(text);
    let kept = read_all(CtfDeserializer::open(streams, &options)?);
    let again = read_all(CtfDeserializer::open(streams, &options.keep_bytes(0))?);
    assert_eq!(format!("{kept:?}"), format!("{again:?}"));
    Ok(kept)
}

fn read(text: impl AsRef<[u8]>) -> Vec<(String, Streams)> {
    read_as(text, &streams()).unwrap().into_iter().map(|(key, streams)| (key, streams.unwrap())).collect()
}

fn keys(text: &str) -> Vec<String> {
    read(text).into_iter().map(|(key, _)| key).collect()
}

fn warnings(text: &str) -> Vec<Error> {
    let (_folder, options) = save(text);
    CtfDeserializer::open(&streams(), &options).unwrap().index().unwrap().warnings().to_vec()
}

#[test]
fn streams_of_unequal_length() {
    let first = vec![vec![vec![1.0, 2.0], vec![3.0, 4.0], vec![5.0, 6.5]], vec![vec![0.0, 2.0, 0.0, 1.0]]];
    let second = vec![vec![vec![-7.0, 8.0]], vec![vec![0.0; 4]]];
    assert_eq!(read(CLEAN), [("0".into(), first), ("1".into(), second)]);
}

#[test]
fn untidy_files_read_as_clean_ones() {
    let utf16 =
        [0xFEFF].into_iter().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(read(utf16), read(CLEAN));
    for (name, text) in [
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("byte order marks", format!("\u{FEFF}{}", CLEAN.replace("\n1", "\n\u{FEFF}1"))),
        ("tabs", CLEAN.replace(' ', "\t")),
        ("aligned columns", CLEAN.replace(' ', "    ").replace('\n', " \t\n  ")),
        ("no space before a bar", CLEAN.replace(" |", "|")),
        ("blank lines", format!("\n \n{}", CLEAN.replace('\n', "\n\n"))),
        ("no final newline", CLEAN.trim_end().into()),
        ("ids left out", CLEAN.replace("\n0", "\n")),
        ("comment lines", format!("|# top\n{}", CLEAN.replace('\n', "\n|# a |# b\n"))),
        ("comments in lines", CLEAN.replace("|a", "|# 1 2 |# 3 |a")),
        ("other fields", CLEAN.replace("|a", "|ab any thing |a")),
        (
            "other spellings",
            CLEAN.replace("6.5", "+.65E+001").replace("3 4", "3. 004").replace("1:2", "1:1 1:1.0"),
        ),
    ] {
        assert_eq!(read(text), read(CLEAN), "{name}");
    }
}

#[test]
fn ids_need_not_be_numbers() {
    assert_eq!(keys("RIFF/u.1 |a 1 2 |b\nRIFF/u.1 |a 1 2\nv|a 1 2 |b\n"), ["RIFF/u.1", "v"]);
}

#[test]
fn without_ids_each_line_is_a_sequence() {
    let text = "|a 1 2 |b\n\n|# none\n|a 1 2 |b\n9 |a 1 2 |b\n9 |a 1 2 |b\n";
    assert_eq!(keys(text), ["0", "1", "2", "3"]);
    let [warning] = &warnings(text)[..] else { panic!("expected one warning") };
    assert_eq!(warning.location().unwrap().place, Place::Line(5));
    assert!(warning.message().contains("ignored"));
}

#[test]
fn ids_can_be_skipped() {
    let (_folder, options) = save(CLEAN);
    let corpus = CtfDeserializer::open(&streams()[..1], &options.skip_sequence_ids(true)).unwrap();
    assert!(corpus.index().unwrap().warnings().is_empty());
    assert_eq!(read_good(corpus)[2], ("2".into(), vec![vec![vec![5.0, 6.5]]]));
}

#[test]
fn an_id_that_comes_back_starts_a_sequence_and_draws_a_warning() {
    let text = CLEAN.repeat(2);
    assert_eq!(keys(&text), ["0", "1", "0", "1"]);
    let [warning] = &warnings(&text)[..] else { panic!("expected one warning") };
    assert_eq!((warning.kind(), warning.location().unwrap().place), (ErrorKind::RepeatedKey, Place::Line(5)));
    assert!(warnings("9 |a 1 2 |b\n3 |a 1 2 |b\n").is_empty());
}

#[test]
fn several_files_are_numbered_through() {
    let (folder, options) = save("|a 1 2 |b\n|a 3 4 |b");
    std::fs::write(folder.path().join("more.ctf"), "|a 5 6 |b\n").unwrap();
    let corpus = CtfDeserializer::open(
        &streams(),
        &options.files(InputFiles::new(folder.path(), "*.ctf")).keep_bytes(0),
    )
    .unwrap();
    assert!(corpus.locate(2).unwrap().to_string().ends_with("more.ctf, line 1"));
    let found: Vec<_> = read_good(corpus).into_iter().map(|(key, streams)| (key, streams[0][0][1])).collect();
    assert_eq!(found, [("0".into(), 2.0), ("1".into(), 4.0), ("2".into(), 6.0)]);
}

#[test]
fn one_field_serves_two_precisions() {
    let streams = [CtfStream::dense("a", 2), CtfStream::dense("wide", 2).field("a").dtype(Dtype::F64)];
    let read = read_as("|a 0.1 1e44", &streams).unwrap().remove(0).1.unwrap();
    assert_eq!(read, [[[f64::from(0.1_f32), f64::INFINITY]], [[0.1, 1e44]]]);
}

/// The line makes its own sequence a fault, and leaves those around it as they are.
fn assert_fault(line: &str, kind: ErrorKind, message: &str) {
    let (before, after) = ("x |a 1 2 |b 0:1\n", "z |a 3 4 |b 2:5\n");
    let mut all = read_as(format!("{before}y |a 9 9 |b 1:9\n{line}\n{after}"), &streams()).unwrap();
    let fault = all.remove(1).1.unwrap_err();
    assert_eq!(fault.kind(), kind, "{fault}");
    assert!(fault.to_string().contains("data.ctf, line 3: key \"y\": "), "{fault}");
    assert!(fault.message().contains(message), "{fault}");
    let rest: Vec<_> = all.into_iter().map(|(key, streams)| (key, streams.unwrap())).collect();
    assert_eq!(rest, read(format!("{before}{after}")));
}

macro_rules! faults {
    ($($name:ident: $line:expr => $kind:ident, $message:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_fault($line, ErrorKind::$kind, $message);
        }
    )*};
}

faults! {
    too_few_values: "y |a 1" => Dimension, "field \"a\": found 1 values, expected dim = 2";
    too_many_values: "y |a 1 2 3" => Dimension, "found 3 values";
    no_values: "y |a" => Dimension, "found 0 values";
    a_word_for_a_number: "y |a 1 two" => Malformed, "found \"two\", expected a number";
    numbers_run_together: "y |a 1-2" => Malformed, "\"1-2\"";
    a_decimal_comma: "y |a 1,5 2" => Malformed, "\"1,5\"";
    a_control_character: "y |a 1\u{1}2" => Malformed, "expected a number";
    nan: "y |a 1 NaN" => NotFinite, "\"NaN\"";
    infinity: "y |b 0:-inf" => NotFinite, "\"-inf\"";
    sparse_values_in_a_dense_stream: "y |a 0:1 1:1" => WrongKind, "found sparse values";
    dense_values_in_a_sparse_stream: "y |b 0 1 0 0" => WrongKind, "found dense values";
    an_index_beyond_the_dimension: "y |b 1:1 4:1" => Dimension, "index 4";
    an_index_beyond_any_integer: "y |b 99999999999999999999999:1" => Dimension, "below dim = 4";
    a_negative_index: "y |b -1:1" => Malformed, "expected index:value";
    a_pair_without_a_value: "y |b 1:" => Malformed, "expected a number";
    two_samples_on_a_line: "y |a 1 2 |a 3 4" => Malformed, "two samples";
    a_space_after_the_bar: "y | a 1 2" => Malformed, "straight after";
    a_line_without_a_bar: "y a 1 2" => Malformed, "found \"y a 1 2\"";
    two_words_for_an_id: "y z |a 1 2" => Malformed, "at most an id";
}

#[test]
fn a_stream_absent_from_a_sequence() {
    let fault = read_as(format!("{CLEAN}2 |a 1 2\n"), &streams()).unwrap().remove(2).1.unwrap_err();
    assert_eq!((fault.kind(), fault.location().unwrap().place), (ErrorKind::Empty, Place::Line(5)));
    assert!(fault.message().contains("no sample of the field \"b\""));
}

#[test]
fn an_id_past_the_limit() {
    let text = format!("{} |a 1 2 |b\n", "7".repeat(70_000));
    assert_eq!(read_as(text, &streams()).unwrap().remove(0).1.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn whole_files_that_are_wrong() {
    for (text, kind, message) in [
        (&b"0 |x 1 |y 2"[..], ErrorKind::Config, "no field \"a\"; it has \"x\", \"y\""),
        (b"\n|# nothing\n", ErrorKind::Empty, "no samples"),
        (b"nib_ktnc\x01\0\0\0|", ErrorKind::WrongKind, "a CBF file"),
        (b"#!MLF!#\n", ErrorKind::WrongKind, "a text MLF"),
        (b"0\0 \0|\0", ErrorKind::WrongKind, "binary data"),
        (b"1,2\n3,4\n", ErrorKind::WrongKind, "text with no `|`"),
    ] {
        let error = read_as(text, &streams()).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains("data.ctf: ") && error.message().contains(message), "{error}");
    }
}

#[test]
fn streams_that_make_no_sense() {
    let huge = CtfStream::dense("a", usize::MAX);
    for streams in [&[][..], &[CtfStream::dense("a", 0)], &[huge], &[CtfStream::dense("|a", 2)]] {
        assert_eq!(read_as(CLEAN, streams).unwrap_err().kind(), ErrorKind::Config);
    }
}

#[test]
fn a_large_file_is_cut_only_between_sequences() {
    const SEQUENCES: usize = 2_000;
    let mut text = String::new();
    for (sequence, row) in (0..SEQUENCES).flat_map(|sequence| (0..50).map(move |row| (sequence, row))) {
        let id = if row % 7 == 0 { sequence.to_string() } else { String::new() };
        write!(text, "{id} |a {sequence} {row} |b 1:1 |# some padding\r\n").unwrap();
    }
    let (_folder, options) = save(text + "last |a 1\n");
    // There is room for some of the parts, but not for all.
    let corpus = CtfDeserializer::open(&streams(), &options.keep_bytes(1 << 20)).unwrap();
    assert_eq!(corpus.num_chunks(), 2);
    assert_eq!(corpus.locate(SEQUENCES - 1).unwrap().place, Place::Line(99_951));
    let mut all = read_all(corpus);
    assert_eq!(all.pop().unwrap().1.unwrap_err().location().unwrap().place, Place::Line(100_001));
    assert_eq!(all.len(), SEQUENCES);
    for (sequence, (key, streams)) in all.into_iter().enumerate() {
        let expected: Vec<_> = (0..50).map(|row| vec![sequence as f64, f64::from(row)]).collect();
        assert_eq!((key, &streams.unwrap()[0]), (sequence.to_string(), &expected));
    }
}

#[test]
fn a_cached_index_gives_the_same_until_the_file_changes() {
    let (folder, mut options) = save(format!("{CLEAN}2 |a 1\n"));
    options.files.io = IndexCache::new(folder.path().join("cache")).into();
    let read = || format!("{:?}", read_all(CtfDeserializer::open(&streams(), &options).unwrap()));
    let first = read();
    assert_eq!(folder.path().join("cache").read_dir().unwrap().count(), 2, "an entry and the lock");
    assert_eq!(read(), first);
    std::fs::write(folder.path().join("data.ctf"), CLEAN).unwrap();
    assert_ne!(read(), first);
}

#[test]
fn a_file_that_changes_after_opening() {
    let (folder, options) = save(CLEAN);
    let corpus = CtfDeserializer::open(&streams(), &options.keep_bytes(0)).unwrap();
    std::fs::write(folder.path().join("data.ctf"), &CLEAN[..9]).unwrap();
    assert!(corpus.read(1).unwrap_err().message().contains("has changed"));
}

#[test]
fn a_summary_needs_no_streams() {
    let summary = CtfSummary::parse(CLEAN.as_bytes()).unwrap();
    let fields = summary.fields.iter().map(|field| {
        (field.name.to_string(), field.samples, field.min_values..=field.max_values, field.max_index)
    });
    assert_eq!((summary.has_ids, summary.sequences), (true, 2));
    assert_eq!(fields.collect::<Vec<_>>(), [("a".into(), 4, 2..=2, None), ("b".into(), 2, 0..=2, Some(3))]);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn numbers_have_the_bits_that_the_standard_parser_gives(
        words in prop::collection::vec("-?[0-9]{1,9}(\\.[0-9]{0,10})?|[+-]?[0-9]{1,25}\\.[0-9]{0,25}(e-?[0-9]{1,2})?", 1..200),
        gap in "[ \t]{1,2}",
    ) {
        let narrow = CtfStream::dense("a", words.len());
        let streams = [narrow.clone(), narrow.dtype(Dtype::F64)];
        let read = read_as(format!("|a {}", words.join(&gap)), &streams).unwrap().remove(0).1.unwrap();
        for (at, word) in words.iter().enumerate() {
            let expected = [word.parse::<f32>().unwrap().into(), word.parse::<f64>().unwrap()];
            prop_assert_eq!([read[0][0][at], read[1][0][at]].map(f64::to_bits), expected.map(f64::to_bits), "{}", word);
        }
    }

    #[test]
    fn a_word_is_a_number_only_if_the_standard_parser_agrees(words in prop::collection::vec("[-+.e:/é0-9]{1,7}", 50)) {
        let text: String = words.iter().map(|word| format!("|a {word}\n")).collect();
        for ((_, read), word) in read_as(text, &[CtfStream::dense("a", 1)]).unwrap().into_iter().zip(&words) {
            prop_assert_eq!(read.ok().map(|read| read[0][0][0] as f32), word.parse().ok(), "{}", word);
        }
    }

    #[test]
    fn damage_gives_samples_or_a_located_error(
        edits in prop::collection::vec((0..CLEAN.len(), prop::sample::select(&b"|#:. \n\r0a-\0\xEF"[..])), 1..6),
        len in 1..=CLEAN.len(),
    ) {
        let mut text = CLEAN.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| text[at] = byte);
        let errors = match read_as(&text[..len], &streams()) {
            Ok(all) => all.into_iter().filter_map(|(_, read)| read.err()).collect(),
            Err(error) => vec![error],
        };
        prop_assert!(errors.iter().all(|error| error.to_string().contains("data.ctf") && !error.message().contains("changed")));
    }
}
