//! The work that is done once for a whole corpus.
//!
//! - [`IndexJob`], [`ExtractJob`], [`StatsJob`] and [`PackJob`] are each a [`Job`], which runs whole or in [`Parts`].
//! - An [`Output`] writes utterances into archives, which appear only once all are complete.
//!
//! ```
//! use framefeed::{Config, StreamConfig};
//! use framefeed_jobs::{Job, JobConfig, JobResult, StatsJob};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # framefeed::synthetic::Synthetic::small().write(folder.path())?;
//! let mut config = Config::default();
//! config.streams.insert("features".into(), StreamConfig::htk(folder.path().join("train.scp")));
//! let job = StatsJob { config: JobConfig { config, ..JobConfig::default() }, output: None };
//! let JobResult::Statistics(statistics) = job.run_whole(&())? else { unreachable!() };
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
mod parts;
mod product;
mod recordings;
mod staging;
mod stats;
mod targets;
mod work;

pub use extract::ExtractJob;
pub use index::{IndexJob, IndexSize};
pub use inputs::{input_files, refuse_to_replace};
pub use job::{Dividing, Functions, Job, JobConfig, Manner, Progress};
pub use output::{InputOptions, Output, OutputForm, OutputFormat, OutputTarget};
pub use pack::{AudioCoding, PackJob, PackedCodec, PackedShards};
pub use parts::{Invocation, Merged, Parts, WaitingParts};
pub use product::JobResult;
pub use recordings::{RecordingAudio, Recordings, has_supervisions};
pub use stats::StatsJob;
pub use targets::{absolute, prepare};
pub use work::{Staged, Work};
