//! Builds the Python package's files for publishing, and tries them as a user would.

use std::path::Path;
use std::process::Command;

use crate::python::PACKAGE;
use crate::shell::{Outcome, command, root, run};
use crate::venv::Venv;

pub const FOLDER: &str = "target/dist";
/// Zig links against this glibc, whatever the machine's own is.
const BUILD: &str = "-m maturin build --release --zig --compatibility manylinux_2_28 --sdist --out";
pub const MODEL: &str = "crates/framefeed-eval/tests/fixtures/models/dnn.cntk";
const USE: &str = "import sys, framefeed; \
    assert sum(len(batch['text']) for batch in framefeed.Reader('framefeed-demo/audio/wav')) == 30; \
    assert framefeed.Evaluator(sys.argv[1]).evaluate([[0] * 6])";

/// The wheel is built from the source distribution, which shows that that is complete.
pub fn build() -> Outcome {
    let (venv, folder) = (Venv::create()?, root().join(FOLDER));
    _ = std::fs::remove_dir_all(&folder);
    venv.install_locked(&["cmake", "maturin", "ziglang"])?;
    let others = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([venv.program("")].into_iter().chain(std::env::split_paths(&others)));
    let mut build = venv.python(BUILD);
    build
        .arg(&folder)
        .current_dir(root().join(PACKAGE))
        .env("PATH", path.map_err(|error| error.to_string())?);
    // This build is made once for all users, so it can take its time.
    build.env("CARGO_PROFILE_RELEASE_LTO", "thin");
    // The tests' build of SentencePiece is for this machine's libraries.
    run(build.env("PKG_CONFIG_PATH", "").env("CARGO_TARGET_DIR", root().join("target/dist-build")))?;

    let files = folder.read_dir().map_err(|error| error.to_string())?.flatten().map(|entry| entry.path());
    let mut wheels = files.filter(|file| file.extension().is_some_and(|extension| extension == "whl"));
    try_out(&wheels.next().ok_or("maturin wrote no wheel")?)
}

fn try_out(wheel: &Path) -> Outcome {
    let clean = Venv { folder: root().join("target/dist-trial") };
    run(command("python3", "-m venv --clear").arg(&clean.folder))?;
    clean.install(&[&format!("{}[eval]", wheel.display())])?;
    run(Command::new(clean.program("framefeed")).arg("demo").current_dir(&clean.folder))?;
    run(clean.python("-I -c").arg(USE).arg(root().join(MODEL)).current_dir(&clean.folder))
}
