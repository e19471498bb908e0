//! `framefeed info` on every kind of file.

use std::path::Path;
use std::process::{Command, Output};

use framefeed::synthetic::Synthetic;
use framefeed_htk::HtkWriter;

fn framefeed(folder: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_framefeed")).current_dir(folder).args(arguments).output().unwrap()
}

/// Checks the exit status, and that each of `expected` is printed, whatever the spacing.
fn assert_prints(output: &Output, status: i32, expected: &[&str]) {
    let printed = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{printed}");
    let tidy = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    expected.iter().for_each(|part| assert!(tidy.contains(part), "no {part:?} in:\n{printed}"));
}

fn info(name: &str, contents: impl AsRef<[u8]>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), contents).unwrap();
    framefeed(folder.path(), &["info", name, "--rows", "2"])
}

#[test]
fn htk_features_whole_and_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    let mut writer = HtkWriter::create(&path, 2, 100_000, "FBANK_K".parse().unwrap()).unwrap();
    writer.append(&[1.0, 2.5, 3.0, 4.0, 5.0, 6.0]).unwrap();
    writer.finish().unwrap();
    let mut bytes = std::fs::read(path).unwrap();

    let output = info("a", &bytes);
    let facts =
        ["HTK features", "kind: FBANK_K", "(10 ms)", "frames: 3 (0.03 s)", "dim: 2", "checksum: right"];
    assert_prints(&output, 0, &facts);
    assert!(output.stdout.ends_with(b"first frames:\n  1.0 2.5\n  3.0 4.0\n"));
    assert_prints(&info("a", &bytes[..20]), 1, &["frames: 3", "error: a"]);
    bytes[14] ^= 1;
    assert_prints(&info("a", &bytes), 1, &["frames: 3", "error: a", "checksum"]);
}

#[test]
fn htk_scripts() {
    let ranges = "\u{FEFF}s/a.mfc=all[0,9]\r\n\r\ns/b.mfc=all[10,12]\r\n";
    let facts = ["HTK script", "first key: s/a", "entries: 2", "files: 1", "frames: 13 (3 to 10 each)"];
    assert_prints(&info("x", ranges), 0, &facts);
    assert_prints(&info("x", "s/a.mfc\ns/b.mfc\n"), 0, &["HTK script", "files: 2"]);
    assert_prints(&info("x.scp", "a=all[0,9]\nb=all[9,0]\n"), 1, &["x.scp, line 2"]);
}

