//! Each codec from a file to one channel at 16 kHz, beside the fastest decoders on PyPI.

use anyhow::Result;

use super::corpus;
use crate::Bench;
use crate::peers::{python_with, script};
use crate::timing::{framefeed_command, print_rows, table};

/// Its script times all the contenders, since it counts the processor's time.
pub fn all(bench: &Bench) -> Result<()> {
    let folder = corpus::codecs(bench)?;
    let python = python_with(&bench.folder, &["numpy", "soundfile", "soxr", "sphn", "av"])?;
    table(
        "Codecs, in seconds of audio for each second of processor time",
        &["codec", "framefeed", "with `sharp`", "soundfile", "sphn", "av"],
    );
    let mut command = script(&python, "bench_codecs.py");
    print_rows(command.arg(framefeed_command("bench")?.get_program()).arg(folder).arg(bench.runs.to_string()))
}
