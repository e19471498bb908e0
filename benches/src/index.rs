//! The mapped index on millions of utterances: the first batch, and the heap of a rank and of the builder.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use framefeed::{Builder, Config, Io, Random};
use framefeed_audio::wav_bytes;

use crate::Bench;
use crate::audio::corpus::kept;
use crate::corpus::THREADS;
use crate::memory::peak_of;
use crate::timing::{Contender, framefeed_command, medians, table, timing_of};

const MILLIONS: [usize; 2] = [5, 20];
const CACHED: &str = "index_cache=index";
const IN_AN_ARCHIVE: usize = 10_000;
const DIM: u16 = 40;

type Writer = fn(&Path, usize) -> Result<()>;

fn create(path: &Path) -> Result<BufWriter<File>> {
    Ok(BufWriter::with_capacity(1 << 20, File::create(path)?))
}

fn key(number: usize) -> String {
    format!("{:05}-{:07}-{:04}", number / 400, number / 40, number % 40)
}

/// JSON Lines with transcripts of about 80 characters. Every line names one of a few files.
pub fn write_manifest(folder: &Path, count: usize) -> Result<()> {
    const FILES: usize = 64;
    let samples = |file: usize| 32_000 + 2000 * file;
    for file in 0..FILES {
        std::fs::write(folder.join(format!("{file}.wav")), wav_bytes(&vec![0.0; samples(file)], 16_000, 1)?)?;
    }
    let (mut out, mut random) = (create(&folder.join("train.jsonl"))?, Random::new(&[0]));
    let words = "it was the best of times and nobody there had heard a word of it before ".repeat(4);
    for number in 0..count {
        let (file, start) = (random.below(FILES), random.below(100));
        let (seconds, text) = (samples(file) as f64 / 16_000.0, &words[start..start + 20 + 2 * file]);
        writeln!(
            out,
            r#"{{"id": "{}", "path": "{file}.wav", "duration": {seconds}, "text": "{text}"}}"#,
            key(number)
        )?;
    }
    let streams = "[streams.audio]\nfield = 'path'\n[streams.text]\ntokenizer = 'bytes'";
    std::fs::write(
        folder.join("train.toml"),
        format!("batch.seconds = 200\n[corpora.train]\nformat = 'table'\npath = 'train.jsonl'\n{streams}\n"),
    )?;
    Ok(out.flush()?)
}

/// An HTK script joined to an MLF with four labels an utterance. The archives are holes, and take no room.
fn write_features(folder: &Path, count: usize) -> Result<()> {
    let (mut script, mut labels) = (create(&folder.join("train.scp"))?, create(&folder.join("train.mlf"))?);
    let mut random = Random::new(&[0]);
    writeln!(labels, "#!MLF!#")?;
    for archive in 0..count / IN_AN_ARCHIVE {
        let mut frames = 0;
        for key in (0..IN_AN_ARCHIVE).map(|number| key(archive * IN_AN_ARCHIVE + number)) {
            let quarter = 50 + random.below(200) as u32;
            writeln!(script, "{key}.mfc={archive}.chunk[{frames},{}]", frames + 4 * quarter - 1)?;
            writeln!(labels, "\"{key}.lab\"")?;
            (0..4).try_for_each(|at| {
                writeln!(labels, "{} {} s{at}", at * quarter * 100_000, (at + 1) * quarter * 100_000)
            })?;
            writeln!(labels, ".")?;
            frames += 4 * quarter;
        }
        let mut file = File::create(folder.join(format!("{archive}.chunk")))?;
        file.write_all(
            &[&frames.to_be_bytes()[..], &100_000_u32.to_be_bytes(), &(4 * DIM).to_be_bytes(), &[0, 9]]
                .concat(),
        )?;
        file.set_len(12 + u64::from(frames) * u64::from(4 * DIM))?;
    }
    std::fs::write(folder.join("states.list"), "s0\ns1\ns2\ns3\n")?;
    let streams = "features = { format = 'htk', path = 'train.scp' }\nlabels = { format = 'mlf', path = 'train.mlf', states = 'states.list' }";
    std::fs::write(folder.join("train.toml"), format!("[streams]\n{streams}\n"))?;
    Ok(script.flush().and(labels.flush())?)
}

pub fn millions(bench: &Bench) -> Result<()> {
    let columns = [
        "corpus",
        "utterances",
        "first batch, scanned",
        "with the index",
        "a rank's heap",
        "`index` takes",
        "its heap",
        "the index, for each",
    ];
    table("The mapped index", &columns);
    let kinds: [(_, Writer); 2] = [("manifest", write_manifest), ("HTK and MLF", write_features)];
    for ((name, write), millions) in
        kinds.into_iter().flat_map(|kind| MILLIONS.map(|millions| (kind, millions)))
    {
        let count = millions * 1_000_000;
        let folder = kept(bench.folder.join(format!("index-{millions}-{}", &name[..3])), |folder| {
            write(folder, count)
        })?;
        let (config, index) = (folder.join("train.toml"), folder.join("index"));
        let threads = format!("prefetch.threads={THREADS}");
        let builder =
            Builder::from(Config::load_with(&config, &[CACHED, "strict=true", &threads])?).rank(3, 8);

        _ = std::fs::remove_dir_all(&index);
        let started = Instant::now();
        let building = peak_of(|| Ok(builder.open_corpus().map(drop)?))?;
        let built = started.elapsed().as_secs_f64();
        let rank = peak_of(|| Ok(builder.open()?.take(300).try_for_each(|batch| batch.map(drop))?))?;
        let size: u64 =
            Io::default().list(&index)?.iter().filter_map(|entry| Some(entry.metadata().ok()?.len())).sum();

        let first_batch = |setting| {
            let mut command = framefeed_command("bench")?;
            timing_of(command.arg(&config).args([
                "--json",
                "--stop-after",
                "1",
                "--rank",
                "3",
                "--world",
                "8",
                "--set",
                setting,
            ]))
        };
        let times = medians(
            &[Contender::new(|| first_batch(CACHED)), Contender::slow(|| first_batch("strict=true"))],
            bench.runs,
        )?;
        let (mapped, scanned) = (times[0].first_s, times[1].first_s);
        println!(
            "| {name} | {millions} million | {scanned:.1} s | {mapped:.3} s ({:.0}× sooner) | {rank:.0} MB | {built:.1} s | {building:.0} MB | {} bytes |",
            scanned / mapped,
            size / count as u64
        );
        std::fs::remove_dir_all(index)?;
    }
    Ok(())
}