#[test]
fn text_labels() {
    let mlf = "#!MLF!#\n\"a.lab\"\n0 1 x\n1 2 y\n.\n\"b.lab\"\nx\n///\nz\n.\n\"*\" -> \"labels\"\n";
    let facts =
        ["text MLF", "entries: 3", "redirected: 1", "labels: 3 (1 to 2 each)", "with times: 2", "names: 2"];
    assert_prints(&info("x", mlf), 0, &facts);
    let utf16: Vec<u8> = [0xFEFF].into_iter().chain(mlf.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert_prints(&info("x", utf16), 0, &facts);
    assert_prints(&info("x", "0 100000 sil\n100000 300000 ah\n"), 0, &["label file", "labels: 2"]);
    assert_prints(&info("x.lab", "hello\nworld\n"), 0, &["label file", "with times: 0"]);
    assert_prints(&info("x", "sil[2]\nsil[3]\nah[2]\n"), 0, &["state list", "names: 3"]);
}

#[test]
fn binary_mlfs() {
    let file = b"MLF\x02\0\x01\0k\x05\0\0\0\x02\0\x07\0\x02\0\x09\0\x03\0";
    let facts = ["binary MLF", "version: 2", "entries: 1", "frames: 5", "class ids: 7 to 9", "k 7×2 9×3"];
    assert_prints(&info("x", file), 0, &facts);
    assert_prints(&info("x", &file[..17]), 1, &["binary MLF", "offset"]);
}

#[test]
fn kaldi_archives_and_objects() {
    let matrix = b"\0BFM \x04\x01\0\0\0\x04\x02\0\0\0\0\0\x80\x3F\0\0\0\x40";
    let archive = [b"a ", &matrix[..], b"b ", matrix].concat();
    let facts =
        ["Kaldi archive", "entries: 2", "dim: 2", "b: a float matrix of 1 × 2", "start of a: 1.0 2.0"];
    assert_prints(&info("x", &archive), 0, &facts);
    assert_prints(&info("x", &archive[..archive.len() - 1]), 1, &["entries: 1", "key \"b\""]);
    assert_prints(&info("x", matrix), 0, &["Kaldi object", "1.0 2.0"]);
    assert_prints(&info("x", " [\n 1 2\n 3 4 ]\n"), 0, &["Kaldi object", "2 × 2"]);
    assert_prints(&info("x", "k  [\n 1 2\n 3 4 ]\n"), 0, &["Kaldi archive", "rows: 2", "3.0 4.0"]);
}

#[test]
fn kaldi_alignments() {
    let text = b"k 5 5 7\n";
    let stored_block = b"\x1F\x8B\x08\0\0\0\0\0\0\x03\x01\x08\0\xF7\xFF";
    let gzipped = [&stored_block[..], text, &crc32fast::hash(text).to_le_bytes(), &[8, 0, 0, 0]].concat();
    assert_prints(&info("x", text), 0, &["rows: 3", "ids: 5 to 7", "transition ids", "start of k: 5 5 7"]);
    assert_prints(&info("x", gzipped), 0, &["Kaldi archive, gzipped", "ids: 5 to 7"]);
}

#[test]
fn kaldi_scripts() {
    let facts = ["Kaldi script", "entries: 2", "files: 1", "ranges: 1"];
    assert_prints(&info("x.scp", "a raw.ark:2\nb raw.ark:40[0:3]\n"), 0, &facts);
    assert_prints(&info("x.scp", "a copy-matrix a.mat - |\n"), 0, &["Kaldi script", "commands: 1"]);
}

#[test]
fn ctf() {
    let facts =
        ["format: CTF", "sequences: 2", "x: dense, dim 2, 3 samples", "y: sparse, dim at least 8, 1 samples"];
    assert_prints(&info("x", "a |x 1 2 |y 7:1\na |x 3 4\nb|x 5 6\n"), 0, &facts);
    let output = info("x", "|x 1 |# \x1B[2J\n|x 1 2\n");
    assert_prints(&output, 0, &["every line is a sequence", "dim 1 to 2"]);
    assert!(!output.stdout.contains(&0x1B));
}

#[test]
fn cbf() {
    let chunk = b"nib_ktnc\x01\0\0\0\x01\0\0\0\x01\0\0\0\0\0\0\x40";
    let header = b"nib_ktnc\x01\0\0\0\x01\0\0\0\0\x01\0\0\0x\0\x01\0\0\0";
    let file = [&chunk[..], header, &[12, 1 << 32 | 1, 24].map(u64::to_le_bytes).concat()].concat();
    assert_prints(&info("x", &file), 0, &["CBF", "sequences: 1", "x: dense, dim 1, f32", "start of x: 2.0"]);
    assert_prints(&info("x", &file[..40]), 1, &["CBF", "cut"]);
}

#[test]
fn saved_states_and_statistics() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| framefeed(folder.path(), arguments);
    Synthetic::small().archive_frames(300).dim(3).write(folder.path()).unwrap();
    let config = "streams.x = { format = 'htk', path = 'train.scp' }\nbatch = { mode = 'frames', size = 7 }";
    std::fs::write(folder.path().join("c.toml"), config).unwrap();
    assert!(run(&["dump", "c.toml", "--stop-after", "2", "--save-state", "state"]).status.success());
    assert!(run(&["stats", "c.toml", "-o", "stats"]).status.success());

    assert_prints(&run(&["info", "state"]), 0, &["framefeed state", "sample: 14", "batch.mode = \"frames\""]);
    assert_prints(&run(&["info", "stats"]), 0, &["framefeed statistics", "x: dense, dim 3", "x variance:"]);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    for (contents, message) in [
        (&b"\x93NUMPY\x01\0"[..], "the array is cut short"),
        (b"\0\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", "binary data"),
        (b"Dear reader, hello.\n", "text that starts with"),
        (b"=====\n", "text that starts with"),
        (b"{}", "JSON"),
        (b"", "empty"),
    ] {
        assert_prints(&info("x", contents), 1, &["error: x: ", message]);
    }
    assert_prints(&info("x.toml", "[streams.x]\n"), 1, &["a TOML file"]);
    let folder = tempfile::tempdir().unwrap();
    assert_prints(&framefeed(folder.path(), &["info", "gone"]), 1, &["error: gone: "]);
    assert_prints(&framefeed(folder.path(), &["info", "."]), 1, &["folder"]);
    assert_prints(&framefeed(folder.path(), &["info", "--help"]), 0, &["Example: framefeed info"]);
}

#[test]
fn files_that_resemble_others_are_named_for_what_they_are() {
    assert_prints(&info("code.scp", "/wav/u.wav\t/mfc/u.mfc\n"), 0, &["HCopy script", "entries: 1"]);
    assert_prints(&info("wav.scp", "u.1 /wav/u.wav\n"), 0, &["audio script"]);
    for name in ["u.lab", "u.segs"] {
        assert_prints(&info(name, "#\n0.030 125 pau\n0.100 125 aa\n"), 1, &["Festival"]);
    }
}

#[test]
fn the_npz_that_convert_writes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.ark"), "u [\n1 2\n3 4 ]\nv [\n5 6 ]\n").unwrap();
    assert_prints(&framefeed(folder.path(), &["convert", "a.ark", "-o", "a.npz"]), 0, &[]);
    let facts = ["npz", "entries: 2", "rows: 3 (1 to 2 each)", "dim: 2", "v: 1 rows", "1.0 2.0 3.0 4.0"];
    assert_prints(&framefeed(folder.path(), &["info", "a.npz"]), 0, &facts);
}

#[test]
fn a_manifest_is_named_as_a_corpus() {
    let line = r#"{"audio_filepath": "a.wav", "duration": 1, "text": "a"}"#;
    for name in ["train.json", "train.jsonl.gz"] {
        assert_prints(
            &info(name, format!("{line}\n{line}\n")),
            1,
            &["a corpus of format = \"nemo\"", "framefeed check"],
        );
    }
}
