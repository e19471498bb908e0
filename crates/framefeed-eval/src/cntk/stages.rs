//! The order of evaluation. CNTK has no loop operation: a recurrence is a cycle through a delay.

use framefeed_core::{Error, Result};
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::graph::Graph;

pub enum Stage {
    /// A node that is computed for all frames at once.
    Whole(usize),
    /// The nodes of a cycle, in their order within a frame.
    Loop(Vec<usize>),
}

impl Stage {
    pub fn nodes(&self) -> &[usize] {
        match self {
            Self::Whole(node) => std::slice::from_ref(node),
            Self::Loop(nodes) => nodes,
        }
    }
}

/// The stages, each after those that it depends on.
///
/// A loop holds only what is on a cycle, so the product of an LSTM's input and weights is outside it.
pub fn order(graph: &Graph) -> Result<Vec<Stage>> {
    let within_frame = toposort(&dependencies(graph, false), None).map_err(|cycle| {
        let label = &graph.nodes[cycle.node_id().index()].label;
        Error::malformed(format!("{label} depends on itself with no delay"))
    })?;
    let mut ranks = vec![0; graph.nodes.len()];
    within_frame.iter().enumerate().for_each(|(rank, node)| ranks[node.index()] = rank);
    let stage = |component: Vec<NodeIndex>| {
        let mut nodes: Vec<usize> = component.into_iter().map(NodeIndex::index).collect();
        nodes.sort_by_key(|&node| ranks[node]);
        match nodes[..] {
            [node] if !graph.nodes[node].inputs.contains(&node) => Stage::Whole(node),
            _ => Stage::Loop(nodes),
        }
    };
    Ok(kosaraju_scc(&dependencies(graph, true)).into_iter().rev().map(stage).collect())
}

fn dependencies(graph: &Graph, across_frames: bool) -> DiGraph<(), ()> {
    let mut edges = DiGraph::new();
    let indices: Vec<_> = graph.nodes.iter().map(|_| edges.add_node(())).collect();
    for (node, &index) in graph.nodes.iter().zip(&indices) {
        for &input in node.inputs.iter().skip(usize::from(node.delay().is_some() && !across_frames)) {
            edges.add_edge(indices[input], index, ());
        }
    }
    edges
}
