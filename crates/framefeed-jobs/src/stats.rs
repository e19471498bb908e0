//! Computes the statistics that normalisation and priors need.

use std::path::{Path, PathBuf};

use framefeed::{Error, Result, Statistics};
use serde::{Deserialize, Serialize};

use crate::inputs::{input_files, refuse_to_replace};
use crate::job::{Job, JobConfig, Staged, Work};
use crate::product::Product;

/// Computes each stream's mean and variance, or its label priors, before any transform.
#[derive(Clone, Debug)]
pub struct StatsJob {
    /// The corpus and its streams.
    pub config: JobConfig,
    /// The file to save them in.
    pub output: Option<PathBuf>,
}

/// The statistics of one part, and the file for those of all.
#[derive(Serialize, Deserialize)]
pub(crate) struct StagedStatistics {
    json: String,
    output: Option<PathBuf>,
}

impl Job for StatsJob {
    fn name(&self) -> &'static str {
        "stats"
    }

    fn config(&self) -> &JobConfig {
        &self.config
    }

    fn output(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    fn options(&self) -> String {
        String::new()
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        let (config, progress) = (&self.config.config, work.progress);
        // The config may well name the very file that this is about to write.
        let mut stored = config.clone();
        stored.streams.values_mut().for_each(|stream| stream.normalize = None);
        let corpus = work.open(&self.config.functions.builder(stored.clone()))?;
        if let Some(path) = &self.output {
            // Earlier statistics are there to be renewed, but not Kaldi's.
            let is_blank = path.metadata().is_ok_and(|file| file.len() == 0);
            let renews = is_blank || (path.is_file() && Statistics::load(path).is_ok());
            refuse_to_replace(
                &[path],
                input_files(self.config.file.clone(), if renews { &stored } else { config }, &corpus),
            )?;
        }
        let staging =
            self.output().filter(|_| work.place.is_some()).map(|path| work.staging(path)).transpose()?;
        progress.start(Some(corpus.used_chunks().len() as u64), "chunks");
        let json = Statistics::compute(&corpus, || progress.advance(1))?.to_json();
        let output = self.output.as_deref().map(|path| work.lasting_path(path)).transpose()?;
        Ok(Staged::new(&corpus, staging, Product::Statistics(StagedStatistics { json, output })))
    }
}

pub(crate) fn publish(parts: &[&StagedStatistics]) -> Result<Statistics> {
    let (first, others) =
        parts.split_first().ok_or_else(|| Error::config("there are no statistics to merge"))?;
    let read = |part: &StagedStatistics| Statistics::from_json(&part.json);
    let all = others.iter().try_fold(read(first)?, |all, part| all.merged(&read(part)?))?;
    first.output.iter().try_for_each(|path| all.save(path)).map(|()| all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statistics_of_parts_merge_into_those_of_the_whole() {
        let of = |samples: u32, mean: f64, variance: f64, counts: [u32; 2], priors: [f64; 2]| {
            let x = serde_json::json!({"kind": "dense", "samples": samples, "mean": [mean], "variance": [variance]});
            let y =
                serde_json::json!({"kind": "sparse", "samples": samples, "counts": counts, "priors": priors});
            let all =
                serde_json::json!({"format": "framefeed-stats", "version": 1, "streams": {"x": x, "y": y}});
            StagedStatistics { json: all.to_string(), output: None }
        };
        // The values are 0 and 2, and then 3 and 7.
        let parts = [&of(2, 1.0, 1.0, [2, 0], [1.0, 0.0]), &of(2, 5.0, 4.0, [1, 1], [0.5, 0.5])];
        assert_eq!(publish(&parts).unwrap(), publish(&[&of(4, 3.0, 6.5, [3, 1], [0.75, 0.25])]).unwrap());
    }
}
