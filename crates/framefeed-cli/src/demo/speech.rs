//! Makes up sounds that look like speech in a spectrogram: vowels on a falling pitch, with pauses.

use std::f32::consts::{PI, TAU};
use std::path::Path;

use framefeed::{Error, Random, Result};
use framefeed_audio::wav_bytes;
use framefeed_io::files;

const RATE: u32 = 16_000;
const UTTERANCES: u64 = 30;
/// A word for each vowel, and that vowel's first three resonances in Hz.
const VOWELS: [(&str, [f32; 3]); 5] = [
    ("heed", [270., 2290., 3010.]),
    ("head", [530., 1840., 2480.]),
    ("hod", [730., 1090., 2440.]),
    ("hawed", [570., 840., 2410.]),
    ("who'd", [300., 870., 2240.]),
];

/// Writes about a minute of WAV files, each with its transcript beside it.
pub(super) fn write(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
    (0..UTTERANCES).try_for_each(|number| {
        let ((samples, words), path) =
            (utterance(&mut Random::new(&[number])), folder.join(format!("utt{number:02}")));
        files::write_atomically(path.with_extension("wav"), &wav_bytes(&samples, RATE, 1)?)?;
        files::write_atomically(path.with_extension("txt"), format!("{}\n", words.join(" ")).as_bytes())
    })
}

fn utterance(random: &mut Random) -> (Vec<f32>, Vec<&'static str>) {
    let (mut samples, mut words, mut pitch) = (Vec::new(), Vec::new(), 110.0 + random.below(120) as f32);
    for _ in 0..3 + random.below(9) {
        let (word, resonances) = VOWELS[random.below(VOWELS.len())];
        words.push(word);
        samples.extend(vowel(resonances, pitch, 2400 + random.below(2400)));
        samples.resize(samples.len() + random.below(1600), 0.0);
        pitch *= 0.97;
    }
    samples.iter_mut().for_each(|sample| *sample += (random.below(200) as f32 - 100.0) * 1e-5);
    (samples, words)
}

/// Pulses at `pitch`, through one resonator after another.
fn vowel(resonances: [f32; 3], pitch: f32, len: usize) -> Vec<f32> {
    const DAMPING: f32 = 0.98;
    let period = (RATE as f32 / pitch) as usize;
    let mut samples: Vec<f32> = (0..len).map(|at| f32::from(at % period == 0)).collect();
    for hertz in resonances {
        let (feedback, mut last) = (2.0 * DAMPING * (TAU * hertz / RATE as f32).cos(), [0.0; 2]);
        for sample in &mut samples {
            *sample += feedback * last[0] - DAMPING * DAMPING * last[1];
            last = [*sample, last[0]];
        }
    }
    let peak = samples.iter().fold(0.0, |peak: f32, sample| peak.max(sample.abs()));
    let swell = |at: usize| (PI * at as f32 / len as f32).sin() * 0.5 / peak;
    samples.iter().enumerate().map(|(at, sample)| sample * swell(at)).collect()
}
