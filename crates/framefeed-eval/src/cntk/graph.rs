//! The model with its blocks expanded: a graph of primitive operations, which may have cycles.

use std::collections::HashMap;

use framefeed_core::{Bytes, Error, Result, limits, quoted};

use super::container::{self, Axis, Dictionary, Shape};
use super::criteria;
use super::fact::{Fact, Varies, fixed};
use super::operation::Operation;
use super::saved::{INPUT, Reference, Saved};
use crate::refusal::MAX_OPERATIONS;

const PARAMETER: u64 = 2;
const CONSTANT: u64 = 3;

pub enum Kind {
    Argument {
        fact: Fact,
        is_sparse: bool,
    },
    /// With its floats, in little-endian bytes.
    Constant(Fact, Bytes),
    Operation(Operation),
}

pub struct Node {
    /// How errors name it.
    pub label: String,
    pub kind: Kind,
    pub inputs: Vec<usize>,
}

impl Node {
    /// The frames by which it delays its first input, if it is a `PastValue` or a `FutureValue`.
    pub fn delay(&self) -> Option<usize> {
        match self.kind {
            Kind::Operation(Operation::Delay { offset, .. }) => Some(offset),
            _ => None,
        }
    }

    /// Whether it is of a kind that labels and error counts bring with them.
    fn may_serve_training(&self) -> bool {
        self.is_sparse()
            || matches!(self.kind, Kind::Operation(Operation::OverSample("Hardmax") | Operation::Squeeze(_)))
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self.kind, Kind::Argument { is_sparse: true, .. })
    }
}

pub struct Graph {
    pub nodes: Vec<Node>,
    /// The name and the node of each argument.
    pub arguments: Vec<(String, usize)>,
    /// The name and the node of each output.
    pub outputs: Vec<(String, usize)>,
}

/// Numbers the nodes as they are first referred to.
struct Numbering<'a> {
    saved: &'a Saved<'a>,
    numbers: HashMap<&'a str, usize>,
    origins: Vec<Reference<'a>>,
}

impl<'a> Numbering<'a> {
    fn number(&mut self, reference: Reference<'a>) -> Result<usize> {
        let origin = self.saved.origin(reference)?;
        Ok(*self.numbers.entry(origin.uid()).or_insert_with(|| {
            self.origins.push(origin);
            self.origins.len() - 1
        }))
    }

    fn named(&mut self, references: Vec<Reference<'a>>) -> Result<Vec<(String, usize)>> {
        limits::check("the number of arguments or outputs", references.len() as u64, MAX_OPERATIONS)?;
        references
            .into_iter()
            .map(|reference| Ok((reference.name()?.to_owned(), self.number(reference)?)))
            .collect()
    }

    fn node(&mut self, origin: Reference<'a>) -> Result<(Kind, Vec<usize>)> {
        match origin {
            Reference::Variable(_, saved) => Ok((variable(saved)?, Vec::new())),
            Reference::Output(function, _) => {
                let kind = Kind::Operation(Operation::read(function)?);
                let inputs = function.inputs.iter().map(|uid| self.number(self.saved.reference(uid)?));
                Ok((kind, inputs.collect::<Result<_>>()?))
            }
        }
    }
}

impl Graph {
    /// The nodes that the outputs depend on. Training criteria stay only if they are plain arithmetic.
    pub fn expand(saved: &Saved<'_>) -> Result<Self> {
        let outputs = saved.outputs()?;
        let whole = Self::of_outputs(saved, outputs.clone());
        if whole.as_ref().is_ok_and(|graph| !graph.nodes.iter().any(Node::may_serve_training)) {
            return whole;
        }
        match criteria::leave_out(saved, &outputs)? {
            kept if kept.is_empty() || kept.len() == outputs.len() => whole,
            kept => Self::of_outputs(saved, kept),
        }
    }

    /// The node that computes what `id` only passes on. The graph must have no circle of such nodes.
    pub fn origin(&self, mut id: usize) -> usize {
        while let Kind::Operation(Operation::Identity) = self.nodes[id].kind {
            id = self.nodes[id].inputs[0];
        }
        id
    }

    /// The values of a node that is a parameter or a constant.
    pub fn floats(&self, id: usize) -> Option<Vec<f32>> {
        let Kind::Constant(_, bytes) = &self.nodes[self.origin(id)].kind else { return None };
        Some(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    fn of_outputs<'a>(saved: &'a Saved<'a>, outputs: Vec<Reference<'a>>) -> Result<Self> {
        let mut numbering = Numbering { saved, numbers: HashMap::new(), origins: Vec::new() };
        let arguments = numbering.named(saved.arguments(&outputs)?)?;
        let outputs = numbering.named(outputs)?;
        if outputs.is_empty() {
            return Err(Error::malformed("the model has no outputs"));
        }
        let (mut nodes, mut edges) = (Vec::new(), 0);
        while let Some(&origin) = numbering.origins.get(nodes.len()) {
            let name = Some(origin.name()?).filter(|name| !name.is_empty()).unwrap_or(origin.uid());
            let label = format!("node {}", quoted(name.as_bytes()));
            let (kind, inputs) = numbering.node(origin).map_err(|error| error.context(&label))?;
            if matches!(kind, Kind::Argument { .. }) && nodes.len() >= arguments.len() {
                return Err(Error::malformed(format!("{label} is used in a block that does not take it")));
            }
            edges += inputs.len() as u64;
            limits::check("the number of operands", edges, 4 * MAX_OPERATIONS)?;
            nodes.push(Node { label, kind, inputs });
        }
        Ok(Self { nodes, arguments, outputs })
    }
}

fn variable(saved: &Dictionary) -> Result<Kind> {
    let declared: &Shape = saved.get("shape")?;
    let shape = fixed(&declared.dims)?;
    match saved.get("kind")? {
        INPUT => {
            let is_sequence = saved.get::<Vec<&Axis>>("dynamic_axis")?.iter().any(|axis| axis.is_ordered);
            let varies = if is_sequence { Varies::ByFrame } else { Varies::ByCall };
            Ok(Kind::Argument { fact: Fact { shape, varies }, is_sparse: saved.get("is_sparse")? })
        }
        PARAMETER | CONSTANT => {
            let value: &container::Tensor = saved.get("value")?;
            if value.shape != *declared {
                return Err(Error::malformed("its value has another shape than it declares"));
            }
            let fact = Fact { shape, varies: Varies::Never };
            let values = value.values(fact.size())?;
            Ok(Kind::Constant(fact, values))
        }
        kind => Err(Error::malformed(format!("{kind} is no kind of variable"))),
    }
}
