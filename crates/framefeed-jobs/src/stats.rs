//! Computes the statistics that normalisation and priors need.

use std::path::PathBuf;

use framefeed::{Error, Io, Result, Statistics};
use serde::{Deserialize, Serialize};

use crate::inputs::{input_files, refuse_to_replace};
use crate::job::{Job, JobConfig, Manner};
use crate::product::Product;
use crate::targets::is_in_store;
use crate::work::{Staged, Work};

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

    fn output(&self) -> Option<PathBuf> {
        self.output.clone()
    }

    fn manner(&self) -> Manner {
        Manner { divides_unseen: true, ..Manner::default() }
    }

    fn options(&self) -> String {
        String::new()
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        let (config, progress) = (&work.config, work.progress);
        // The config may well name the very file that this is about to write.
        let mut stored = config.clone();
        stored.streams.values_mut().for_each(|stream| stream.normalize = None);
        let corpus = work.open(&self.config.functions.builder(stored.clone()))?;
        if let Some(path) = &self.output {
            // Earlier statistics are there to be renewed, but not Kaldi's.
            let file = work.io().stamp(path);
            let renews = file.is_file() && (file.size() == 0 || Statistics::load(file.clone()).is_ok());
            refuse_to_replace(
                &Vec::from_iter(file.is_file().then_some(path)),
                input_files(self.config.file.clone(), if renews { &stored } else { config }, &corpus),
            )?;
        }
        let staging = self
            .output
            .as_ref()
            .filter(|_| work.is_part())
            .map(|path| work.overseer.staging(path))
            .transpose()?;
        progress.start(Some(corpus.used_chunks().len() as u64), "chunks");
        let json = Statistics::compute(&corpus, || progress.advance(1))?.to_json();
        let output = self.output.as_deref().map(|path| work.lasting_path(path)).transpose()?;
        Ok(Staged::new(staging, Product::Statistics(StagedStatistics { json, output })).of_corpus(&corpus))
    }
}

pub(crate) fn publish(io: &Io, parts: &[&StagedStatistics]) -> Result<Statistics> {
    let (first, others) =
        parts.split_first().ok_or_else(|| Error::config("there are no statistics to merge"))?;
    let read = |part: &StagedStatistics| Statistics::from_json(&part.json);
    let all = others.iter().try_fold(read(first)?, |all, part| all.merged(&read(part)?))?;
    let save = |path: &PathBuf| {
        if is_in_store(path) { io.write(path, all.to_json().into()) } else { all.save(path) }
    };
    first.output.iter().try_for_each(save).map(|()| all)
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
        let merged = |parts: &[_]| publish(&Io::default(), parts).unwrap();
        assert_eq!(merged(&parts), merged(&[&of(4, 3.0, 6.5, [3, 1], [0.75, 0.25])]));
    }
}
