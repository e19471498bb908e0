//! `framefeed convert`, run as a user runs it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use framefeed::synthetic::Synthetic;
use framefeed_htk::HtkFile;

struct Folder(tempfile::TempDir);

impl Folder {
    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `train.scp`, `train.mlf` and `states.list`.
    fn with_corpus() -> Self {
        let folder = Self::empty();
        Synthetic::small().write(folder.0.path()).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// The exit status, standard output and standard error.
    fn run(&self, arguments: &str) -> (Option<i32>, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_framefeed"));
        let output = command.args(arguments.split(' ')).current_dir(self.0.path()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn succeeds(&self, arguments: &str) -> String {
        let (status, out, errors) = self.run(arguments);
        assert_eq!(status, Some(0), "{arguments}: {errors}");
        out
    }

    /// Also checks that no file has changed, appeared or gone.
    #[track_caller]
    fn fails(&self, arguments: &str, expected: i32, says: &str) {
        let before = self.files();
        let (status, _, errors) = self.run(arguments);
        assert!(status == Some(expected) && errors.contains(says), "{arguments}: {status:?}, {errors}");
        assert!(self.files() == before, "{arguments} changed the folder");
    }

    fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = walkdir::WalkDir::new(self.0.path()).into_iter().map(|entry| entry.unwrap().into_path());
        paths.map(|path| (path.clone(), std::fs::read(path).ok())).collect()
    }

    fn dump(&self, format: &str, path: &str, more: &str) -> String {
        let streams = format!("[streams.x]\nformat = '{format}'\npath = '{path}'\n{more}");
        self.write("dump.toml", format!("batch = {{ mode = 'sequences', size = 2000 }}\n{streams}"));
        let dump = self.succeeds("dump dump.toml");
        assert!(dump.contains("crc32"));
        dump
    }
}

#[test]
fn every_direction_keeps_the_dump() {
    let folder = Folder::with_corpus();
    let expected = folder.dump("htk", "train.scp", "");
    for (arguments, check) in [
        ("train.scp -o a.ark", Some(("kaldi", "a.ark"))),
        ("a.scp -o b.npz", None),
        ("b.npz -o c.chunk", Some(("htk", "c.scp"))),
        ("c.scp -o d.npz", None),
        ("d.npz -o new/e.ark --archives 3", Some(("kaldi", "new/e.scp"))),
        ("ark:new/e.*.ark -o new/f.chunk --archives 2 --kind FBANK_K", Some(("htk", "new/f.scp"))),
    ] {
        folder.succeeds(&format!("convert {arguments}"));
        if let Some((format, path)) = check {
            assert!(folder.dump(format, path, "") == expected, "{arguments}");
        }
    }
}

#[test]
fn many_small_files_become_a_few_archives_of_the_same_kind() {
    let folder = Folder::empty();
    folder.write("in.ark", (0..12).map(|key| format!("s/u{key} [\n {key} 0.5 ]\n")).collect::<String>());
    folder.succeeds("convert in.ark -o small --to htk-files --kind MFCC_E --frame-period 50000");
    let written = folder.succeeds("convert small.scp -o few.chunk --archives 2");
    assert_eq!(written.lines().collect::<Vec<_>>(), ["few.1.chunk", "few.2.chunk", "few.scp"]);
    assert_eq!(folder.dump("htk", "few.scp", ""), folder.dump("kaldi", "in.ark", ""));
    let header = *HtkFile::open(folder.path("few.2.chunk")).unwrap().header();
    assert_eq!((header.frames, header.period, header.kind), (6, 50_000, "MFCC_E".parse().unwrap()));

    folder.succeeds("convert small/*/*.htk -o all.ark --text");
    assert_eq!(folder.dump("kaldi", "all.scp", ""), folder.dump("htk", "small/*/*.htk", ""));
}

#[test]
fn labels_keep_their_dump() {
    let folder = Folder::with_corpus();
    let expected = folder.dump("mlf", "train.mlf", "states = 'states.list'");
    folder.succeeds("convert train.mlf --states states.list -o a.mlfbin");
    assert!(folder.dump("mlf-binary", "a.mlfbin", "") == expected);
    folder.succeeds("convert a.mlfbin -o b.ark");
    assert!(folder.dump("kaldi-alignment", "b.scp", "") == expected);
    folder.succeeds("convert b.ark -o c.mlfbin");
    assert!(folder.dump("mlf-binary", "c.mlfbin", "") == expected);
}

#[test]
fn doubles_survive_npz_and_draw_a_warning_in_htk() {
    let folder = Folder::empty();
    let archive = [&b"k \0BDM \x04\x01\0\0\0\x04\x01\0\0\0"[..], &0.1f64.to_le_bytes()].concat();
    folder.write("in.ark", &archive);
    folder.succeeds("convert in.ark -o a.npz");
    folder.succeeds("convert a.npz -o b.ark");
    assert_eq!(std::fs::read(folder.path("b.ark")).unwrap(), archive);
    assert!(folder.run("convert a.npz -o c.chunk").2.contains("rounded"));
}

#[test]
fn no_input_is_replaced_even_by_force() {
    let folder = Folder::empty();
    folder.write("in.ark", "k [\n 1 ]\n");
    folder.write("list.scp", "k in.ark:2\n");
    for output in ["in.ark", "./in.ark", "list.ark", "a.ark --script in.ark"] {
        folder.fails(&format!("convert list.scp --force -o {output}"), 2, "this is an input");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("in.ark", folder.path("link.ark")).unwrap();
        folder.fails("convert link.ark --force -o in.ark", 2, "this is an input");
    }
}

#[test]
fn other_files_are_replaced_only_by_force() {
    let folder = Folder::empty();
    folder.write("in.ark", "k [\n 1 ]\n");
    folder.write("out.scp", "precious");
    folder.fails("convert in.ark -o out.chunk", 2, "--force");
    folder.succeeds("convert in.ark -o out.chunk --force");
    assert_eq!(std::fs::read_to_string(folder.path("out.scp")).unwrap(), "k.htk=.../out.chunk[0,0]\n");
}

#[test]
fn a_failure_in_a_later_archive_leaves_the_old_output() {
    let folder = Folder::empty();
    folder.write("good.ark", "a [\n 1 ]\nb [\n 2 ]\n");
    folder.write("bad.ark", "a [\n 3 ]\nb=c [\n 4 ]\n");
    folder.succeeds("convert good.ark -o out.chunk --archives 2");
    folder.fails("convert bad.ark -o out.chunk --archives 2 --force", 1, "key \"b=c\"");
}

#[test]
fn bad_data_stops_it_unless_it_is_to_be_skipped() {
    let folder = Folder::empty();
    folder.write("in.ark", "a [\n 1 ]\ncut [\n 2");
    folder.fails("convert in.ark -o out.ark", 1, "cut short");
    assert!(folder.run("convert in.ark -o out.ark --text --skip-bad").2.contains("skipped"));
    assert_eq!(std::fs::read_to_string(folder.path("out.ark")).unwrap(), "a  [\n  1 ]\n");
}

#[test]
fn a_damaged_npz_is_named() {
    let folder = Folder::empty();
    folder.write("in.ark", "a [\n 1.5 ]\n");
    folder.succeeds("convert in.ark -o a.npz");
    let mut bytes = std::fs::read(folder.path("a.npz")).unwrap();
    folder.write("cut.npz", &bytes[..bytes.len() / 2]);
    folder.fails("convert cut.npz -o out.ark", 1, "cut.npz");
    let value = bytes.windows(4).position(|stored| stored == 1.5f32.to_le_bytes()).unwrap();
    bytes[value] = 1;
    folder.write("changed.npz", bytes);
    folder.fails("convert changed.npz -o out.ark", 1, "checksum");
}

#[test]
fn a_key_never_leaves_the_output_folder() {
    let folder = Folder::empty();
    let absolute = folder.path("absolute").display().to_string().replace('\\', "/");
    let keys = ["../up", "a/../../up", &absolute, "C:/drive", "%2E./up"];
    folder.write("in.ark", keys.map(|key| format!("{key} [\n 1 ]\n")).concat());
    folder.fails("convert in.ark -o out.npz", 1, "`..`");

    folder.succeeds("convert in.ark -o out --to htk-files");
    let files = folder.files();
    let written: Vec<&Path> =
        files.keys().map(PathBuf::as_path).filter(|path| path.extension() == Some("htk".as_ref())).collect();
    assert_eq!(written.iter().filter(|path| path.starts_with(folder.path("out"))).count(), keys.len());
    assert_eq!(folder.dump("htk", "out.scp", ""), folder.dump("kaldi", "in.ark", ""));
}

#[test]
fn bad_usage_is_explained() {
    let folder = Folder::empty();
    folder.write("in.ark", "a [\n 1 ]\n");
    folder.fails("convert in.ark -o out.bin", 2, "--to");
    folder.fails("convert in.ark -o out.mlfbin", 2, "not to mlf-binary");
    folder.fails("convert in.ark -o out.npz --kind USER", 2, "--kind does not apply");
    folder.fails("convert in.ark -o out.scp --to kaldi", 2, "--script");
    assert!(folder.succeeds("convert --help").contains("Examples:"));
}

#[test]
fn transition_ids_are_converted_by_their_model_or_copied_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("ali.1.gz"), "u 1 2 6 \n").unwrap();
    let convert = |more: &[&str]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_framefeed"));
        command
            .current_dir(folder.path())
            .args(["convert", "ali.1.gz", "-o", "out.ark", "--text", "--force"]);
        let output = command.args(more).output().unwrap();
        let text =
            if output.status.success() { std::fs::read(path("out.ark")).unwrap() } else { output.stderr };
        String::from_utf8(text).unwrap()
    };
    assert!(convert(&[]).contains("transition ids"));
    assert_eq!(convert(&["--dim", "7"]), "u 1 2 6 \n");
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../framefeed-kaldi/tests/models/chain.mdl");
    std::fs::copy(model, path("final.mdl")).unwrap();
    assert_eq!(convert(&[]), "u 1 0 4 \n");
}
