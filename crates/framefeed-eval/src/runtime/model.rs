//! A model in ONNX Runtime, and what is known about its inputs, outputs and states.

use framefeed_core::{Error, Result};

use super::boundary::{self, GraphInput, GraphInputs};
use super::outputs::{self, GraphOutput};
use super::port::Port;
use super::session::{Loader, Session};
use super::{log_sigmoid, streaming};
use crate::call::Call;
use crate::onnx::converted::{Declared, StateTensor};
use crate::onnx::inputs::{Axis, Role, is_one_integer_each};
use crate::onnx::proto::{self, Graph};
use crate::variable::Variable;

pub struct LoadedModel {
    /// The states are its last inputs and its last outputs.
    pub session: Session,
    pub inputs: GraphInputs,
    pub outputs: Vec<GraphOutput>,
    pub variables: Vec<Variable>,
    /// The places of the graph's outputs that may count the frames of others.
    pub length_outputs: Vec<usize>,
    pub initial_states: Vec<StateTensor>,
    /// Why a sequence cannot come in pieces, if it cannot.
    pub obstacle: Option<String>,
    /// For each output, the places of the arguments that it or a state depends on.
    needs: Vec<Vec<usize>>,
}

impl LoadedModel {
    pub fn of_declared(model: &proto::Model, declared: Declared, loader: &Loader) -> Result<Self> {
        let Declared { arguments, outputs: variables, initial_states, obstacle } = declared;
        let input = |argument| GraphInput {
            port: Port::with_time_first(argument),
            role: Role::Argument,
            holds_whole_numbers: false,
        };
        let inputs = GraphInputs { all: arguments.iter().map(input).collect(), arguments };
        let output = |(place, variable)| GraphOutput { place, port: Port::with_time_first(variable) };
        let outputs: Vec<GraphOutput> = variables.iter().enumerate().map(output).collect();
        Ok(Self {
            session: loader.open(model)?,
            needs: needs(&model.graph, &inputs, &outputs, initial_states.len()),
            length_outputs: Vec::new(),
            inputs,
            outputs,
            variables,
            initial_states,
            obstacle,
        })
    }

    pub fn of_unknown(mut model: proto::Model, loader: &Loader) -> Result<Self> {
        log_sigmoid::stabilize(&mut model.graph);
        let inputs = GraphInputs::adapt(&mut model.graph, loader.batch_axis)?;
        let declared = boundary::adapt_outputs(&mut model.graph);
        let (initial_states, obstacle) = match streaming::expose_states(&mut model, &inputs, loader) {
            Ok(states) => (states, None),
            Err(obstacle) => (Vec::new(), Some(obstacle)),
        };
        let session = loader.open(&model)?;
        let run = |frames| session.run(&inputs.feeds(&[&inputs.blank(frames)], &initial_states)?);
        let (outputs, variables) = outputs::discover(&declared, inputs.has(Axis::Time), run)?;
        Ok(Self {
            needs: needs(&model.graph, &inputs, &outputs, initial_states.len()),
            length_outputs: (0..declared.len())
                .filter(|&place| is_one_integer_each(&declared[place]))
                .collect(),
            session,
            inputs,
            outputs,
            variables,
            initial_states,
            obstacle,
        })
    }

    /// Fails if the call lacks an input that the `wanted` outputs need.
    pub fn require_inputs(&self, call: &Call<'_>, wanted: &[usize]) -> Result<()> {
        let mut needed = wanted.iter().flat_map(|&output| &self.needs[output]);
        needed.find(|&&place| call.inputs[place].is_none()).map_or(Ok(()), |&place| {
            Err(Error::config(format!("input {:?} is missing", self.inputs.arguments[place].name)))
        })
    }
}

fn needs(graph: &Graph, inputs: &GraphInputs, outputs: &[GraphOutput], states: usize) -> Vec<Vec<usize>> {
    let of_output = |output: &GraphOutput| {
        let ends = [&graph.outputs[output.place]].into_iter().chain(graph.outputs.iter().rev().take(states));
        let sources = graph.sources_of(ends.map(|value| &*value.name));
        let arguments =
            graph.inputs.iter().zip(&inputs.all).filter(|(_, input)| input.role == Role::Argument);
        (0..)
            .zip(arguments)
            .filter(|(_, (value, _))| sources.contains(&*value.name))
            .map(|(place, _)| place)
            .collect()
    };
    outputs.iter().map(of_output).collect()
}
