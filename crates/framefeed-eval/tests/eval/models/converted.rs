//! CNTK models that were written out as ONNX.

use std::path::Path;

use framefeed_eval::cntk_to_onnx;

use super::recorded::{Recording, fixture};
use super::results::{check_each, check_streamed, check_whole_only};

fn converted(path: &Path) -> Vec<u8> {
    cntk_to_onnx(std::fs::read(path).unwrap()).unwrap()
}

fn check_converted(mut recording: Recording, check: fn(Recording)) {
    let folder = tempfile::tempdir().unwrap();
    let bytes = converted(&recording.model);
    recording.model = folder.path().join(recording.model.with_extension("onnx").file_name().unwrap());
    std::fs::write(&recording.model, bytes).unwrap();
    recording.arguments.iter_mut().for_each(|input| input.variable.is_sparse = false);
    check(recording);
}

#[test]
fn they_give_what_cntk_gave() {
    check_each("cntk_cases", |model| check_converted(Recording::beside(model), check_streamed));
    check_each("cntk_cases/whole", |model| check_converted(Recording::beside(model), check_whole_only));
}

#[test]
fn plain_cells_become_one_node_each() {
    for (name, expected) in [
        ("models/lstm.cntk", "LSTM"),
        ("models/lstm_peep.cntk", "LSTM"),
        ("models/gru.cntk", "GRU"),
        ("models/lstmp.cntk", "Scan"),
        ("cntk_cases/given_states.cntk", "GRU LSTM Scan"),
        ("cntk_cases/whole/bidirectional.cntk", "LSTM"),
    ] {
        let bytes = converted(&fixture(name));
        // A node's operation is its field 4.
        let has = |operation: &&str| {
            let field = [&[4 << 3 | 2, operation.len() as u8], operation.as_bytes()].concat();
            bytes.windows(field.len()).any(|window| window == field)
        };
        assert_eq!(
            Vec::from_iter(["GRU", "LSTM", "Scan"].into_iter().filter(has)).join(" "),
            expected,
            "{name}"
        );
    }
}

#[test]
fn an_onnx_model_is_not_converted() {
    let error = cntk_to_onnx(std::fs::read(fixture("models/dnn.onnx")).unwrap()).unwrap_err();
    assert_eq!(error.message(), "this is an ONNX model already");
}
