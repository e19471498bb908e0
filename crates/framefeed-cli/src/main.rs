//! The `framefeed` command.
#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    framefeed_cli::run(std::env::args_os()).into()
}
