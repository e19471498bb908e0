//! Holds today's code to what each release promised: its programs still work, and its API is still there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::python::{self, Extras, Venv};
use crate::{Outcome, cargo, command, require_subcommand, root, run};

/// The commits that count as released, oldest first.
const RELEASES: [&str; 1] = ["e9c40d6"];
/// Released tests that assert a result which has since been corrected.
const CORRECTED: [&str; 3] = [
    // These two expect that a later write to an array from `get_chunk` changes batches that were already planned.
    "test_dense_values_are_borrowed_until_the_fill",
    "test_sparse_values_are_borrowed_but_checked_indices_cannot_be_changed",
    // It expects the package's command to lack `eval`.
    "test_it_says_how_to_get_it",
];
/// What a user could have copied from a release.
const PROGRAMS: &str = "crates/framefeed/examples crates/framefeed-capi/examples crates/framefeed-capi/include \
                        crates/framefeed-py/examples crates/framefeed-py/tests crates/framefeed-py/pyproject.toml \
                        examples/candle";

/// Compares the API of every library crate with each release's.
pub(crate) fn semver() -> Outcome {
    require_subcommand("semver-checks")?;
    RELEASES.iter().try_for_each(|release| {
        let mut check = cargo("semver-checks --release-type minor");
        // A crate that is newer than the release has nothing to be compared with.
        let listed = command("git", &format!("ls-tree --name-only {release}:crates")).output();
        let listed =
            listed.ok().filter(|listed| listed.status.success()).ok_or("git does not know the release")?;
        for name in String::from_utf8_lossy(&listed.stdout).lines().filter(|&name| name != "framefeed-py") {
            check.args(["--package", name]);
        }
        check.arg("--baseline-rev");
        // Otherwise each crate, then and now, would compile all its dependencies for itself.
        run(check.arg(release).env("CARGO_BUILD_BUILD_DIR", root().join("target/semver-build")))
    })
}

/// Runs each release's examples and Python tests. Today's C library and Python package must be built.
pub(crate) fn test(venv: &Venv, extras: Extras) -> Outcome {
    for release in RELEASES {
        if !has_history_for(release) {
            eprintln!("NOT RUN: the programs of release {release}, since this is no clone with its history");
            continue;
        }
        let folder = unpack(release)?;
        rust_examples(&folder, release)?;
        c_example(&folder)?;
        // The simulated driver is no part of the product, and must know all that today's code calls.
        for part in ["tests/simulated-driver/driver", "crates/framefeed-cuda/kernels"] {
            copy_folder(&root().join(part), &folder.join(part))?;
        }
        let tests = python_tests_to_repeat(&folder, release)?;
        if !tests.is_empty() {
            let mut pytest = python::pytest(venv, Extras { install: false, ..extras });
            run(pytest.args(["-k", &format!("not ({})", CORRECTED.join(" or "))]).args(tests))?;
        }
    }
    Ok(())
}

/// The release's test files, less those that have just run, unchanged, as part of today's. A changed helper
/// brings back the files that name it, or all of them if none does.
fn python_tests_to_repeat(folder: &Path, release: &str) -> Result<Vec<PathBuf>, String> {
    let tests = folder.join(python::PACKAGE).join("tests");
    let mut diff = command("git", &format!("diff --name-only --no-renames --diff-filter=a {release} --"));
    let diff = diff.args(["tests", "examples"].map(|part| Path::new(python::PACKAGE).join(part))).output();
    let changed = diff.ok().filter(|diff| diff.status.success()).ok_or("`git diff` failed")?.stdout;

    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let files = tests.read_dir().map_err(in_file(&tests))?.flatten().map(|entry| entry.path());
    let files: Vec<_> = files.filter(|file| stem(file).starts_with("test_")).collect();
    let mut repeated = BTreeSet::new();
    for name in String::from_utf8_lossy(&changed).lines().map(|path| stem(Path::new(path))) {
        let uses = |file: &&PathBuf| {
            stem(file) == name || std::fs::read_to_string(file).is_ok_and(|text| text.contains(&name))
        };
        let users: Vec<_> = files.iter().filter(uses).cloned().collect();
        repeated.extend(if users.is_empty() { files.clone() } else { users });
    }
    Ok(repeated.into_iter().collect())
}

/// False only for an exported tree or a shallow clone. In a whole clone, a missing release is an error.
fn has_history_for(release: &str) -> bool {
    let answer =
        |question: &str| command("git", question).output().ok().filter(|output| output.status.success());
    answer(&format!("cat-file -e {release}")).is_some()
        || answer("rev-parse --is-shallow-repository")
            .is_some_and(|output| output.stdout.starts_with(b"false"))
}

fn unpack(release: &str) -> Result<PathBuf, String> {
    let folder = root().join("target/released").join(release);
    let archive = folder.with_extension("tar");
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).map_err(in_file(&folder))?;
    run(command("git", "archive --output").arg(&archive).arg(release).args(PROGRAMS.split(' ')))?;
    run(command("tar", "-xf").arg(&archive).arg("-C").arg(&folder)).map(|()| folder)
}

/// They become one package with the candle example, and so share what today's has compiled.
fn rust_examples(folder: &Path, release: &str) -> Outcome {
    let (package, examples) = (folder.join("examples/candle"), folder.join("crates/framefeed/examples"));
    let (manifest, lock) = (package.join("Cargo.toml"), package.join("Cargo.lock"));
    let text = std::fs::read_to_string(&manifest).map_err(in_file(&manifest))?;
    let text = text
        .replace("../../crates/", "../../../../../crates/")
        .replace("-example\"", &format!("-{release}\""));
    std::fs::write(&manifest, text).map_err(in_file(&manifest))?;
    std::fs::copy(root().join("examples/candle/Cargo.lock"), &lock).map_err(in_file(&lock))?;
    let names = copy_folder(&examples, &package.join("examples"))?;

    let start = || {
        let mut start = cargo("run --quiet");
        start.current_dir(&package).env("CARGO_TARGET_DIR", root().join("target/candle"));
        start
    };
    run(&mut start())?;
    names.iter().try_for_each(|name| run(start().arg("--example").arg(name.with_extension(""))))
}

fn c_example(folder: &Path) -> Outcome {
    let (package, libraries) = (folder.join("crates/framefeed-capi"), root().join("target/debug/deps"));
    let mut compile = command("cc", "-Iinclude examples/stream.c -o stream -lframefeed_capi -L");
    run(compile.arg(&libraries).current_dir(&package))?;
    let model = root().join("crates/framefeed-eval/tests/fixtures/models/lstmp.cntk");
    run(Command::new(package.join("stream")).arg(model).env("LD_LIBRARY_PATH", libraries))
}

/// Copies the files that lie directly in a folder, and gives their names.
fn copy_folder(from: &Path, to: &Path) -> Result<Vec<PathBuf>, String> {
    let copy = || -> std::io::Result<_> {
        std::fs::create_dir_all(to)?;
        let one = |name: PathBuf| std::fs::copy(from.join(&name), to.join(&name)).map(|_| name);
        let files = from.read_dir()?.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.path().is_dir()));
        files.map(|entry| one(entry?.file_name().into())).collect()
    };
    copy().map_err(in_file(from))
}

fn in_file(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}
