//! Audio from files to minibatches. The decoders and the front ends have tests in their own crates.

mod augment;
mod batches;
mod bounds;
mod changes;
mod channels;
mod composites;
mod crop;
mod damage;
mod degradations;
mod in_place;
mod listing;
mod losses;
mod mix;
mod pipes;
mod render;
mod serving;
mod steps;
mod synthesis;
mod time;
mod whisper;

use framefeed::{Corpus, Random, Result};
use framefeed_audio::float_wav_bytes;
use framefeed_tests::Folder;

const RATE: u32 = 8000;
const FBANK: &str = "streams.x.features={preset='lhotse',bins=4}";

fn noise(seed: u64, len: usize) -> Vec<f32> {
    let mut random = Random::new(&[seed]);
    (0..len).map(|_| random.below(2048) as f32 / 4096.0 - 0.25).collect()
}

fn wav(samples: &[f32], rate: u32, channels: usize) -> Vec<u8> {
    float_wav_bytes(samples, rate, channels).unwrap()
}

/// The stream `x` reads the folder `wav`, in order.
fn empty() -> Folder {
    let folder = Folder::empty();
    folder.write("train.toml", "order.shuffle = false\n[streams.x]\nformat = 'audio'\npath = 'wav'\n");
    folder
}

/// `wav/0` and so on, of 10, 13, 16 … frames.
fn utterances(count: usize) -> Folder {
    let folder = empty();
    for number in 0..count {
        folder.write(&format!("wav/{number}.wav"), wav(&noise(number as u64, 800 + 240 * number), RATE, 1));
    }
    folder
}

fn corpus(folder: &Folder, settings: &[&str]) -> Result<Corpus> {
    folder.builder(settings)?.open_corpus()
}

/// The key and the values of each utterance of the first stream.
fn read(folder: &Folder, settings: &[&str]) -> Vec<(String, Vec<f32>)> {
    let sequences = folder.read(settings).unwrap().into_iter().flat_map(|batch| batch.sequences);
    sequences
        .map(|one| (one.key, one.streams[0].concat().into_iter().map(|value| value as f32).collect()))
        .collect()
}

#[track_caller]
fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "no {part:?} in: {message}"));
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    assert_eq!(found.len(), expected.len());
    let apart = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(apart < 1e-6, "{apart} apart");
}
