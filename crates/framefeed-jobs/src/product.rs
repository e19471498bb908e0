//! What a job's parts have made, and how that becomes its output.

use std::path::{Path, PathBuf};

use framefeed::{Error, Io, Result, Statistics};
use serde::{Deserialize, Serialize};

use crate::index::IndexSize;
use crate::output::{self, StagedArchives};
use crate::pack::{self, PackedShards, StagedShards};
use crate::stats::{self, StagedStatistics};

/// What one part has made. The files that it names lie in the part's own folder, or have been uploaded.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Product {
    #[default]
    Nothing,
    Archives(StagedArchives),
    Shards(StagedShards),
    Statistics(StagedStatistics),
}

/// What a whole job has written.
#[derive(Clone, Debug)]
pub enum JobResult {
    /// The files of an [`ExtractJob`](crate::ExtractJob), with the script last.
    Files(Vec<PathBuf>),
    /// The shards of a [`PackJob`](crate::PackJob).
    Shards(PackedShards),
    /// The result of a [`StatsJob`](crate::StatsJob).
    Statistics(Statistics),
    /// The folder of an [`IndexJob`](crate::IndexJob), and what it holds.
    Index(PathBuf, IndexSize),
    /// What a command is to print, and the error with which it then ends, if any.
    Report(String, Option<Error>),
}

/// The files of a part that go to a store, each with its URL.
pub(crate) type Uploads = Vec<(PathBuf, PathBuf)>;

impl Product {
    /// Refuses to [`publish`] over files that have appeared since the parts began.
    pub(crate) fn check_targets(&self, io: &Io) -> Result<()> {
        match self {
            Self::Archives(archives) => archives.check_targets(io),
            Self::Shards(shards) => shards.check_targets(),
            Self::Statistics(_) | Self::Nothing => Ok(()),
        }
    }

    /// A store cannot rename, so a part's files in `folder` get their names as they go up.
    pub(crate) fn uploads(&self, folder: &Path) -> Result<Uploads> {
        match self {
            Self::Archives(archives) => archives.uploads(folder),
            Self::Shards(shards) => Ok(shards.uploads(folder)),
            Self::Statistics(_) | Self::Nothing => Ok(Vec::new()),
        }
    }

    /// The file that lists its [uploads](Self::uploads), if an older one may be replaced.
    pub(crate) fn replaced_list(&self) -> Option<&Path> {
        if let Self::Archives(archives) = self { archives.replaced_script() } else { None }
    }
}

/// Makes the output of the parts, each with its folder. If it is stopped, it can be run again.
pub(crate) fn publish(io: &Io, parts: &[(&Path, &Product)]) -> Result<JobResult> {
    let (mut archives, mut shards, mut statistics) = (Vec::new(), Vec::new(), Vec::new());
    for &(folder, product) in parts {
        match product {
            Product::Archives(own) => archives.push((folder, own)),
            Product::Shards(own) => shards.push((folder, own)),
            Product::Statistics(own) => statistics.push(own),
            Product::Nothing => {}
        }
    }
    match (&archives[..], &shards[..], &statistics[..]) {
        ([], [], []) => Ok(JobResult::Files(Vec::new())),
        ([_, ..], [], []) => output::publish(io, &archives).map(JobResult::Files),
        ([], [_, ..], []) => pack::publish(io, &shards).map(JobResult::Shards),
        ([], [], [_, ..]) => stats::publish(io, &statistics).map(JobResult::Statistics),
        _ => Err(Error::config("the parts are not those of one job")),
    }
}
