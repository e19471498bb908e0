//! Writes a made-up corpus, for the demo, the examples and the benchmarks.

use std::fmt::Write;
use std::path::Path;

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use framefeed_htk::{HtkWriter, ParameterKind};
use framefeed_io::files::write_atomically;
use framefeed_mlf::{Entry, Label, MlfWriter};
use framefeed_randomizer::Random;

const PERIOD: u32 = 100_000;

/// A corpus shaped like a hybrid recogniser's training set: filterbanks at 100 frames a second,
/// utterances of 1 to 20 seconds, and about 3.5 frames a label.
///
/// A frame is noise around a point that depends on its state, so a classifier can learn from it.
#[derive(Clone, Debug, Setters)]
#[non_exhaustive]
pub struct Synthetic {
    /// The HTK archives.
    pub archives: usize,
    /// The frames after which an archive is closed.
    pub archive_frames: usize,
    /// The values in a frame.
    pub dim: usize,
    /// The states.
    pub states: usize,
    /// The seed.
    pub seed: u64,
}

impl Synthetic {
    /// Ten minutes with 45 states: 10 MB.
    pub fn small() -> Self {
        Self { archives: 2, archive_frames: 30_000, dim: 40, states: 45, seed: 0 }
    }

    /// The benchmark corpus: 9,000 states, and an archive of 58 MB for each hour.
    pub fn benchmark(hours: usize) -> Self {
        Self { archives: hours, archive_frames: 360_000, states: 9000, ..Self::small() }
    }

    /// Writes `train.scp`, `train.mlf`, `states.list` and the archives into `folder`.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        if self.states == 0 {
            return Err(Error::config("a corpus needs at least one state"));
        }
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
        let states: Vec<String> =
            (0..self.states).map(|state| format!("p{}_s{}_{state}", state % 45, 2 + state % 3)).collect();
        let (mut script, mut mlf) = (String::new(), MlfWriter::create(folder.join("train.mlf"))?);
        let mut random = Random::new(&[self.seed]);
        for number in 0..self.archives {
            let name = format!("{number:04}.chunk");
            let mut archive = HtkWriter::create(folder.join(&name), self.dim, PERIOD, ParameterKind::FBANK)?;
            for utterance in 0.. {
                let (values, labels) = self.utterance(&states, &mut random);
                let (key, frames) = (format!("spk{number:04}/utt{utterance:05}"), archive.append(&values)?);
                _ = writeln!(script, "{key}.fbank=.../{name}[{},{}]", frames.start, frames.end - 1);
                mlf.write(&Entry::new(format!("{key}.lab").into_bytes(), labels))?;
                if frames.end as usize >= self.archive_frames {
                    break;
                }
            }
            archive.finish()?;
        }
        mlf.finish()?;
        write_atomically(folder.join("states.list"), (states.join("\n") + "\n").as_bytes())?;
        write_atomically(folder.join("train.scp"), script.as_bytes())
    }

    fn utterance<'a>(&self, states: &'a [String], random: &mut Random) -> (Vec<f32>, Vec<Label<'a>>) {
        let normal: f32 = (0..12).map(|_| centred(random)).sum::<f32>() / 2.0;
        let frames = (6.1 + 0.6 * normal).exp().clamp(100.0, 2000.0) as usize;
        let (mut values, mut labels) = (Vec::with_capacity(frames * self.dim), Vec::new());
        let mut start = 0;
        while start < frames {
            let end = (start + 1..frames).find(|_| random.below(7) < 2).unwrap_or(frames);
            let state = random.below(states.len());
            for _ in start..end {
                let mut centre = Random::new(&[state as u64]);
                values.extend((0..self.dim).map(|_| 3.0 + centred(&mut centre) + centred(random)));
            }
            let time = |frame: usize| frame as f64 * f64::from(PERIOD);
            let score = Some(random.below(200_000_000) as f64 / -1e6);
            labels.push(Label { score, ..Label::timed(time(start), time(end), states[state].as_bytes()) });
            start = end;
        }
        (values, labels)
    }
}

/// Uniform from −1 to 1.
fn centred(random: &mut Random) -> f32 {
    random.bits() as i32 as f32 / -(i32::MIN as f32)
}
