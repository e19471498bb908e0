//! What all jobs have in common.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed::{Builder, Config, Corpus, Error, JobPart, PartSkips, Result};
use framefeed_io::files::write_atomically;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::product::{JobResult, Product, publish};
use crate::staging::Staging;

/// The file beside the parts that has their count, from when the first one starts.
pub(crate) const COUNT: &str = "count";

/// Work on a corpus that can be done whole, or part by part through [`Parts`](crate::Parts).
pub trait Job {
    /// Its command.
    fn name(&self) -> &'static str;

    /// The corpus and its streams.
    fn config(&self) -> &JobConfig;

    /// The file or the folder that it writes.
    fn output(&self) -> Option<&Path>;

    /// Its own options, as far as they decide what it writes.
    fn options(&self) -> String;

    /// Does one part. None of the job's output appears under its name yet.
    fn run(&self, work: &Work<'_>) -> Result<Staged>;

    /// Does all of it, and publishes that.
    fn run_whole(&self, progress: &dyn Progress) -> Result<JobResult> {
        let Staged { staging, summary } = self.run(&Work { progress, ..Work::WHOLE })?;
        publish(&[(staging.as_ref().map_or(Path::new(""), Staging::folder), &summary.product)])
    }
}

/// What one run of a [`Job`] is to do.
pub struct Work<'a> {
    pub(crate) part: JobPart,
    /// The folder that will keep the part. There is none if the job is done whole.
    pub(crate) place: Option<PathBuf>,
    pub(crate) progress: &'a dyn Progress,
    /// Sees the corpus before any of it is read, and may refuse it.
    pub(crate) admit: &'a dyn Fn(&Corpus) -> Result<()>,
}

impl Work<'_> {
    pub(crate) const WHOLE: Work<'static> =
        Work { part: JobPart::WHOLE, place: None, progress: &(), admit: &|_| Ok(()) };

    /// Opens its part of a corpus.
    pub(crate) fn open(&self, builder: &Builder) -> Result<Corpus> {
        let corpus = builder.clone().part(self.part).open_corpus()?;
        (self.admit)(&corpus).map(|()| corpus)
    }

    /// A path that the merge finds too, which may run in another folder.
    pub(crate) fn lasting_path(&self, path: &Path) -> Result<PathBuf> {
        match self.place {
            Some(_) => std::path::absolute(path).map_err(|error| Error::from(error).in_file(path)),
            None => Ok(path.into()),
        }
    }

    /// A hidden folder for files that will lie beside `output`.
    pub(crate) fn staging(&self, output: &Path) -> Result<Staging> {
        let Some(place) = &self.place else { return Staging::beside(output, output) };
        let (count, path) = (self.part.count().to_string(), place.with_file_name(COUNT));
        let folder = path.parent().expect("it has a name");
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
        if self.part != JobPart::empty(self.part.count()) {
            write_atomically(&path, count.as_bytes())?;
        }
        Staging::beside(place, output)
    }
}

/// The work of one run, which is still hidden. Dropping this removes it.
pub struct Staged {
    /// Statistics that are computed whole have none.
    pub(crate) staging: Option<Staging>,
    pub(crate) summary: Summary,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) skips: PartSkips,
    pub(crate) product: Product,
}

impl Staged {
    pub(crate) fn new(corpus: &Corpus, staging: Option<Staging>, product: Product) -> Self {
        Self { staging, summary: Summary { skips: corpus.part_skips(), product } }
    }
}

/// The functions that only code can add to a config, such as `prepare` and steps.
#[derive(Clone, Default)]
pub struct Functions {
    /// What tells them from others, so that parts which had others are not merged with theirs.
    pub names: String,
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
        formatter.write_str(&self.names)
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
    /// A hash of the release, and of all in the config and its small files that decides what a job writes.
    pub(crate) fn digest(&self, job: &dyn Job) -> Result<String> {
        let (mut config, plain) = (self.config.clone(), Config::default());
        // A rerun may have other machines, and may allow more skips.
        (config.prefetch, config.device, config.index_cache) = (plain.prefetch, plain.device, None);
        (config.max_errors, config.strict, config.prepare) = (plain.max_errors, false, None);
        config.base = Path::new(".").join(&config.base).canonicalize().unwrap_or(config.base);
        let mut hasher = Xxh3::new();
        hasher.update(
            format!("{:?}", (env!("CARGO_PKG_VERSION"), &config, &self.functions, job.options())).as_bytes(),
        );
        let output = job.output().and_then(|output| output.canonicalize().ok());
        for file in
            config.deciding_files().iter().filter(|file| file.is_file() && file.canonicalize().ok() != output)
        {
            hasher.update(&std::fs::read(file).map_err(|error| Error::from(error).in_file(file))?);
        }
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
