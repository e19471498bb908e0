//! Checks the code for 64-bit Arm on another processor.

use std::process::Command;

use crate::shell::{Outcome, cargo, command, run};
use crate::test::WORKSPACE;

const TARGET: &str = "aarch64-unknown-linux-gnu";
/// Debian's names, which are also where the `cc` crate looks.
const COMPILER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";
const LIBRARIES: &str = "/usr/aarch64-linux-gnu";
/// The crates that have vector code, or parse with it.
const VECTOR_CODE: &str = "--package framefeed-core --package framefeed-dsp --package framefeed-audio \
                           --package framefeed-codecs --package framefeed-mlf \
                           --lib --test dsp --test audio --test codecs";

pub(crate) fn check() -> Outcome {
    if !is_installed(COMPILER) {
        return Err(format!("this needs {COMPILER}, from Debian's package g++-aarch64-linux-gnu"));
    }
    run(command("rustup", "target add").arg(TARGET))?;
    // Nothing is linked, so this machine's build of SentencePiece will do.
    let mut lints = cargo(&format!("clippy --quiet {WORKSPACE} --target {TARGET} -- -D warnings"));
    run(lints.env("PKG_CONFIG_ALLOW_CROSS", "1"))?;

    if !is_installed(EMULATOR) {
        eprintln!("the vector code was NOT RUN: that needs {EMULATOR}, from Debian's package qemu-user");
        return Ok(());
    }
    run(cargo(&format!("test --quiet --locked --target {TARGET} {VECTOR_CODE}"))
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", COMPILER)
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", format!("{EMULATOR} -L {LIBRARIES}")))
}

fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}
