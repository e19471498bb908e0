//! Keeps arithmetic with scalar constants as it is written.
//!
//! tract's optimiser takes a constant within 1e-7 of 0 or 1 for that number, also one that it has
//! derived itself. It would turn `log(x + 1e-10)` into `log(x)`, and `x / 1e8` into 0.

use tract_onnx::tract_core::internal::*;
use tract_onnx::tract_core::ops::binary::TypedBinOp;
use tract_onnx::tract_core::ops::scan::{InputMapping, Scan};

/// Folds the constants of `model`, and hides from the optimiser each operation that it might round.
pub fn protect(model: &mut TypedModel) -> TractResult<()> {
    model.prop_consts()?;
    for id in 0..model.nodes().len() {
        let inputs: Vec<TypedFact> = model.node_input_facts(id)?.into_iter().cloned().collect();
        let node = model.node_mut(id);
        if let Some(scan) = node.op_as_mut::<Scan>() {
            for (slot, input) in inputs.into_iter().enumerate() {
                if scan.input_mapping[slot] == InputMapping::Full && input.konst.is_some() {
                    scan.body.set_input_fact(slot, input)?;
                }
            }
            protect(&mut scan.body)?;
        } else if let Some(op) = node.op_as::<TypedBinOp>().filter(|_| inputs.iter().any(is_at_risk)) {
            node.op = Box::new(Literal(op.clone()));
        }
    }
    Ok(())
}

fn is_at_risk(fact: &TypedFact) -> bool {
    let value = fact.uniform.as_ref().filter(|_| fact.datum_type.is_float());
    value.is_some_and(|value| !matches!(value.cast_to_scalar::<f64>(), Ok(0.0 | 1.0)))
}

/// An element-wise operation on two tensors that the optimiser does not know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Literal(TypedBinOp);

impl Op for Literal {
    fn name(&self) -> StaticName {
        self.0.name()
    }

    op_as_typed_op!();
}

impl EvalOp for Literal {
    op_out_of_plan!();

    fn eval(&self, context: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        self.0.eval(context, inputs)
    }
}

impl TypedOp for Literal {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(self.0.output_facts(inputs)?.iter().map(TypedFact::without_value).collect())
    }

    as_op!();
}
