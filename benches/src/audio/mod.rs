//! Audio: one shuffled, bucketed, padded sweep in batches of 200 seconds, from opening to the last batch.

pub mod codecs;
pub mod composed;
pub mod corpus;
pub mod crops;
mod floor;
pub mod resampler;
pub mod shards;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::Bench;
use crate::corpus::THREADS;
use crate::timing::{Contender, Timing, framefeed_command, medians, table, timing_of};

const FBANK: &str = "features = { preset = 'lhotse', bins = 80 }";

/// The name, the folder of files, and whether features are computed.
const WORKLOADS: [(&str, &str, bool); 4] =
    [("waveform", "flac", false), ("fbank", "flac", true), ("mp3", "mp3", true), ("opus", "opus", true)];

/// Each peer's column, and its arguments for `bench_audio.py`.
const PEERS: [(&str, &[&str]); 5] = [
    ("Lhotse", &["lhotse"]),
    ("PyTorch by hand", &["torch", "soundfile"]),
    ("PyTorch over sphn", &["torch", "sphn"]),
    ("SPDL over sphn", &["spdl", "sphn"]),
    ("SPDL over soundfile", &["spdl", "soundfile"]),
];

/// `framefeed bench` on a stream with these further keys.
fn sweep(folder: &Path, name: &str, keys: &str) -> Result<Command> {
    let config = folder.join(format!("{name}.toml"));
    let tables = format!(
        "batch = {{ seconds = 200, bucket = true, layout = 'padded' }}\nprefetch.threads = {THREADS}"
    );
    std::fs::write(&config, format!("strict = true\n{tables}\n[streams.x]\nformat = 'audio'\n{keys}\n"))?;
    let mut command = framefeed_command("bench")?;
    command.arg(config).arg("--json");
    Ok(command)
}

fn workload(folder: &Path, (name, files, has_features): (&str, &str, bool)) -> Result<Command> {
    sweep(
        folder,
        name,
        &format!("path = '{files}'\naudio.rate = 16000\n{}", if has_features { FBANK } else { "" }),
    )
}

/// Multiples of real time.
fn speed(timing: &Timing) -> f64 {
    timing.audio_s.unwrap_or_default() / timing.total_s
}

pub fn all(bench: &Bench) -> Result<()> {
    let clips = corpus::clips(bench)?;
    let (long, ten_times) = (corpus::long(bench, &clips)?, corpus::ten_times(&clips)?);
    beside_floor_and_peers(bench, &clips)?;
    augmented(bench, &clips)?;
    at_ten_times(bench, &clips, &ten_times)?;
    segments(bench, &long)
}

pub fn only_loaders(bench: &Bench) -> Result<()> {
    beside_floor_and_peers(bench, &corpus::clips(bench)?)
}

fn beside_floor_and_peers(bench: &Bench, clips: &Path) -> Result<()> {
    let peers = if bench.peers.is_some() { &PEERS.map(|(column, _)| column)[..] } else { &[] };
    table("Audio, in multiples of real time", &[&["workload", "framefeed", "floor"], peers].concat());
    for own @ (name, files, has_features) in WORKLOADS {
        let mut contenders = vec![
            Contender::new(|| timing_of(&mut workload(clips, own)?)),
            Contender::new(|| floor::run(&clips.join(files), has_features)),
        ];
        contenders.extend(
            bench.peers.iter().flat_map(|peers| PEERS.map(|(_, peer)| peers.audio(clips, name, peer))),
        );
        let speeds: Vec<_> = medians(&contenders, bench.runs)?.iter().map(speed).collect();
        print!("| {name} | {:.0} | {:.0} ({:.2}× ours) |", speeds[0], speeds[1], speeds[1] / speeds[0]);
        speeds[2..].iter().for_each(|peer| print!(" {peer:.0} (ours is {:.1}×) |", speeds[0] / peer));
        println!();
    }
    Ok(())
}

