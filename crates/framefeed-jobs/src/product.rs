//! What a job's parts have made, and how that becomes its output without being copied.

use std::path::{Path, PathBuf};

use framefeed::{Error, Result, Statistics};
use serde::{Deserialize, Serialize};

use crate::output::{self, StagedArchives};
use crate::pack::{self, PackedShards, StagedShards};
use crate::stats::{self, StagedStatistics};

/// What one part has made. The files that it names lie in the part's own folder.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Product {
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
}

/// Refuses to [`publish`] over files that have appeared since the parts began.
pub(crate) fn check_targets(product: &Product) -> Result<()> {
    match product {
        Product::Archives(archives) => archives.check_targets(),
        Product::Shards(shards) => shards.check_targets(),
        Product::Statistics(_) => Ok(()),
    }
}

/// Makes the output of the parts, each with its folder. If it is stopped, it can be run again.
pub(crate) fn publish(parts: &[(&Path, &Product)]) -> Result<JobResult> {
    let (mut archives, mut shards, mut statistics) = (Vec::new(), Vec::new(), Vec::new());
    for &(folder, product) in parts {
        match product {
            Product::Archives(own) => archives.push((folder, own)),
            Product::Shards(own) => shards.push((folder, own)),
            Product::Statistics(own) => statistics.push(own),
        }
    }
    match (&archives[..], &shards[..], &statistics[..]) {
        ([_, ..], [], []) => output::publish(&archives).map(JobResult::Files),
        ([], [_, ..], []) => pack::publish(&shards).map(JobResult::Shards),
        ([], [], [_, ..]) => stats::publish(&statistics).map(JobResult::Statistics),
        _ => Err(Error::config("the parts are not those of one job")),
    }
}
