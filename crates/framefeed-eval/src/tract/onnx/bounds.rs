//! Checks the sizes and indices that a model holds as data, and that tract trusts.

use framefeed_core::{Error, ErrorKind, limits};
use tract_onnx::Onnx;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_core::ops::array::Gather;
use tract_onnx::tract_hir::internal::*;

use crate::refusal::MAX_COMPUTED;

const OPERATION: &str = "BoundedSizes";

/// Puts a check before each operand that lists sizes.
///
/// tract computes constant tensors as it loads, so one damaged number could ask for all the memory.
/// The sizes may be computed too, which is why the check is a node of the graph.
pub fn insert_checks(graph: &mut GraphProto) {
    let mut checks = Vec::new();
    for node in &mut graph.node {
        node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()).for_each(insert_checks);
        let slot = match node.op_type.as_str() {
            "ConstantOfShape" => 0,
            "Expand" | "Tile" | "Pad" => 1,
            _ => continue,
        };
        if let (Some(sizes), Some(result)) = (node.input.get_mut(slot), node.output.first()) {
            let checked = format!("{result} (sizes)");
            let (input, output) = (vec![std::mem::replace(sizes, checked.clone())], vec![checked]);
            checks.push(NodeProto { op_type: OPERATION.to_owned(), input, output, ..NodeProto::default() });
        }
    }
    graph.node.append(&mut checks);
}

pub fn register(reader: &mut Onnx) {
    reader.op_register.insert(OPERATION, |_, _| Ok((expand(BoundedSizes), Vec::new())));
}

/// Refuses a `Gather` with a constant index outside an axis of fixed length.
pub fn check_indices(graph: &TypedModel) -> TractResult<()> {
    for node in graph.nodes() {
        let Some(gather) = node.op_as::<Gather>() else { continue };
        let inputs = graph.node_input_facts(node.id)?;
        let (Some(length), Some(indices)) = (inputs[0].shape[gather.axis].as_i64(), &inputs[1].konst) else {
            continue;
        };
        let Ok(indices) = indices.cast_to::<i64>() else { continue };
        if let Some(index) = indices
            .try_as_plain_ram()?
            .as_slice::<i64>()?
            .iter()
            .find(|index| !(-length..length).contains(index))
        {
            let message = format!("node {:?}: index {index} lies outside an axis of {length}", node.name);
            bail!(Error::new(ErrorKind::Dimension, message));
        }
    }
    Ok(())
}

/// The rules of a check, whose output is its input.
pub fn pass_on<'r>(
    solver: &mut Solver<'r>,
    input: &'r TensorProxy,
    output: &'r TensorProxy,
) -> InferenceResult {
    solver.equals(&input.datum_type, &output.datum_type)?;
    solver.equals(&input.shape, &output.shape)
}

#[derive(Clone, Debug)]
struct BoundedSizes;

fn check(sizes: &Tensor) -> TractResult<()> {
    let sizes = sizes.cast_to::<TDim>()?;
    let fixed = sizes.try_as_plain_ram()?.as_slice::<TDim>()?.iter().filter_map(TDim::as_i64);
    let count = fixed.map(|size| size.unsigned_abs().max(1)).fold(1, u64::saturating_mul);
    Ok(limits::check("the size of a tensor that the model makes up", count, MAX_COMPUTED)?)
}

impl Expansion for BoundedSizes {
    fn name(&self) -> StaticName {
        OPERATION.into()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        solver: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        pass_on(solver, &inputs[0], &outputs[0])?;
        solver.given(&inputs[0].value, |_, sizes| check(&sizes))
    }

    fn wire(&self, _: &str, graph: &mut TypedModel, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        graph.outlet_fact(inputs[0])?.konst.as_deref().map(check).transpose()?;
        Ok(inputs.into())
    }
}
