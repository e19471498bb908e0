//! ONNX models, which tract reads once they are checked and their axes are known.

mod bounds;
mod cells;
mod checks;
mod extremes;
mod ranks;
mod streaming;

use framefeed_core::{Error, limits};
use prost::Message;
use tract_onnx::Onnx;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::{AttributeProto, GraphProto, ModelProto, TensorProto};
use tract_onnx::prelude::*;

use super::model::Translation;
use super::port::{FRAMES, Port};
use crate::Variable;
use crate::onnx::converted::{Declared, State};
use crate::onnx::inputs::{self, Axis};
use crate::onnx::proto::{self, Dim, FLOAT};
use crate::refusal::{MAX_OPERATIONS, unsupported};

/// The most nodes that the translation writes for one of CNTK's operations, on average in any model.
const NODES_FOR_EACH: u64 = 16;

/// A model that was translated from CNTK's format, and so has only what tract is tested on.
pub fn of_declared(mut model: proto::Model, declared: Declared) -> TractResult<Translation> {
    limits::check(
        "the number of operations",
        model.graph.nodes.len() as u64,
        NODES_FOR_EACH * MAX_OPERATIONS,
    )?;
    let dims = model.graph.inputs.iter_mut().flat_map(proto::Value::dims_mut);
    dims.filter(|dim| dim.length().is_none()).for_each(|dim| *dim = Dim::free(FRAMES));
    let mut reader = reader();
    cells::register(&mut reader);
    let graph = typed(for_tract(model)?, &reader)?;

    let Declared { arguments, outputs, initial_states, obstacle } = declared;
    let tensor = |state: &State| Ok(Tensor::from_shape(&state.dims, &state.values)?.into());
    let initial_states = initial_states.iter().map(tensor).collect::<TractResult<_>>()?;
    Ok(Translation { graph, arguments, outputs, initial_states, obstacle })
}

pub fn of_unknown(mut model: proto::Model, batch_axis: Option<usize>) -> TractResult<Translation> {
    let is_recurrent = model.graph.nodes.iter().any(proto::Node::is_recurrent);
    fix_axes(&mut model.graph, batch_axis)?;
    let [argument_names, output_names] = [&model.graph.inputs, &model.graph.outputs]
        .map(|values| values.iter().map(|value| value.name.clone()).collect());
    let mut proto = for_tract(model)?;
    checks::model(&proto)?;
    ranks::insert_checks(proto.graph.get_or_insert_default());
    let mut graph = typed(proto, &reader())?;
    streaming::resolve_slices(&mut graph)?;
    bounds::check_indices(&graph)?;
    let arguments = variables(&graph, &graph.inputs, argument_names, "input")?;
    let outputs = variables(&graph, &graph.outputs, output_names, "output")?;

    let holds_frames = is_recurrent || arguments.iter().any(|argument| argument.shape.len() > 1);
    let obstacle = match arguments.iter().any(|argument| argument.is_sequence) {
        true => streaming::obstacle(&graph)?,
        false => holds_frames.then(|| "its inputs have a fixed length".to_owned()),
    };
    let initial_states = if obstacle.is_none() { streaming::expose_states(&mut graph)? } else { Vec::new() };
    Ok(Translation { graph, arguments, outputs, initial_states, obstacle })
}

fn for_tract(model: proto::Model) -> TractResult<ModelProto> {
    let damaged = |error| Error::malformed(format!("the ONNX model is damaged: {error}"));
    Ok(ModelProto::decode(&*model.encode_to_vec()).map_err(damaged)?)
}

fn reader() -> Onnx {
    let mut reader = tract_onnx::onnx().with_ignore_value_info(true).with_ignore_output_types(true);
    bounds::register(&mut reader);
    extremes::register(&mut reader);
    ranks::register(&mut reader);
    reader
}

fn typed(mut proto: ModelProto, reader: &Onnx) -> TractResult<TypedModel> {
    let saved = proto.graph.get_or_insert_default();
    adapt(saved);
    extremes::shift_log_sums(saved);
    bounds::insert_checks(saved);
    let mut graph = reader.model_for_proto_model(&proto)?.into_typed()?;
    graph.prop_consts()?;
    Ok(graph)
}

/// Sets each input's batch axis to 1 and its time axis to the frames.
fn fix_axes(graph: &mut proto::Graph, batch_axis: Option<usize>) -> TractResult<()> {
    let described = inputs::read(graph, batch_axis)?;
    for (input, described) in graph.inputs.iter_mut().zip(described) {
        if input.element() != Some(FLOAT) {
            return Err(unsupported("a type other than float")
                .context(format!("input {:?}", input.name))
                .into());
        }
        for (dim, axis) in input.dims_mut().iter_mut().zip(described.axes) {
            *dim = match axis {
                Axis::Fixed(length) => Dim::fixed(length),
                Axis::Batch => Dim::fixed(1),
                Axis::Time => Dim::free(FRAMES),
            };
        }
    }
    // A body's shapes follow from the outer graph's, whose names for axes are now gone.
    let bodies = graph
        .nodes
        .iter_mut()
        .flat_map(|node| &mut node.attributes)
        .flat_map(|attribute| &mut attribute.graph);
    let dims = bodies.flat_map(|body| &mut body.inputs).flat_map(proto::Value::dims_mut);
    dims.filter(|dim| dim.length().is_none()).for_each(|dim| *dim = Dim::default());
    Ok(())
}

/// Spells out what tract would take otherwise than ONNX means it.
fn adapt(graph: &mut GraphProto) {
    for node in &mut graph.node {
        node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()).for_each(adapt);
        // tract wants unique names, which ONNX does not promise. Without one it uses the output's.
        node.name.clear();
        // tract keeps Dropout as an operation that `streaming` cannot name.
        if node.op_type == "Dropout" && node.output.len() == 1 {
            node.op_type = "Identity".to_owned();
            node.input.truncate(1);
        }
        // tract's default is a double.
        if node.op_type == "ConstantOfShape" && node.attribute.is_empty() {
            let zero = TensorProto {
                dims: vec![1],
                data_type: DataType::Float as i32,
                float_data: vec![0.0],
                ..Default::default()
            };
            let (name, r#type) = ("value".to_owned(), AttributeType::Tensor as i32);
            node.attribute.push(AttributeProto { name, r#type, t: Some(zero), ..Default::default() });
        }
    }
}

fn variables(
    graph: &TypedModel,
    outlets: &[OutletId],
    names: Vec<String>,
    role: &str,
) -> TractResult<Vec<Variable>> {
    let variable = |(name, &outlet): (String, &OutletId)| {
        let fact = graph.outlet_fact(outlet)?;
        let Some(Port { time_axis, dims: shape }) = Port::of(fact).filter(|port| !port.dims.contains(&0))
        else {
            let error =
                unsupported(format!("{role} {name:?}, whose shape for T frames is [{:?}],", fact.shape));
            return Err(error.note("it must have one sample for each frame, or one in all").into());
        };
        let size = shape.iter().copied().fold(1, usize::saturating_mul);
        limits::check(&format!("the size of {role} {name:?}"), size as u64, limits::MAX_DENSE_DIM as u64)?;
        Ok(Variable::of_tensor(&name, shape, time_axis.is_some()))
    };
    names.into_iter().zip(outlets).map(variable).collect()
}
