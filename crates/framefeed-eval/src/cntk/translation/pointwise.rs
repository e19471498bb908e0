//! The element-wise functions, with the values that CNTK gives at the edges of their domains.

use super::Translator;
use super::builder::{OnnxBuilder, Wire};
use crate::cntk::pointwise::Pointwise;
use crate::cntk::shapes::padded;
use crate::onnx::proto::{Attribute, FLOAT};

/// Below this argument CNTK's logarithm is `LOG_FLOOR`.
const LOG_THRESHOLD: f32 = 1e-37;
const LOG_FLOOR: f32 = -85.1;

impl Translator<'_> {
    pub(super) fn pointwise(&mut self, function: Pointwise, id: usize) -> Wire {
        let (facts, inputs) = (self.facts, &self.graph.nodes[id].inputs);
        let operand =
            |&input: &usize| self.shaped(input, &padded(&facts[input].shape, facts[id].shape.len()));
        let operands: Vec<Wire> = inputs.iter().map(operand).collect();
        let (onnx, x) = (&mut self.onnx, operands[0]);
        match function {
            Pointwise::Standard(name, _) => onnx.node(name, &operands),
            Pointwise::Comparison(name) => {
                let holds = onnx.node(name, &operands);
                onnx.as_number(holds)
            }
            Pointwise::NotEqual => {
                let equal = onnx.node("Equal", &operands);
                let differs = onnx.node("Not", &[equal]);
                onnx.as_number(differs)
            }
            // Runtimes approximate it to within 1e-7, which says nothing of a smaller value.
            Pointwise::Sigmoid if self.is_magnified[id] => {
                let negated = onnx.node("Neg", &[x]);
                let odds = onnx.node("Exp", &[negated]);
                let sum = onnx.with_scalar("Add", odds, 1.0);
                onnx.node("Reciprocal", &[sum])
            }
            Pointwise::Sigmoid => onnx.node("Sigmoid", &[x]),
            Pointwise::Reciprocal => {
                let (is_zero, inverse) = (onnx.with_scalar("Equal", x, 0.0), onnx.node("Reciprocal", &[x]));
                onnx.node("Where", &[is_zero, x, inverse])
            }
            Pointwise::Sqrt => {
                let positive = onnx.node("Relu", &[x]);
                onnx.node("Sqrt", &[positive])
            }
            Pointwise::Log => {
                let (is_tiny, floor) = (onnx.with_scalar("Less", x, LOG_THRESHOLD), onnx.scalar(LOG_FLOOR));
                let log = onnx.node("Log", &[x]);
                onnx.node("Where", &[is_tiny, floor, log])
            }
            Pointwise::LogPlus => {
                let (high, low) = (onnx.node("Max", &operands), onnx.node("Min", &operands));
                let gap = onnx.node("Sub", &[low, high]);
                let rise = onnx.node("Softplus", &[gap]);
                onnx.node("Add", &[high, rise])
            }
            Pointwise::Pow => {
                let (is_zero, divides) =
                    (onnx.with_scalar("Equal", x, 0.0), onnx.with_scalar("Less", operands[1], 0.0));
                let (is_infinite, zero) = (onnx.node("And", &[is_zero, divides]), onnx.scalar(0.0));
                let power = onnx.node("Pow", &operands);
                onnx.node("Where", &[is_infinite, zero, power])
            }
            Pointwise::Clip => {
                let (low, high) = (operands[1], operands[2]);
                let (is_below, is_above) = (onnx.node("Less", &[x, low]), onnx.node("Greater", &[x, high]));
                let capped = onnx.node("Where", &[is_above, high, x]);
                onnx.node("Where", &[is_below, low, capped])
            }
            Pointwise::Select => {
                let is_zero = onnx.with_scalar("Equal", x, 0.0);
                onnx.node("Where", &[is_zero, operands[2], operands[1]])
            }
        }
    }
}

impl OnnxBuilder {
    pub(super) fn with_scalar(&mut self, operation: &str, wire: Wire, scalar: f32) -> Wire {
        let scalar = self.scalar(scalar);
        self.node(operation, &[wire, scalar])
    }

    fn as_number(&mut self, truth: Wire) -> Wire {
        self.with("Cast", &[truth], vec![Attribute::of_int("to", FLOAT.into())])
    }
}
