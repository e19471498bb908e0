//! Keeps the logarithm of a small sigmoid finite.
//!
//! ONNX Runtime's sigmoid is exactly 0 below about -18, and `logsigmoid` is exported as `Sigmoid` and `Log`.

use std::collections::HashMap;

use crate::onnx::proto::{Graph, Node};

/// Computes each `Log(Sigmoid(x))` as `Log(Sigmoid(|x|)) - Relu(-x)`, which is the same function.
pub fn stabilize(graph: &mut Graph) {
    let sigmoids = graph.nodes.iter().filter(|node| node.is_one_of("Sigmoid"));
    let operands: HashMap<String, String> = sigmoids
        .filter_map(|node| Some((node.outputs.first()?.clone(), node.operand(0)?.to_owned())))
        .collect();
    for node in std::mem::take(&mut graph.nodes) {
        let x = node.operand(0).filter(|_| node.is_one_of("Log")).and_then(|sigmoid| operands.get(sigmoid));
        let (Some(x), [result]) = (x, &node.outputs[..]) else {
            graph.nodes.push(node);
            continue;
        };
        let mut apply = |operand: String, operation: &str| {
            let name = format!("{result} ({operation})");
            graph.nodes.push(Node::new(operation, vec![operand], vec![name.clone()], Vec::new()));
            name
        };
        let terms = [&["Abs", "Sigmoid", "Log"][..], &["Neg", "Relu"]]
            .map(|operations| operations.iter().copied().fold(x.clone(), &mut apply));
        graph.nodes.push(Node::new("Sub", terms.into(), node.outputs, Vec::new()));
    }
}
