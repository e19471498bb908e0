//! The project's own tasks.
#![forbid(unsafe_code)]

mod aarch64;
mod dist;
mod fuzz;
mod gpu;
mod python;
mod sentencepiece;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::python::{Extras, Venv};

const USAGE: &str = "\
cargo xtask test           formatting, lints, documentation and all tests
    --torch                also those that need PyTorch, whose install is 6 GB
    --install              also install the Python package in each way that pip can
    --aarch64              also lint everything for 64-bit Arm, and test its vector code under qemu
cargo xtask test-python    only Python's lints and tests; it takes the first two flags
cargo xtask fuzz [TARGET]  fuzzes the parsers, or these; it needs cargo-fuzz
    --seconds N            for so long each, before any target's name [default: 120]
cargo xtask bench [ARGS]   the benchmarks; --help lists their arguments
cargo xtask dist           builds a manylinux wheel and a source distribution in target/dist, and tries them
cargo xtask gpu-check      builds and runs the program that checks and times a GPU; it takes --help
cargo xtask ptx            compiles the CUDA kernels after a change to them";

/// Every step that needs the engine selects the same packages, or cargo would compile it again.
const EVERYTHING: &str = "--locked --workspace";
const WIDE: &str = "--features framefeed-capi/wide-strings";

type Outcome = Result<(), String>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["test", ref flags @ ..] if let Some(extras) = Extras::parse(flags) => test(extras),
        ["test-python", ref flags @ ..] if let Some(extras) = Extras::parse(flags) => Venv::create()
            .and_then(|venv| sentencepiece::build(&venv).and_then(|()| python::test(&venv, extras))),
        ["dist"] => Venv::create().and_then(|venv| dist::build(&venv)),
        ["fuzz", ref rest @ ..] => fuzz::fuzz(rest),
        ["bench", ref rest @ ..] => bench(rest),
        ["gpu-check", ref rest @ ..] => gpu::check(rest),
        ["ptx"] => Venv::create().and_then(|venv| gpu::ptx(&venv, &[])),
        _ => Err(USAGE.to_owned()),
    };
    outcome.map_or_else(
        |message| {
            eprintln!("{message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn test(extras: Extras) -> Outcome {
    let venv = Venv::create()?;
    // The download takes minutes, and little of the processor.
    std::thread::scope(|scope| {
        let download = scope.spawn(|| python::install_extras(&venv, extras));
        sentencepiece::build(&venv)
            .and_then(|()| test_rust(&venv.onnx_runtime()?))
            .and(download.join().expect("installing does not panic"))
    })?;
    gpu::test(&venv)?;
    // Python's tests leave a core idle.
    std::thread::scope(|scope| {
        let arm = scope.spawn(|| if extras.aarch64 { aarch64::check() } else { Ok(()) });
        python::test(&venv, extras).and(arm.join().expect("checking does not panic"))
    })
}

fn test_rust(onnx_runtime: &Path) -> Outcome {
    run(&mut cargo("fmt --all --check"))?;
    for selection in [
        &format!("{EVERYTHING} --all-targets"),
        &format!("{EVERYTHING} {WIDE} --all-targets"),
        "--locked --package framefeed-cli --all-targets",
        "--locked --package framefeed --no-default-features",
    ] {
        run(&mut cargo(&format!("clippy {selection} -- -D warnings")))?;
    }
    run(cargo(&format!("doc {EVERYTHING} --no-deps")).env("RUSTDOCFLAGS", "-D warnings"))?;
    for selection in [&format!("{EVERYTHING} {WIDE} --test capi"), EVERYTHING] {
        run(cargo(&format!("test {selection}")).env("ORT_DYLIB_PATH", onnx_runtime))?;
    }
    // The tests' build has made them. `cargo run` would select other features, and compile it all again.
    for example in ["01_read", "02_resume", "03_own_deserializer", "04_bptt"] {
        run(Command::new(root().join("target/debug/examples").join(example)).current_dir(root()))?;
    }
    Ok(())
}

fn bench(arguments: &[&str]) -> Outcome {
    if arguments.contains(&"eval") {
        run(&mut cargo("build --release --package framefeed-capi"))?;
    }
    run(&mut cargo("build --release --package framefeed-cli --package framefeed-benches"))?;
    run(cargo("run --quiet --release --package framefeed-benches --").args(arguments))
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

fn cargo(arguments: &str) -> Command {
    command(std::env::var_os("CARGO").unwrap_or("cargo".into()), arguments)
}

fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(root());
    // `cargo run` describes this package in them. Some build scripts watch them, and would run again outside it.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    command
}

fn run(command: &mut Command) -> Outcome {
    let program = Path::new(command.get_program()).file_name();
    let words: Vec<_> = program.into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    let shown = words.join(" ");
    eprintln!("$ {shown}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{shown}` failed: {status}")),
        Err(error) => Err(format!("`{shown}` did not start: {error}")),
    }
}
