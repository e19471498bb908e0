//! A TextGrid or a CTM file, and a state list.

use super::support::{Folder, parts};

pub fn run(input: &[u8]) {
    let [labels, states] = parts(input);
    let folder = Folder::with(&[("labels", labels), ("states", states)]);
    for keys in
        ["format='textgrid', fill='a'", "format='textgrid', tier='a', ignore_times=true", "format='ctm'"]
    {
        folder.read(&[&format!("{keys}, path='labels', states='states'")]);
    }
}
