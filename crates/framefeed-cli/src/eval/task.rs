//! What is done for each utterance.

use std::borrow::Cow;

use framefeed::{Arrays, DenseSamples, Error, ErrorKind, Minibatch, Result, Samples, StreamBatch};
use framefeed_core::limits;
use framefeed_eval::{Evaluator, Likelihoods, LogitCheck, Variable};
use framefeed_jobs::computed::values_of;

use super::accuracy::Accuracy;
use super::binding::Binding;
use super::sequence;
use super::transcription::{ErrorCounts, Transcriber};

const IF_LOGITS: &str = "if these are the scores before a softmax, give --logits; if the model takes off the priors itself, leave out --priors";

pub(super) struct EvalTask {
    pub(super) feeds: Vec<Binding>,
    pub(super) node: Variable,
    /// Whether a minibatch is run as one padded batch.
    pub(super) pads: bool,
    pub(super) labels: Option<String>,
    pub(super) transcriber: Option<Transcriber>,
    pub(super) likelihoods: Option<Likelihoods>,
}

pub(super) struct Evaluated {
    pub(super) key: Vec<u8>,
    pub(super) values: Samples,
    pub(super) accuracy: Accuracy,
    pub(super) transcript: Option<(String, ErrorCounts)>,
    pub(super) logit_check: LogitCheck,
}

impl EvalTask {
    /// Whether the model or the accuracy takes a stream's class ids.
    pub(super) fn needs_ids(&self, stream: &str) -> bool {
        self.feeds.iter().any(|feed| feed.stream == stream) || self.labels.as_deref() == Some(stream)
    }

    /// `batch` holds whole utterances, packed.
    pub(super) fn evaluate(&self, model: &mut Evaluator, batch: &Minibatch) -> Result<Vec<Evaluated>> {
        let mut together = if self.pads { self.run_together(model, batch)? } else { Vec::new() }.into_iter();
        let mut utterance = |number, key: &[u8]| {
            let values = match together.next() {
                Some(values) => values,
                None => {
                    let inputs = self.inputs(batch, number)?;
                    let inputs = Vec::from_iter(
                        self.feeds.iter().zip(&inputs).map(|(feed, values)| (&feed.argument, &**values)),
                    );
                    sequence::evaluate(model, &inputs, &self.node.name).map_err(hint_at_length)?
                }
            };
            self.score(values, batch, number, key)
                .map_err(|error| error.context(format_args!("output {:?}", self.node.name)))
        };
        let numbered = batch.keys().enumerate();
        numbered.map(|(number, key)| utterance(number, &key).map_err(|error| error.for_key(&key))).collect()
    }

    fn run_together(&self, model: &mut Evaluator, batch: &Minibatch) -> Result<Vec<Vec<f32>>> {
        let inputs = batch
            .keys()
            .enumerate()
            .map(|(number, key)| self.inputs(batch, number).map_err(|error| error.for_key(&key)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let names = || self.feeds.iter().map(|feed| &*feed.argument.name);
        let named: Vec<Vec<_>> = inputs
            .iter()
            .map(|inputs| names().zip(inputs.iter().map(|values| &**values)).collect())
            .collect();
        let outputs =
            model.evaluate_batch(&Vec::from_iter(named.iter().map(Vec::as_slice)), &[&self.node.name]);
        let first = batch.keys().next().unwrap_or_default();
        Ok(outputs
            .map_err(|error| error.context("the batch that starts here").for_key(&first))?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The values of each feed.
    fn inputs<'a>(&self, batch: &'a Minibatch, number: usize) -> Result<Vec<Cow<'a, [f32]>>> {
        let input = |feed: &Binding| {
            let (values, dim) = (dense_values(batch.stream(&feed.stream)?, number)?, feed.argument.dim());
            Ok(if feed.takes_first_frame { values[..dim].to_vec().into() } else { values })
        };
        self.feeds.iter().map(input).collect()
    }

    fn score(&self, mut values: Vec<f32>, batch: &Minibatch, number: usize, key: &[u8]) -> Result<Evaluated> {
        let dim = self.node.dim();
        require_finite(&values, dim)?;
        let accuracy = match &self.labels {
            Some(labels) => Accuracy::of(&values, dim, batch.stream(labels)?, number)?,
            None => Accuracy::default(),
        };
        let transcript = self
            .transcriber
            .as_ref()
            .map(|transcriber| transcriber.transcribe(&values, batch, number))
            .transpose()?;
        let logit_check = match &self.likelihoods {
            Some(likelihoods) => likelihoods.convert(&mut values).map_err(|error| error.note(IF_LOGITS))?,
            None => LogitCheck::default(),
        };
        let values = DenseSamples::from_f32(values, dim)?.into();
        Ok(Evaluated { key: key.to_owned(), values, accuracy, transcript, logit_check })
    }
}

/// An engine's own words for this are about shapes deep in the model.
fn hint_at_length(error: Error) -> Error {
    let hint =
        "if it is too short or too long for the model, a stream's `min_length` or `max_length` leaves it out";
    if error.kind() == ErrorKind::External { error.note(hint) } else { error }
}

/// One utterance with every value written out, which is how a model takes a sparse argument too.
fn dense_values(stream: &StreamBatch, number: usize) -> Result<Cow<'_, [f32]>> {
    if let Arrays::Dense { .. } = stream.arrays() {
        return values_of(stream, number).map(Cow::Borrowed);
    }
    let (dim, frames) = (stream.info().dim(), stream.lengths()[number] as usize);
    limits::check(
        "the size of an input in bytes",
        (frames * dim * size_of::<f32>()) as u64,
        limits::MAX_BUFFER,
    )?;
    let mut dense = vec![0.0; frames * dim];
    for (frame, cell) in dense.chunks_mut(dim).zip(stream.layout().cells(number)) {
        if let Arrays::Sparse { offsets, indices, values } = stream.arrays() {
            let offsets = offsets.as_slice::<u32>();
            for at in offsets[cell] as usize..offsets[cell + 1] as usize {
                frame[indices.as_slice::<u32>()[at] as usize] += values.as_slice::<f32>()[at];
            }
        } else {
            frame[stream.class_ids()?[cell] as usize] = 1.0;
        }
    }
    Ok(dense.into())
}

fn require_finite(values: &[f32], dim: usize) -> Result<()> {
    values.iter().position(|value| !value.is_finite()).map_or(Ok(()), |at| {
        Err(Error::new(ErrorKind::NotFinite, format!("frame {} holds {}", at / dim, values[at])))
    })
}
