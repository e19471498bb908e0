//! Subsets, buffers, clones, and calls that are wrong.

use framefeed_core::ErrorKind;
use framefeed_eval::{Device, Parameters, devices};

use super::recorded::{Recording, fixture, is_close, load, options};

fn network(name: &str) -> Recording {
    Recording::of_network(fixture("models").join(name))
}

#[test]
fn each_piece_may_want_other_outputs() {
    let recording = Recording::beside(fixture("cntk_cases/recurrences.cntk"));
    let mut evaluator = recording.load();
    for frame in 0..recording.frames() {
        let mut subset = recording.clone();
        subset.outputs = [frame + 2, frame].map(|place| recording.outputs[place].clone()).into();
        subset.check(&mut evaluator, frame..frame + 1);
    }
}

#[test]
fn an_input_is_needed_only_by_the_outputs_that_use_it() {
    let mut recording = Recording::beside(fixture("cntk_cases/products.cntk"));
    let mut evaluator = recording.load();
    recording.arguments.retain(|input| input.variable.name == "x");
    assert_eq!(
        recording.evaluate(&mut evaluator, 0..2).unwrap_err().message(),
        "input \"matrix\" is missing"
    );
    recording.outputs.truncate(2);
    recording.check(&mut evaluator, 0..7);
}

#[test]
fn outputs_go_into_the_callers_buffers() {
    let recording = network("two_io.cntk");
    let (mut embedding, mut posteriors) = ([f32::NAN; 2 * 3], [f32::NAN; 4 * 3]);
    let buffers = &mut [("embedding", &mut embedding[..]), ("posteriors", &mut posteriors)];
    recording.load().evaluate_into(&recording.inputs(0..3), true, buffers).unwrap();
    for (found, expected) in [&posteriors[..], &embedding].into_iter().zip(&recording.outputs) {
        assert!(found.iter().zip(expected.of(0..3)).all(|(&found, &expected)| is_close(found, expected)));
    }
}

#[test]
fn a_wrong_call_names_its_fault_and_leaves_the_state() {
    let recording = Recording::beside(fixture("cntk_cases/recurrences.cntk"));
    let mut evaluator = recording.load();
    recording.check(&mut evaluator, 0..3);
    let lengths = |x, matrix, speaker| vec![("x", x), ("matrix", matrix), ("speaker", speaker)];
    let good = || lengths(3, 6, 3);
    let cases = [
        (lengths(4, 6, 3), &["delays"][..], "input \"x\": 4 values are no whole number of frames of 3"),
        (lengths(0, 6, 3), &["delays"], "input \"x\": it has no frames"),
        (lengths(6, 6, 3), &["delays"], "input \"matrix\" has 1 frames, but \"x\" has 2"),
        (lengths(3, 6, 6), &["delays"], "input \"speaker\": it has no sequence axis"),
        (vec![("x", 3), ("x", 3)], &["delays"], "input \"x\" is given twice"),
        (vec![("y", 3)], &["delays"], "the model has no argument \"y\"; its arguments are [\"x\", "),
        (vec![("x", 3), ("matrix", 6)], &["delays"], "input \"speaker\" is missing"),
        (good(), &["other"], "the model has no output \"other\""),
        (good(), &["delays", "delays"], "output \"delays\" is asked for twice"),
        (good(), &[], "no output is asked for"),
    ];
    for (inputs, outputs, message) in cases {
        let inputs: Vec<_> = inputs.into_iter().map(|(name, length)| (name, &[1.0; 6][..length])).collect();
        let error = evaluator.evaluate(&inputs, true, outputs).unwrap_err();
        assert!(error.message().starts_with(message), "{error}");
    }
    let error = evaluator.evaluate_into(&recording.inputs(0..1), true, &mut [("delays", &mut [0.0; 13])]);
    assert_eq!(error.unwrap_err().message(), "output \"delays\" has 12 values, but its buffer holds 13");
    recording.check(&mut evaluator, 3..7);
}

#[test]
fn only_a_model_with_a_state_must_start_with_a_reset() {
    for name in ["lstm.cntk", "lstm.onnx", "tdnn.cntk"] {
        let error = network(name).evaluate(&mut network(name).load(), 1..2).unwrap_err();
        assert_eq!(error.message(), "there is no sequence to continue: the first call must reset");
    }
    for name in ["dnn.cntk", "dnn.onnx"] {
        network(name).check(&mut network(name).load(), 1..2);
    }
}

#[test]
fn clones_run_at_once_each_with_its_own_state() {
    for recording in ["lstmp.cntk", "tdnn.cntk", "gru.onnx"].map(network) {
        let mut original = recording.load();
        recording.check(&mut original, 0..5);
        std::thread::scope(|scope| {
            for (parameters, flatten) in
                [(Parameters::Shared, false), (Parameters::Copied, true), (Parameters::Frozen, false)]
            {
                let (mut clone, recording) = (original.clone_with(parameters, flatten).unwrap(), &recording);
                scope.spawn(move || {
                    assert!(recording.evaluate(&mut clone, 5..6).is_err());
                    (0..12).cycle().take(120).for_each(|frame| recording.check(&mut clone, frame..frame + 1));
                });
            }
        });
        recording.check(&mut original, 5..12);
    }
}

#[test]
fn a_batch_leaves_the_sequence_where_it_was() {
    let recording = network("lstm.cntk");
    let mut evaluator = recording.load();
    recording.check(&mut evaluator, 0..3);
    let batch =
        evaluator.evaluate_batch(&[&recording.inputs(0..5), &recording.inputs(0..2)], &["scores"]).unwrap();
    assert!(batch[1][0].iter().zip(recording.outputs[0].of(0..2)).all(|(&a, &b)| is_close(a, b)));
    recording.check(&mut evaluator, 3..12);
}

#[test]
fn a_clone_outlives_its_original() {
    let mut clone = load("models/gru.cntk").clone_with(Parameters::Shared, false).unwrap();
    network("gru.cntk").check(&mut clone, 0..12);
}

#[test]
fn a_model_loads_from_bytes() {
    for recording in ["rnn.cntk", "rnn.onnx"].map(network) {
        let mut evaluator = options().load_bytes(&std::fs::read(&recording.model).unwrap()).unwrap();
        recording.check(&mut evaluator, 0..12);
    }
}

#[test]
fn a_missing_file_is_an_error() {
    let error = options().load(fixture("missing.cntk")).err().unwrap();
    assert_eq!((error.kind(), &error.location().unwrap().path), (ErrorKind::Io, &fixture("missing.cntk")));
}

#[test]
fn a_gpu_that_is_not_there_is_an_error() {
    let all = devices();
    assert_eq!(all[0], Device::Cpu);
    let error = options().device(Device::Cuda(all.len() - 1)).load(fixture("models/dnn.cntk")).err().unwrap();
    assert!(error.kind() == ErrorKind::Device && error.message().contains("was asked for, but"), "{error}");
}
