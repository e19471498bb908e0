//! A cut of Lhotse's, and the file `a` with its array in lilcom's or NumPy's format.

use framefeed_core::bstr::ByteSlice;
use framefeed_npy::lilcom::LilcomArray;

use super::support::{Folder, may_escape, parts};

pub fn run(input: &[u8]) {
    let [cut, array] = parts(input);
    // By itself, an array need not fit any manifest.
    _ = LilcomArray::open(array).and_then(|array| array.decode(&mut Vec::new()));
    // Escapes, gzip and UTF-16 could hide a `..`, and the rest name files elsewhere.
    if ["\\", "~", ":/", "\0", "\x1F"].iter().any(|sign| cut.contains_str(sign)) || may_escape(cut) {
        return;
    }
    let corpus = "corpora.x = { format='lhotse', path='cuts.jsonl', replace_prefix=['', '.'] }";
    Folder::with(&[("cuts.jsonl", cut), ("a", array)])
        .read_config(&format!("{corpus}\nstreams.features = {{}}"));
}
