//! The kernels' PTX, and the hardware check.

use std::process::Command;

use crate::shell::{Outcome, cargo, root, run};
use crate::venv::Venv;

/// An early NVRTC, so that every driver of CUDA 12 reads the PTX. Its wheel is for Linux on x86-64.
const NVRTC: &str = "nvidia-cuda-nvrtc-cu12==12.0.76";
const LARGEST_CHECK: u64 = 40_000_000;

/// Writes the PTX, or with `--check` fails unless it is current.
pub(crate) fn ptx(venv: &Venv, arguments: &[&str]) -> Outcome {
    venv.install(&[NVRTC])?;
    run(venv.python("crates/framefeed-cuda/kernels/build_ptx.py").args(arguments))
}

/// Builds `target/release/gpu-check`, and runs it.
pub(crate) fn check(arguments: &[&str]) -> Outcome {
    run(&mut cargo("build --locked --release --package framefeed-gpu-check --target-dir target"))?;
    let program = root().join("target/release/gpu-check").with_extension(std::env::consts::EXE_EXTENSION);
    let bytes = program.metadata().map_err(|error| format!("{}: {error}", program.display()))?.len();
    if bytes >= LARGEST_CHECK {
        return Err(format!("{} has {bytes} bytes, too many to carry", program.display()));
    }
    eprintln!(
        "{} ({:.1} MB) runs by itself on any machine like this one with a GPU",
        program.display(),
        bytes as f64 / 1e6
    );
    run(Command::new(program).args(arguments))
}
