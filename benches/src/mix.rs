//! Resuming a mix of many corpora late in a run, beside starting it.

use std::fmt::Write;

use anyhow::Result;
use framefeed::{Builder, Config, Random, Reader};
use framefeed_audio::wav_bytes;

use crate::Bench;
use crate::resume::{fresh_and_resumed, late_state};
use crate::timing::table;

const CORPORA: usize = 100;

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
    let state = late_state(of_open()?)?;

    table(
        &format!("A mix of {CORPORA} corpora, to the first batch"),
        &["from", "fresh", "at sweep 1,000", "cost"],
    );
    fresh_and_resumed(bench, "the manifests", &|| Ok(builder.open()?), &state)?;
    fresh_and_resumed(bench, "an open corpus", &of_open, &state)
}
