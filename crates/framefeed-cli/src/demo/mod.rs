//! `framefeed demo`: two made-up corpora, one of stored features and one of audio.

mod speech;

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use framefeed::synthetic::Synthetic;
use framefeed::{Builder, Config, Error, Storage};
use framefeed_io::files;

use crate::bench::Speed;
use crate::output::{Outcome, say};

const CONFIG: &str = include_str!("demo.toml");
const AUDIO_CONFIG: &str = include_str!("audio.toml");

/// Write two small corpora, of features and of audio, with their configs, and read them
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed demo my-demo")]
pub(crate) struct Demo {
    /// A new or empty folder, or that of an earlier demo
    #[arg(default_value = "framefeed-demo")]
    folder: PathBuf,
    /// Override a key of the features' config with a TOML value; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Demo {
    pub(crate) fn run(self) -> Outcome {
        let config = self.folder.join("demo.toml");
        if config.exists() {
            say!("Using the corpus that is already in {}.", self.folder.display());
        } else if self.folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::config("the folder is not empty; name a new one for the demo")
                .in_file(self.folder)
                .into());
        } else {
            Synthetic::small().write(&self.folder)?;
            files::write_atomically(&config, CONFIG.as_bytes())?;
            say!("Wrote ten minutes of made-up features and labels to {}.", self.folder.display());
        }

        read(&Builder::from(Config::load_with(&config, &self.set)?))?;

        let folder = self.folder.join("audio");
        let audio_config = folder.join("audio.toml");
        if !audio_config.exists() {
            speech::write(&folder.join("wav"))?;
            files::write_atomically(&audio_config, AUDIO_CONFIG.as_bytes())?;
        }
        say!(
            "\n{} has a minute of made-up audio with transcripts. Its filterbanks are computed as it is read.",
            folder.display()
        );
        read(&Builder::from(Config::load(&audio_config)?))?;
        say!("\nNext: framefeed dump {:?} --stop-after 1", config);
        say!("      framefeed plot {:?} utt03 -o utt03.png", audio_config);
        Ok(())
    }
}

/// Shows the first minibatch, and the speed of a whole run.
fn read(builder: &Builder) -> Outcome {
    say!("\nThe first minibatch:");
    for stream in builder.open()?.next().transpose()?.iter().flat_map(|batch| batch.streams()) {
        let (info, cells) = (stream.info(), stream.layout().shape());
        if info.storage == Storage::Classes {
            let ids = stream.class_ids()?;
            let first = &ids[..ids.len().min(8)];
            say!("  {:<10} {cells:?} ids of {} classes, starting {first:?}", info.name, info.dim());
        } else {
            say!("  {:<10} {:?} of {}", info.name, [cells, info.shape.clone()].concat(), info.dtype);
        }
    }
    let started = Instant::now();
    say!("\n{}", Speed::measure(&mut builder.open()?, usize::MAX, started, || Ok(()))?);
    Ok(())
}
