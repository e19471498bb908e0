//! An HTK script, and the archive `a` that it may name.

use super::support::{Folder, may_escape, parts};

pub fn run(input: &[u8]) {
    let [script, archive] = parts(input);
    if !may_escape(script) {
        Folder::with(&[("s.scp", script), ("a", archive)])
            .read(&["format='htk', path='s.scp', replace_prefix=['', '.']"]);
    }
}
