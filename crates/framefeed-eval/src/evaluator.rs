//! A model and the state of one sequence.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use framefeed_core::{Error, ErrorKind, Result};

use crate::call::{Call, wanted_places};
use crate::onnx::converted::StateTensor;
use crate::runtime::{Fetched, LoadedModel, Padding};
use crate::variable::{Variable, position};

/// What a clone does with the model's parameters, as in CNTK.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameters {
    /// It uses the original's.
    #[default]
    Shared,
    /// No later change to the original's reaches it.
    Copied,
    /// As `Copied`, and they become constants.
    Frozen,
}

/// A loaded model, and the state of the one sequence that it is evaluating.
///
/// Values are `f32`, frame after frame. A call that fails leaves the state as it was.
pub struct Evaluator {
    shared: Arc<SharedModel>,
    /// What the last call left, once a sequence has begun.
    states: Option<Vec<StateTensor>>,
}

/// What an evaluator and its clones have in common.
struct SharedModel {
    model: LoadedModel,
    weight_files: Vec<PathBuf>,
    /// It takes trial runs to find, so that waits for the first batch.
    padding: OnceLock<Option<Padding>>,
}

impl Evaluator {
    pub(crate) fn new(model: LoadedModel, weight_files: Vec<PathBuf>) -> Self {
        Self { shared: Arc::new(SharedModel { model, weight_files, padding: OnceLock::new() }), states: None }
    }

    /// The model's inputs.
    pub fn arguments(&self) -> &[Variable] {
        &self.shared.model.inputs.arguments
    }

    /// The model's outputs.
    pub fn outputs(&self) -> &[Variable] {
        &self.shared.model.variables
    }

    /// The argument called `name`.
    pub fn argument(&self, name: &str) -> Result<&Variable> {
        position(self.arguments(), name, "argument").map(|place| &self.arguments()[place])
    }

    /// The output called `name`.
    pub fn output(&self, name: &str) -> Result<&Variable> {
        position(self.outputs(), name, "output").map(|place| &self.outputs()[place])
    }

    /// Whether a sequence may come in pieces. If not, every call must reset.
    pub fn is_streamable(&self) -> bool {
        self.shared.model.obstacle.is_none()
    }

    /// The files beside the model's own that hold its weights.
    pub fn weight_files(&self) -> &[PathBuf] {
        &self.shared.weight_files
    }

    /// Another evaluator of the same model, with a state of its own and no sequence begun.
    ///
    /// The arguments are CNTK's. Weights never change here, so neither changes a result.
    pub fn clone_with(&self, _parameters: Parameters, _flatten: bool) -> Result<Self> {
        Ok(Self { shared: self.shared.clone(), states: None })
    }

    /// Evaluates a sequence, or a piece of one, and returns the values of the named `outputs`.
    ///
    /// `reset` starts a sequence. Without it the frames continue those of the previous call, and the
    /// pieces together give what the whole sequence gives.
    pub fn evaluate(
        &mut self,
        inputs: &[(&str, &[f32])],
        reset: bool,
        outputs: &[&str],
    ) -> Result<Vec<Vec<f32>>> {
        let call = [Call::new(self.arguments(), inputs, reset)?];
        let mut results = Vec::new();
        self.step(&call[0], &self.places(&call, outputs)?, |_, values| {
            results.push(values.into_owned());
            Ok(())
        })?;
        Ok(results)
    }

    /// As [`evaluate`](Self::evaluate), into buffers of exactly the outputs' lengths.
    pub fn evaluate_into(
        &mut self,
        inputs: &[(&str, &[f32])],
        reset: bool,
        outputs: &mut [(&str, &mut [f32])],
    ) -> Result<()> {
        let call = Call::new(self.arguments(), inputs, reset)?;
        let wanted = wanted_places(self.outputs(), &Vec::from_iter(outputs.iter().map(|output| output.0)))?;
        for ((name, buffer), &place) in outputs.iter().zip(&wanted) {
            let (found, expected) = (buffer.len(), call.length_of(&self.outputs()[place])?);
            // The length of an output that subsamples is known only after the run.
            if found != expected && self.outputs()[place].subsampling.is_none() {
                let message = format!("output {name:?} has {expected} values, but its buffer holds {found}");
                return Err(Error::new(ErrorKind::Dimension, message));
            }
        }
        self.step(&call, &wanted, |number, values| {
            let buffer = &mut *outputs[number].1;
            if buffer.len() != values.len() {
                let message =
                    format!("it has {} values, but its buffer holds {}", values.len(), buffer.len());
                return Err(Error::new(ErrorKind::Dimension, message));
            }
            buffer.copy_from_slice(&values);
            Ok(())
        })
    }

