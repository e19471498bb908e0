//! What each release stored must open today, and give the batches that it gave then.
//!
//! Each folder in `fixtures` was written by the commit of that name. To add one, run this on the
//! release: `FRAMEFEED_RELEASE=COMMIT cargo test -p framefeed-cli --test cli released:: -- --ignored`.
//! Where a corrected default changes a case of audio, `CORRECTIONS` in `audio.rs` says how.

mod audio;
mod corpora;
mod states;

use std::path::{Path, PathBuf};
use std::process::Command;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/fixtures")
}

fn releases() -> Vec<PathBuf> {
    let releases: Vec<_> = fixtures().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

/// The output of a command that must succeed.
fn framefeed(folder: &Path, arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_framefeed"));
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The lines of a file with one JSON value on each.
fn json_lines(path: PathBuf) -> Vec<serde_json::Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
#[ignore = "it writes the fixtures of a release"]
fn record() {
    let folder = fixtures().join(std::env::var("FRAMEFEED_RELEASE").unwrap());
    std::fs::create_dir_all(fixtures()).unwrap();
    std::fs::create_dir(&folder).expect("a release's fixtures are written only once");
    corpora::record(&folder);
    states::record(&folder);
    audio::record(&folder);
}
