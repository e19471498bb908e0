//! Decides whether pieces of a sequence give what the whole gives, and makes the state explicit if so.
//!
//! Runs on two short lengths show where time is in every value. Each node is then held to a rule for its
//! operation, and one that has no rule is an obstacle.

mod nodes;
mod rules;
mod trace;

use self::nodes::{blame, state_slots};
use self::trace::Trace;
use super::boundary::GraphInputs;
use super::session::Loader;
use crate::onnx::converted::StateTensor;
use crate::onnx::inputs::{Axis, Role};
use crate::onnx::proto::{Graph, Model, Node, Value};

/// Makes each state of each recurrence an input and an output of the graph, and returns their first values.
/// Or else it changes nothing, and says why the model takes whole sequences only.
pub fn expose_states(
    model: &mut Model,
    inputs: &GraphInputs,
    loader: &Loader,
) -> Result<Vec<StateTensor>, String> {
    let nodes = &model.graph.nodes;
    if !inputs.has(Axis::Time) {
        let holds_frames = nodes.iter().any(Node::is_recurrent)
            || inputs.arguments.iter().any(|input| input.shape.len() > 1);
        return if holds_frames { Err("its inputs have a fixed length".to_owned()) } else { Ok(Vec::new()) };
    }
    if inputs.all.iter().any(|input| input.role != Role::Argument) {
        return Err("it takes the lengths of its sequences".to_owned());
    }
    if let Some(node) = nodes.iter().find(|node| !rules::has_rule(node)) {
        return Err(blame(node, rules::NOT_FRAME_WISE));
    }
    let trace =
        Trace::record(model, inputs, loader).map_err(|error| format!("it fails on a few frames: {error}"))?;
    rules::check(model, &trace)?;
    let mut graph = model.graph.clone();
    let mut states = Vec::new();
    for place in 0..graph.nodes.len() {
        for (input, output) in state_slots(&graph.nodes[place]) {
            let state = first_state(&graph.nodes[place], input, &trace);
            let state =
                state.ok_or_else(|| blame(&graph.nodes[place], "has a state that is not of floats"))?;
            expose(&mut graph, place, (input, output), &state, states.len());
            states.push(state);
        }
    }
    model.graph = graph;
    Ok(states)
}

fn first_state(node: &Node, slot: usize, trace: &Trace) -> Option<StateTensor> {
    if let Some(given) = node.operand(slot) {
        return Some(StateTensor { dims: trace.dims(given)?, values: trace.floats(given)?.into() });
    }
    // The sequence is [frames, batch, inputs], and the state's weights [1, gates, units].
    let sequence = node.operand(0).filter(|sequence| trace.floats(sequence).is_some())?;
    let dims = vec![1, *trace.dims(sequence)?.get(1)?, *trace.dims(node.operand(2)?)?.last()?];
    Some(StateTensor { values: vec![0.0; dims.iter().product()], dims })
}

fn expose(
    graph: &mut Graph,
    place: usize,
    (input, output): (usize, usize),
    state: &StateTensor,
    number: usize,
) {
    let node = &mut graph.nodes[place];
    node.inputs.resize(node.inputs.len().max(input + 1), String::new());
    node.outputs.resize(node.outputs.len().max(output + 1), String::new());
    node.inputs[input] = format!("(state {number})");
    if node.outputs[output].is_empty() {
        node.outputs[output] = format!("(final state {number})");
    }
    // The final state may be an output already.
    let (last, next) = (node.outputs[output].clone(), format!("(next state {number})"));
    graph.inputs.push(Value::floats(&node.inputs[input], &state.dims));
    graph.outputs.push(Value::floats(&next, &state.dims));
    graph.nodes.push(Node::new("Identity", vec![last], vec![next], Vec::new()));
}
