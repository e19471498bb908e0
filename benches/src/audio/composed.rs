//! Windows, concatenations and mixtures: beside Lhotse, on longer recordings, late in a run, and how full they are.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use framefeed::{Builder, Config, Random};
use framefeed_audio::wav_bytes;

use super::{FBANK, corpus, peak_memory, speed};
use crate::Bench;
use crate::corpus::THREADS;
use crate::resume::{SWEEP, fresh_and_resumed, late_state};
use crate::timing::{Contender, framefeed_command, medians, table, timing_of};

const SECONDS: f64 = 30.0;
const UTTERANCES: &str = "corpora.x = { format = 'table', path = 'utterances.csv' }\nstreams.text = {}";

/// The shares of the utterances at which [`LIBRISPEECH`] gives their seconds.
const SHARES: [f64; 11] = [0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0];
/// These are from icefall's `display_manifest_statistics.py`, which counts the training set at three speeds. The last of
/// the training set's is that at 99.9%, and the test set's few utterances of over 30 s are left out.
const LIBRISPEECH: [(&str, usize, [f64; 11]); 2] = [
    ("train-clean-100", 28_539, [1.3, 2.5, 4.2, 6.4, 11.4, 13.8, 15.3, 16.7, 17.3, 18.1, 18.8]),
    ("test-clean", 2_620, [1.3, 2.0, 2.3, 2.7, 3.7, 5.8, 9.6, 14.6, 17.8, 25.5, 30.0]),
];

/// Windows with activity, from the recordings in the folder `name`.
fn windows(name: &str) -> String {
    format!(
        "corpora.x = {{ format = 'folder', path = '{name}', supervisions = '{name}.rttm' }}\n\
         windows = {{ seconds = {SECONDS}, start = 'grid' }}\nstreams.activity = {{ target = 'activity', speakers = 4 }}"
    )
}

/// Writes a config of filter banks with these further keys.
fn config(folder: &Path, name: &str, keys: &str) -> Result<PathBuf> {
    let start = format!(
        "strict = true\nbatch = {{ seconds = 200, bucket = true, layout = 'padded' }}\nprefetch.threads = {THREADS}"
    );
    let path = folder.join(format!("{name}.toml"));
    std::fs::write(&path, format!("{start}\nstreams.audio = {{ {FBANK} }}\n{keys}\n"))?;
    Ok(path)
}

fn sweep(config: &Path) -> Result<Command> {
    let mut command = framefeed_command("bench")?;
    command.arg(config).arg("--json");
    Ok(command)
}

pub fn all(bench: &Bench) -> Result<()> {
    let folder = &corpus::composed(bench, &corpus::clips(bench)?)?;
    let overlap = "overlap = { talkers = 2, delay_seconds = [0.5, 2.0], snr_db = [-5, 5] }";
    let workloads = [
        ("windows", windows("meetings")),
        ("concatenate", format!("{UTTERANCES}\nconcatenate = {{ seconds = {SECONDS}, gap_seconds = 0.1 }}")),
        ("overlap", format!("{UTTERANCES}\n{overlap}")),
    ];
    let workloads = workloads.iter().map(|(name, keys)| Ok((*name, config(folder, name, keys)?)));
    let workloads = workloads.collect::<Result<Vec<_>>>()?;
    beside_lhotse(bench, folder, &workloads)?;
    at_ten_hours(bench, folder)?;
    resuming(bench, &workloads)?;
    fullness(folder)
}

fn beside_lhotse(bench: &Bench, folder: &Path, workloads: &[(&str, PathBuf)]) -> Result<()> {
    let peer = bench.peers.as_ref().map(|_| "Lhotse");
    table(
        "Composed examples, in multiples of real time",
        &[&["workload", "framefeed"], peer.as_slice()].concat(),
    );
    for (name, config) in workloads {
        let mut contenders = vec![Contender::new(|| timing_of(&mut sweep(config)?))];
        contenders.extend(bench.peers.iter().map(|peers| peers.lhotse_composed(folder, name)));
        let speeds: Vec<_> = medians(&contenders, bench.runs)?.iter().map(speed).collect();
        print!("| {name} | {:.0} |", speeds[0]);
        speeds[1..].iter().for_each(|peer| print!(" {peer:.0} (ours is {:.1}×) |", speeds[0] / peer));
        println!();
    }
    Ok(())
}

/// The short recording is read ten times, so that both runs deliver the same.
fn at_ten_hours(bench: &Bench, folder: &Path) -> Result<()> {
    table("Peak memory for the windows of one recording", &["one hour", "ten hours", "ratio"]);
    let peak = |name, sweeps| -> Result<f64> {
        let config = config(folder, name, &format!("order.sweeps = {sweeps}\n{}", windows(name)))?;
        let mut peaks = (0..bench.runs).map(|_| peak_memory(sweep(&config)?)).collect::<Result<Vec<_>>>()?;
        peaks.sort_by(f64::total_cmp);
        Ok(peaks[peaks.len() / 2])
    };
    let (short, long) = (peak("one-hour", 10)?, peak("ten-hours", 1)?);
    println!("| {short:.0} MB | {long:.0} MB | {:.2}× |", long / short);
    Ok(())
}

fn resuming(bench: &Bench, workloads: &[(&str, PathBuf)]) -> Result<()> {
    table(
        "Composed examples, to the first batch",
        &["workload", "fresh", &format!("at sweep {SWEEP}"), "cost"],
    );
    for (name, config) in workloads {
        let random = (*name == "windows").then_some("windows.start = 'random'");
        let settings = [&["order.endless = true"], random.as_slice()].concat();
        let builder = Builder::from(Config::load_with(config, &settings)?);
        fresh_and_resumed(bench, name, &|| Ok(builder.open()?), &late_state(builder.open()?)?)?;
    }
    Ok(())
}

/// It takes only the plan, so every utterance is a stretch of one short file.
fn fullness(folder: &Path) -> Result<()> {
    table("How full examples of 30 s are", &["lengths", "single utterances", "concatenated"]);
    std::fs::write(folder.join("silence.wav"), wav_bytes(&[0.0; 31 * 16_000], 16_000, 1)?)?;
    for (name, count, quantiles) in LIBRISPEECH {
        let (mut lines, mut random, mut speech) =
            (String::from("id,audio,start,duration\n"), Random::new(&[1]), 0.0);
        for number in 0..count {
            let share = random.fraction();
            let above = SHARES.partition_point(|&own| own <= share);
            let along = (share - SHARES[above - 1]) / (SHARES[above] - SHARES[above - 1]);
            let seconds = quantiles[above - 1] + along * (quantiles[above] - quantiles[above - 1]);
            writeln!(lines, "{number},silence.wav,0,{seconds:.2}")?;
            speech += seconds;
        }
        std::fs::write(folder.join("lengths.csv"), lines)?;
        let keys = format!(
            "corpora.x = {{ format = 'table', path = 'lengths.csv' }}\nconcatenate.seconds = {SECONDS}"
        );
        let examples = framefeed::open(config(folder, "lengths", &keys)?)?.examples_of_sweep(0)?.count();
        let [single, joined] =
            [count as f64, examples as f64].map(|examples| 100.0 * speech / (examples * SECONDS));
        println!("| {name} | {single:.1}% | {joined:.1}% |");
    }
    Ok(())
}
