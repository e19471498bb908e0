//! What the rules, the trace and the rewriting all need to know about a node.

use crate::onnx::proto::Node;

/// The operand that is a cell's first state. An LSTM's second follows it.
const FIRST_CELL_STATE: usize = 5;

/// Names the node as the reason why a model takes whole sequences only.
pub fn blame(node: &Node, fault: &str) -> String {
    let name = node.outputs.iter().find(|name| !name.is_empty()).unwrap_or(&node.name);
    format!("node {name:?} ({}) {fault}", node.operation)
}

/// For each state of a node, the operand that it starts as and the result that it ends as.
pub fn state_slots(node: &Node) -> Vec<(usize, usize)> {
    match node.scan_states() {
        Some(states) => (0..states).map(|state| (state, state)).collect(),
        None if node.is_one_of("LSTM") => vec![(FIRST_CELL_STATE, 1), (FIRST_CELL_STATE + 1, 2)],
        None if node.is_recurrent() => vec![(FIRST_CELL_STATE, 1)],
        None => Vec::new(),
    }
}
