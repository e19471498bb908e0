//! An HTK script, and the archive `a` that it may name.
#![no_main]

use framefeed_fuzz::{Folder, may_escape, parts};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [script, archive] = parts(input);
    if !may_escape(script) {
        Folder::with(&[("s.scp", script), ("a", archive)])
            .read(&["format='htk', path='s.scp', replace_prefix=['', '.']"]);
    }
});
