//! Outputs of other lengths, inputs of other kinds, and padded batches.

use framefeed_core::ErrorKind;
use framefeed_eval::{Evaluator, Variable};

use super::recorded::{fixture, is_close, load, options};

const FIVE_FRAMES: [f32; 10] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9.];

fn model(name: &str) -> Evaluator {
    load(&format!("onnx_cases/runtime/{name}.onnx"))
}

#[test]
fn an_output_may_have_fewer_frames() {
    for (name, factor, expected) in
        [("subsampled", 2, [0., 1., 4., 5., 8., 9.]), ("shortened", 1, [4., 5., 6., 7., 8., 9.])]
    {
        let mut model = model(name);
        let output = model.output("y").unwrap();
        assert_eq!(
            (output.subsampling, &output.shape[..], model.is_streamable()),
            (Some(factor), &[2][..], false)
        );
        assert_eq!(model.evaluate(&[("x", &FIVE_FRAMES)], true, &["y"]).unwrap(), [expected]);

        let mut buffer = [0.0; 8];
        let error = model.evaluate_into(&[("x", &FIVE_FRAMES)], true, &mut [("y", &mut buffer)]).unwrap_err();
        assert_eq!(error.message(), "output \"y\": it has 6 values, but its buffer holds 8");
        model.evaluate_into(&[("x", &FIVE_FRAMES)], true, &mut [("y", &mut buffer[..6])]).unwrap();
        assert_eq!(buffer[..6], expected);
    }
}

#[test]
fn an_output_may_have_more_frames() {
    let mut model = model("doubled");
    assert_eq!(model.output("y").unwrap().subsampling, Some(0));
    assert_eq!(model.evaluate(&[("x", &FIVE_FRAMES)], true, &["y"]).unwrap(), [FIVE_FRAMES.repeat(2)]);
}

#[test]
fn lengths_and_masks_are_filled_in() {
    let (mut counted, mut masked) = (model("counted"), model("masked"));
    for model in [&counted, &masked] {
        assert_eq!(model.arguments(), [Variable::sequence("x", [2])]);
    }
    assert_eq!(counted.evaluate(&[("x", &FIVE_FRAMES)], true, &["y_lengths"]).unwrap(), [[3.0]]);
    assert_eq!(masked.evaluate(&[("x", &[0.0; 10])], true, &["y"]).unwrap(), [[5.0, 5.0]]);
}

#[test]
fn a_batch_is_padded_only_if_that_changes_nothing() {
    let sequences = [6, 10, 8].map(|values| [("x", &FIVE_FRAMES[..values])]);
    let sequences = sequences.each_ref().map(|inputs| &inputs[..]);
    for (name, pads) in
        [("counted", true), ("masked", true), ("subsampled", false), ("centred", false), ("peak", false)]
    {
        let mut model = model(name);
        assert_eq!(model.pads_batches(&["y"]), pads, "{name}");
        let together = model.evaluate_batch(&sequences, &["y"]).unwrap();
        assert_eq!(together.len(), 3);
        for (found, inputs) in together.iter().zip(sequences) {
            let alone = model.evaluate(inputs, true, &["y"]).unwrap().remove(0);
            assert!(
                found[0].len() == alone.len() && found[0].iter().zip(alone).all(|(&a, b)| is_close(a, b)),
                "{name}"
            );
        }
    }
}

#[test]
fn an_input_of_integers_takes_no_fractions() {
    let mut model = model("whole_numbers");
    assert_eq!(model.evaluate(&[("x", &[1.0, -4.0])], true, &["y"]).unwrap(), [[3.0, -12.0]]);
    for value in [0.5, f32::NAN, 1e9] {
        assert_eq!(model.evaluate(&[("x", &[value])], true, &["y"]).unwrap_err().kind(), ErrorKind::Range);
    }
}

#[test]
fn the_caller_settles_which_free_axis_is_the_batch() {
    let path = fixture("onnx_cases/refused/axes.onnx");
    assert_eq!(options().load(&path).err().unwrap().kind(), ErrorKind::Ambiguous);
    let mut model = options().batch_axis(1).load(&path).unwrap();
    assert_eq!(
        model.evaluate(&[("x", &[1., -2., 3., -4., 5., 6.])], true, &["y"]).unwrap(),
        [[1., 0., 3., 0., 5., 6.]]
    );
}

#[test]
fn a_model_may_take_only_even_lengths() {
    let mut model = options().batch_axis(0).load(fixture("onnx_cases/runtime/paired.onnx")).unwrap();
    assert_eq!(model.output("y").unwrap().subsampling, Some(2));
    assert_eq!(model.evaluate(&[("x", &FIVE_FRAMES)], true, &["y"]).unwrap(), [FIVE_FRAMES]);
}

#[test]
fn integers_that_may_be_no_lengths_are_the_callers() {
    let inputs = [("x", &[1.0, 2.0][..]), ("silence_id", &[8.0]), ("rate", &[2.0])];
    assert_eq!(model("other_integers").evaluate(&inputs, true, &["y"]).unwrap(), [[5.0, 6.0]]);
    assert_eq!(
        model("cached").evaluate(&[("length", &[8.0]), ("cache_len", &[2.0])], true, &["y"]).unwrap(),
        [[6.0]]
    );
}
