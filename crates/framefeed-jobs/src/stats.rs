//! Computes the statistics that normalisation and priors need.

use std::path::PathBuf;

use framefeed::{Builder, Error, Result, Statistics};

use crate::inputs::{input_files, refuse_to_replace};
use crate::job::{Job, JobConfig, JobPart, Progress};

/// Computes each stream's mean and variance, or its label priors, before any transform.
#[derive(Clone, Debug)]
pub struct StatsJob {
    /// The corpus and its streams.
    pub config: JobConfig,
    /// The file to save them in.
    pub output: Option<PathBuf>,
}

impl Job for StatsJob {
    type Partial = Statistics;
    type Merged = Statistics;

    fn run(&self, part: JobPart, progress: &dyn Progress) -> Result<Statistics> {
        let config = self.config.of_part(part);
        // The config may well name the very file that this is about to write.
        let mut stored = config.clone();
        stored.streams.values_mut().for_each(|stream| stream.normalize = None);
        let corpus = Builder::from(stored.clone()).open_corpus()?;
        if let Some(path) = &self.output {
            // Earlier statistics are there to be renewed, but not Kaldi's.
            let is_blank = path.metadata().is_ok_and(|file| file.len() == 0);
            let renews = is_blank || (path.is_file() && Statistics::load(path).is_ok());
            refuse_to_replace(
                &[path],
                input_files(self.config.file.clone(), if renews { &stored } else { &config }, &corpus),
            )?;
        }
        progress.start(Some(corpus.num_chunks() as u64), "chunks");
        Statistics::compute(&corpus, || progress.advance(1))
    }

    fn merge(&self, parts: Vec<Statistics>) -> Result<Statistics> {
        let mut parts = parts.into_iter();
        let first = parts.next().ok_or_else(|| Error::config("there are no statistics to merge"))?;
        let all = parts.try_fold(first, |all, part| all.merged(&part))?;
        self.output.iter().try_for_each(|path| all.save(path)).map(|()| all)
    }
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
            Statistics::from_json(all.to_string()).unwrap()
        };
        // The values are 0 and 2, and then 3 and 7.
        let parts = vec![of(2, 1.0, 1.0, [2, 0], [1.0, 0.0]), of(2, 5.0, 4.0, [1, 1], [0.5, 0.5])];
        let job = StatsJob { config: JobConfig { config: Default::default(), file: None }, output: None };
        assert_eq!(job.merge(parts).unwrap(), of(4, 3.0, 6.5, [3, 1], [0.75, 0.25]));
    }
}
