//! `framefeed index`: fills the index cache ahead of a run.

use std::sync::mpsc;
use std::time::Duration;

use clap::Args;
use framefeed::files::IndexCache;
use framefeed::{Builder, Error, files};

use crate::arguments::ConfigArguments;
use crate::output::{Outcome, counted, progress, say};

const EXAMPLES: &str = "Examples:
  framefeed index train.toml
  framefeed index train.toml --set index_cache=index";

/// Build the index in the config's `index_cache`, so that every rank of a run only maps it
///
/// What is there and still holds is kept.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Index {
    #[command(flatten)]
    config: ConfigArguments,
}

impl Index {
    pub(crate) fn run(self) -> Outcome {
        let config = self.config.load()?;
        let Some(folder) = config.index_cache.as_ref().map(|folder| config.base.join(folder)) else {
            let error = Error::config("the config has no `index_cache` to keep the index in");
            return Err(error
                .note("add a first line such as index_cache = \"index\"")
                .in_file(&self.config.config)
                .into());
        };
        if files::remote::url(&folder).is_none() {
            // A folder that cannot be written is told before a long scan.
            let tried = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
            tried.map_err(|error| Error::from(error).in_file(&folder))?;
        }
        // An earlier command of this process may have left one.
        IndexCache::take_failure();
        let (done, waiting) = mpsc::channel::<()>();
        let corpus = std::thread::scope(|scope| {
            scope.spawn(move || {
                let bar = progress(None, "entries");
                while waiting.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout)
                {
                    bar.set_position(files::indexed());
                }
            });
            let _done = done;
            Builder::from(config).open_corpus()
        })?;
        if let Some(error) = IndexCache::take_failure() {
            return Err(error.context("the index was not written").into());
        }
        let sequences = corpus.lengths().map_or(0, |lengths| lengths.all().len());
        say!(
            "{}: {} in {}",
            folder.display(),
            counted(sequences, "utterance"),
            counted(corpus.num_chunks(), "chunk")
        );
        Ok(())
    }
}
