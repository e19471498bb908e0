//! ONNX's own recurrent operations, which runtimes compute much faster than a `Scan`.

use framefeed_core::Result;

use super::Translator;
use super::builder::{Wire, little_endian};
use crate::cntk::stack::{CellKind, Stack};
use crate::onnx::proto::Attribute;
use crate::refusal::unsupported;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Reverse,
    Both,
}

/// Its weights are laid out as ONNX has them: by direction, then by gate, with a row for each unit.
pub struct Cell {
    pub kind: CellKind,
    pub direction: Direction,
    pub hidden: usize,
    pub input_weights: Vec<f32>,
    pub state_weights: Vec<f32>,
    /// Those of the input's product, and then those of the state's.
    pub biases: Vec<f32>,
    pub peepholes: Vec<f32>,
}

impl Cell {
    pub fn new(kind: CellKind, direction: Direction, hidden: usize) -> Self {
        let [input_weights, state_weights, biases, peepholes] = Default::default();
        Self { kind, direction, hidden, input_weights, state_weights, biases, peepholes }
    }
}

impl Translator<'_> {
    /// Runs a cell over `input`. Its states start as the nodes in `initial`, or else as zeros.
    pub(super) fn cell(&mut self, cell: &Cell, input: Wire, initial: &[usize]) -> Wire {
        let (directions, direction) = match cell.direction {
            Direction::Forward => (1, "forward"),
            Direction::Reverse => (1, "reverse"),
            Direction::Both => (2, "bidirectional"),
        };
        let (operation, attribute) = match cell.kind {
            CellKind::Lstm => ("LSTM", None),
            CellKind::Gru => ("GRU", None),
            CellKind::CudnnGru => ("GRU", Some(Attribute::of_int("linear_before_reset", 1))),
            CellKind::Tanh => ("RNN", None),
            CellKind::Relu => ("RNN", Some(Attribute::of_texts("activations", &["Relu"; 2][..directions]))),
        };
        let attributes = [
            Attribute::of_int("hidden_size", cell.hidden as i64),
            Attribute::of_text("direction", direction),
        ];

        let rows = cell.kind.gates() * cell.hidden;
        let mut inputs = vec![self.onnx.listing("Unsqueeze", input, &[1])];
        for matrix in [&cell.input_weights, &cell.state_weights] {
            inputs.push(
                self.onnx
                    .weights(&[directions, rows, matrix.len() / directions / rows], little_endian(matrix)),
            );
        }
        inputs.extend([self.onnx.weights(&[directions, 2 * rows], little_endian(&cell.biases)), Wire::NONE]);
        let states = 0..if cell.kind == CellKind::Lstm { 2 } else { 1 };
        let memories: Vec<_> = states
            .map(|state| self.memory(initial.get(state).copied(), &[directions, 1, cell.hidden]))
            .collect();
        inputs.extend(memories.iter().map(|memory| memory.before));
        if !cell.peepholes.is_empty() {
            inputs.push(self.onnx.weights(&[directions, 3 * cell.hidden], little_endian(&cell.peepholes)));
        }

        let outputs: Vec<Wire> = (0..=memories.len()).map(|_| self.onnx.fresh(operation)).collect();
        self.onnx.push(operation, &inputs, &outputs, attributes.into_iter().chain(attribute).collect());
        memories.iter().zip(&outputs[1..]).for_each(|(memory, &after)| self.remember(memory, after));
        self.onnx.reshape(outputs[0], &[directions * cell.hidden])
    }

    /// cuDNN's parameter has two matrices for each layer and direction, and after all those two biases for each.
    pub(super) fn stack(&mut self, id: usize, stack: &Stack) -> Result<Wire> {
        let inputs = &self.graph.nodes[id].inputs;
        let values = self
            .graph
            .floats(inputs[1])
            .ok_or_else(|| unsupported("OptimizedRNNStack with computed weights"))?;
        let size = self.facts[inputs[0]].size();
        let (mut matrices, mut biases) = values.split_at(stack.matrix_values(size));
        // cuDNN's gates are (input, forget, cell, output) or (reset, update, candidate).
        let order: &[usize] = match stack.kind {
            CellKind::Lstm => &[0, 3, 1, 2],
            CellKind::Gru | CellKind::CudnnGru => &[1, 0, 2],
            CellKind::Tanh | CellKind::Relu => &[0],
        };
        let take = |rest: &mut &[f32], columns: usize, into: &mut Vec<f32>| {
            let gate = stack.hidden * columns;
            order.iter().for_each(|place| into.extend(&rest[place * gate..][..gate]));
            *rest = &rest[order.len() * gate..];
        };
        let direction = if stack.directions > 1 { Direction::Both } else { Direction::Forward };
        let mut wire = self.shaped(inputs[0], &[size]);
        for size in stack.input_sizes(size) {
            let mut cell = Cell::new(stack.kind, direction, stack.hidden);
            for _ in 0..stack.directions {
                take(&mut matrices, size, &mut cell.input_weights);
                take(&mut matrices, stack.hidden, &mut cell.state_weights);
                take(&mut biases, 1, &mut cell.biases);
                take(&mut biases, 1, &mut cell.biases);
            }
            wire = self.cell(&cell, wire, &[]);
        }
        Ok(wire)
    }
}
