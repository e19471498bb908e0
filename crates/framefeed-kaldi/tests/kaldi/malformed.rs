use framefeed_core::{DenseSamples, Error, ErrorKind};
use framefeed_kaldi::{ArkOptions, ArkWriter, KaldiDeserializer, ScriptLine};

use crate::fixtures::*;

/// The fault of the entry `bad`, which follows a good one at offset 24.
fn fault_of(bad: &[u8]) -> Error {
    let folder = Folder::new();
    folder.write("a.ark", [&matrix("good", 1, &[1.0]), bad].concat());
    let features = folder.open("a.ark").unwrap();
    assert_eq!(values(&features), [[1.0]]);
    let fault = fault(&features, "bad");
    assert_says(fault.clone(), fault.kind(), &["a.ark, offset 28", "key \"bad\""]);
    fault
}

fn refusal_of(name: &str, bytes: impl AsRef<[u8]>) -> Error {
    let folder = Folder::new();
    folder.write(name, bytes);
    let error = folder.open(name).err().expect("it is refused");
    assert_says(error.clone(), error.kind(), &[name]);
    error
}

macro_rules! cases {
    ($($name:ident: $error:expr => $kind:ident, $says:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_says($error, ErrorKind::$kind, &[$says]);
        }
    )*};
}

cases! {
    cut_values: fault_of(&binary("bad", "FM ", &[9, 1], &[0; 8])) => Truncated, "takes 51 bytes, but 23";
    cut_header: fault_of(b"bad \0BFM \x04\x01") => Truncated, "header";
    cut_text: fault_of(b"bad  [\n 1 \n") => Truncated, "`]`";
    negative_rows: fault_of(&binary("bad", "FM ", &[-1, 1], &[])) => Malformed, "row count is -1";
    huge_shape: fault_of(&binary("bad", "DM ", &[i32::MAX, i32::MAX], &[])) => Limit, "limit";
    wide_integer: fault_of(b"bad \0BFM \x08\0\0\0\0\0\0\0\0") => Malformed, "8 bytes";
    unknown_token: fault_of(b"bad \0B<Nnet3> ") => WrongKind, "<Nnet3>";
    other_dimension: fault_of(&matrix("bad", 2, &[1.0, 2.0])) => Dimension, "2 values, expected 1";
    ragged_text: fault_of(b"bad  [\n 1\n 2 3 ]\n") => Dimension, "row 1 has 2 values";
    word_in_text: fault_of(b"bad  [\n 1\n 2,5 ]\n") => Malformed, "\"2,5\"";
    unclosed_text: fault_of(b"bad  [\n 1\nnext [\n 2 ]\n") => Malformed, "another `[`";
    empty_text: fault_of(b"bad  [ ]\n") => Empty, "empty";
    alignment_for_a_matrix: fault_of(&binary("bad", "", &[1, 7], &[])) => WrongKind, "kaldi-alignment";
    binary_posteriors: fault_of(&binary("bad", "", &[1, 1, 5, 0], &[])) => WrongKind, "posteriors";
    text_posteriors: fault_of(b"bad [ 5 1 ] [ 7 1 ] \n") => WrongKind, "posteriors";
    audio: refusal_of("a.ark", b"RIFF\x24\0\0\0WAVEfmt ") => WrongKind, "WAV audio";
    htk_features: refusal_of("a.ark", b"\0\0\0\x01\0\x01\x86\xA0\0\x04\0\x09\0\0\0\0") => WrongKind, "HTK";
    text_mlf: refusal_of("a.ark", "#!MLF!#\n\"a.lab\"\n0 1 a\n.\n") => WrongKind, "MLF";
    single_object: refusal_of("a.ark", &matrix("", 1, &[1.0])[1..]) => WrongKind, "single object";
    single_text_object: refusal_of("a.ark", " [\n 1 2 ]\n") => WrongKind, "single object";
    script_as_archive: refusal_of("a.txt", "a raw.ark:2\n") => WrongKind, "`scp:`";
    archive_as_script: refusal_of("a.scp", matrix("a", 1, &[1.0])) => WrongKind, "Kaldi archive";
    text_archive_as_script: refusal_of("a.scp", "a  [\n 1 ]\n") => WrongKind, "`ark:`";
    command_in_script: refusal_of("a.scp", "a copy-feats x - |\n") => WrongKind, "copy-feats scp:";
    command_with_range: refusal_of("a.scp", "a copy-feats x - |[0:1]\n") => WrongKind, "never runs";
    missing_archive: refusal_of("a.scp", "a gone.ark:2\n") => Io, "gone.ark";
    no_entries: refusal_of("a.ark", "\n") => Empty, "no entries";
    cut_gzip: refusal_of("a.gz", &gzip(&matrix("a", 1, &[1.0]))[..20]) => Truncated, "gzip";
    long_line: refusal_of("a.scp", "a".repeat(70_000)) => Limit, "line 1";
    command_as_path: Folder::new().open("ark:gunzip -c a.gz |").err() => Config, "never runs";
    standard_input: Folder::new().open("ark:-").err() => Config, "standard input";
    key_alone: ScriptLine::parse(b"a").err() => Malformed, "no file";
}

