//! A command that failed to write exits with 1, and leaves nothing that looks complete.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::tiny_corpus::{Run, TinyCorpus};
use framefeed_audio::wav_bytes;

fn corpus() -> TinyCorpus {
    let corpus = TinyCorpus::new();
    corpus.add("u", &[1.0, 2.0, 3.0, 5.0], &[("sil", 1), ("ah", 1)]);
    corpus.append("wav/a.wav", wav_bytes(&[0.1; 800], 8000, 1).unwrap());
    std::fs::create_dir(corpus.0.path().join("out")).unwrap();
    corpus
}

/// Runs the command in a shell, after `setup`.
fn run_after(corpus: &TinyCorpus, setup: &str, arguments: &str) -> Run {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh", env!("CARGO_BIN_EXE_framefeed")]);
    let output = shell.args(arguments.split(' ')).current_dir(corpus.0.path()).output().unwrap();
    let stderr = format!("{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    Run { status: output.status.code().expect("an exit status"), stdout: String::new(), stderr }
}

#[test]
fn a_file_that_cannot_be_written_fails_the_command() {
    for arguments in [
        "bench train.toml --save-state out/state",
        "convert train.mlf --states states.list -o out/a.mlfbin",
        "convert train.scp -o out/a.ark",
        "convert train.scp -o out/a.chunk",
        "convert train.scp -o out/a.npz",
        "convert train.scp -o out/a --to htk-files",
        "demo out/demo",
        "dump train.toml --save-state out/state",
        "extract wav -o out/a --to wav",
        "index train.toml --set index_cache=out",
        "index wav --set index_cache=out",
        "init wav -o out/a.toml",
        "pack wav -o out/shards",
        "plot train.toml u -o out/a.png",
        "stats train.toml -o out/stats",
        "vocab train.mlf -o out/states",
    ] {
        let corpus = corpus();
        let written = || {
            let entries = walkdir::WalkDir::new(corpus.0.path().join("out")).into_iter().flatten();
            entries
                .filter(|entry| entry.file_type().is_file() && entry.file_name() != ".framefeed-lock")
                .count()
        };
        run_after(&corpus, "trap '' XFSZ; ulimit -f 0", arguments).assert(1, &["error: ", "File too large"]);
        assert_eq!(written(), 0, "{arguments}");
        corpus.run(arguments).assert(0, &[]);
        assert!(written() > 0, "{arguments}");
    }
}

#[test]
fn a_reader_goes_on_without_its_cache() {
    let arguments = "dump train.toml --set index_cache=out";
    run_after(&corpus(), "trap '' XFSZ; ulimit -f 0", arguments).assert(0, &["the index was not cached"]);
}

#[test]
fn a_standard_output_that_cannot_be_written_fails_the_command() {
    let corpus = corpus();
    for arguments in [
        "--help",
        "--version",
        "bench train.toml",
        "check train.toml",
        "completions bash",
        "dump train.toml",
        "info train.scp",
        "init wav",
        "stats train.toml",
        "vocab train.mlf",
    ] {
        run_after(&corpus, "exec >/dev/full", arguments).assert(1, &["cannot write the output"]);
    }
}
