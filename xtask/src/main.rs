//! The project's own tasks.
#![forbid(unsafe_code)]

use std::ffi::OsStr;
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
    lint_python()?;
    run(&mut cargo("test --locked --workspace"))?;
    for example in ["01_read", "02_resume", "03_own_deserializer", "04_bptt"] {
        run(cargo("run --locked --quiet --profile test --package framefeed --example").arg(example))?;
    }
    Ok(())
}

/// The only Python is the scripts that time other readers, whose packages need not be installed.
fn lint_python() -> Outcome {
    let python = if cfg!(windows) { "target/lint/Scripts/python" } else { "target/lint/bin/python" };
    run(&mut command("python3", "-m venv target/lint"))?;
    [
        "-m pip install --quiet ruff==0.17.8 mypy==2.5.0",
        "-m ruff check --no-cache .",
        "-m ruff format --no-cache --check benches",
        "-m mypy --strict --ignore-missing-imports --cache-dir target/mypy benches/peers",
    ]
    .into_iter()
    .try_for_each(|arguments| run(&mut command(root().join(python), arguments)))
}

fn bench(arguments: &[&str]) -> Outcome {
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
