//! What all jobs have in common.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed::{Builder, Bytes, Config, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::product::JobResult;
use crate::work::{Staged, Work};

/// Work on a corpus that can be done whole, or part by part through [`Parts`](crate::Parts).
pub trait Job {
    /// Its command.
    fn name(&self) -> &'static str;

    /// The corpus and its streams.
    fn config(&self) -> &JobConfig;

    /// The file or the folder that it writes.
    fn output(&self) -> Option<PathBuf>;

    /// Its own options, as far as they decide what it writes.
    fn options(&self) -> String;

    /// How it is divided, and what its parts leave.
    fn manner(&self) -> Manner;

    /// Does one part, or all of it. What it writes is still hidden.
    fn run(&self, work: &Work<'_>) -> Result<Staged>;

    /// Makes the result of what has been `published`, and of each part's [notes](Staged::with_notes).
    fn finish(&self, published: JobResult, _notes: &[Bytes], _progress: &dyn Progress) -> Result<JobResult> {
        Ok(published)
    }

    /// Does all of it in one go, and publishes that.
    fn run_whole(&self, progress: &dyn Progress) -> Result<JobResult> {
        let work = Work::whole(self.config().config.clone(), progress);
        let (published, notes) = self.run(&work)?.publish(work.io())?;
        self.finish(published, &[notes], progress)
    }
}

/// What tells the parts of a job from each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dividing {
    /// Hours if the config has an `index_cache`, and otherwise the bytes of the corpus's files.
    #[default]
    AsIndexed,
    /// Hours, since every part needs the index of the whole corpus.
    ByHours,
    /// Bytes, since the parts are to make the index.
    ByBytes,
}

/// How a [`Job`] is divided, and what its parts leave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manner {
    /// What tells its parts from each other.
    pub dividing: Dividing,
    /// Whether its output is a folder that may exist, in which its parts then wait.
    pub fills_folder: bool,
    /// Whether it writes so much that it reaches a store only part by part.
    pub writes_bulk: bool,
    /// Whether parts can leave the files that one run would, so that a long run may divide itself.
    pub divides_unseen: bool,
}

/// The functions that only code can add to a config, such as `prepare` and steps.
#[derive(Clone, Default)]
pub struct Functions {
    /// What tells them from others, so that parts which had others are not merged with theirs.
    pub digest: String,
    /// Adds them.
    pub add: Option<Arc<dyn Fn(Builder) -> Builder + Send + Sync>>,
}

impl Functions {
    /// A builder that has them.
    pub fn builder(&self, config: Config) -> Builder {
        self.add.iter().fold(Builder::from(config), |builder, add| add(builder))
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.digest)
    }
}

/// The config that a job works on.
#[derive(Clone, Debug, Default)]
pub struct JobConfig {
    /// The config, with its `evaluate` settled.
    pub config: Config,
    /// The file that it came from, which no output may replace.
    pub file: Option<PathBuf>,
    /// What code adds to it.
    pub functions: Functions,
}

impl JobConfig {
    /// A hash of the release, of a job's `options`, and of all in the config and its files of parameters that decides
    /// what the job writes.
    pub(crate) fn digest(&self, options: &str) -> Result<String> {
        let (mut config, plain) = (self.config.clone(), Config::default());
        let (io, small) = (config.io(), config.deciding_files());
        let mut hasher = Xxh3::new();
        for file in io.stamp_all(&config.parameter_files()).iter().filter(|file| file.is_file()) {
            match small.iter().any(|own| own == file.path()) {
                true => hasher.update(&file.read()?),
                false => hasher.update(&file.version().unwrap_or(0).to_le_bytes()),
            }
        }
        // A rerun may have other machines, and may allow more skips.
        config.forget_machine();
        (config.max_errors, config.strict, config.prepare) = (plain.max_errors, false, None);
        config.base = Path::new(".").join(&config.base).canonicalize().unwrap_or(config.base);
        hasher.update(format!("{:?}", (env!("CARGO_PKG_VERSION"), &config, options)).as_bytes());
        Ok(format!("{:016x}", hasher.digest()))
    }
}

/// Hears how far a part has come. `()` ignores that.
pub trait Progress: Sync {
    /// The work begins, on `total` of `unit` if that is known.
    fn start(&self, total: Option<u64>, unit: &str);

    /// Another `done` units are finished.
    fn advance(&self, done: u64);
}

impl Progress for () {
    fn start(&self, _: Option<u64>, _: &str) {}

    fn advance(&self, _: u64) {}
}
