//! The priors that `framefeed eval` divides by.
#![no_main]

use framefeed_fuzz::Folder;

const MODEL: &[u8] = include_bytes!("../../crates/framefeed-eval/tests/fixtures/models/rnn.cntk");

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let config = b"streams.x = { format = 'kaldi', path = 'x.ark' }";
    let files = [("model", MODEL), ("c.toml", config), ("x.ark", b"u [\n1 2 3 4 5 6 ]\n"), ("priors", input)];
    Folder::with(&files).run("eval @model @c.toml --priors @priors --logits --threads 1 -o @out.npz");
});
