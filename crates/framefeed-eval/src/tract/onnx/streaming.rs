//! Decides whether pieces of a sequence give what the whole gives, and makes the state explicit if so.
//!
//! It follows the time axis through tract's graph, where every recurrent operation has become a
//! `Scan`. An operation that is not known to treat each frame alone is an obstacle.

use std::collections::HashSet;

use tract_onnx::tract_core::internal::*;
use tract_onnx::tract_core::ops::array::{Gather, MultiBroadcastTo, Slice, StridedSlice, TypedConcat};
use tract_onnx::tract_core::ops::binary::TypedBinOp;
use tract_onnx::tract_core::ops::cast::Cast;
use tract_onnx::tract_core::ops::einsum::EinSum;
use tract_onnx::tract_core::ops::element_wise::ElementWiseOp;
use tract_onnx::tract_core::ops::identity::Identity;
use tract_onnx::tract_core::ops::konst::Const;
use tract_onnx::tract_core::ops::logic::Iff;
use tract_onnx::tract_core::ops::nn::{LayerNorm, Reduce, Softmax};
use tract_onnx::tract_core::ops::scan::{InputMapping, Scan, ScanInfo};
use tract_onnx::tract_core::ops::source::TypedSource;

use crate::tract::port::Port;

/// Turns each of ONNX's slices, whose axes are operands, into slices of one known axis.
pub fn resolve_slices(graph: &mut TypedModel) -> TractResult<()> {
    for id in graph.eval_order()? {
        let node = graph.node(id);
        if let Some(slice) = node.op_as::<StridedSlice>()
            && let Some(patch) = slice.declutter(graph, node)?
        {
            patch.apply(graph)?;
        }
    }
    graph.prop_consts()
}

/// Why the graph cannot be streamed, if it cannot.
pub fn obstacle(graph: &TypedModel) -> TractResult<Option<String>> {
    // Values that come from a final state: they sum up the sequence so far, and no frame may use them.
    let mut summaries = HashSet::new();
    for id in graph.eval_order()? {
        let node = graph.node(id);
        let (input_facts, output_facts) = graph.node_facts(id)?;
        let ports =
            |facts: &[&TypedFact]| facts.iter().map(|fact| Port::of(fact)).collect::<Option<Vec<_>>>();
        let blame = |fault: &str| Ok(Some(format!("node {:?} ({}) {fault}", node.name, node.op.name())));
        let (Some(inputs), Some(outputs)) = (ports(&input_facts), ports(&output_facts)) else {
            return blame("does not keep one sample for each frame");
        };
        let uses_summary = node.inputs.iter().any(|input| summaries.contains(input));
        if uses_summary && outputs.iter().any(|output| output.time_axis.is_some()) {
            return blame("uses the final state of a recurrence");
        }
        if let Some(scan) = node.op_as::<Scan>() {
            if let Some(fault) = scan_fault(scan, &inputs, &input_facts) {
                return blame(fault);
            }
            let finals = scan.output_mapping.iter().filter_map(|output| output.last_value_slot);
            summaries.extend(finals.map(|slot| OutletId::new(id, slot)));
        } else if !is_frame_wise(node, &inputs, &outputs) {
            return blame("is not known to treat each frame alone");
        } else if uses_summary {
            summaries.insert(OutletId::new(id, 0));
        }
    }
    Ok(None)
}