    /// Evaluates whole sequences, each given by its inputs, and returns the `outputs` of each. The sequence
    /// that [`evaluate`](Self::evaluate) is on stays where it is.
    pub fn evaluate_batch(
        &mut self,
        sequences: &[&[(&str, &[f32])]],
        outputs: &[&str],
    ) -> Result<Vec<Vec<Vec<f32>>>> {
        let Some(padding) = (sequences.len() > 1).then(|| self.padding_for(outputs)).flatten() else {
            let mut clone = self.clone_with(Parameters::Shared, false)?;
            return sequences.iter().map(|inputs| clone.evaluate(inputs, true, outputs)).collect();
        };
        let calls = sequences.iter().map(|inputs| Call::new(self.arguments(), inputs, true));
        let calls = calls.collect::<Result<Vec<_>>>()?;
        let (model, wanted) = (&self.shared.model, self.places(&calls, outputs)?);
        calls.iter().try_for_each(|call| model.require_inputs(call, &wanted))?;
        padding.evaluate(model, &calls, &wanted)
    }

    /// Whether [`evaluate_batch`](Self::evaluate_batch) computes these outputs in one padded batch. It does so
    /// only where that gives what each sequence gives alone.
    pub fn pads_batches(&self, outputs: &[&str]) -> bool {
        self.padding_for(outputs).is_some()
    }

    fn padding_for(&self, outputs: &[&str]) -> Option<&Padding> {
        let padding = self.shared.padding.get_or_init(|| Padding::try_out(&self.shared.model)).as_ref()?;
        padding.serves(&wanted_places(self.outputs(), outputs).ok()?).then_some(padding)
    }

    /// The places of the named `outputs`, none of which may be too large in any of the `calls`.
    fn places(&self, calls: &[Call<'_>], outputs: &[&str]) -> Result<Vec<usize>> {
        let places = wanted_places(self.outputs(), outputs)?;
        for output in
            places.iter().map(|&place| &self.outputs()[place]).filter(|output| output.subsampling.is_none())
        {
            calls.iter().try_for_each(|call| call.length_of(output).map(drop))?;
        }
        Ok(places)
    }

    /// Runs a call, and gives `receive` the values of each output with its number in `wanted`.
    fn step(
        &mut self,
        call: &Call<'_>,
        wanted: &[usize],
        mut receive: impl FnMut(usize, Cow<'_, [f32]>) -> Result<()>,
    ) -> Result<()> {
        let model = &self.shared.model;
        model.require_inputs(call, wanted)?;
        let states = self.states_before(call)?;
        let results = model.session.run(&model.inputs.feeds(&[call], states)?)?;
        for (number, &place) in wanted.iter().enumerate() {
            let (output, variable) = (&model.outputs[place], &model.variables[place]);
            let values = output.port.unpack(&results[output.place], (0, 1), None);
            values
                .and_then(|values| receive(number, values))
                .map_err(|error| error.context(format!("output {:?}", variable.name)))?;
        }
        let state =
            |result: &Fetched| Some(StateTensor { dims: result.dims()?, values: result.floats()?.into() });
        let next = results[results.len() - states.len()..].iter().map(state).collect::<Option<_>>();
        self.states = Some(next.ok_or_else(|| Error::malformed("a state is no tensor of floats"))?);
        Ok(())
    }

    fn states_before(&self, call: &Call<'_>) -> Result<&[StateTensor]> {
        let initial = &self.shared.model.initial_states;
        match (&self.shared.model.obstacle, &self.states) {
            _ if call.reset => Ok(initial),
            (Some(obstacle), _) => {
                Err(Error::config(format!("this model takes whole sequences only, because {obstacle}")))
            }
            (None, Some(states)) => Ok(states),
            (None, None) if initial.is_empty() => Ok(initial),
            (None, None) => Err(Error::config("there is no sequence to continue: the first call must reset")),
        }
    }
}
