use std::path::PathBuf;

use clap::Args;
use framefeed::{Builder, Statistics};

use crate::arguments::ConfigArguments;
use crate::inputs::refuse_to_replace;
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
        let config = self.config.load()?;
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
                self.config.input_files(if renews { &stored } else { &config }, &corpus),
            )?;
        }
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
