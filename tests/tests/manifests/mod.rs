//! Corpora as people have them, from their manifests to minibatches.

mod changes;
mod classes;
mod composed_plans;
mod conditions;
mod evaluate;
mod examples;
mod folders;
mod index;
mod input_cfg;
mod joined_utterances;
mod kaldi;
mod layouts;
mod lengths;
mod lhotse;
mod lookup;
mod nemo;
mod prepare;
mod prompts;
mod rates;
mod same_audio;
mod select;
mod several;
mod shards;
mod speakers;
mod splits;
mod tables;
mod targets;
mod text;
mod timed;
mod transcripts;
mod windows;

use std::io::Write;

use framefeed::{Error, Minibatch, Result};
use framefeed_audio::float_wav_bytes;
use framefeed_tests::Folder;

const RATE: u32 = 8000;

/// Sample `n` of the file with this number. It tells both, and is exact as an `f32`.
fn sample(file: usize, n: usize) -> f32 {
    (file * 100_000 + n) as f32 / (1 << 21) as f32
}

fn ramp(file: usize, len: usize) -> Vec<u8> {
    float_wav_bytes(&(0..len).map(|n| sample(file, n)).collect::<Vec<_>>(), RATE, 1).unwrap()
}

/// `a.wav`, `b.wav` and `c.wav` of 1, 2 and 3 seconds, and a config whose streams `audio` and `text` read `corpus`.
fn with_audio(format: &str, path: &str) -> Folder {
    let folder = Folder::empty();
    for (number, name) in ["a", "b", "c"].into_iter().enumerate() {
        folder.write(&format!("{name}.wav"), ramp(number + 1, (number + 1) * RATE as usize));
    }
    let corpus = format!("[corpora.x]\nformat = '{format}'\npath = '{path}'");
    folder.write("train.toml", format!("order.shuffle = false\n{corpus}\n[streams.audio]\n[streams.text]\n"));
    folder
}

fn batches(folder: &Folder, settings: &[&str]) -> Result<Vec<Minibatch>> {
    folder.builder(settings)?.open()?.collect()
}

fn try_read(folder: &Folder, settings: &[&str]) -> Result<Vec<String>> {
    described(batches(folder, settings)?)
}

/// Each utterance as `key file:first..end text`.
fn described(batches: Vec<Minibatch>) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for batch in batches {
        let audio = batch.stream("audio")?;
        let values = audio.matrix::<f32>()?;
        for (number, key) in batch.keys().enumerate() {
            let first = (values[[audio.offsets()[number] as usize, 0]] * (1 << 21) as f32) as u32;
            let (file, start) = (first / 100_000, first % 100_000);
            let text = batch.strings("text").map_or("", |texts| &texts[number]);
            all.push(format!("{key} {file}:{start}..{} {text}", start + audio.lengths()[number]));
        }
    }
    Ok(all)
}

#[track_caller]
fn read(folder: &Folder, settings: &[&str]) -> Vec<String> {
    try_read(folder, &[&["strict=true"], settings].concat()).unwrap()
}

#[track_caller]
fn strings(folder: &Folder, stream: &str, settings: &[&str]) -> Vec<String> {
    batches(folder, settings)
        .unwrap()
        .iter()
        .flat_map(|batch| batch.strings(stream).unwrap().to_vec())
        .collect()
}

#[track_caller]
fn ids(folder: &Folder, stream: &str, settings: &[&str]) -> Vec<Vec<u32>> {
    let mut all = Vec::new();
    for batch in batches(folder, settings).unwrap() {
        let stream = batch.stream(stream).unwrap();
        let ids = stream.class_ids().unwrap();
        let own = |number| stream.layout().cells(number).map(|cell| ids[cell]).collect::<Vec<_>>();
        all.extend((0..batch.num_sequences()).map(own));
    }
    all
}

#[track_caller]
fn keys(folder: &Folder, settings: &[&str]) -> Vec<String> {
    let keys = |batch: &Minibatch| batch.keys().map(|key| key.to_string()).collect::<Vec<_>>();
    batches(folder, settings).unwrap().iter().flat_map(keys).collect()
}

#[track_caller]
fn refusal(folder: &Folder, settings: &[&str]) -> Error {
    folder.builder(settings).and_then(|builder| builder.open()).map(drop).unwrap_err()
}

/// What opening skips, and what it warns of.
#[track_caller]
fn report(folder: &Folder, settings: &[&str]) -> (Vec<Error>, Vec<Error>) {
    let corpus = folder.builder(settings).unwrap().open_corpus().unwrap();
    (corpus.report().skipped.clone(), corpus.report().warnings.clone())
}

#[track_caller]
fn only_skip(folder: &Folder, settings: &[&str]) -> Error {
    let [skip] = report(folder, settings).0.try_into().unwrap();
    skip
}

/// Replaces the folder's config by the one that `init` writes for the corpus at `path`.
fn init(folder: &Folder, path: &str) -> Result<String> {
    let config = framefeed::starter_config(&folder.path(path), Some(&folder.path("")))?.expect("a corpus");
    folder.write("train.toml", format!("order.shuffle = false\n{}", config.replace("bucket = true", "")));
    Ok(config)
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text).unwrap();
    packed.finish().unwrap()
}

/// A text in the ways that programs save it.
fn as_saved(text: &str) -> Vec<Vec<u8>> {
    let (marked, windows) = (format!("\u{FEFF}{text}"), format!("\u{FEFF}{}", text.replace('\n', "\r\n")));
    vec![
        text.into(),
        text.replace('\n', "\r").into(),
        format!("\n{}\n\n", text).into(),
        marked.into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip(&windows.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
        gzip(windows.as_bytes()),
    ]
}

#[track_caller]
fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "no {part:?} in: {message}"));
}
