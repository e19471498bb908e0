//! Real files, cut short or with bytes changed.

use framefeed_core::{Error, ErrorKind};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::recorded::{fixture, options};

const MODELS: &[&str] = &[
    "models/gru.cntk",
    "models/tdnn.cntk",
    "models/rnn.cntk",
    "cntk_cases/products.cntk",
    "models/lstm_peep.onnx",
    "models/rnn.onnx",
    "models/two_io.onnx",
    "onnx_cases/streamed/lstm_batch_first.onnx",
    "onnx_cases/streamed/rearrangements.onnx",
    "onnx_cases/whole/convolution.onnx",
];

fn load_error(bytes: &[u8]) -> Error {
    options().load_bytes(bytes).err().expect("the model loads")
}

/// Loads a model, and evaluates two pieces of a sequence.
fn exercise(bytes: &[u8]) -> Result<(), Error> {
    let mut evaluator = options().load_bytes(bytes)?;
    let (arguments, outputs) = (evaluator.arguments().to_vec(), evaluator.outputs().to_vec());
    let values: Vec<_> = arguments.iter().map(|input| vec![0.5; input.samples(2) * input.dim()]).collect();
    let inputs: Vec<_> =
        arguments.iter().zip(&values).map(|(input, values)| (&input.name[..], &values[..])).collect();
    let outputs: Vec<_> = outputs.iter().map(|output| &output.name[..]).collect();
    [true, false].into_iter().try_for_each(|reset| evaluator.evaluate(&inputs, reset, &outputs).map(drop))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_file_that_is_cut_short_is_an_error(name in select(MODELS), length: Index) {
        let bytes = std::fs::read(fixture(name)).unwrap();
        let error = load_error(&bytes[..length.index(bytes.len())]);
        prop_assert!(!error.message().contains("panicked"), "{error}");
    }

    // Neither format has a checksum, so a changed weight is another model, and a sound one.
    #[test]
    fn a_changed_byte_gives_a_model_or_an_error(name in select(MODELS), place: Index, change in 1..=u8::MAX) {
        let mut bytes = std::fs::read(fixture(name)).unwrap();
        *place.get_mut(&mut bytes) ^= change;
        if let Err(error) = exercise(&bytes) {
            prop_assert!(!error.message().contains("panicked"), "{error}");
        }
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    for (bytes, kind, message) in [
        (&b""[..], ErrorKind::Empty, "the model is empty"),
        (b"B\0C\0N\0\0\0B\0V\0", ErrorKind::WrongKind, "version 1 of CNTK's format is not supported"),
        (b"ktnc\x10\0\0\0", ErrorKind::WrongKind, "CNTK's layout for models over 2 GB is not supported"),
        (
            b"PK\x03\x04 and more",
            ErrorKind::WrongKind,
            "this is a zip or npz archive, not a CNTK or ONNX model",
        ),
        (b"version https", ErrorKind::Malformed, "this is no CNTK or ONNX model"),
    ] {
        let error = load_error(bytes);
        assert!(error.kind() == kind && error.message().starts_with(message), "{error:?}");
    }
}
