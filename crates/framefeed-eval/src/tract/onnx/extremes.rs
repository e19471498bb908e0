//! Replaces the operations that tract computes wrongly far from zero.

use tract_onnx::Onnx;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_core::ops::nn::{Softmax, SoftmaxKind};
use tract_onnx::tract_core::{element_wise, tract_linalg};
use tract_onnx::tract_hir::internal::*;

use super::bounds::pass_on;

element_wise!(sigmoid, ExactSigmoid,
    [f32] => |_, values| crate::tract::sigmoid::apply(values),
    [f64] => |_, values| {
        values.iter_mut().for_each(|x| *x = 1.0 / (1.0 + (-*x).exp()));
        Ok(())
    }
);

// tract's `ln(1 + exp(x))` is infinite from 89 on, and 0 below -17.
element_wise!(softplus, ExactSoftplus,
    [f32, f64] => |_, values| {
        values.iter_mut().for_each(|x| *x = x.max(0.0) + (-x.abs()).exp().ln_1p());
        Ok(())
    }
);

pub fn register(reader: &mut Onnx) {
    reader.op_register.insert("Sigmoid", |_, _| Ok((sigmoid().into_hir(), Vec::new())));
    reader.op_register.insert("Softplus", |_, _| Ok((softplus().into_hir(), Vec::new())));
    reader.op_register.insert("LogSoftmax", |context, node| {
        let with_later_axes = context.onnx_operator_set_version < 13;
        let axis = node.get_attr_opt("axis")?.unwrap_or(if with_later_axes { 1 } else { -1 });
        Ok((expand(LogSoftmax { axis, with_later_axes }), Vec::new()))
    });
}

/// tract takes the logarithm of a softmax, which is infinite for a score 88 below the best.
#[derive(Clone, Debug)]
struct LogSoftmax {
    axis: isize,
    with_later_axes: bool,
}

impl Expansion for LogSoftmax {
    fn name(&self) -> StaticName {
        "LogSoftmax".into()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        solver: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        check_output_arity(outputs, 1)?;
        pass_on(solver, &inputs[0], &outputs[0])
    }

    fn wire(&self, name: &str, graph: &mut TypedModel, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let rank = graph.outlet_fact(inputs[0])?.rank();
        let first = if self.axis < 0 { rank } else { 0 }.checked_add_signed(self.axis);
        let first = first.filter(|&first| first < rank).context("its axis lies outside its operand")?;
        let axes = (first..if self.with_later_axes { rank } else { first + 1 }).collect();
        graph.wire_node(name, Softmax::new(axes, None, SoftmaxKind::LogSoftmax), inputs)
    }
}

/// Takes the largest value out of each `ReduceLogSumExp`, whose exponentials would overflow.
pub fn shift_log_sums(graph: &mut GraphProto) {
    let mut added = Vec::new();
    for node in &mut graph.node {
        node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()).for_each(shift_log_sums);
        let ("ReduceLogSumExp", [input, ..], [result]) = (&*node.op_type, &node.input[..], &node.output[..])
        else {
            continue;
        };
        let [peak, kept_peak, shifted, rest] =
            ["peak", "kept peak", "shifted", "rest"].map(|part| format!("{result} ({part})"));
        let largest = |output: &String| NodeProto {
            op_type: "ReduceMax".to_owned(),
            output: vec![output.clone()],
            ..node.clone()
        };
        let mut with_all_axes = largest(&kept_peak);
        with_all_axes.attribute.retain(|attribute| attribute.name != "keepdims");
        added.extend([largest(&peak), with_all_axes]);
        added.extend([binary("Sub", [input, &kept_peak], &shifted), binary("Add", [&rest, &peak], result)]);
        (node.input[0], node.output[0]) = (shifted, rest);
    }
    graph.node.append(&mut added);
}

fn binary(operation: &str, inputs: [&String; 2], output: &str) -> NodeProto {
    let (input, output) = (inputs.map(String::clone).into(), vec![output.to_owned()]);
    NodeProto { op_type: operation.to_owned(), input, output, ..NodeProto::default() }
}
