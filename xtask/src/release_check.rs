//! `cargo xtask release-check`: the checks that each compile much of the workspace again.

use crate::shell::{Outcome, cargo, run};
use crate::steps::Steps;
use crate::test::{WORKSPACE, clippy, prepare};
use crate::venv::Venv;
use crate::{aarch64, fuzz, python};

const WIDE: &str = "--features framefeed-capi/wide-strings";
const CANDLE: &str = "--manifest-path examples/candle/Cargo.toml";
const FUZZER: &str = "--manifest-path fuzz/Cargo.toml";

pub fn all() -> Outcome {
    let (venv, steps) = (Venv::create()?, Steps::default());
    if prepare(&venv, &steps, false, "") {
        steps.run("the C library with wide strings", || {
            run(cargo(&format!("test --quiet {WORKSPACE} {WIDE} --test capi"))
                .env("ORT_DYLIB_PATH", venv.onnx_runtime()?))
        });
        steps.run("each way of installing with pip", || python::test_installing(&venv));
    }
    for selection in [
        &format!("{WORKSPACE} {WIDE} --all-targets"),
        "--locked --package framefeed-cli --all-targets",
        "--locked --package framefeed --no-default-features",
        "--locked --package framefeed --no-default-features --features eval",
    ] {
        steps.run(&format!("clippy {selection}"), || clippy(selection));
    }
    steps.run("the fuzzer", || {
        fuzz::copy_lock()?;
        run(&mut cargo(&format!("fmt --check {FUZZER}")))?;
        clippy(&format!("{FUZZER} --target-dir target"))
    });
    steps.run("the candle example", || {
        let example = format!("--locked {CANDLE} --target-dir target/candle");
        run(&mut cargo(&format!("fmt --check {CANDLE}")))?;
        clippy(&example)?;
        run(&mut cargo(&format!("run --quiet {example}")))
    });
    steps.run("64-bit Arm", aarch64::check);
    steps.finish()
}
