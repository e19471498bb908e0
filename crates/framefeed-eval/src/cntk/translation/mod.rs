//! Writes the ONNX graph, stage by stage.
//!
//! A tensor's first axis is time, with one step if its value does not vary by frame. The sample's
//! axes follow, in the reverse of CNTK's order.

mod builder;
mod cells;
mod cycle;
mod delays;
mod frame_wise;
mod fusion;
mod loops;
mod pointwise;
mod windowed;

use std::collections::HashMap;

use framefeed_core::Result;

use self::builder::{OnnxBuilder, Wire};
use super::fact::{Fact, Varies};
use super::graph::{Graph, Kind};
use super::operation::Operation;
use super::pointwise::Pointwise;
use super::stages::Stage;
use crate::onnx::converted::{self, FRAMES};
use crate::onnx::proto::{Dim, Model, OperatorSet, Value};

/// The oldest that has all the operations, so that old runtimes load the model too.
const OPERATOR_SET: i64 = 13;
const IR_VERSION: i64 = 7;

pub struct Translation {
    pub model: Model,
    /// CNTK's names for the arguments and then the outputs. Unlike ONNX's, they may be empty or come twice.
    pub names: Vec<String>,
    /// For each argument, whether it is sparse.
    pub sparse: Vec<bool>,
}

/// The inputs and outputs that carry values from one piece of a sequence to the next.
#[derive(Default)]
struct CarriedStates {
    inputs: Vec<Value>,
    outputs: Vec<Value>,
    /// Whether an earlier piece has set the states.
    has_begun: Option<Wire>,
}

struct Translator<'a> {
    graph: &'a Graph,
    facts: &'a [Fact],
    onnx: OnnxBuilder,
    /// The value of each node so far. Constants are written as they are needed, in the shape that is.
    wires: HashMap<usize, Wire>,
    /// The constants in the graph being built, by their node and dimensions.
    constants: HashMap<(usize, Vec<usize>), Wire>,
    /// For each node, whether the relative error of a small value in it can show.
    is_magnified: Vec<bool>,
    /// `None` if the model takes whole sequences only.
    states: Option<CarriedStates>,
    is_in_loop: bool,
}

pub fn translate(graph: &Graph, stages: &[Stage], facts: &[Fact]) -> Result<Translation> {
    let obstacle = obstacle(graph);
    let mut translator = Translator {
        graph,
        facts,
        onnx: OnnxBuilder::new(),
        wires: HashMap::new(),
        constants: HashMap::new(),
        is_magnified: magnified(graph),
        states: obstacle.is_none().then(CarriedStates::default),
        is_in_loop: false,
    };
    let arguments = translator.name_ends(&graph.arguments, "input");
    let outputs = translator.name_ends(&graph.outputs, "output");
    translator.wires.extend(arguments.iter().copied());
    for stage in stages {
        match stage {
            Stage::Whole(id) => translator.whole(*id)?,
            Stage::Loop(nodes) => translator.recurrence(nodes)?,
        }
    }
    for &(id, output) in &outputs {
        let value = translator.wire(id);
        translator.onnx.push("Identity", &[value], &[output], Vec::new());
    }

    let [arguments, outputs] = [arguments, outputs].map(|ends| translator.declare(&ends));
    let CarriedStates { inputs: states, outputs: next_states, .. } = translator.states.unwrap_or_default();
    let mut model = Model {
        ir_version: IR_VERSION,
        producer_name: "framefeed".to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        operator_sets: vec![OperatorSet { domain: String::new(), version: OPERATOR_SET }],
        graph: translator.onnx.scope.graph,
        ..Model::default()
    };
    converted::declare(&mut model, states.len(), obstacle);
    model.graph.name = "cntk".to_owned();
    (model.graph.inputs, model.graph.outputs) =
        ([arguments, states].concat(), [outputs, next_states].concat());
    model.graph.prune();
    Ok(Translation {
        model,
        names: graph.arguments.iter().chain(&graph.outputs).map(|(name, _)| name.clone()).collect(),
        sparse: graph.arguments.iter().map(|&(_, id)| graph.nodes[id].is_sparse()).collect(),
    })
}

