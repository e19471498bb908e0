//! What is done for each utterance.

use framefeed::{DenseSamples, Error, ErrorKind, Minibatch, Result, Samples};
use framefeed_eval::{Evaluator, Variable};

use super::accuracy::Accuracy;
use super::binding::Feed;
use super::likelihoods::{Likelihoods, LogitCheck};
use super::sequence;
use crate::computed::values_of;

pub(super) struct Task {
    pub(super) feeds: Vec<Feed>,
    pub(super) node: Variable,
    pub(super) labels: Option<String>,
    pub(super) likelihoods: Option<Likelihoods>,
}

pub(super) struct Evaluated {
    pub(super) key: Vec<u8>,
    pub(super) values: Samples,
    pub(super) accuracy: Accuracy,
    pub(super) logit_check: LogitCheck,
}

impl Task {
    /// `batch` holds whole utterances, packed.
    pub(super) fn evaluate(&self, model: &mut dyn Evaluator, batch: &Minibatch) -> Result<Vec<Evaluated>> {
        let numbered = batch.keys().enumerate();
        numbered
            .map(|(number, key)| {
                self.utterance(model, batch, number, &key).map_err(|error| error.for_key(&key))
            })
            .collect()
    }

    fn utterance(
        &self,
        model: &mut dyn Evaluator,
        batch: &Minibatch,
        number: usize,
        key: &[u8],
    ) -> Result<Evaluated> {
        let mut inputs = Vec::new();
        for feed in &self.feeds {
            let (values, dim) = (values_of(batch.stream(&feed.stream)?, number)?, feed.argument.dim());
            require_finite(values, dim)
                .map_err(|error| error.context(format_args!("stream {:?}", feed.stream)))?;
            inputs.push((&feed.argument, if feed.takes_first_frame { &values[..dim] } else { values }));
        }
        let (name, dim) = (&self.node.name, self.node.dim());
        let in_node = |error: Error| error.context(format_args!("output {name:?}"));
        let mut values = sequence::evaluate(model, &inputs, name)?;
        require_finite(&values, dim).map_err(in_node)?;

        let accuracy = match &self.labels {
            Some(labels) => Accuracy::of(&values, dim, batch.stream(labels)?, number)?,
            None => Accuracy::default(),
        };
        let logit_check = match &self.likelihoods {
            Some(likelihoods) => likelihoods.convert(&mut values).map_err(in_node)?,
            None => LogitCheck::default(),
        };
        Ok(Evaluated {
            key: key.to_owned(),
            values: DenseSamples::from_f32(values, dim)?.into(),
            accuracy,
            logit_check,
        })
    }
}

/// Inputs are checked too, since a rectifier can turn a NaN into an ordinary number.
fn require_finite(values: &[f32], dim: usize) -> Result<()> {
    values.iter().position(|value| !value.is_finite()).map_or(Ok(()), |at| {
        Err(Error::new(ErrorKind::NotFinite, format!("frame {} holds {}", at / dim, values[at])))
    })
}
