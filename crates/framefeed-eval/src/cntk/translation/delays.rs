//! Delays outside a loop, and the states in which any delay outlasts a piece of a sequence.

use super::Translator;
use super::builder::{Wire, little_endian};
use crate::cntk::fact::size;
use crate::cntk::shapes::padded;
use crate::onnx::proto::Value;

/// What a delay remembers.
pub struct Memory {
    /// Its value before this piece.
    pub before: Wire,
    /// The output for its value after this piece, if the model takes pieces.
    next: Option<Wire>,
}

impl Translator<'_> {
    pub(super) fn delay(&mut self, id: usize, offset: usize, from_future: bool) -> Wire {
        let inputs = &self.graph.nodes[id].inputs;
        let memory = self.memory(Some(inputs[1]), &self.facts[id].tensor_shape(offset));
        let (input, offset) = (self.wire(inputs[0]), offset as i64);
        if from_future {
            let future = self.onnx.concat(0, &[input, memory.before]);
            return self.onnx.slice(future, 0, offset, i64::MAX);
        }
        // This holds for a piece shorter than the delay too.
        let history = self.onnx.concat(0, &[memory.before, input]);
        let last = self.onnx.slice(history, 0, -offset, i64::MAX);
        self.remember(&memory, last);
        self.onnx.slice(history, 0, 0, -offset)
    }

    /// A memory of these dimensions, each of whose frames starts as the node `initial`, or else as zeros.
    pub(super) fn memory(&mut self, initial: Option<usize>, dims: &[usize]) -> Memory {
        let known = match initial {
            Some(id) => self.graph.floats(id).filter(|values| [1, size(&dims[1..])].contains(&values.len())),
            None => Some(vec![0.0]),
        };
        let first = known.as_deref().unwrap_or(&[0.0]).iter().copied().cycle().take(size(dims));
        let first = little_endian(&Vec::from_iter(first));
        let computed = initial.filter(|_| known.is_none()).map(|id| {
            let shape = padded(&self.facts[id].shape, dims.len());
            self.shaped(id, &shape[..dims.len() - 1])
        });
        if self.states.is_none() {
            let spread = computed.map(|computed| self.onnx.listing("Expand", computed, dims));
            return Memory { before: spread.unwrap_or_else(|| self.onnx.weights(dims, first)), next: None };
        }
        let mut memory = self.state(dims, first);
        if let Some(computed) = computed {
            let has_begun = self.has_begun();
            memory.before = self.onnx.node("Where", &[has_begun, memory.before, computed]);
        }
        memory
    }

    pub(super) fn remember(&mut self, memory: &Memory, after: Wire) {
        if let Some(next) = memory.next {
            self.onnx.push("Identity", &[after], &[next], Vec::new());
        }
    }

    fn state(&mut self, dims: &[usize], first: framefeed_core::Bytes) -> Memory {
        let states = self.states.get_or_insert_default();
        let number = states.inputs.len();
        let [before, next] = ["state", "next_state"].map(|name| self.onnx.named(&format!("{name}_{number}")));
        self.onnx.initialize(before, dims, first);
        states.inputs.push(Value::floats(self.onnx.name(before), dims));
        states.outputs.push(Value::floats(self.onnx.name(next), dims));
        Memory { before, next: Some(next) }
    }

    /// A state that starts as a computed value cannot have that for its default, so one more state tells
    /// when to take it.
    fn has_begun(&mut self) -> Wire {
        if let Some(known) = self.states.as_ref().and_then(|states| states.has_begun) {
            return known;
        }
        let flag = self.state(&[1], little_endian(&[0.0]));
        let raised = self.onnx.with_scalar("Max", flag.before, 1.0);
        self.remember(&flag, raised);
        let has_begun = self.onnx.with_scalar("Greater", flag.before, 0.0);
        *self.states.get_or_insert_default().has_begun.insert(has_begun)
    }
}
