//! The benchmark corpus as Kaldi archives and as CTF.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use framefeed::{DenseSamples, Deserializer};
use framefeed_htk::HtkDeserializer;
use framefeed_io::files::InputFiles;
use framefeed_kaldi::{ArkOptions, ArkWriter};

use crate::Bench;
use crate::corpus::{Corpus, SEQUENCES, THREADS, WORKLOADS};
use crate::timing::{Contender, medians, table};
use crate::workloads::beside;

/// One hour, since CNTK would take minutes over all twenty as text.
const CTF_FRAMES: usize = 360_000;

pub fn all(bench: &Bench) -> Result<()> {
    let htk = Corpus::of_hours(&bench.folder, 20)?;
    let features =
        HtkDeserializer::open("features", &InputFiles::new("", htk.folder.join("train.scp")), None)?;
    float_kaldi(bench, &htk, &features)?;
    compressed_kaldi(bench, &features)?;
    dense_ctf(bench, &features)
}

fn float_kaldi(bench: &Bench, htk: &Corpus, features: &HtkDeserializer) -> Result<()> {
    let labels = format!(
        "[streams.labels]\nformat = 'mlf'\npath = '{0}/train.mlf'\nstates = '{0}/states.list'",
        htk.folder.display()
    );
    let kaldi = converted(bench, "float.ark", &format!("format = 'kaldi'\n{labels}"), |path| {
        write_archive(features, path, false)
    })?;
    table("Float Kaldi archive, with labels", &["workload", "Kaldi", "HTK", "Kaldi / HTK"]);
    for workload in WORKLOADS {
        let contenders = [&kaldi, htk].map(|corpus| Contender::framefeed(corpus, workload, &[]));
        let times = medians(&contenders, bench.runs.min(5))?;
        ensure!(times[0].frames == times[1].frames, "the two formats gave different numbers of frames");
        let [kaldi, htk] = [times[0].total_s, times[1].total_s];
        println!("| {} | {kaldi:.3} s | {htk:.3} s | {:.2} |", workload.name, kaldi / htk);
    }
    Ok(())
}

fn compressed_kaldi(bench: &Bench, features: &HtkDeserializer) -> Result<()> {
    const NAME: &str = "compressed.ark";
    let corpus = converted(bench, NAME, "format = 'kaldi'", |path| write_archive(features, path, true))?;
    let mut contenders = vec![Contender::framefeed(&corpus, SEQUENCES, &[])];
    contenders.extend(bench.peers.iter().map(|peers| peers.kaldi_native_io(&corpus, NAME)));
    let times = medians(&contenders, bench.runs)?;
    table("Compressed Kaldi archive, features only", &["framefeed, shuffled", "kaldi_native_io, in order"]);
    println!("| {:.3} s | {} |", times[0].total_s, beside(&times[0], times.get(1))?);
    Ok(())
}

fn dense_ctf(bench: &Bench, features: &HtkDeserializer) -> Result<()> {
    let keys = format!("format = 'ctf'\nfield = 'x'\ndim = {}", features.streams()[0].dim());
    table("Dense CTF, one hour", &["a sequence is", "framefeed", "CNTK 2.7"]);
    for (sequence, name, with_ids) in
        [("an utterance", "utterances.ctf", true), ("a frame", "frames.ctf", false)]
    {
        let corpus = converted(bench, name, &keys, |path| write_ctf(features, path, with_ids))?;
        let mut contenders = vec![Contender::framefeed(&corpus, SEQUENCES, &[])];
        contenders.extend(bench.peers.iter().map(|peers| peers.cntk_ctf(&corpus, name)));
        let times = medians(&contenders, bench.runs)?;
        println!("| {sequence} | {:.3} s | {} |", times[0].total_s, beside(&times[0], times.get(1))?);
    }
    Ok(())
}

/// A corpus whose features are the file `name`, which is written unless an earlier run has.
fn converted(
    bench: &Bench,
    name: &str,
    keys: &str,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<Corpus> {
    let folder = bench.folder.join("formats");
    let (path, config) = (folder.join(name), folder.join(format!("{name}.toml")));
    // The config is written last, so it tells that the file is complete.
    if !config.exists() {
        eprintln!("writing {}", path.display());
        std::fs::create_dir_all(&folder)?;
        write(&path)?;
    }
    std::fs::write(
        &config,
        format!("prefetch.threads = {THREADS}\n[streams.features]\npath = '{name}'\n{keys}\n"),
    )?;
    Ok(Corpus { folder, config })
}

/// Calls `each` with the key and the frames of every utterance, until there have been `frames`.
fn for_utterances(
    features: &HtkDeserializer,
    mut frames: usize,
    mut each: impl FnMut(usize, &[u8], &DenseSamples) -> Result<()>,
) -> Result<()> {
    let index = features.index().context("HTK features have an index")?;
    for number in 0..index.len() {
        let samples = features.read(number)?;
        each(number, index.key(number), &samples)?;
        frames = frames.saturating_sub(samples.len());
        if frames == 0 {
            break;
        }
    }
    Ok(())
}

fn write_archive(features: &HtkDeserializer, path: &Path, compress: bool) -> Result<()> {
    let mut writer = ArkWriter::create(path, &ArkOptions::default().compress(compress))?;
    for_utterances(features, usize::MAX, |_, key, samples| Ok(writer.append_matrix(key, samples)?))?;
    Ok(writer.finish()?)
}

fn write_ctf(features: &HtkDeserializer, path: &Path, with_ids: bool) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for_utterances(features, CTF_FRAMES, |number, _, samples| {
        // CNTK takes only numbers as ids.
        let id = if with_ids { format!("{number} ") } else { String::new() };
        for frame in samples.to_vec().chunks(samples.dim()) {
            write!(file, "{id}|x")?;
            // Centred, so that signs vary as they do in normalised features.
            frame.iter().try_for_each(|value| write!(file, " {:.6}", value - 3.0))?;
            writeln!(file)?;
        }
        Ok(())
    })?;
    Ok(file.flush()?)
}
