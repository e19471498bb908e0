//! The operations that compute each frame from that frame alone.

use framefeed_core::Result;

use super::Translator;
use super::builder::Wire;
use crate::cntk::fact::{Fact, Varies, size};
use crate::cntk::operation::{Operation, Reduction};
use crate::cntk::shapes::{dim, padded, slice_range, statistics_shape};
use crate::onnx::proto::Attribute;

impl Translator<'_> {
    pub(super) fn operation(&mut self, operation: &Operation, id: usize) -> Result<Wire> {
        let (facts, inputs) = (self.facts, &self.graph.nodes[id].inputs);
        let (first, output) = (inputs[0], &facts[id]);
        let (shape, rank) = (&facts[first].shape, output.shape.len());
        Ok(match *operation {
            Operation::Identity | Operation::Reshape { .. } | Operation::Squeeze(_) => {
                self.shaped(first, &output.shape)
            }
            Operation::Pointwise(function) => self.pointwise(function, id),
            Operation::OverSample(name) => {
                let flat = self.shaped(first, &[output.size()]);
                let result = self.onnx.with(name, &[flat], vec![Attribute::of_int("axis", 1)]);
                self.finish(result, &[output.size()], id)
            }
            Operation::Times { output_rank } => {
                let (outer, inner) = shape.split_at(output_rank);
                self.product(id, size(inner), size(outer), false)
            }
            Operation::TransposeTimes => self.product(id, dim(shape, 0), dim(shape, 1), true),
            Operation::Slice(ref ranges) => {
                let (mut wire, mut shape) = (self.wire(first), shape.clone());
                for &(axis, begin, end) in ranges {
                    let range = slice_range(shape[axis], begin, end).expect("the shapes were checked");
                    wire = self.onnx.slice(wire, rank - axis, range.start as i64, range.end as i64);
                    shape[axis] = range.len();
                }
                wire
            }
            Operation::Splice(axis) => {
                let part = |&input: &usize| {
                    let mut part = output.clone();
                    part.shape[axis] = dim(&facts[input].shape, axis);
                    self.spread(input, &part, inputs)
                };
                let parts: Vec<Wire> = inputs.iter().map(part).collect();
                self.onnx.concat(rank - axis, &parts)
            }
            Operation::TransposeAxes(one, other) => {
                let mut order: Vec<usize> = (0..=rank).collect();
                order.swap(rank - one, rank - other);
                let wire = self.shaped(first, &padded(shape, rank));
                self.onnx.with("Transpose", &[wire], vec![Attribute::of_sizes("perm", order)])
            }
            Operation::Reduce { reduction, ref axes, .. } => self.reduce(id, reduction, axes.as_deref()),
            Operation::BatchNormalization { epsilon, spatial } => self.normalize(inputs, epsilon, spatial),
            Operation::ReconcileDynamicAxis => self.spread(first, output, inputs),
            Operation::Convolution(ref convolution) => self.convolution(id, convolution)?,
            Operation::Pooling(ref pooling) => self.pooling(id, pooling),
            Operation::Delay { offset, from_future } => self.delay(id, offset, from_future),
            Operation::Stack(ref stack) => self.stack(id, stack)?,
        })
    }

    /// Repeats a node along the axes on which `fact` is longer. The frames are those of a sequence in `beside`.
    fn spread(&mut self, id: usize, fact: &Fact, beside: &[usize]) -> Wire {
        let shape = padded(&self.facts[id].shape, fact.shape.len());
        let mut wire = self.shaped(id, &shape);
        if shape != fact.shape {
            wire = self.onnx.listing("Expand", wire, &fact.tensor_shape(1));
        }
        let is_sequence = |id: usize| self.facts[id].varies == Varies::ByFrame;
        match beside.iter().find(|&&other| is_sequence(other)) {
            Some(sequence) if !is_sequence(id) && !self.is_in_loop => {
                let dims = self.onnx.node("Shape", &[self.wires[sequence]]);
                let frames = self.onnx.slice(dims, 0, 0, 1);
                let sample = (!shape.is_empty()).then(|| self.onnx.sizes(&fact.tensor_shape(1)[1..]));
                let dims = sample.map_or(frames, |sample| self.onnx.concat(0, &[frames, sample]));
                self.onnx.node("Expand", &[wire, dims])
            }
            _ => wire,
        }
    }

    /// Multiplies the second operand by the first, a matrix from `inner` to `outer` values.
    fn product(&mut self, id: usize, inner: usize, outer: usize, is_transposed: bool) -> Wire {
        let inputs = &self.graph.nodes[id].inputs;
        let (weights, operand) = (inputs[0], inputs[1]);
        let (rows, columns) = if is_transposed { (outer, inner) } else { (inner, outer) };
        let changes = self.facts[weights].varies == Varies::ByFrame;
        let mut matrix = if changes {
            self.shaped(weights, &[columns, rows])
        } else {
            self.timeless(weights, vec![rows, columns])
        };
        if is_transposed {
            let order = if changes { vec![0, 2, 1] } else { vec![1, 0] };
            matrix = self.onnx.with("Transpose", &[matrix], vec![Attribute::of_sizes("perm", order)]);
        }
        let vectors = Some(self.facts[operand].size() / inner).filter(|&vectors| vectors > 1 || changes);
        let [from, to] = [inner, outer].map(|length| Vec::from_iter([length].into_iter().chain(vectors)));
        let operand = self.shaped(operand, &from);
        let product = self.onnx.node("MatMul", &[operand, matrix]);
        self.finish(product, &to, id)
    }

    fn reduce(&mut self, id: usize, reduction: Reduction, axes: Option<&[usize]>) -> Wire {
        let (facts, input) = (self.facts, self.graph.nodes[id].inputs[0]);
        let shape = &facts[input].shape;
        let is_reduced = |axis: usize| shape[axis] > 1 && axes.is_none_or(|axes| axes.contains(&axis));
        let reduced: Vec<usize> =
            (0..shape.len()).rev().filter(|&axis| is_reduced(axis)).map(|axis| shape.len() - axis).collect();
        let wire = self.wire(input);
        let name = match reduction {
            Reduction::Sum => "ReduceSum",
            Reduction::Mean => "ReduceMean",
            Reduction::Max => "ReduceMax",
            Reduction::Min => "ReduceMin",
            Reduction::Prod => "ReduceProd",
            Reduction::LogSum => "ReduceLogSumExp",
        };
        let result = match reduction {
            _ if reduced.is_empty() => wire,
            Reduction::Sum => self.onnx.listing(name, wire, &reduced),
            _ => self.onnx.with(name, &[wire], vec![Attribute::of_sizes("axes", reduced)]),
        };
        let kept: Vec<usize> =
            (0..shape.len()).map(|axis| if is_reduced(axis) { 1 } else { shape[axis] }).collect();
        self.finish(result, &kept, id)
    }

    fn normalize(&mut self, inputs: &[usize], epsilon: f32, spatial: bool) -> Wire {
        let shape = statistics_shape(&self.facts[inputs[0]].shape, spatial);
        let [scale, bias, mean, variance] = [1, 2, 3, 4].map(|slot| self.shaped(inputs[slot], &shape));
        let (operand, onnx) = (self.wire(inputs[0]), &mut self.onnx);
        let variance = onnx.with_scalar("Add", variance, epsilon);
        let deviation = onnx.node("Sqrt", &[variance]);
        let (factor, centred) = (onnx.node("Div", &[scale, deviation]), onnx.node("Sub", &[operand, mean]));
        let scaled = onnx.node("Mul", &[centred, factor]);
        onnx.node("Add", &[scaled, bias])
    }
}
