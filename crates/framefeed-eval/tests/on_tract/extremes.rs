//! ONNX operations far from zero, against their definitions in double precision.

use prost::Message;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::*;

use crate::engine::recorded::{is_close, options};

const VALUES: [f32; 10] = [0.0, 0.5, 20.0, -20.0, 80.0, -80.0, 200.0, 199.0, -200.0, -201.0];

fn node(operation: &str, input: &str, output: &str) -> NodeProto {
    let (input, output) = (vec![input.into()], vec![output.into()]);
    NodeProto { op_type: operation.into(), input, output, ..Default::default() }
}

/// Checks the nodes' `y` for an `x` that has `values` in frames of two.
#[track_caller]
fn check(nodes: Vec<NodeProto>, values: &[f32], expected: impl Iterator<Item = f64>) {
    let dims = [dimension::Value::DimParam("time".into()), dimension::Value::DimValue(2)];
    let dim = dims.map(|value| Dimension { value: Some(value), ..Default::default() }).into();
    let tensor = type_proto::Tensor { elem_type: 1, shape: Some(TensorShapeProto { dim }) };
    let r#type = Some(TypeProto { value: Some(type_proto::Value::TensorType(tensor)), ..Default::default() });
    let graph = GraphProto {
        node: nodes,
        input: vec![ValueInfoProto { name: "x".into(), r#type, ..Default::default() }],
        output: vec![ValueInfoProto { name: "y".into(), ..Default::default() }],
        ..Default::default()
    };
    let opset_import = vec![OperatorSetIdProto { version: 13, ..Default::default() }];
    let proto = ModelProto { ir_version: 7, opset_import, graph: Some(graph), ..Default::default() };
    let mut model = options().load_bytes(&proto.encode_to_vec()).unwrap();
    assert!(model.is_streamable());
    let found = model.evaluate(&[("x", values)], true, &["y"]).unwrap().remove(0);
    let expected: Vec<f32> = expected.map(|value| value as f32).collect();
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(&expected).all(|(&a, &b)| is_close(a, b)), "{found:?}\n{expected:?}");
}

fn softplus(x: f32) -> f64 {
    f64::from(x).exp().ln_1p()
}

#[test]
fn softplus_does_not_overflow() {
    check(vec![node("Softplus", "x", "y")], &VALUES, VALUES.into_iter().map(softplus));
}

#[test]
fn a_small_sigmoid_keeps_its_logarithm() {
    let (nodes, values) = (vec![node("Sigmoid", "x", "s"), node("Log", "s", "y")], &VALUES[..8]);
    check(nodes, values, values.iter().map(|&x| -softplus(-x)));
}

#[test]
fn a_log_softmax_stays_finite() {
    let frames = VALUES.as_chunks().0.iter();
    let expected = frames.flat_map(|[a, b]| [-softplus(b - a), -softplus(a - b)]);
    check(vec![node("LogSoftmax", "x", "y")], &VALUES, expected);
}

#[test]
fn a_log_sum_neither_overflows_nor_underflows() {
    let attribute = |name: &str, r#type: AttributeType| AttributeProto {
        name: name.into(),
        r#type: r#type as i32,
        ..Default::default()
    };
    for keep_axes in [0, 1] {
        let attribute = vec![
            AttributeProto { ints: vec![1], ..attribute("axes", AttributeType::Ints) },
            AttributeProto { i: keep_axes, ..attribute("keepdims", AttributeType::Int) },
        ];
        let sums = VALUES.chunks(2).map(|frame| frame.iter().map(|&x| f64::from(x).exp()).sum::<f64>().ln());
        check(vec![NodeProto { attribute, ..node("ReduceLogSumExp", "x", "y") }], &VALUES, sums);
    }
}
