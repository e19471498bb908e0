//! Resuming a mix of many corpora late in a run, beside starting it.

use std::fmt::Write;
use std::time::Instant;

use anyhow::{Context, Result};
use framefeed::{Builder, Config, Random, Reader};
use framefeed_audio::wav_bytes;

use crate::Bench;
use crate::timing::{Contender, Timing, medians, table};

const CORPORA: usize = 100;
const SWEEP: u64 = 1000;

/// Each corpus lists 200 to 20,000 stretches of one recording, about a million in all.
fn write(bench: &Bench) -> Result<Builder> {
    let (folder, mut random) = (bench.folder.join("mix"), Random::new(&[1]));
    std::fs::create_dir_all(&folder)?;
    let recording: Vec<_> = (0..22 * 16_000).map(|_| random.fraction() as f32 - 0.5).collect();
    std::fs::write(folder.join("all.wav"), wav_bytes(&recording, 16_000, 1)?)?;
    let mut config = String::from(
        "order = { endless = true, scatter = true }\nbatch = { seconds = 200, bucket = true, layout = 'padded' }\n\
         streams.x = { features = { preset = 'lhotse', bins = 80 }, augment.speed = [0.9, 1.0, 1.1] }\n",
    );
    for corpus in 0..CORPORA {
        let mut lines = String::from("id,audio,start,duration\n");
        for number in 0..200 * (corpus + 1) {
            writeln!(lines, "{corpus}-{number},all.wav,0,{:.2}", 2.0 + 19.0 * random.fraction())?;
        }
        std::fs::write(folder.join(format!("{corpus}.csv")), lines)?;
        writeln!(
            config,
            "corpora.c{corpus} = {{ format = 'table', path = '{corpus}.csv', weight = {} }}",
            1 + corpus % 7
        )?;
    }
    Ok(Config::parse(&config, folder, &[] as &[&str])?.into())
}

pub fn resuming(bench: &Bench) -> Result<()> {
    let builder = write(bench)?;
    let corpus = std::sync::Arc::new(builder.open_corpus()?);
    let of_open = || Ok(Reader::new(corpus.clone(), builder.reader_options()?)?);
    let mut late: Reader = of_open()?;
    late.seek_sweep(SWEEP)?;
    let samples = late.position().sample();
    late.seek_sample(samples + samples / SWEEP / 2)?;
    late.nth(100).transpose()?;
    let state = late.state();
    drop(late);

    table(
        &format!("A mix of {CORPORA} corpora, to the first batch"),
        &["from", "fresh", "at sweep 1,000", "cost"],
    );
    let opens: [(&str, &(dyn Fn() -> Result<Reader> + Sync)); 2] =
        [("the manifests", &|| Ok(builder.open()?)), ("an open corpus", &of_open)];
    for (name, open) in opens {
        let contenders = [None, Some(&state)].map(|state| {
            Contender::new(move || {
                let started = Instant::now();
                let mut reader = open()?;
                state.map(|state| reader.restore(state)).transpose()?;
                reader.next().context("the run has no batch")??;
                Ok(Timing { total_s: started.elapsed().as_secs_f64(), ..Timing::default() })
            })
        });
        let times: Vec<_> = medians(&contenders, bench.runs)?.iter().map(|timing| timing.total_s).collect();
        println!("| {name} | {:.3} s | {:.3} s | {:.2}× |", times[0], times[1], times[1] / times[0]);
    }
    Ok(())
}
