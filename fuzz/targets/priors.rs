//! The priors that `framefeed eval` divides by.

use super::support::Folder;

/// It is loaded for each input, so it is the smallest there is.
const MODEL: &[u8] =
    include_bytes!("../../crates/framefeed-eval/tests/fixtures/onnx_cases/whole/softmax_over_time.onnx");

pub fn run(input: &[u8]) {
    let config = b"streams.x = { format = 'kaldi', path = 'x.ark' }";
    let files = [("model", MODEL), ("c.toml", config), ("x.ark", b"u [\n1 2 3 ]\n"), ("priors", input)];
    Folder::with(&files).run("eval @model @c.toml --priors @priors --logits --threads 1 -o @out.npz");
}
