//! Refuses what tract would misread, ignore or stumble over.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use framefeed_core::{Error, Result, limits, quoted};
use tract_onnx::pb::{AttributeProto, GraphProto, ModelProto, NodeProto};

use crate::refusal::MAX_OPERATIONS;
use crate::refusal::unsupported;

/// Before it, broadcasting followed other rules.
const FIRST_OPSET: i64 = 7;
/// Before it, `Scan` had a batch axis.
const FIRST_SCAN_OPSET: i64 = 9;

/// The supported operations, by the number of operands that they take.
const OPERATIONS: &[(RangeInclusive<usize>, &str)] = &[
    (0..=0, "Constant"),
    (
        1..=1,
        "Abs ArgMax ArgMin Cast Ceil ConstantOfShape Cos Elu Erf Exp Flatten Floor Gelu HardSigmoid Identity \
         LeakyRelu Log LogSoftmax Neg Not Reciprocal Relu Selu Shape Sigmoid Sign Sin Softmax Softplus Softsign \
         Sqrt Tanh Transpose",
    ),
    (
        1..=2,
        "Dropout ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Split Squeeze Unsqueeze",
    ),
    (
        2..=2,
        "Add And CumSum Div Equal Expand Gather Greater GreaterOrEqual Less LessOrEqual MatMul Mul Or PRelu Pow \
         Reshape Sub Tile",
    ),
    (1..=4, "Clip Pad"),
    (1..=5, "Slice"),
    (2..=3, "Conv Gemm LayerNormalization"),
    (3..=3, "Where"),
    (5..=5, "BatchNormalization"),
    (3..=6, "GRU RNN"),
    (3..=8, "LSTM"),
    (1..=MAX_OPERATIONS as usize, "Concat Max Mean Min Scan Sum"),
];

pub fn model(model: &ModelProto) -> Result<()> {
    let opset = model.opset_import.iter().find(|opset| is_standard(&opset.domain));
    let opset = opset.ok_or_else(|| Error::malformed("the ONNX model names no operator set"))?.version;
    if opset < FIRST_OPSET {
        return Err(
            unsupported(format!("operator set {opset}")).note(format!("the first that is, is {FIRST_OPSET}"))
        );
    }
    let mut checker = Checker { opset, operations: 0 };
    model.graph.iter().try_for_each(|graph| checker.graph(graph, None))
}

fn is_recurrent(node: &NodeProto) -> bool {
    ["LSTM", "GRU", "RNN", "Scan"].contains(&node.op_type.as_str())
}

/// The number of states, if the node is a `Scan` with at least one sequence to scan.
fn scan_states(node: &NodeProto) -> Option<usize> {
    let sequences = attribute(node, "num_scan_inputs").filter(|_| node.op_type == "Scan")?.i;
    node.input.len().checked_sub(usize::try_from(sequences).ok().filter(|&count| count > 0)?)
}

struct Checker {
    opset: i64,
    operations: u64,
}

impl Checker {
    /// Checks a graph, or the body of a `Scan` that can see the values of an `outer` one.
    fn graph(&mut self, graph: &GraphProto, outer: Option<&HashSet<&str>>) -> Result<()> {
        self.operations += graph.node.len() as u64;
        limits::check("the number of operations", self.operations, MAX_OPERATIONS)?;
        let values = graph.input.len().max(graph.initializer.len()).max(graph.output.len());
        limits::check("the number of inputs, weights or outputs", values as u64, 4 * MAX_OPERATIONS)?;
        if graph.initializer.iter().any(|tensor| !tensor.external_data.is_empty()) {
            return Err(unsupported("a weight in a file of its own"));
        }
        let defined = definitions(graph)?;
        for node in &graph.node {
            let label = node.output.iter().chain([&node.name]).find(|name| !name.is_empty());
            let label = format!("node {}", quoted(label.map_or(&[], String::as_bytes)));
            self.node(node, &defined, outer).map_err(|error| error.context(label))?;
        }
        if graph.output.is_empty() {
            return Err(Error::malformed("the graph has no outputs"));
        }
        graph.output.iter().try_for_each(|output| require_defined(&output.name, &defined, None))
    }

