//! The work that is done once for a whole corpus.
//!
//! - A [`Job`] is [run](Job::run) on each [`JobPart`] of its corpus, and its results are then [merged](Job::merge).
//! - [`IndexJob`], [`ExtractJob`], [`StatsJob`] and [`PackJob`] are the jobs.
//! - An [`Output`] writes utterances into archives, which appear only once all are complete.
//!
//! ```
//! use framefeed::{Config, StreamConfig};
//! use framefeed_jobs::{Job, JobConfig, StatsJob};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # framefeed::synthetic::Synthetic::small().write(folder.path())?;
//! let mut config = Config::default();
//! config.streams.insert("features".into(), StreamConfig::htk(folder.path().join("train.scp")));
//! let statistics = StatsJob { config: JobConfig { config, file: None }, output: None }.run_whole(&())?;
//! assert_eq!(statistics.streams().count(), 1);
//! # Ok::<(), framefeed::Error>(())
//! ```
#![forbid(unsafe_code)]

pub mod computed;
mod extract;
mod index;
mod inputs;
mod job;
mod output;
mod pack;
mod recordings;
mod staging;
mod stats;

pub use extract::ExtractJob;
pub use index::{IndexJob, IndexSize};
pub use inputs::{input_files, refuse_to_replace};
pub use job::{Job, JobConfig, JobPart, Progress};
pub use output::{InputOptions, Output, OutputForm, OutputFormat, OutputTarget, StagedArchives};
pub use pack::{PackJob, PackedShards, StagedShards};
pub use recordings::{RecordingAudio, Recordings, has_supervisions};
pub use staging::{absolute, prepare};
pub use stats::StatsJob;
