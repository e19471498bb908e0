//! Every model gives what was recorded, whole and in pieces, or is refused.

use std::panic::{RefUnwindSafe, catch_unwind};
use std::path::PathBuf;

use framefeed_core::ErrorKind;
use framefeed_eval::Evaluator;

use super::recorded::{Recording, Values, models_in, options};

/// Checks every model in a folder, also after one has failed.
pub fn check_each(folder: &str, check: impl Fn(PathBuf) + RefUnwindSafe) {
    let mut failed = models_in(folder);
    failed.retain(|model| catch_unwind(|| check(model.clone())).is_err());
    assert!(failed.is_empty(), "{failed:#?}");
}

/// Loads the model, and checks its variables and the whole sequence.
fn check_whole(recording: &Recording) -> Evaluator {
    let mut evaluator = recording.load();
    let variables =
        |values: &[Values]| values.iter().map(|values| values.variable.clone()).collect::<Vec<_>>();
    assert_eq!(evaluator.arguments(), variables(&recording.arguments), "{:?}", recording.model);
    assert_eq!(evaluator.outputs(), variables(&recording.outputs), "{:?}", recording.model);
    recording.check(&mut evaluator, 0..recording.frames());
    evaluator
}

pub fn check_streamed(recording: Recording) {
    let (mut evaluator, frames) = (check_whole(&recording), recording.frames());
    for cuts in [(0..=frames).collect(), vec![0, 2, 3, frames], vec![0, 1, 5, frames]] {
        cuts.windows(2).for_each(|piece| recording.check(&mut evaluator, piece[0]..piece[1]));
    }
    assert!(evaluator.is_streamable());
}

pub fn check_whole_only(recording: Recording) {
    let mut evaluator = check_whole(&recording);
    assert!(!evaluator.is_streamable(), "{:?}", recording.model);
    let output = &recording.outputs[0].variable.name;
    let error = evaluator.evaluate(&recording.inputs(0..1), false, &[output]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.message().starts_with("this model takes whole sequences only, because"), "{error}");
}

/// The file's name is a word of its error.
fn check_refused(path: PathBuf) {
    let error = options().load(&path).err().unwrap_or_else(|| panic!("{path:?} loads"));
    assert!(error.message().contains(path.file_stem().unwrap().to_str().unwrap()), "{error}");
    assert_eq!(error.location().unwrap().path, path);
}

#[test]
fn networks_match_cntk_in_both_formats() {
    check_each("models", |model| check_streamed(Recording::of_network(model)));
}

#[test]
fn operations_match_cntk() {
    check_each("cntk_cases", |model| check_streamed(Recording::beside(model)));
}

#[test]
fn operations_match_onnx_runtime() {
    check_each("onnx_cases/streamed", |model| check_streamed(Recording::beside(model)));
}

#[test]
fn a_model_that_looks_across_time_cannot_be_continued() {
    for folder in ["onnx_cases/whole", "cntk_cases/whole"] {
        check_each(folder, |model| check_whole_only(Recording::beside(model)));
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    check_each("cntk_cases/refused", check_refused);
}

#[test]
fn a_malformed_onnx_graph_is_an_error() {
    check_each("onnx_cases/refused", check_refused);
}
