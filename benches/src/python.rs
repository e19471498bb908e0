//! The Python package beside Rust, and a deserializer written in Python beside CNTK's.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::Bench;
use crate::corpus::{Corpus, THREADS, WORKLOADS};
use crate::timing::{Contender, medians, output_of, print_rows, table, timing_of};
use crate::workloads::beside;

/// The chunks, the rows of each, the values of a row, and the batch size.
const ROWS: [&str; 4] = ["100", "10000", "40", "1024"];

pub fn all(bench: &Bench) -> Result<()> {
    let python = install(&bench.folder)?;
    workloads(bench, &python)?;
    rows(bench, &python)
}

/// Its script times all the contenders in one process, since a call takes microseconds.
pub fn serving(bench: &Bench) -> Result<()> {
    let python = install(&bench.folder)?;
    output_of(Command::new(&python).args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "kaldi-native-fbank",
        "torch",
        "torchaudio",
    ]))?;
    table(
        "The features of one utterance on one thread",
        &["features", "audio", "framefeed", "kaldi-native-fbank", "torchaudio"],
    );
    print_rows(script(&python, "bench_serving.py").arg(bench.runs.to_string()))
}

/// Installs the package as a user would, and gives the interpreter.
pub fn install(folder: &Path) -> Result<PathBuf> {
    let environment = folder.join("python");
    eprintln!("building the Python package into {}", environment.display());
    let python = environment.join("bin/python");
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/framefeed-py");
    output_of(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    output_of(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).arg(package))?;
    Ok(python)
}

pub fn script(python: &Path, name: &str) -> Command {
    let mut command = Command::new(python);
    // numpy's BLAS threads would spin for the first tenth of a second, and nothing here uses them.
    command.env("RAYON_NUM_THREADS", THREADS.to_string()).env("OPENBLAS_NUM_THREADS", "1");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("python").join(name));
    command
}

fn workloads(bench: &Bench, python: &Path) -> Result<()> {
    let corpus = Corpus::of_hours(&bench.folder, 20)?;
    table("From Python", &["workload", "Rust", "Python", "Python / Rust"]);
    for workload in WORKLOADS {
        let run =
            || timing_of(script(python, "bench_workload.py").arg(&corpus.config).args(workload.settings));
        let times =
            medians(&[Contender::framefeed(&corpus, workload, &[]), Contender::new(run)], bench.runs)?;
        ensure!(times[0].frames == times[1].frames, "Rust and Python read different numbers of frames");
        let [rust, python] = [times[0].total_s, times[1].total_s];
        println!("| {} | {rust:.3} s | {python:.3} s | {:.2} |", workload.name, python / rust);
    }
    Ok(())
}

fn rows(bench: &Bench, python: &Path) -> Result<()> {
    let cases = [["sequences", "no-lengths"], ["sequences", "lengths"], ["frames", "no-lengths"]];
    let ours =
        |case| Contender::new(move || timing_of(script(python, "bench_rows.py").args(ROWS).args(case)));
    let mut contenders = Vec::from(cases.map(ours));
    contenders.extend(bench.peers.iter().map(|peers| peers.cntk_rows(&ROWS)));
    let times = medians(&contenders, bench.runs)?;
    table("A Python deserializer of 1,000,000 rows", &["mode", "chunk_lengths", "framefeed", "CNTK 2.7"]);
    for ([mode, lengths], ours) in cases.iter().zip(&times) {
        let given = if *lengths == "lengths" { "yes" } else { "no" };
        println!("| {mode} | {given} | {:.3} s | {} |", ours.total_s, beside(ours, times.get(cases.len()))?);
    }
    Ok(())
}
