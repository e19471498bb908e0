//! A model and the state of one sequence.

use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result, limits};
use tract_onnx::prelude::{TValue, TVec, TractResult};

use super::fault;
use super::model::{Model, Plan, Translation};
use crate::sequence::states_before;
use crate::{Call, Evaluator, Parameters, Variable};

pub struct Session {
    model: Arc<Model>,
    /// The plan of the last call, as callers tend to want the same outputs again.
    plan: Option<Arc<Plan>>,
    /// What the last call left, once a sequence has begun.
    states: Option<Vec<TValue>>,
}

impl Session {
    pub fn new(model: Model) -> Self {
        Self { model: Arc::new(model), plan: None, states: None }
    }

    fn plan_for(&mut self, call: &Call<'_>) -> Result<Arc<Plan>> {
        let wanted: Vec<bool> = call.outputs.iter().map(Option::is_some).collect();
        let plan = match self.plan.take().filter(|plan| plan.wanted == wanted) {
            Some(plan) => plan,
            None => Arc::new(fault::contain(ErrorKind::External, || self.model.plan(wanted))?),
        };
        Ok(self.plan.insert(plan).clone())
    }

    /// Fills the outputs and returns the next states.
    fn step(&self, plan: &Plan, states: &[TValue], call: Call<'_>) -> TractResult<Vec<TValue>> {
        let mut inputs = TVec::new();
        for (port, &values) in self.model.argument_ports.iter().zip(&call.inputs) {
            inputs.push(port.tensor(values, call.frames)?.into());
        }
        inputs.extend(states.iter().cloned());
        let mut results = plan.steps.run(inputs)?.into_iter();
        let wanted = self.model.output_ports.iter().zip(call.outputs);
        for ((port, buffer), tensor) in
            wanted.filter_map(|(port, buffer)| Some((port, buffer?))).zip(&mut results)
        {
            port.copy_out(tensor, buffer)?;
        }
        Ok(results.collect())
    }
}

impl Evaluator for Session {
    fn arguments(&self) -> &[Variable] {
        &self.model.translation.arguments
    }

    fn outputs(&self) -> &[Variable] {
        &self.model.translation.outputs
    }

    fn is_streamable(&self) -> bool {
        self.model.translation.obstacle.is_none()
    }

    // Nothing can change a parameter here, so a copy could not be told from the original.
    fn clone_with(&self, _: Parameters, _flatten: bool) -> Result<Box<dyn Evaluator>> {
        Ok(Box::new(Self { model: self.model.clone(), plan: self.plan.clone(), states: None }))
    }

    fn run(&mut self, call: Call<'_>) -> Result<()> {
        limits::check("the number of frames in one call", call.frames as u64, self.model.max_frames as u64)?;
        let plan = self.plan_for(&call)?;
        let is_missing = |&place: &usize| plan.needed[place] && call.inputs[place].is_none();
        if let Some(place) = (0..call.inputs.len()).find(is_missing) {
            return Err(Error::config(format!("input {:?} is missing", self.arguments()[place].name)));
        }
        let Translation { obstacle, initial_states, .. } = &self.model.translation;
        let states = states_before(call.reset, obstacle.as_deref(), initial_states, self.states.as_deref())?;
        self.states = Some(fault::contain(ErrorKind::External, || self.step(&plan, states, call))?);
        Ok(())
    }
}
