//! ONNX operations far from zero, against their definitions in double precision.

use super::protobuf::{Encoded, field, number};
use super::recorded::{is_close, options};

const VALUES: [f32; 10] = [0.0, 0.5, 20.0, -20.0, 80.0, -80.0, 200.0, 199.0, -200.0, -201.0];

/// The numbers here are those of the fields in `onnx.proto`.
fn node(operation: &str, input: &str, output: &str) -> Encoded {
    [field(1, input.into()), field(2, output.into()), field(4, operation.into())].concat()
}

/// Checks the nodes' `y` for an `x` that has `values` in frames of two.
#[track_caller]
fn check(nodes: Vec<Encoded>, values: &[f32], expected: impl Iterator<Item = f64>) {
    let shape = [field(1, field(2, "time".into())), field(1, number(1, 2))].concat();
    let floats = field(1, [number(1, 1), field(2, shape)].concat());
    let input = field(11, [field(1, "x".into()), field(2, floats)].concat());
    let output = field(12, field(1, "y".into()));
    let graph = nodes.into_iter().map(|node| field(1, node)).chain([input, output]).flatten().collect();
    let mut model =
        options().load_bytes(&[number(1, 7), field(7, graph), field(8, number(2, 13))].concat()).unwrap();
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
    let attribute =
        |name: &str, kind, value| field(5, [field(1, name.into()), number(20, kind), value].concat());
    for keep_axes in [0, 1] {
        let attributes = [attribute("axes", 7, number(8, 1)), attribute("keepdims", 2, number(3, keep_axes))];
        let sums = VALUES.chunks(2).map(|frame| frame.iter().map(|&x| f64::from(x).exp()).sum::<f64>().ln());
        check(vec![[node("ReduceLogSumExp", "x", "y"), attributes.concat()].concat()], &VALUES, sums);
    }
}
