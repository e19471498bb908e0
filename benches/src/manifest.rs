//! Opening a manifest of a million cuts, beside Lhotse going through it.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use framefeed::Random;
use framefeed_audio::wav_bytes;

use crate::Bench;
use crate::memory::heap_of_reader;
use crate::timing::{Contender, Timing, framefeed_command, medians, output_of, table};

const CUTS: u64 = 1_000_000;
const RATE: u64 = 16_000;

/// Cuts as Lhotse's recipe for LibriSpeech writes them. Only the first has its audio, since opening reads no other.
fn write_cuts(folder: &Path, mut out: impl Write) -> Result<()> {
    let mut random = Random::new(&[0]);
    let word = |random: &mut Random| {
        (0..=random.below(8)).map(|_| (b'A' + random.below(26) as u8) as char).collect()
    };
    let words: Vec<String> = (0..20_000).map(|_| word(&mut random)).collect();
    for number in 0..CUTS {
        let (speaker, chapter, samples) =
            (1000 + number / 400, 100_000 + number / 40, 80 * (400 + random.below(3000)));
        let (id, seconds) = (format!("{speaker}-{chapter}-{:04}", number % 40), samples as f64 / RATE as f64);
        let path = format!("train/{speaker}/{chapter}/{id}.wav");
        // The product of two draws makes some words common, as they are in speech.
        let mut draw = || &*words[random.below(141) * random.below(141)];
        let text = (0..(seconds * 2.8) as usize).map(|_| draw()).collect::<Vec<_>>().join(" ");
        writeln!(
            out,
            r#"{{"id": "{id}-{number}", "start": 0, "duration": {seconds}, "channel": 0, "supervisions": [{{"id": "{id}", "recording_id": "{id}", "start": 0.0, "duration": {seconds}, "channel": 0, "text": "{text}", "language": "English", "speaker": "{speaker}"}}], "recording": {{"id": "{id}", "sources": [{{"type": "file", "channels": [0], "source": "{path}"}}], "sampling_rate": {RATE}, "num_samples": {samples}, "duration": {seconds}, "channel_ids": [0]}}, "type": "MonoCut"}}"#
        )?;
        if number == 0 {
            std::fs::create_dir_all(folder.join(&path).with_file_name(""))?;
            std::fs::write(folder.join(path), wav_bytes(&vec![0.0; samples], RATE as u32, 1)?)?;
        }
    }
    Ok(out.flush()?)
}

fn write_corpus(folder: &Path) -> Result<()> {
    let (plain, packed) = (folder.join("cuts.jsonl"), folder.join("cuts.jsonl.gz"));
    if !packed.exists() {
        std::fs::create_dir_all(folder)?;
        write_cuts(folder, BufWriter::new(File::create(&plain)?))?;
        let partial = packed.with_extension("partial");
        let mut out = GzEncoder::new(File::create(&partial)?, Compression::best());
        std::io::copy(&mut File::open(plain)?, &mut out)?;
        out.finish()?;
        std::fs::rename(partial, packed)?;
    }
    Ok(())
}

/// The whole of a process that opens a reader and takes no batch.
fn time_to_open(config: &Path) -> Result<Timing> {
    let started = Instant::now();
    output_of(framefeed_command("dump")?.arg(config).args(["--stop-after", "0"]))?;
    Ok(Timing { total_s: started.elapsed().as_secs_f64(), ..Timing::default() })
}

pub fn million_cuts(bench: &Bench) -> Result<()> {
    let folder = bench.folder.join("manifest");
    write_corpus(&folder)?;
    table(
        "A manifest of a million cuts",
        &["file", "framefeed", "Lhotse", "heap for each utterance", "at its peak"],
    );
    for name in ["cuts.jsonl", "cuts.jsonl.gz"] {
        let (manifest, config) = (folder.join(name), folder.join(format!("{name}.toml")));
        let corpus = format!("[corpora.train]\nformat = 'lhotse'\npath = '{name}'");
        std::fs::write(
            &config,
            format!("strict = true\n{corpus}\n[streams.audio]\n[streams.text]\n[batch]\nseconds = 200\n"),
        )?;
        let mut contenders = vec![Contender::new(|| time_to_open(&config))];
        contenders.extend(bench.peers.iter().map(|peers| peers.lhotse_manifest(&manifest)));
        let times = medians(&contenders, bench.runs)?;
        let ours = times[0].total_s;
        ensure!(times[1..].iter().all(|lhotse| lhotse.frames == CUTS), "Lhotse read another number of cuts");
        let theirs =
            times.get(1).map(|lhotse| format!("{:.1} s ({:.1}×)", lhotse.total_s, lhotse.total_s / ours));
        let [held, peak] = heap_of_reader(&config)?.map(|bytes| bytes as u64 / CUTS);
        println!("| {name} | {ours:.2} s | {} | {held} bytes | {peak} bytes |", theirs.unwrap_or_default());
    }
    with_filters(bench, &folder)
}

/// What `where` and `clean` add. The condition keeps every cut, so it saves the index no work.
fn with_filters(bench: &Bench, folder: &Path) -> Result<()> {
    const WHERE: &str = "[select]\nwhere = 'language == \"English\" && speaker >= 1000 && duration > 1.5'\n";
    const CLEAN: &str = "clean = ['nfkc', 'lower', 'punctuation']\n";
    let cases = [("neither", "", ""), ("`where`", "", WHERE), ("`clean`", CLEAN, ""), ("both", CLEAN, WHERE)];
    let mut contenders = Vec::new();
    for (number, (_, clean, select)) in cases.iter().enumerate() {
        let config = folder.join(format!("filters-{number}.toml"));
        let corpus = "strict = true\n[corpora.train]\nformat = 'lhotse'\npath = 'cuts.jsonl'";
        std::fs::write(&config, format!("{corpus}\n[streams.audio]\n[streams.text]\n{clean}{select}"))?;
        contenders.push(Contender::new(move || time_to_open(&config)));
    }
    let times = medians(&contenders, bench.runs)?;
    table("The same with `where` and `clean`", &["with", "time", "beside neither"]);
    for ((name, ..), time) in cases.iter().zip(&times) {
        println!("| {name} | {:.2} s | {:.2}× |", time.total_s, time.total_s / times[0].total_s);
    }
    Ok(())
}
