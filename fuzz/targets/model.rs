//! A `.cntk` or ONNX model.
#![no_main]

use framefeed_eval::{Engine, Options};

libfuzzer_sys::fuzz_target!(
    // The loader turns tract's panics into errors, which libFuzzer's hook would not wait for. One that
    // escapes is still a finding.
    init: drop(std::panic::take_hook()),
    |input: &[u8]| {
        _ = Options::default().engine(Engine::Tract).load_bytes(input);
    }
);