#[test]
fn malformed_ranges() {
    for range in ["[:2]", "[,1:2]", "[2:1]", "[1]", "[1,2]", "[0:1", "[0:1]x", "[0:4294967295]", "[]"] {
        assert_says(
            ScriptLine::parse(format!("k a.ark:2{range}").as_bytes()).err(),
            ErrorKind::Range,
            &[range],
        );
    }
}

#[test]
fn offsets_that_miss() {
    let folder = Folder::new();
    folder.write("a.ark", matrix("a", 1, &[1.0]));
    folder.write("a.scp", "good a.ark:2\nearly a.ark:0\nlate a.ark:18446744073709551615\nnone a.ark\n");
    let features = folder.open("a.scp").unwrap();
    assert_says(fault(&features, "early"), ErrorKind::Malformed, &["after the key's space", "line 2"]);
    assert_says(fault(&features, "late"), ErrorKind::Truncated, &["only 21 bytes"]);
    assert_says(fault(&features, "none"), ErrorKind::WrongKind, &["binary Kaldi archive"]);
}

#[test]
fn entries_after_an_empty_compressed_matrix_are_read() {
    let folder = Folder::new();
    folder.write("a.ark", [binary("empty", "CM ", &[], &[0; 20]), matrix("a", 1, &[1.0])].concat());
    assert_eq!(values(&folder.open("a.ark").unwrap()), [[1.0]]);
}

#[test]
fn a_dimension_that_no_entry_has() {
    let folder = Folder::new();
    folder.write("a.ark", matrix("a", 1, &[1.0]));
    let opened = KaldiDeserializer::open("x", &folder.options("a.ark").dim(3));
    assert_says(opened.err(), ErrorKind::Dimension, &["1 values, expected 3"]);
}

#[test]
fn the_writer_refuses_bad_keys_and_leaves_nothing_unless_finished() {
    let folder = Folder::new();
    let options = ArkOptions::default().script(folder.path().join("a.scp")).compress(true);
    let mut writer = ArkWriter::create(folder.path().join("a.ark"), &options).unwrap();
    writer.append_integers(b"a", &[1]).unwrap();
    assert_says(writer.append_integers(b"a", &[1]).err(), ErrorKind::RepeatedKey, &["a.ark"]);
    assert_says(writer.append_integers(b"a b", &[1]).err(), ErrorKind::Malformed, &["spaces"]);
    let nan = DenseSamples::from_f32(vec![f32::NAN, 1.0], 1).unwrap();
    assert_says(writer.append_matrix(b"b", &nan).err(), ErrorKind::NotFinite, &["compressed"]);
    drop(writer);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