    fn node(
        &mut self,
        node: &NodeProto,
        defined: &HashSet<&str>,
        outer: Option<&HashSet<&str>>,
    ) -> Result<()> {
        let name = &node.op_type;
        let known = OPERATIONS.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
        let Some((arity, _)) = known.filter(|_| is_standard(&node.domain)) else {
            return Err(unsupported(format!("the operation {}", quoted(name.as_bytes()))));
        };
        if !arity.contains(&node.input.len()) || node.output.iter().all(String::is_empty) {
            return Err(Error::malformed(format!("{name} has the wrong number of operands or results")));
        }
        let operands =
            node.input.iter().enumerate().filter(|(slot, input)| slot < arity.start() || !input.is_empty());
        operands.into_iter().try_for_each(|(_, input)| require_defined(input, defined, outer))?;
        if attribute(node, "training_mode").is_some_and(|mode| mode.i != 0) {
            return Err(unsupported(format!("{name} in training mode")));
        }
        match name.as_str() {
            // tract would carry its state from one step of the outer loop to the next.
            _ if outer.is_some() && is_recurrent(node) => Err(unsupported(format!("{name} inside a Scan"))),
            "Scan" => self.scan(node, defined),
            "LSTM" => recurrent_cell(node, &["Sigmoid", "Tanh", "Tanh"]),
            "GRU" => recurrent_cell(node, &["Sigmoid", "Tanh"]),
            "RNN" => recurrent_cell(node, &["Tanh"]),
            _ => Ok(()),
        }
    }

    fn scan(&mut self, node: &NodeProto, defined: &HashSet<&str>) -> Result<()> {
        if self.opset < FIRST_SCAN_OPSET {
            return Err(unsupported(format!("Scan of operator set {}", self.opset)));
        }
        let body = attribute(node, "body").and_then(|body| body.g.as_ref());
        let fits = |body: &&GraphProto| {
            let has_states = scan_states(node).is_some_and(|states| states <= body.output.len());
            has_states && body.input.len() >= node.input.len() && body.output.len() == node.output.len()
        };
        let body =
            body.filter(fits).ok_or_else(|| Error::malformed("Scan has no body that fits its operands"))?;
        self.graph(body, Some(defined))
    }
}

/// tract ignores these attributes, so only their defaults are safe.
fn recurrent_cell(node: &NodeProto, activations: &[&str]) -> Result<()> {
    let is_bidirectional =
        attribute(node, "direction").is_some_and(|direction| direction.s == b"bidirectional");
    for attribute in &node.attribute {
        let is_safe = match attribute.name.as_str() {
            "hidden_size" | "linear_before_reset" => true,
            // The default activations take neither.
            "activation_alpha" | "activation_beta" => true,
            "activations" => attribute
                .strings
                .iter()
                .zip(activations.iter().cycle())
                .all(|(found, default)| found.eq_ignore_ascii_case(default.as_bytes())),
            "direction" => is_bidirectional || attribute.s == b"forward",
            "input_forget" => attribute.i == 0,
            "layout" => attribute.i == 0 || !is_bidirectional,
            _ => false,
        };
        if !is_safe {
            return Err(unsupported(format!(
                "{} with this {}",
                node.op_type,
                quoted(attribute.name.as_bytes())
            )));
        }
    }
    Ok(())
}

/// The names of a graph's values. Old models list their weights among the inputs too.
fn definitions(graph: &GraphProto) -> Result<HashSet<&str>> {
    let weights: HashSet<&str> = graph.initializer.iter().map(|tensor| tensor.name.as_str()).collect();
    let inputs = graph.input.iter().map(|input| &input.name).filter(|name| !weights.contains(name.as_str()));
    let results = graph.node.iter().flat_map(|node| &node.output).filter(|name| !name.is_empty());
    let mut defined = HashSet::new();
    let mut names = graph.initializer.iter().map(|tensor| &tensor.name).chain(inputs).chain(results);
    match names.find(|name| !defined.insert(name.as_str())) {
        Some(name) => Err(Error::malformed(format!("{} is defined twice", quoted(name.as_bytes())))),
        None => Ok(defined),
    }
}

fn require_defined(name: &str, defined: &HashSet<&str>, outer: Option<&HashSet<&str>>) -> Result<()> {
    if name.is_empty() || !(defined.contains(name) || outer.is_some_and(|outer| outer.contains(name))) {
        return Err(Error::malformed(format!("{} is used but not defined", quoted(name.as_bytes()))));
    }
    Ok(())
}

fn attribute<'a>(node: &'a NodeProto, name: &str) -> Option<&'a AttributeProto> {
    node.attribute.iter().find(|attribute| attribute.name == name)
}

fn is_standard(domain: &str) -> bool {
    domain.is_empty() || domain == "ai.onnx"
}
