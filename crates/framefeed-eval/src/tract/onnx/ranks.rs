//! Checks the axes that a node names against the rank of its operand. tract indexes with them unchecked.
//!
//! Ranks are known only as tract infers them, so the check is a node that passes the operand on.

use framefeed_core::{Error, ErrorKind};
use tract_onnx::Onnx;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::tract_hir::internal::*;

const OPERATION: &str = "CheckedAxes";
const ATTRIBUTES: [&str; 3] = ["axis", "axes", "perm"];

/// Puts a check before the first operand of each node that names axes.
pub fn insert_checks(graph: &mut GraphProto) {
    let mut checks = Vec::new();
    for node in &mut graph.node {
        node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()).for_each(insert_checks);
        let listed = match node.op_type.as_str() {
            "Slice" => node.input.get(3),
            "Squeeze" | "Unsqueeze" | "CumSum" => node.input.get(1),
            name => node.input.get(1).filter(|_| name.starts_with("Reduce")),
        };
        let listed = listed.filter(|name| !name.is_empty()).cloned();
        let named = node.attribute.iter().filter(|attribute| ATTRIBUTES.contains(&attribute.name.as_str()));
        let attribute: Vec<_> = named.cloned().collect();
        if let (Some(operand), Some(result)) = (node.input.first_mut(), node.output.first())
            && (listed.is_some() || !attribute.is_empty())
        {
            let checked = format!("{result} (axes)");
            let input = [std::mem::replace(operand, checked.clone())].into_iter().chain(listed).collect();
            // The checked operation travels in the one field of a node that tract does not read.
            let (op_type, doc_string) = (OPERATION.to_owned(), node.op_type.clone());
            checks.push(NodeProto {
                op_type,
                input,
                output: vec![checked],
                attribute,
                doc_string,
                ..Default::default()
            });
        }
    }
    graph.node.append(&mut checks);
}

pub fn register(reader: &mut Onnx) {
    reader.op_register.insert(OPERATION, |_, node| {
        let named = node.attribute.iter().flat_map(|attribute| match attribute.name.as_str() {
            "axis" => std::slice::from_ref(&attribute.i),
            _ => &attribute.ints,
        });
        let check = CheckedAxes { operation: node.doc_string.clone(), named: named.copied().collect() };
        Ok((expand(check), Vec::new()))
    });
}

#[derive(Clone, Debug)]
struct CheckedAxes {
    operation: String,
    /// The axes in attributes. Those in an operand are the check's second input.
    named: Vec<i64>,
}

impl CheckedAxes {
    fn check(&self, axes: &[i64], rank: i64) -> TractResult<()> {
        let rank = rank + if self.operation == "Unsqueeze" { axes.len() as i64 } else { 0 };
        let valid = -rank..rank + i64::from(self.operation == "Flatten");
        let mut seen = std::collections::HashSet::new();
        if !axes
            .iter()
            .all(|&axis| valid.contains(&axis) && seen.insert(if axis < 0 { axis + rank } else { axis }))
        {
            let message =
                format!("{} names an axis twice, or one outside the rank of {rank}", self.operation);
            bail!(Error::new(ErrorKind::Dimension, message));
        }
        Ok(())
    }
}

impl Expansion for CheckedAxes {
    fn name(&self) -> StaticName {
        OPERATION.into()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        solver: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        super::bounds::pass_on(solver, &inputs[0], &outputs[0])?;
        solver.given(&inputs[0].rank, move |solver, rank| match inputs.get(1) {
            None => self.check(&self.named, rank),
            Some(listed) => solver.given(&listed.value, move |_, axes| {
                self.check(axes.cast_to::<i64>()?.try_as_plain_ram()?.as_slice()?, rank)
            }),
        })
    }

    fn wire(&self, _: &str, _: &mut TypedModel, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        Ok(tvec![inputs[0]])
    }
}
