//! Kinds of model that the end-to-end tests have no file of.

use framefeed::StreamInfo;
use framefeed_eval::{Device, Evaluator, Variable, load};

use super::{binding, sequence};

/// Both models add their argument `shift`, of one value, to `x`.
fn model(name: &str) -> Evaluator {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../framefeed-eval/tests/fixtures/onnx_cases/runtime");
    load(format!("{folder}/{name}.onnx"), Device::Cpu).unwrap()
}

#[test]
fn a_model_without_a_sequence_axis_takes_every_frame() {
    let (x, shift) = (Variable::single("x", [2]), Variable::single("shift", [1]));
    let mut model = model("one_frame");
    let mut run =
        |shifts| sequence::evaluate(&mut model, &[(&x, &[1., 2., 3., 4., 5., 6.]), (&shift, shifts)], "y");
    assert_eq!(run(&[10.]).unwrap(), [11., 12., 13., 14., 15., 16.]);
    assert_eq!(run(&[10., 20., 30.]).unwrap(), [11., 12., 23., 24., 35., 36.]);
    assert!(run(&[10., 20.]).unwrap_err().message().contains(r#""shift" has 2 frames"#));
    assert!(sequence::evaluate(&mut model, &[(&x, &[]), (&shift, &[])], "y").is_err());
}

#[test]
fn only_the_arguments_that_the_output_needs_are_bound() {
    let y = Variable::sequence("y", [2]);
    let mut model = model("unused_input");
    let (features, labels) = (StreamInfo::dense("features", [2]), StreamInfo::classes("labels", 9));
    let speaker = StreamInfo::dense("speaker", [1]);
    let mut bind = |streams| binding::bind(&mut model, &y, streams, &[], |name| name == "speaker");

    let all = [&features, &labels, &speaker];
    let feeds = bind(&all).unwrap();
    let feeds: Vec<_> = feeds.iter().map(|feed| (&*feed.stream, feed.takes_first_frame)).collect();
    assert_eq!(feeds, [("features", false), ("speaker", true)]);
    assert!(bind(&all[..2]).err().unwrap().message().contains("--input shift=STREAM"));
}
