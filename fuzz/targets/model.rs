//! A `.cntk` or ONNX model.

use framefeed::eval::Options;

pub fn run(input: &[u8]) {
    _ = Options::default().load_bytes(input);
}
