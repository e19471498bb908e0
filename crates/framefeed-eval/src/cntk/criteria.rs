//! A model saved in training has its loss and its metric among its outputs. They need sparse
//! labels and operations that the network does not.

use std::collections::{HashMap, HashSet};

use framefeed_core::Result;

use super::operation;
use super::saved::{Reference, Saved};

/// Each is a primitive operation, or the label of a block.
const CRITERIA: &[&str] = &[
    "BinaryCrossEntropy",
    "ClassificationError",
    "CrossEntropyWithSoftmax",
    "EditDistanceError",
    "ForwardBackward",
    "LabelsToGraph",
    "LatticeSequenceWithSoftmax",
    "Logistic",
    "SquaredError",
];

/// The `outputs` that are not computed from a criterion, each once.
pub fn leave_out<'a>(saved: &'a Saved<'a>, outputs: &[Reference<'a>]) -> Result<Vec<Reference<'a>>> {
    let reached = saved.reached_from(outputs)?;
    let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
    for reference in &reached {
        let Reference::Output(function, _) = reference else { continue };
        for uid in &function.inputs {
            users.entry(saved.reference(uid)?.uid()).or_default().push(function.uid);
        }
    }
    let mut stack: Vec<&str> = reached.into_iter().filter(is_criterion).map(Reference::uid).collect();
    let mut left_out = HashSet::new();
    while let Some(uid) = stack.pop() {
        left_out.insert(uid);
        stack.extend(users.remove(uid).unwrap_or_default());
    }
    // A trainer lists the network's output again where it counts a criterion's samples by it.
    let mut listed = HashSet::new();
    let is_kept = |output: &Reference<'a>| {
        let number = if let Reference::Output(_, number) = *output { number } else { 0 };
        !left_out.contains(output.uid()) && listed.insert((output.uid(), number))
    };
    Ok(outputs.iter().copied().filter(is_kept).collect())
}

fn is_criterion(reference: &Reference<'_>) -> bool {
    let Reference::Output(function, _) = reference else { return false };
    let name = function.saved.get("block_function_op_name").or_else(|_| operation::name(function.code));
    name.is_ok_and(|name| CRITERIA.contains(&name))
}
