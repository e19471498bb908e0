use std::path::PathBuf;

use clap::Args;
use framefeed::{Builder, Statistics};

use crate::arguments::ConfigArguments;
use crate::output::{Outcome, progress, say};

/// Compute each stream's mean and variance, or its label priors, before any transform
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed stats train.toml -o train.stats")]
pub(crate) struct Stats {
    #[command(flatten)]
    config: ConfigArguments,
    /// Write the statistics to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Stats {
    pub(crate) fn run(self) -> Outcome {
        let mut config = self.config.load()?;
        // The config may well name the very file that this is about to write.
        config.streams.values_mut().for_each(|stream| stream.normalize = None);
        let corpus = Builder::from(config).open_corpus()?;
        let bar = progress(Some(corpus.num_chunks() as u64), "chunks");
        let statistics = Statistics::compute(&corpus, || bar.inc(1))?;
        drop(bar);
        match self.output {
            Some(path) => statistics.save(path)?,
            None => say!("{}", statistics.to_json()),
        }
        Ok(())
    }
}
