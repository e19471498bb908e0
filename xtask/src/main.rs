//! The project's own tasks.
#![forbid(unsafe_code)]

use std::path::Path;
use std::process::{Command, ExitCode};

const USAGE: &str = "\
cargo xtask test           formatting, lints, documentation and all tests
cargo xtask bench [ARGS]   the benchmarks; --help lists their arguments";

type Outcome = Result<(), String>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["test"] => test(),
        ["bench", ref rest @ ..] => bench(rest),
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

fn test() -> Outcome {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings"))?;
    run(&mut cargo("clippy --locked --package framefeed --no-default-features -- -D warnings"))?;
    run(cargo("doc --locked --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))?;
    run(&mut cargo("test --locked --workspace"))?;
    for example in ["01_read", "02_resume", "03_own_deserializer", "04_bptt"] {
        run(cargo("run --locked --quiet --profile test --package framefeed --example").arg(example))?;
    }
    Ok(())
}

fn bench(arguments: &[&str]) -> Outcome {
    run(&mut cargo("build --release --package framefeed-cli --package framefeed-benches"))?;
    run(cargo("run --quiet --release --package framefeed-benches --").args(arguments))
}

fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(arguments.split(' ')).current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    command
}

fn run(command: &mut Command) -> Outcome {
    let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy().into_owned()).collect();
    let shown = format!("cargo {}", words.join(" "));
    eprintln!("$ {shown}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{shown}` failed: {status}")),
        Err(error) => Err(format!("`{shown}` did not start: {error}")),
    }
}
