//! Fills the index cache ahead of a run.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use framefeed::{Builder, Bytes, Error, ErrorKind, Result};
use framefeed_io::Findings;
use framefeed_io::files::{self, IndexCache};

use crate::job::{Dividing, Job, JobConfig, Manner, Progress};
use crate::product::JobResult;
use crate::targets::is_in_store;
use crate::work::{Staged, Work};

/// Builds the index in the config's `index_cache`. What is there and still holds is kept.
///
/// Its parts read the shards and the headers of the audio, which is what takes long. The merge then parses the rows.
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
        let place =
            |folder: &PathBuf| files::remote::url(folder).map_or(config.base.join(folder), PathBuf::from);
        config.index_cache.as_ref().map(place).ok_or_else(|| {
            let error = Error::config("the config has no `index_cache` to keep the index in")
                .note("add a first line such as index_cache = \"index\"");
            file.iter().fold(error, Error::in_file)
        })
    }
}

impl Job for IndexJob {
    fn name(&self) -> &'static str {
        "index"
    }

    fn config(&self) -> &JobConfig {
        &self.config
    }

    fn output(&self) -> Option<PathBuf> {
        self.folder().ok()
    }

    fn options(&self) -> String {
        String::new()
    }

    fn manner(&self) -> Manner {
        Manner { dividing: Dividing::ByBytes, fills_folder: true, ..Manner::default() }
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        let findings = Arc::new(Findings::gathering());
        let is_divided = work.config.corpora.values().any(|corpus| corpus.portion.is_some());
        if is_divided && !work.part.is_trial() {
            match Builder::from(work.config.clone()).findings(findings.clone()).open_sources() {
                Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::External) => {
                    return Err(error);
                }
                // What is wrong with the rows, the merge tells of the whole corpus.
                _ => {}
            }
        }
        Ok(Staged::default().with_notes(findings.take()))
    }

    fn finish(&self, _: JobResult, notes: &[Bytes], progress: &dyn Progress) -> Result<JobResult> {
        let (mut builder, folder) = (Builder::from(self.config.config.clone()), self.folder()?);
        if notes.iter().any(|own| !own.is_empty()) {
            builder = builder.findings(Findings::known(notes)?.into());
        }
        if !is_in_store(&folder) {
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
            builder.open_corpus()
        })?;
        if let Some(error) = IndexCache::take_failure() {
            return Err(error.context("the index was not written"));
        }
        let utterances = corpus.lengths().map_or(0, |lengths| lengths.all().len());
        Ok(JobResult::Index(folder, IndexSize { utterances, chunks: corpus.num_chunks() }))
    }
}
