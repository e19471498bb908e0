//! Jobs: `extract` through Ray beside one process and Lhotse, and one part of a very large corpus.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use crate::audio::corpus::{clips, kept};
use crate::index::write_manifest;
use crate::timing::{Contender, Timing, framefeed_command, medians, output_of, print_rows, table};
use crate::{Bench, python};

const LINES: usize = 20_000_000;
const PARTS: usize = 1000;
const FBANK: &str = "streams.audio.features={preset='lhotse',bins=80}";

pub fn all(bench: &Bench) -> Result<()> {
    on_ray(bench)?;
    one_part(bench)
}

fn on_ray(bench: &Bench) -> Result<()> {
    let (clips, python) = (clips(bench)?, python::install(&bench.folder)?);
    let peers = if bench.peers.is_some() { &["lhotse", "lilcom", "torchaudio", "urllib3"][..] } else { &[] };
    output_of(Command::new(&python).args(["-m", "pip", "install", "--quiet", "ray"]).args(peers))?;
    let columns = ["corpus", "one process", "through Ray", "Lhotse", "Lhotse, uncompressed"];
    table("`extract` of filter banks", &columns[..if peers.is_empty() { 3 } else { 5 }]);
    let mut script = python::script(&python, "bench_jobs.py");
    script.arg(framefeed_command("")?.get_program()).arg(clips).arg(bench.runs.to_string());
    print_rows(script.args(bench.peers.as_ref().map(|_| "--peers")))
}

/// The whole of a process that extracts filter banks, with these further arguments.
fn extraction<'a>(folder: &'a Path, more: &'a [&'a str]) -> Contender<'a> {
    Contender::new(move || {
        let output = folder.join("output");
        _ = std::fs::remove_dir_all(&output);
        let mut command = framefeed_command("extract")?;
        command.arg(folder.join("train.toml")).args(["--set", FBANK, "-o"]).arg(output.join("f.ark"));
        let started = Instant::now();
        output_of(command.args(more))?;
        let total_s = started.elapsed().as_secs_f64();
        std::fs::remove_dir_all(output)?;
        Ok(Timing { total_s, ..Timing::default() })
    })
}

fn one_part(bench: &Bench) -> Result<()> {
    let manifest = |lines: usize| {
        kept(bench.folder.join(format!("jobs-{lines}")), |folder| write_manifest(folder, lines))
    };
    let (large, small, part) = (manifest(LINES)?, manifest(LINES / PARTS)?, format!("{}/{PARTS}", PARTS / 2));
    let (by_bytes, by_hours) = (["--part", &part], ["--part", &part, "--set", "index_cache=index"]);
    let contenders = [extraction(&small, &[]), extraction(&large, &by_bytes), extraction(&large, &by_hours)];
    // This builds the index.
    contenders[2].warm_up()?;
    let times = medians(&contenders, bench.runs)?;
    table("One part of 1,000 on a manifest of 20 million lines", &["job", "time", "beside the first"]);
    let names =
        ["a manifest of 20,000 lines, whole", "the part, without an index", "the part, with the index"];
    for (name, time) in names.iter().zip(&times) {
        println!("| {name} | {:.2} s | {:.2}× |", time.total_s, time.total_s / times[0].total_s);
    }
    Ok(())
}
