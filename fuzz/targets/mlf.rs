//! An MLF or a label file, and a state list.

use super::support::{Folder, parts};
use framefeed_mlf as mlf;

pub fn run(input: &[u8]) {
    let [labels, states] = parts(input);
    _ = (mlf::parse(labels), mlf::parse_labels(labels));
    // A redirection would lead the reader to other folders.
    if labels.contains(&b'>') {
        return;
    }
    let folder = Folder::with(&[("l.mlf", labels), ("l.lab", labels), ("states", states)]);
    for keys in [
        "path='l.mlf', states='states'",
        "path='l.mlf', fill='0'",
        "path='l.lab', states='states', ignore_times=true",
    ] {
        folder.read(&[&format!("format='mlf', {keys}")]);
    }
    let mut vocabulary = mlf::Vocabulary::default();
    if vocabulary.add(&folder.path("l.mlf")).is_ok() {
        let lines: Vec<_> = vocabulary.lines().into_iter().map(|(line, _)| line).collect();
        let listed = mlf::StateList::parse(&lines.join(&b'\n')).map_or(0, |list| list.len());
        assert_eq!(listed, lines.len(), "a vocabulary is a state list");
    }
}
