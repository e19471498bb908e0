//! A cycle of nodes as a `Scan`, whose body computes one frame.

use std::collections::HashSet;
use std::mem::{replace, take};

use framefeed_core::{Error, Result};

use super::builder::Wire;
use super::cycle::Loop;
use super::{Translator, fusion};
use crate::cntk::fact::Varies;
use crate::cntk::graph::{Kind, Node};
use crate::cntk::operation::Operation;
use crate::onnx::proto::{Attribute, Graph, Value};
use crate::refusal::unsupported;

fn each_once(ids: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = HashSet::new();
    ids.filter(|&id| seen.insert(id)).collect()
}

impl Translator<'_> {
    pub(super) fn recurrence(&mut self, nodes: &[usize]) -> Result<()> {
        let cycle = self.survey(nodes).map_err(|error| error.context(&self.graph.nodes[nodes[0]].label))?;
        match fusion::recognize(self.graph, self.facts, &cycle) {
            Some(fused) => {
                let input = self.wire(fused.input);
                let output = self.cell(&fused.cell, input, &fused.initial);
                self.wires.extend(cycle.exits.iter().map(|&id| (id, output)));
                Ok(())
            }
            None => self.scan(&cycle),
        }
    }

    fn survey<'n>(&self, nodes: &'n [usize]) -> Result<Loop<'n>> {
        let (all, inside) = (&self.graph.nodes, HashSet::<usize>::from_iter(nodes.iter().copied()));
        let (mut delays, mut directions) = (Vec::new(), HashSet::new());
        for &id in nodes {
            match all[id].kind {
                Kind::Operation(Operation::Delay { offset, from_future }) => {
                    delays.push((id, offset));
                    directions.insert(from_future);
                }
                Kind::Operation(Operation::Stack(_)) => {
                    return Err(unsupported("OptimizedRNNStack in a loop"));
                }
                _ => {}
            }
        }
        if directions.len() > 1 {
            return Err(Error::malformed("its loop runs both forwards and backwards in time"));
        }
        let operands = nodes.iter().flat_map(|&id| all[id].inputs.iter().copied());
        let sequences = each_once(
            operands.filter(|id| !inside.contains(id) && self.facts[*id].varies == Varies::ByFrame),
        );
        if sequences.is_empty() {
            return Err(unsupported("a loop that reads no sequence"));
        }
        let outside = (0..all.len()).filter(|id| !inside.contains(id));
        let used = outside.flat_map(|id| &all[id].inputs).chain(self.graph.outputs.iter().map(|(_, id)| id));
        let exits = each_once(used.copied().filter(|id| inside.contains(id)));
        Ok(Loop { nodes, inside, delays, exits, runs_backwards: directions.contains(&true), sequences })
    }

    fn scan(&mut self, cycle: &Loop<'_>) -> Result<()> {
        let memory = |&(id, offset): &(usize, usize)| {
            self.memory(Some(self.graph.nodes[id].inputs[1]), &self.facts[id].tensor_shape(offset))
        };
        let memories: Vec<_> = cycle.delays.iter().map(memory).collect();
        let mut inputs: Vec<Wire> = memories.iter().map(|memory| memory.before).collect();
        // A step then sees a sequence of one frame, so that each operation is written as outside a loop.
        inputs.extend(cycle.sequences.iter().map(|id| self.onnx.listing("Unsqueeze", self.wires[id], &[1])));

        let mut attributes = vec![
            Attribute::of_int("num_scan_inputs", cycle.sequences.len() as i64),
            Attribute::of_graph("body", self.body(cycle)?),
        ];
        if cycle.runs_backwards {
            attributes.push(Attribute::of_sizes("scan_input_directions", vec![1; cycle.sequences.len()]));
            attributes.push(Attribute::of_sizes("scan_output_directions", vec![1; cycle.exits.len()]));
        }
        let outputs: Vec<Wire> =
            (0..memories.len() + cycle.exits.len()).map(|_| self.onnx.fresh("Scan")).collect();
        self.onnx.push("Scan", &inputs, &outputs, attributes);
        memories.iter().zip(&outputs).for_each(|(memory, &after)| self.remember(memory, after));
        for (&id, &frames) in cycle.exits.iter().zip(&outputs[memories.len()..]) {
            self.wires.insert(id, self.onnx.listing("Squeeze", frames, &[1]));
        }
        Ok(())
    }

    fn body(&mut self, cycle: &Loop<'_>) -> Result<Graph> {
        let outer = (take(&mut self.onnx.scope), take(&mut self.constants), self.wires.clone());
        self.is_in_loop = true;
        let mut states = Vec::new();
        for &(id, offset) in &cycle.delays {
            let state = self.body_input(id, offset);
            states.push(state);
            self.wires.insert(id, if offset == 1 { state } else { self.onnx.slice(state, 0, 0, 1) });
        }
        for &id in &cycle.sequences {
            let frame = self.body_input(id, 1);
            self.wires.insert(id, frame);
        }
        let nodes = &self.graph.nodes;
        cycle.nodes.iter().filter(|&&id| nodes[id].delay().is_none()).try_for_each(|&id| self.whole(id))?;

        for (&(id, offset), state) in cycle.delays.iter().zip(states) {
            let mut next = self.wire(nodes[id].inputs[0]);
            if offset > 1 {
                let later = self.onnx.slice(state, 0, 1, offset as i64);
                next = self.onnx.concat(0, &[later, next]);
            }
            self.body_output(next, id, offset);
        }
        for &id in &cycle.exits {
            let exit = self.tied_to_a_frame(self.wires[&id], cycle);
            self.body_output(exit, id, 1);
        }
        (self.constants, self.wires, self.is_in_loop) = (outer.1, outer.2, false);
        Ok(Graph { name: "step".to_owned(), ..replace(&mut self.onnx.scope, outer.0).graph })
    }

    /// A loop may use its sequence only to count the frames. Some runtimes drop an unused sequence from a
    /// converted model and so lose the count, unless a result seems to depend on it.
    fn tied_to_a_frame(&mut self, wire: Wire, cycle: &Loop<'_>) -> Wire {
        let reads = |&id: &usize| match &self.graph.nodes[id] {
            Node { kind: Kind::Operation(Operation::ReconcileDynamicAxis), inputs, .. } => &inputs[..1],
            Node { inputs, .. } => &inputs[..],
        };
        if cycle.nodes.iter().flat_map(reads).any(|id| cycle.sequences.contains(id)) {
            return wire;
        }
        let frame = self.wires[&cycle.sequences[0]];
        let largest = self.onnx.with("ReduceMax", &[frame], vec![Attribute::of_int("keepdims", 0)]);
        let either = self.onnx.with_scalar("Greater", largest, 0.0);
        self.onnx.node("Where", &[either, wire, wire])
    }

    fn body_input(&mut self, id: usize, frames: usize) -> Wire {
        let wire = self.onnx.fresh("given");
        let value = Value::floats(self.onnx.name(wire), &self.facts[id].tensor_shape(frames));
        self.onnx.scope.graph.inputs.push(value);
        wire
    }

    fn body_output(&mut self, wire: Wire, id: usize, frames: usize) {
        let output = self.onnx.node("Identity", &[wire]);
        let value = Value::floats(self.onnx.name(output), &self.facts[id].tensor_shape(frames));
        self.onnx.scope.graph.outputs.push(value);
    }
}
