//! The project's own tasks.
#![forbid(unsafe_code)]

mod aarch64;
mod c_archive;
mod dist;
mod fuzz;
mod gpu;
mod python;
mod release_check;
mod sentencepiece;
mod shell;
mod steps;
mod test;
mod venv;

use std::path::Path;
use std::process::ExitCode;

use crate::shell::{Outcome, cargo, run};

const USAGE: &str = "\
cargo xtask test           formatting, lints, documentation and the tests
    --torch                also those that need PyTorch, whose install is 6 GB
cargo xtask test-python    only Python's lints and tests; it takes the same flag
cargo xtask release-check  other features, 64-bit Arm, the candle example, the fuzzer, and each way of installing
cargo xtask fuzz [TARGET]  fuzzes the parsers, or these; it needs cargo-fuzz
    --seconds N            for so long each, before any target's name [default: 120]
cargo xtask bench [ARGS]   the benchmarks; --help lists their arguments
cargo xtask dist           builds a wheel, a source distribution and the archive for C in target/dist, and tries them
cargo xtask dist-c [LIBS]  only the archive; with a folder such as target/debug, of the libraries that are there
cargo xtask gpu-check      builds and runs the program that checks and times a GPU; it takes --help
cargo xtask ptx            compiles the CUDA kernels after a change to them";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["test"] | ["test", "--torch"] => test::all(arguments.len() > 1),
        ["test-python"] | ["test-python", "--torch"] => test::only_python(arguments.len() > 1),
        ["release-check"] => release_check::all(),
        ["dist"] => dist::build().and_then(|()| c_archive::build(None)),
        ["dist-c"] | ["dist-c", _] => c_archive::build(arguments.get(1).map(Path::new)),
        ["fuzz", ref rest @ ..] => fuzz::fuzz(rest),
        ["bench", ref rest @ ..] => bench(rest),
        ["gpu-check", ref rest @ ..] => gpu::check(rest),
        ["ptx"] => venv::Venv::create().and_then(|venv| gpu::ptx(&venv, &[])),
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

fn bench(arguments: &[&str]) -> Outcome {
    if arguments.contains(&"eval") {
        run(&mut cargo("build --release --package framefeed-capi"))?;
    }
    run(&mut cargo("build --release --package framefeed-cli --package framefeed-benches"))?;
    run(cargo("run --quiet --release --package framefeed-benches --").args(arguments))
}
