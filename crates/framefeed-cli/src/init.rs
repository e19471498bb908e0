//! `framefeed init`: a first config for a corpus.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use framefeed::{Error, ErrorKind, starter_config};
use framefeed_core::urls;
use framefeed_io::files;
use framefeed_manifest::recognize::why_no_corpus;

use crate::named_files::io;
use crate::output::Outcome;

const KNOWN: &str = "expected LibriSpeech, a Kaldi data directory, a manifest of Lhotse's or NeMo's, a table with a \
                     column of audio files, shards, or a folder of audio";

/// Recognise a corpus, and write a short config that reads it
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed init LibriSpeech/train-clean-100 -o train.toml")]
pub(crate) struct Init {
    /// A folder, a manifest, or shards
    path: PathBuf,
    /// Write to this new file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Init {
    pub(crate) fn run(self) -> Outcome {
        if let Some(existing) = self.output.as_ref().filter(|output| output.is_file()) {
            let error =
                Error::config("this file exists, and may hold your own changes: remove it, or name another");
            return Err(error.in_file(existing).into());
        }
        // What is printed may be saved anywhere, so its paths are absolute.
        let folder = self.output.as_deref().and_then(Path::parent);
        let unknown = || {
            let cause = io().is_file(&self.path).then(|| why_no_corpus(&io(), &self.path) + "; ");
            let message = format!("this is no corpus: {}{KNOWN}", cause.unwrap_or_default());
            Error::new(ErrorKind::WrongKind, message).in_file(&self.path)
        };
        let text = starter_config(&self.path, folder)?.ok_or_else(unknown)?;
        match self.output {
            Some(path) => files::write_atomically(path, text.as_bytes())?,
            None => {
                let shown = urls::without_secrets(text.as_bytes());
                if shown.len() < text.len() {
                    log::warn!("the URL's signature is not printed: add it to `path`, or use --output");
                }
                std::io::stdout().write_all(&shown)?
            }
        }
        Ok(())
    }
}
