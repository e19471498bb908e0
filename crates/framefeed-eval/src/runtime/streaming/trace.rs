//! Every value of a graph, in runs on two lengths.

use std::collections::{BTreeSet, HashMap};

use framefeed_core::Result;

use super::nodes::state_slots;
use crate::onnx::proto::{FLOAT, Model, Node, Value};
use crate::runtime::boundary::GraphInputs;
use crate::runtime::session::{Fetched, Loader};

const LENGTHS: [usize; 2] = [5, 7];

pub struct Trace {
    runs: [Vec<Fetched>; 2],
    places: HashMap<String, usize>,
    /// The dimensions of the weights, which are not fetched.
    weights: HashMap<String, Vec<usize>>,
}

/// What a value's shape has to do with time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    None,
    Axis(usize),
    /// It changes with the frames, but has not one step for each.
    Other,
}

impl Trace {
    pub fn record(model: &Model, inputs: &GraphInputs, loader: &Loader) -> Result<Self> {
        let graph = &model.graph;
        let first_states = graph
            .nodes
            .iter()
            .flat_map(|node| state_slots(node).into_iter().filter_map(|(slot, _)| node.operand(slot)));
        let lists =
            graph.initializers.iter().filter(|tensor| tensor.element != FLOAT && tensor.dims.len() <= 1);
        let results = graph.nodes.iter().flat_map(|node| &node.outputs);
        let names = graph
            .inputs
            .iter()
            .map(|input| &input.name)
            .chain(lists.map(|tensor| &tensor.name))
            .chain(results);
        let names: BTreeSet<&str> =
            names.map(String::as_str).chain(first_states).filter(|name| !name.is_empty()).collect();

        let mut traced = model.clone();
        traced.graph.outputs = names.iter().map(|name| Value::untyped(format!("{name} (traced)"))).collect();
        for (&name, output) in names.iter().zip(&traced.graph.outputs) {
            traced.graph.nodes.push(Node::new(
                "Identity",
                vec![name.into()],
                vec![output.name.clone()],
                Vec::new(),
            ));
        }
        let session = loader.open_as_written(&traced)?;
        let [shorter, longer] =
            LENGTHS.map(|frames| session.run(&inputs.feeds(&[&inputs.blank(frames)], &[])?));
        let dims = |dims: &[i64]| dims.iter().map(|&dim| dim as usize).collect();
        Ok(Self {
            runs: [shorter?, longer?],
            places: names.into_iter().map(str::to_owned).zip(0..).collect(),
            weights: graph
                .initializers
                .iter()
                .map(|tensor| (tensor.name.clone(), dims(&tensor.dims)))
                .collect(),
        })
    }

    fn both(&self, name: &str) -> Option<[&Fetched; 2]> {
        self.places.get(name).map(|&place| self.runs.each_ref().map(|run| &run[place]))
    }

    /// In the shorter run.
    pub fn dims(&self, name: &str) -> Option<Vec<usize>> {
        self.both(name).map_or_else(|| self.weights.get(name).cloned(), |[first, _]| first.dims())
    }

    pub fn floats(&self, name: &str) -> Option<&[f32]> {
        self.both(name)?[0].floats()
    }

    /// The values of a list that is the same in both runs.
    pub fn steady_integers(&self, name: &str) -> Option<Vec<i64>> {
        let [shorter, longer] = self.both(name)?.map(Fetched::integers);
        shorter.filter(|shorter| Some(shorter) == longer.as_ref())
    }

    pub fn time(&self, name: &str) -> Time {
        let Some(both) = self.both(name) else { return Time::None };
        let [Some(shorter), Some(longer)] = both.map(Fetched::dims) else { return Time::Other };
        let differing: Vec<usize> =
            (0..shorter.len()).filter(|&axis| shorter.get(axis) != longer.get(axis)).collect();
        match differing[..] {
            _ if shorter.len() != longer.len() => Time::Other,
            [] => Time::None,
            [axis] if [shorter[axis], longer[axis]] == LENGTHS => Time::Axis(axis),
            _ => Time::Other,
        }
    }
}
