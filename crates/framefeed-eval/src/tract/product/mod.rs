//! Takes over the products of frames and constant weights, on processors with AVX2 but no AVX-512.
//!
//! Where the number of frames is not known in advance, tract picks a kernel for three frames at a time,
//! which there runs at less than half the speed of this one. Its kernel for one frame does not prefetch.

mod kernel;

use std::fmt;

use tract_onnx::tract_core::internal::*;
use tract_onnx::tract_core::ops::binary::TypedBinOp;
use tract_onnx::tract_core::ops::einsum::EinSum;
use tract_onnx::tract_core::ops::math::Add;
use tract_onnx::tract_core::ops::scan::Scan;

use self::kernel::Weights;
use super::port::Port;

/// Replaces each such product in a decluttered graph.
pub fn take_over(graph: &mut TypedModel) -> TractResult<()> {
    if is_x86_feature_detected!("avx512f") {
        return Ok(());
    }
    for id in graph.eval_order()? {
        if let Some(scan) = graph.node_mut(id).op_as_mut::<Scan>() {
            take_over(&mut scan.body)?;
        }
        let node = graph.node(id);
        let recognized = |(slot, &frames)| Some((frames, recognize(graph, node, slot)?));
        let Some((frames, product)) = node.inputs.iter().enumerate().find_map(recognized) else { continue };
        let patch = match following_sum(graph, node, product.weights.outputs) {
            Some((sum, addend)) => {
                TypedModelPatch::replace_single_op(graph, sum, &[frames, addend], product)?
            }
            None => TypedModelPatch::replace_single_op(graph, node, &[frames], product)?,
        };
        patch.apply(graph)?;
    }
    graph.compact()
}

/// The product that `node` is, if its input `slot` is a vector, or one for each frame, and the other a matrix.
fn recognize(graph: &TypedModel, node: &TypedNode, slot: usize) -> Option<Product> {
    let axes = &node.op_as::<EinSum>().filter(|_| node.inputs.len() == 2)?.axes;
    let frames = graph.outlet_fact(node.inputs[slot]).ok()?;
    let matrix = graph.outlet_fact(node.inputs[1 - slot]).ok()?;
    let result = &node.outputs[0].fact;
    // The letters of the axes that are longer than 1.
    let letters = |side: InOut, fact: &TypedFact| -> Vec<char> {
        let all = axes.axes(side).zip(fact.shape.iter());
        all.filter(|(_, dim)| !dim.is_one()).map(|(axis, _)| axis.repr).collect()
    };
    let (from, to) = (letters(InOut::In(slot), frames), letters(InOut::Out(0), result));
    let ((&input, time), (&output, result_time)) = (from.split_last()?, to.split_last()?);
    let (inputs, outputs) = (vector_length(frames)?, vector_length(result)?);
    let strides = match letters(InOut::In(1 - slot), matrix)[..] {
        _ if time != result_time || input == output => return None,
        [first, second] if (first, second) == (input, output) => (outputs, 1),
        [first, second] if (first, second) == (output, input) => (1, inputs),
        _ => return None,
    };
    let values: &[f32] = matrix.konst.as_ref()?.as_plain_ram()?.as_slice().ok()?;
    let values = Some(values).filter(|values| values.len() == inputs * outputs)?;
    let weights =
        Weights::pack(inputs, outputs, |input, output| values[input * strides.0 + output * strides.1])?;
    Some(Product { weights: Arc::new(weights), shape: result.shape.clone() })
}

/// The length of a tensor's vector, if it holds just one, or one for each frame in turn.
fn vector_length(fact: &TypedFact) -> Option<usize> {
    let port =
        Port::of(fact).filter(|port| port.rows_before_time() == 1 && fact.datum_type == f32::datum_type())?;
    let mut long = port.dims.into_iter().filter(|&dim| dim != 1);
    long.next().filter(|&length| length > 0 && long.next().is_none())
}

/// The sum that alone uses a product, and its other operand, which the product can start from.
fn following_sum<'a>(
    graph: &'a TypedModel,
    product: &TypedNode,
    outputs: usize,
) -> Option<(&'a TypedNode, OutletId)> {
    let [inlet] = product.outputs[0].successors[..] else { return None };
    let sum = graph.node(inlet.node);
    sum.op_as::<TypedBinOp>().filter(|op| op.0.is::<Add>() && !graph.outputs.contains(&product.id.into()))?;
    let addend = sum.inputs[1 - inlet.slot];
    let fits = sum.outputs[0].fact.shape == product.outputs[0].fact.shape;
    (fits && vector_length(graph.outlet_fact(addend).ok()?)? == outputs).then_some((sum, addend))
}

/// Multiplies its first input by the weights, and adds its second if it has one.
#[derive(Clone)]
struct Product {
    weights: Arc<Weights>,
    shape: ShapeFact,
}

impl fmt::Debug for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Product({} by {})", self.weights.inputs, self.weights.outputs)
    }
}

impl PartialEq for Product {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.weights, &other.weights)
    }
}

impl Eq for Product {}

impl Op for Product {
    fn name(&self) -> StaticName {
        "Product".into()
    }

    op_as_typed_op!();
}

impl EvalOp for Product {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let frames: &[f32] = inputs[0].try_as_plain_ram()?.as_slice()?;
        let count = frames.len() / self.weights.inputs;
        let shape: TVec<usize> = self.shape.iter().map(|dim| dim.as_usize().unwrap_or(count)).collect();
        let mut result = Tensor::zero::<f32>(&shape)?;
        let mut view = result.try_as_plain_ram_mut()?;
        let sums: &mut [f32] = view.as_slice_mut()?;
        if let Some(addend) = inputs.get(1) {
            let addend: &[f32] = addend.try_as_plain_ram()?.as_slice()?;
            sums.chunks_exact_mut(addend.len()).for_each(|sums| sums.copy_from_slice(addend));
        }
        self.weights.multiply(frames, sums);
        Ok(tvec![result.into()])
    }
}

impl TypedOp for Product {
    fn output_facts(&self, _: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![f32::fact(self.shape.clone())])
    }

    as_op!();
}
