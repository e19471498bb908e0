//! `cargo xtask test`, which compiles the workspace once to run it, and checks it once for clippy and for rustdoc.

use std::process::Command;

use crate::shell::{Outcome, cargo, root, run};
use crate::steps::Steps;
use crate::venv::Venv;
use crate::{gpu, python, sentencepiece};

/// Every step selects the same packages. Another selection has other features, and cargo would compile it all again.
pub const WORKSPACE: &str = "--locked --workspace";
const EXAMPLES: [&str; 4] = ["01_read", "02_resume", "03_own_deserializer", "04_bptt"];

pub fn all(with_torch: bool) -> Outcome {
    let (venv, steps) = (Venv::create()?, Steps::default());
    steps.run("formatting", || run(&mut cargo("fmt --all --check")));
    let is_built = prepare(&venv, &steps, with_torch, "--tests");
    // Python's lints use one core, and Rust's tests often wait.
    std::thread::scope(|scope| {
        scope.spawn(|| {
            python::lint(&venv, &steps, with_torch, is_built);
            if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
                steps.run("the PTX is current", || gpu::ptx(&venv, &["--check"]));
            }
        });
        if is_built {
            steps.run("Rust's tests", || {
                run(cargo(&format!("test --quiet --no-fail-fast {WORKSPACE}"))
                    .env("ORT_DYLIB_PATH", venv.onnx_runtime()?))
            });
            steps.run("Rust's examples", || EXAMPLES.into_iter().try_for_each(run_example));
        }
        steps.run("clippy", || clippy(&format!("{WORKSPACE} --all-targets")));
        steps.run("rustdoc", || {
            run(cargo(&format!("doc --quiet --keep-going --no-deps {WORKSPACE}"))
                .env("RUSTDOCFLAGS", "-D warnings"))
        });
    });
    if is_built {
        steps.run("Python's tests", || python::test(&venv, with_torch));
    }
    steps.finish()
}

pub fn only_python(with_torch: bool) -> Outcome {
    let (venv, steps) = (Venv::create()?, Steps::default());
    let is_built = prepare(&venv, &steps, with_torch, "");
    python::lint(&venv, &steps, with_torch, is_built);
    if is_built {
        steps.run("Python's tests", || python::test(&venv, with_torch));
    }
    steps.finish()
}

/// Builds the libraries and any `more_targets` while Python's packages are downloaded, and then installs the
/// package. Returns whether tests can run.
pub fn prepare(venv: &Venv, steps: &Steps, with_torch: bool, more_targets: &str) -> bool {
    // With the examples, cargo chooses the features that it chooses for the tests.
    let build =
        format!("build --quiet --keep-going --profile test {WORKSPACE} --lib --examples {more_targets}");
    let has_cmake = steps.run("installing CMake", || venv.install_locked(&["cmake"]));
    let is_built = std::thread::scope(|scope| {
        scope.spawn(|| steps.run("installing Python's packages", || venv.install_for_tests(with_torch)));
        has_cmake
            && steps.run("building SentencePiece", || sentencepiece::build(venv))
            && steps.run("building the workspace", || run(&mut cargo(&build)))
    });
    if is_built {
        steps.run("installing the package", || python::install_package(venv));
    }
    is_built
}

/// A warning fails it only at the end, so that it also shows those of the crates that come later.
pub fn clippy(selection: &str) -> Outcome {
    let arguments = format!("clippy --quiet --keep-going {selection}");
    run(&mut cargo(&arguments))?;
    // Cargo repeats the warnings of a crate that is up to date.
    let again =
        cargo(&arguments).args(["--message-format", "json"]).output().map_err(|error| error.to_string())?;
    match again.status.success() && !String::from_utf8_lossy(&again.stdout).contains(r#""level":"warning""#) {
        true => Ok(()),
        false => Err(format!("`cargo {arguments}` gave warnings")),
    }
}

/// `cargo run` would select other features, and compile them all again.
fn run_example(name: &str) -> Outcome {
    run(Command::new(root().join("target/debug/examples").join(name)).current_dir(root()))
}
