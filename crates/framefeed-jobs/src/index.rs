//! Fills the index cache ahead of a run.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use framefeed::{Builder, Error, Result};
use framefeed_io::files::{self, IndexCache};

use crate::job::{JobConfig, Progress};

/// Builds the index in the config's `index_cache`. What is there and still holds is kept.
#[derive(Clone, Debug)]
pub struct IndexJob {
    /// The corpus and its streams.
    pub config: JobConfig,
}

/// What an index holds.
#[derive(Clone, Copy, Debug)]
pub struct IndexSize {
    /// The number of utterances.
    pub utterances: usize,
    /// The number of chunks.
    pub chunks: usize,
}

impl IndexJob {
    /// The folder of the index cache.
    pub fn folder(&self) -> Result<PathBuf> {
        let JobConfig { config, file, .. } = &self.config;
        config.index_cache.as_ref().map(|folder| config.base.join(folder)).ok_or_else(|| {
            let error = Error::config("the config has no `index_cache` to keep the index in")
                .note("add a first line such as index_cache = \"index\"");
            file.iter().fold(error, Error::in_file)
        })
    }

    /// Builds it.
    pub fn run(&self, progress: &dyn Progress) -> Result<IndexSize> {
        let (config, folder) = (self.config.config.clone(), self.folder()?);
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
                progress.start(None, "entries");
                let mut told = files::indexed();
                while waiting.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout)
                {
                    let now = files::indexed();
                    progress.advance(now - std::mem::replace(&mut told, now));
                }
            });
            let _done = done;
            Builder::from(config).open_corpus()
        })?;
        if let Some(error) = IndexCache::take_failure() {
            return Err(error.context("the index was not written"));
        }
        let utterances = corpus.lengths().map_or(0, |lengths| lengths.all().len());
        Ok(IndexSize { utterances, chunks: corpus.num_chunks() })
    }
}