/// The recipe of icefall: three speeds, noise on half, and SpecAugment.
const AUGMENTED: &str = "augment = { speed = [0.9, 1.0, 1.1], noise = { path = 'noise', snr_db = [10, 20], probability = 0.5 } }
masks = { time = 10, time_width = 100, time_share = 0.015, frequency = 2, frequency_width = 27, warp = 80, fill = 'mean' }";

pub fn only_augmented(bench: &Bench) -> Result<()> {
    augmented(bench, &corpus::clips(bench)?)
}

fn augmented(bench: &Bench, clips: &Path) -> Result<()> {
    corpus::noises_and_rooms(clips)?;
    let peer = bench.peers.as_ref().map(|_| "Lhotse");
    table(
        "Augmented audio, in multiples of real time",
        &[&["workload", "framefeed", "cost beside fbank"], peer.as_slice()].concat(),
    );
    let reverberated = AUGMENTED.replacen("augment = {", "augment = { reverb.path = 'rooms',", 1);
    let rows = [("fbank", ""), ("augmented", AUGMENTED), ("reverberated", &reverberated)];
    let own = |(name, keys): (&'static str, &str)| {
        let keys = format!("path = 'flac'\naudio.rate = 16000\n{FBANK}\n{keys}");
        Contender::new(move || timing_of(&mut sweep(clips, name, &keys)?))
    };
    let mut contenders = Vec::from(rows.map(own));
    contenders.extend(bench.peers.iter().map(|peers| peers.audio(clips, "augmented", &["lhotse"])));
    let speeds: Vec<_> = medians(&contenders, bench.runs)?.iter().map(speed).collect();
    for ((name, _), own) in rows.iter().zip(&speeds) {
        print!("| {name} | {own:.0} | {:.2}× |", speeds[0] / own);
        match speeds.get(rows.len()) {
            Some(peer) if *name == "augmented" => println!(" {peer:.0} (ours is {:.1}×) |", own / peer),
            peer => println!("{}", peer.map_or("", |_| " |")),
        }
    }
    Ok(())
}

fn at_ten_times(bench: &Bench, clips: &Path, ten_times: &Path) -> Result<()> {
    table("Audio at ten times the hours", &["workload", "time for each hour", "peak memory", "at ten times"]);
    for own in WORKLOADS {
        // The first is run once more, which brings the larger corpus into the page cache.
        let contenders =
            [ten_times, clips].map(|folder| Contender::slow(move || timing_of(&mut workload(folder, own)?)));
        let timings = medians(&contenders, bench.runs)?;
        let (small, large) = (peak_memory(workload(clips, own)?)?, peak_memory(workload(ten_times, own)?)?);
        println!(
            "| {} | {:.2}× | {small:.0} MB | {large:.0} MB |",
            own.0,
            speed(&timings[1]) / speed(&timings[0])
        );
    }
    Ok(())
}

fn segments(bench: &Bench, long: &Path) -> Result<()> {
    table("Ten-second segments of a one-hour file", &["codec", "segments", "separate files", "cost"]);
    for codec in ["flac", "mp3", "opus"] {
        let streams = [format!("path = '{codec}.scp'\nsegments = 'segments'"), format!("path = '{codec}'")];
        let contenders =
            streams.map(|keys| Contender::new(move || timing_of(&mut sweep(long, codec, &keys)?)));
        let speeds: Vec<_> = medians(&contenders, bench.runs)?.iter().map(speed).collect();
        println!("| {codec} | {:.0} | {:.0} | {:.2}× |", speeds[0], speeds[1], speeds[1] / speeds[0]);
    }
    Ok(())
}

/// The most memory that the process has had resident, in MB, as Linux last told before it ended.
fn peak_memory(mut command: Command) -> Result<f64> {
    let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn()?, 0.0);
    loop {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak = kib.map_or(peak, |kib: f64| kib * 1024.0 / 1e6);
        if let Some(exit) = child.try_wait()? {
            ensure!(exit.success(), "{command:?} failed");
            return Ok(peak);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
