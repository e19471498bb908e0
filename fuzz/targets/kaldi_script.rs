//! A Kaldi script, a table that serves as `map` and as `utt2spk`, and the archive `a`.

use super::support::{Folder, may_escape, parts};

pub fn run(input: &[u8]) {
    let [script, table, archive] = parts(input);
    if may_escape(script) {
        return;
    }
    let folder = Folder::with(&[("s.scp", script), ("table", table), ("a", archive)]);
    for keys in [
        "format='kaldi'",
        "format='kaldi', normalize={per='speaker', stats='s.scp', utt2spk='table'}",
        "format='kaldi-alignment', map='table'",
    ] {
        folder.read(&[&format!("{keys}, path='s.scp', replace_prefix=['', '.']")]);
    }
}
