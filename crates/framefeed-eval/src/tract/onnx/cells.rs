//! The recurrences of translated models that tract's reader would take for others: those that run
//! backwards, and those with a rectifier.

use tract_onnx::Onnx;
use tract_onnx::ops::rec::common::{CommonRec, WireBody};
use tract_onnx::ops::rec::gru::GRU;
use tract_onnx::ops::rec::lstm::LSTM;
use tract_onnx::ops::rec::rnn::RNN;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_core::element_wise;
use tract_onnx::tract_core::ops::math::tanh;
use tract_onnx::tract_core::ops::nn::sigmoid;
use tract_onnx::tract_core::ops::scan::{InputMapping, Scan};
use tract_onnx::tract_core::tract_linalg;
use tract_onnx::tract_hir::internal::*;

/// The operands that every cell has: the sequence and two matrices.
const REQUIRED: usize = 3;

element_wise!(rectifier, Rectifier, [f32] => |_, values| {
    values.iter_mut().for_each(|x| *x = x.max(0.0));
    Ok(())
});

pub fn register(reader: &mut Onnx) {
    reader.op_register.insert("LSTM", |_, node| {
        cell(node, LSTM { f: Box::new(sigmoid()), g: Box::new(tanh()), h: Box::new(tanh()) })
    });
    reader.op_register.insert("GRU", |_, node| {
        let linear_before_reset = node.get_attr_opt("linear_before_reset")?.unwrap_or(false);
        cell(node, GRU { f: Box::new(sigmoid()), g: Box::new(tanh()), linear_before_reset })
    });
    reader.op_register.insert("RNN", |_, node| {
        let activations: Vec<&str> = node.get_attr_opt_vec("activations")?.unwrap_or_default();
        let activation = Box::new(if activations.contains(&"Relu") { rectifier() } else { tanh() });
        cell(node, RNN { fore: activation.clone(), back: activation })
    });
}

fn cell(node: &NodeProto, body: impl WireBody + 'static) -> TractResult<(Box<dyn InferenceOp>, Vec<String>)> {
    let forward = CommonRec::from_node_and_options(node, REQUIRED, 0, Box::new(body))?;
    let is_reversed = node.get_attr_opt("direction")? == Some("reverse");
    Ok((if is_reversed { expand(Reversed(forward)) } else { expand(forward) }, Vec::new()))
}

#[derive(Clone, Debug)]
struct Reversed(CommonRec);

impl Expansion for Reversed {
    fn name(&self) -> StaticName {
        self.0.name()
    }

    fn nboutputs(&self) -> TractResult<usize> {
        self.0.nboutputs()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        solver: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        self.0.rules(solver, inputs, outputs)
    }

    fn wire(&self, name: &str, graph: &mut TypedModel, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let earlier = graph.nodes().len();
        let outputs = self.0.wire(name, graph, inputs)?;
        let scan = graph.nodes_mut()[earlier..].iter_mut().find_map(|node| node.op_as_mut::<Scan>());
        let scan = scan.context("a recurrence of a fixed length cannot run backwards")?;
        for input in &mut scan.input_mapping {
            if let InputMapping::Scan(steps) = input {
                steps.chunk = -1;
            }
        }
        scan.output_mapping
            .iter_mut()
            .filter_map(|output| output.scan.as_mut())
            .for_each(|(_, steps)| steps.chunk = -1);
        Ok(outputs)
    }
}
