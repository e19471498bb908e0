//! Writes ONNX nodes one after another, and names their values.

use std::collections::{HashMap, HashSet};

use framefeed_core::Bytes;

use crate::onnx::proto::{Attribute, Graph, Node, Tensor};

/// A value in the graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Wire(usize);

impl Wire {
    /// An operand that is left out.
    pub const NONE: Self = Self(0);
}

/// A graph being built: the model's, or the body of a loop.
#[derive(Default)]
pub struct Scope {
    pub graph: Graph,
    lists: HashMap<Vec<i64>, Wire>,
    scalars: HashMap<u32, Wire>,
}

pub struct OnnxBuilder {
    pub scope: Scope,
    names: Vec<String>,
    taken: HashSet<String>,
}

pub fn little_endian(values: &[f32]) -> Bytes {
    Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())).into()
}

impl OnnxBuilder {
    pub fn new() -> Self {
        Self { scope: Scope::default(), names: vec![String::new()], taken: HashSet::new() }
    }

    /// A new value of this name, or with a number after it if that is taken.
    pub fn named(&mut self, name: &str) -> Wire {
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let free = [name.to_owned()].into_iter().chain(numbered).find(|name| self.taken.insert(name.clone()));
        self.names.extend(free);
        Wire(self.names.len() - 1)
    }

    pub fn fresh(&mut self, kind: &str) -> Wire {
        self.named(&format!("{kind}.{}", self.names.len()))
    }

    pub fn name(&self, wire: Wire) -> String {
        self.names[wire.0].clone()
    }

    pub fn push(&mut self, operation: &str, inputs: &[Wire], outputs: &[Wire], attributes: Vec<Attribute>) {
        let [inputs, outputs] =
            [inputs, outputs].map(|wires| wires.iter().map(|&wire| self.name(wire)).collect());
        self.scope.graph.nodes.push(Node::new(operation, inputs, outputs, attributes));
    }

    pub fn with(&mut self, operation: &str, inputs: &[Wire], attributes: Vec<Attribute>) -> Wire {
        let output = self.fresh(operation);
        self.push(operation, inputs, &[output], attributes);
        output
    }

    pub fn node(&mut self, operation: &str, inputs: &[Wire]) -> Wire {
        self.with(operation, inputs, Vec::new())
    }

    /// Gives `wire` the floats in `values`.
    pub fn initialize(&mut self, wire: Wire, dims: &[usize], values: Bytes) {
        let tensor = Tensor::of_floats(self.name(wire), dims, values);
        self.scope.graph.initializers.push(tensor);
    }

    pub fn weights(&mut self, dims: &[usize], values: Bytes) -> Wire {
        let wire = self.fresh("weights");
        self.initialize(wire, dims, values);
        wire
    }

    pub fn scalar(&mut self, value: f32) -> Wire {
        let known = self.scope.scalars.get(&value.to_bits()).copied();
        let wire = known.unwrap_or_else(|| self.weights(&[], little_endian(&[value])));
        *self.scope.scalars.entry(value.to_bits()).or_insert(wire)
    }

    pub fn list(&mut self, values: &[i64]) -> Wire {
        if let Some(&wire) = self.scope.lists.get(values) {
            return wire;
        }
        let wire = self.fresh("list");
        let tensor = Tensor::of_ints(self.name(wire), values);
        self.scope.graph.initializers.push(tensor);
        *self.scope.lists.entry(values.into()).or_insert(wire)
    }

    pub fn sizes(&mut self, sizes: &[usize]) -> Wire {
        self.list(&Vec::from_iter(sizes.iter().map(|&size| size as i64)))
    }

    /// An operation whose second operand lists sizes or axes.
    pub fn listing(&mut self, operation: &str, wire: Wire, sizes: &[usize]) -> Wire {
        let sizes = self.sizes(sizes);
        self.node(operation, &[wire, sizes])
    }

    /// A negative bound counts from the end of the axis.
    pub fn slice(&mut self, wire: Wire, axis: usize, start: i64, end: i64) -> Wire {
        let [start, end, axis] = [start, end, axis as i64].map(|number| self.list(&[number]));
        self.node("Slice", &[wire, start, end, axis])
    }

    pub fn concat(&mut self, axis: usize, parts: &[Wire]) -> Wire {
        self.with("Concat", parts, vec![Attribute::of_int("axis", axis as i64)])
    }

    /// Gives each sample the `shape`, which is CNTK's.
    pub fn reshape(&mut self, wire: Wire, shape: &[usize]) -> Wire {
        // A 0 keeps the length of the axis.
        self.listing("Reshape", wire, &Vec::from_iter([0].into_iter().chain(shape.iter().rev().copied())))
    }
}
