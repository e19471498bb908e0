//! A model and the state of one sequence.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result};

use super::model::Model;
use super::padding::Padding;
use super::session::Fetched;
use crate::call::wanted_places;
use crate::evaluator::one_at_a_time;
use crate::onnx::converted::State;
use crate::sequence::states_before;
use crate::{Call, Evaluator, Parameters, Variable};

pub struct OnRuntime {
    model: Arc<Model>,
    weight_files: Vec<PathBuf>,
    /// What the last call left, once a sequence has begun.
    states: Option<Vec<State>>,
}

impl OnRuntime {
    pub fn new(model: Model, weight_files: Vec<PathBuf>) -> Self {
        Self { model: Arc::new(model), weight_files, states: None }
    }

    /// Runs a call, and gives `receive` the values of each `wanted` output in turn.
    fn step(
        &mut self,
        call: &Call<'_>,
        wanted: &[usize],
        mut receive: impl FnMut(usize, Cow<'_, [f32]>) -> Result<()>,
    ) -> Result<()> {
        let model = &*self.model;
        model.require_inputs(call, wanted)?;
        let states = states_before(
            call.reset,
            model.obstacle.as_deref(),
            &model.initial_states,
            self.states.as_deref(),
        )?;
        let results = model.session.run(&model.inputs.feeds(&[call], states)?)?;
        for &number in wanted {
            let (output, variable) = (&model.outputs[number], &model.variables[number]);
            let values = output.port.unpack(&results[output.place], (0, 1), None);
            values
                .and_then(|values| receive(number, values))
                .map_err(|error| error.context(format!("output {:?}", variable.name)))?;
        }
        let state = |result: &Fetched| Some(State { dims: result.dims()?, values: result.floats()?.into() });
        let next = results[results.len() - states.len()..].iter().map(state).collect::<Option<_>>();
        self.states = Some(next.ok_or_else(|| Error::malformed("a state is no tensor of floats"))?);
        Ok(())
    }

    fn places(&self, calls: &[Call<'_>], outputs: &[&str]) -> Result<Vec<usize>> {
        let places = wanted_places(self.outputs(), outputs)?;
        for output in
            places.iter().map(|&place| &self.outputs()[place]).filter(|output| output.subsampling.is_none())
        {
            calls.iter().try_for_each(|call| call.length_of(output).map(drop))?;
        }
        Ok(places)
    }
}

impl Evaluator for OnRuntime {
    fn arguments(&self) -> &[Variable] {
        &self.model.inputs.arguments
    }

    fn outputs(&self) -> &[Variable] {
        &self.model.variables
    }

    fn is_streamable(&self) -> bool {
        self.model.obstacle.is_none()
    }

    // Nothing can change a parameter here, so a copy could not be told from the original.
    fn clone_with(&self, _: Parameters, _flatten: bool) -> Result<Box<dyn Evaluator>> {
        Ok(Box::new(Self {
            model: self.model.clone(),
            weight_files: self.weight_files.clone(),
            states: None,
        }))
    }

    fn weight_files(&self) -> &[PathBuf] {
        &self.weight_files
    }

    fn run(&mut self, mut call: Call<'_>) -> Result<()> {
        let mut buffers = std::mem::take(&mut call.outputs);
        let wanted: Vec<usize> = (0..buffers.len()).filter(|&place| buffers[place].is_some()).collect();
        self.step(&call, &wanted, |place, values| {
            let buffer = buffers[place].take().unwrap_or_default();
            if buffer.len() != values.len() {
                let message =
                    format!("it has {} values, but its buffer holds {}", values.len(), buffer.len());
                return Err(Error::new(ErrorKind::Dimension, message));
            }
            buffer.copy_from_slice(&values);
            Ok(())
        })
    }

    fn evaluate(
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

    fn evaluate_batch(
        &mut self,
        sequences: &[&[(&str, &[f32])]],
        outputs: &[&str],
    ) -> Result<Vec<Vec<Vec<f32>>>> {
        if sequences.len() < 2 || !self.pads_batches(outputs) {
            return one_at_a_time(self, sequences, outputs);
        }
        let calls = sequences
            .iter()
            .map(|inputs| Call::new(self.arguments(), inputs, true))
            .collect::<Result<Vec<_>>>()?;
        let (model, wanted) = (&*self.model, self.places(&calls, outputs)?);
        calls.iter().try_for_each(|call| model.require_inputs(call, &wanted))?;
        let padding = model.padding.get().and_then(Option::as_ref).expect("it pads batches");
        padding.evaluate(model, &calls, &wanted)
    }

    fn pads_batches(&self, outputs: &[&str]) -> bool {
        let padding = self.model.padding.get_or_init(|| Padding::try_out(&self.model));
        padding
            .as_ref()
            .is_some_and(|padding| self.places(&[], outputs).is_ok_and(|wanted| padding.serves(&wanted)))
    }
}
