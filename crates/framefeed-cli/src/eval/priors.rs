//! The options that turn a model's output into likelihoods.

use std::path::PathBuf;

use clap::Args;
use framefeed::eval::{Likelihoods, read_priors};
use framefeed::{ErrorKind, Result};

use crate::named_files::io;

#[derive(Args, Debug)]
pub(super) struct PriorArguments {
    /// Write log posteriors minus the logs of these priors: from `framefeed stats`, a Kaldi vector,
    /// or a text of counts, probabilities or log probabilities
    #[arg(long, value_name = "FILE", requires = "output")]
    pub(super) priors: Option<PathBuf>,
    /// The stream in a file of `framefeed stats` [default: the only labels of the output's dimension]
    #[arg(long, value_name = "STREAM", requires = "priors")]
    prior_stream: Option<String>,
    /// Raise smaller priors to this [default: the smallest that is not zero]
    #[arg(long, value_name = "P", requires = "priors", value_parser = probability)]
    prior_floor: Option<f64>,
    /// The model's output is the scores before a softmax, so apply a log softmax first
    #[arg(long, requires = "priors")]
    logits: bool,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| value > 0.0 && value < 1.0).ok_or("expected a number between 0 and 1")
}

impl PriorArguments {
    /// For an output of so many `classes`, if priors were asked for.
    pub(super) fn likelihoods(&self, classes: usize) -> Result<Option<Likelihoods>> {
        let Some(path) = &self.priors else { return Ok(None) };
        let mut priors =
            read_priors(io().stamp(path), classes, self.prior_stream.as_deref()).map_err(|error| {
                if error.kind() == ErrorKind::Config { error.note("see --prior-stream") } else { error }
            })?;
        if let Some(floor) = self.prior_floor {
            priors = priors.with_floor(floor)?;
        }
        Ok(Some(if self.logits {
            Likelihoods::of_logits(&priors)
        } else {
            Likelihoods::of_posteriors(&priors)
        }))
    }
}
