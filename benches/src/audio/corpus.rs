//! The audio benchmark's files. Each folder is written once, and kept.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use framefeed::Random;
use framefeed_audio::wav_bytes;

use crate::Bench;
use crate::peers::python_with;
use crate::timing::{framefeed_command, output_of};

/// Files of FLAC, MP3 and Opus, with a manifest of each for the peers.
pub fn clips(bench: &Bench) -> Result<PathBuf> {
    cut_from_speech(bench, "clips")
}

/// The same clips of ten seconds in a folder for each codec.
pub fn codecs(bench: &Bench) -> Result<PathBuf> {
    cut_from_speech(bench, "codecs")
}

/// The folder is named after the speech, so that other speech gets other files.
fn cut_from_speech(bench: &Bench, task: &str) -> Result<PathBuf> {
    let speech = match &bench.speech {
        Some(speech) => speech.clone(),
        None => kept(bench.folder.join("made-up"), |folder| {
            output_of(framefeed_command("demo")?.arg(folder.join("demo"))).map(drop)
        })?
        .join("demo"),
    };
    let name = speech.file_name().unwrap_or_default().display();
    kept(bench.folder.join(format!("{task}-{name}")), |folder| make(bench, task, &speech, folder))
}

/// One-hour files with their `segments`, and the same audio as separate files.
pub fn long(bench: &Bench, clips: &Path) -> Result<PathBuf> {
    kept(clips.join("long"), |folder| make(bench, "long", &clips.join("flac"), folder))
}

/// Long recordings with their turns, and a table of the clips with speakers and texts.
pub fn composed(bench: &Bench, clips: &Path) -> Result<PathBuf> {
    kept(clips.join("composed"), |folder| make(bench, "composed", &clips.join("flac"), folder))
}

/// WAV files for a vocoder, and others with a table of their speakers.
pub fn crops(bench: &Bench, clips: &Path) -> Result<PathBuf> {
    kept(clips.join("crops"), |folder| make(bench, "crops", &clips.join("flac"), folder))
}

/// Twenty noises of 30 seconds, and twenty impulse responses of one second.
pub fn noises_and_rooms(clips: &Path) -> Result<()> {
    const RATE: usize = 16_000;
    for (name, seconds, fading) in [("noise", 30, 0.0), ("rooms", 1, 7.0)] {
        kept(clips.join(name), |folder| {
            for number in 0..20 {
                let mut random = Random::new(&[number]);
                let sample =
                    |at| ((random.fraction() - 0.5) * (-fading * at as f64 / RATE as f64).exp()) as f32;
                let samples: Vec<_> = (0..seconds * RATE).map(sample).collect();
                std::fs::write(folder.join(format!("{number}.wav")), wav_bytes(&samples, RATE as u32, 1)?)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Ten copies of every file in `flac`, `mp3` and `opus`.
pub fn ten_times(clips: &Path) -> Result<PathBuf> {
    kept(clips.join("ten-times"), |folder| {
        for (codec, copy) in
            ["flac", "mp3", "opus"].into_iter().flat_map(|codec| (0..10).map(move |copy| (codec, copy)))
        {
            let target = folder.join(codec).join(copy.to_string());
            std::fs::create_dir_all(&target)?;
            for entry in clips.join(codec).read_dir()? {
                let entry = entry?;
                std::fs::copy(entry.path(), target.join(entry.file_name()))?;
            }
        }
        Ok(())
    })
}

fn make(bench: &Bench, task: &str, speech: &Path, folder: &Path) -> Result<()> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/make_audio.py");
    let python = python_with(&bench.folder, &["numpy", "soundfile", "soxr"])?;
    output_of(Command::new(python).arg(script).arg(task).args([speech, folder])).map(drop)
}

pub fn kept(folder: PathBuf, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mark = folder.join("complete");
    if !mark.exists() {
        eprintln!("writing {}", folder.display());
        std::fs::create_dir_all(&folder)?;
        write(&folder)?;
        std::fs::write(mark, "")?;
    }
    Ok(folder)
}
