//! The priors that `framefeed eval` divides by.
#![no_main]

use framefeed_fuzz::Folder;

/// It is loaded for each input, so it is the smallest there is.
const MODEL: &[u8] =
    include_bytes!("../../crates/framefeed-eval/tests/fixtures/onnx_cases/whole/softmax_over_time.onnx");

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let config = b"streams.x = { format = 'kaldi', path = 'x.ark' }";
    let files = [("model", MODEL), ("c.toml", config), ("x.ark", b"u [\n1 2 3 ]\n"), ("priors", input)];
    Folder::with(&files).run("eval @model @c.toml --priors @priors --logits --threads 1 -o @out.npz");
});