/// For each node, whether it reaches a logarithm, a power or an output with no matrix product between.
fn magnified(graph: &Graph) -> Vec<bool> {
    use Pointwise::{Log, Pow, Reciprocal, Sqrt};
    let magnifiers = graph.nodes.iter().filter(|node| {
        matches!(node.kind, Kind::Operation(Operation::Pointwise(Log | Pow | Reciprocal | Sqrt)))
    });
    let mut stack: Vec<usize> = magnifiers.flat_map(|node| node.inputs.iter().copied()).collect();
    stack.extend(graph.outputs.iter().map(|(_, id)| id));
    let mut is_magnified = vec![false; graph.nodes.len()];
    while let Some(id) = stack.pop() {
        let node = &graph.nodes[id];
        let is_product = matches!(
            node.kind,
            Kind::Operation(Operation::Times { .. } | Operation::TransposeTimes | Operation::Convolution(_))
        );
        if !std::mem::replace(&mut is_magnified[id], true) && !is_product {
            stack.extend(&node.inputs);
        }
    }
    is_magnified
}

fn obstacle(graph: &Graph) -> Option<String> {
    graph.nodes.iter().find_map(|node| match &node.kind {
        Kind::Operation(Operation::Delay { from_future: true, .. }) => {
            Some(format!("{} (FutureValue) looks ahead in time", node.label))
        }
        Kind::Operation(Operation::Stack(stack)) if stack.directions > 1 => {
            Some(format!("{} (OptimizedRNNStack) runs backwards in time too", node.label))
        }
        _ => None,
    })
}

impl Translator<'_> {
    fn name_ends(&mut self, ends: &[(String, usize)], unnamed: &str) -> Vec<(usize, Wire)> {
        // No runtime takes a name with a zero in it.
        let is_usable = |name: &str| !name.is_empty() && !name.contains('\0');
        ends.iter()
            .map(|(name, id)| (*id, self.onnx.named(if is_usable(name) { name } else { unnamed })))
            .collect()
    }

    fn declare(&self, ends: &[(usize, Wire)]) -> Vec<Value> {
        let value = |&(id, wire): &(usize, Wire)| {
            let mut value = Value::floats(self.onnx.name(wire), &self.facts[id].tensor_shape(1));
            if self.facts[id].varies == Varies::ByFrame {
                value.dims_mut()[0] = Dim::free(FRAMES);
            }
            value
        };
        ends.iter().map(value).collect()
    }

    /// Computes a node for all frames at once.
    fn whole(&mut self, id: usize) -> Result<()> {
        let node = &self.graph.nodes[id];
        let Kind::Operation(operation) = &node.kind else { return Ok(()) };
        let wire = self.operation(operation, id).map_err(|error| error.context(&node.label))?;
        self.wires.insert(id, wire);
        Ok(())
    }

    fn wire(&mut self, id: usize) -> Wire {
        let facts = self.facts;
        self.shaped(id, &facts[id].shape)
    }

    /// A node's value, with its samples in another `shape` of the same size.
    fn shaped(&mut self, id: usize, shape: &[usize]) -> Wire {
        match self.wires.get(&id) {
            Some(&wire) if self.facts[id].shape == shape => wire,
            Some(&wire) => self.onnx.reshape(wire, shape),
            None => self.timeless(id, Fact { shape: shape.into(), varies: Varies::Never }.tensor_shape(1)),
        }
    }

    /// The value of a node that does not vary by frame, with these dimensions in all.
    fn timeless(&mut self, id: usize, dims: Vec<usize>) -> Wire {
        match &self.graph.nodes[id].kind {
            Kind::Constant(_, values) => {
                let constant = self.constants.entry((id, dims));
                *constant.or_insert_with_key(|(_, dims)| self.onnx.weights(dims, values.clone()))
            }
            _ => self.onnx.listing("Reshape", self.wires[&id], &dims),
        }
    }

    /// Gives a result, whose samples have the shape `from`, the shape of its node.
    fn finish(&mut self, wire: Wire, from: &[usize], id: usize) -> Wire {
        if self.facts[id].shape == from { wire } else { self.onnx.reshape(wire, &self.facts[id].shape) }
    }
}
