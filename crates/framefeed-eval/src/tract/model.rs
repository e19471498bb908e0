//! The immutable part of an evaluator, which its clones share.

use framefeed_core::limits::{self, MAX_BUFFER, MAX_SEQUENCE};
use tract_onnx::tract_core::internal::*;

use super::literal;
use super::port::{FRAMES, Port};
use crate::Variable;

/// A model as tract's graph.
pub struct Translation {
    /// Its inputs are the arguments and then the states; its outputs, the outputs and then the next states.
    pub graph: TypedModel,
    pub arguments: Vec<Variable>,
    pub outputs: Vec<Variable>,
    pub initial_states: Vec<TValue>,
    /// Why a sequence cannot come in pieces, if it cannot.
    pub obstacle: Option<String>,
}

pub struct Model {
    pub translation: Translation,
    pub argument_ports: Vec<Port>,
    pub output_ports: Vec<Port>,
    /// The most frames for which no tensor is past the limit.
    pub max_frames: usize,
}

/// How to compute some of the outputs, and the next states.
pub struct Plan {
    pub wanted: Vec<bool>,
    /// For each argument, whether it is used.
    pub needed: Vec<bool>,
    pub steps: Arc<TypedSimplePlan>,
}

impl Model {
    pub fn optimize(mut translation: Translation) -> TractResult<Self> {
        let graph = &mut translation.graph;
        let ports = |outlets: &[OutletId]| -> TractResult<Vec<Port>> {
            let port = |&outlet| Port::of(graph.outlet_fact(outlet)?).context("a shape is not fixed");
            outlets.iter().map(port).collect()
        };
        let argument_ports = ports(&graph.inputs[..translation.arguments.len()])?;
        let output_ports = ports(&graph.outputs[..translation.outputs.len()])?;
        limits::check("the size of a tensor in bytes", largest_tensor(graph, 1), MAX_BUFFER)?;
        // One bit at a time, as sizes grow with the frames but need not be proportional to them.
        let max_frames = (0..=MAX_SEQUENCE.ilog2()).rev().fold(0, |frames, bit| {
            let more = frames | 1 << bit;
            if largest_tensor(graph, more) <= MAX_BUFFER { more } else { frames }
        });
        *graph = optimized(std::mem::take(graph))?;
        Ok(Self { translation, argument_ports, output_ports, max_frames })
    }

    /// The plan for the `wanted` outputs. It shares the model's weights.
    pub fn plan(&self, wanted: Vec<bool>) -> TractResult<Plan> {
        let mut graph = self.translation.graph.clone();
        let mut keep = wanted.iter();
        graph.outputs.retain(|_| *keep.next().unwrap_or(&true));
        let order = graph.eval_order()?;
        let arguments = &graph.inputs[..self.argument_ports.len()];
        let needed = arguments.iter().map(|argument| order.contains(&argument.node)).collect();
        Ok(Plan { wanted, needed, steps: SimplePlan::new(graph)? })
    }
}

/// The graph, ready to run.
fn optimized(mut graph: TypedModel) -> TractResult<TypedModel> {
    literal::protect(&mut graph)?;
    graph.declutter()?;
    #[cfg(target_arch = "x86_64")]
    super::product::take_over(&mut graph)?;
    graph.optimize()?;
    Ok(graph)
}

fn largest_tensor(graph: &TypedModel, frames: usize) -> u64 {
    let symbols = SymbolValues::default().with(&graph.sym(FRAMES), frames as i64);
    let bytes = |fact: &TypedFact| {
        let dims = fact.shape.iter().map(|dim| dim.eval_to_i64(&symbols).map_or(1, i64::unsigned_abs));
        dims.fold(fact.datum_type.size_of() as u64, u64::saturating_mul)
    };
    graph.nodes().iter().flat_map(|node| &node.outputs).map(|output| bytes(&output.fact)).max().unwrap_or(0)
}