fn is_frame_wise(node: &TypedNode, inputs: &[Port], outputs: &[Port]) -> bool {
    let [output] = outputs else { return false };
    if let Some(constant) = node.op_as::<Const>() {
        // A constant taken from a shape may hold the number of frames.
        return constant.val().datum_type() != TDim::datum_type() || constant.val().cast_to::<i64>().is_ok();
    }
    if node.op_is::<TypedSource>() || node.op_is::<MultiBroadcastTo>() {
        return true;
    }
    if inputs.iter().any(|input| input.time_axis.is_some()) != output.time_axis.is_some() {
        return false;
    }
    let time = inputs.first().and_then(|input| input.time_axis);
    if let Some(product) = node.op_as::<EinSum>() {
        let kept = |(slot, input): (usize, &Port)| {
            let axis = input.time_axis.map(|axis| product.axes.axis((InOut::In(slot), axis)));
            axis.is_none_or(|axis| {
                axis.is_ok_and(|axis| axis.outputs[0].first().copied() == output.time_axis)
            })
        };
        inputs.iter().enumerate().all(kept)
    } else if let Some(change) = node.op_as::<AxisOp>() {
        !matches!(change, AxisOp::Reshape(..)) || inputs[0].rows_before_time() == output.rows_before_time()
    } else if let Some(slice) = node.op_as::<Slice>() {
        let is_whole = time == Some(slice.axis) && slice.start == TDim::from(0);
        is_whole || (time != Some(slice.axis) && slice.start.as_i64().is_some())
    } else if let Some(concat) = node.op_as::<TypedConcat>() {
        output.time_axis != Some(concat.axis)
    } else if let Some(gather) = node.op_as::<Gather>() {
        time != Some(gather.axis)
    } else if let Some(softmax) = node.op_as::<Softmax>() {
        time.is_none_or(|time| !softmax.axes.contains(&time))
    } else if let Some(norm) = node.op_as::<LayerNorm>() {
        time.is_none_or(|time| time < norm.axis)
    } else {
        // A reduction over time has lost its time axis, and was caught above.
        node.op_is::<Reduce>()
            || node.op_is::<ElementWiseOp>()
            || node.op_is::<TypedBinOp>()
            || node.op_is::<Iff>()
            || node.op_is::<Cast>()
            || node.op_is::<Identity>()
    }
}

fn scan_fault(scan: &Scan, inputs: &[Port], facts: &[&TypedFact]) -> Option<&'static str> {
    let outputs = scan.output_mapping.iter().filter_map(|output| output.scan.as_ref().map(|(_, info)| info));
    if scan.input_mapping.iter().filter_map(InputMapping::as_scan).chain(outputs).any(|info| info.chunk != 1)
    {
        return Some("runs backwards in time");
    }
    scan.input_mapping.iter().zip(inputs).zip(facts).find_map(|((mapping, input), fact)| match *mapping {
        InputMapping::Scan(ScanInfo { axis, .. }) => {
            (input.time_axis != Some(axis)).then_some("does not run along time")
        }
        InputMapping::Full => input.time_axis.map(|_| "sees the whole sequence at each step"),
        InputMapping::State => fact.konst.is_none().then_some("starts from a state that is not a constant"),
    })
}

/// Makes each state of each `Scan` an input and an output of the graph. Returns their first values.
pub fn expose_states(graph: &mut TypedModel) -> TractResult<Vec<TValue>> {
    let mut initial_states = Vec::new();
    for id in graph.eval_order()? {
        let Some(mut scan) = graph.node(id).op_as::<Scan>().cloned() else { continue };
        let inputs = (0..scan.input_mapping.len()).filter(|&slot| scan.input_mapping[slot].is_state());
        for (slot, output) in inputs.zip(scan.output_mapping.iter_mut().filter(|output| output.state)) {
            let initial = graph.outlet_fact(graph.node(id).inputs[slot])?;
            let fact = initial.datum_type.fact(initial.shape.clone());
            initial_states.push(initial.konst.clone().context("a state has no first value")?.into_tvalue());
            let source = graph
                .add_source(graph.unique_name(format!("state {id}.{slot}")).into_owned(), fact.clone())?;
            graph.add_edge(source, InletId::new(id, slot))?;
            let outlets = &mut graph.node_mut(id).outputs;
            let last = *output.last_value_slot.get_or_insert_with(|| {
                outlets.push(Outlet { fact, successors: tvec![] });
                outlets.len() - 1
            });
            graph.outputs.push(OutletId::new(id, last));
        }
        scan.external_state = true;
        graph.node_mut(id).op = Box::new(scan);
    }
    Ok(initial_states)
}
