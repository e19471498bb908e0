//! A Kaldi model, binary or text, as the `map` of alignments and as the default beside them.

use super::support::Folder;

pub fn run(input: &[u8]) {
    let folder = Folder::with(&[("final.mdl", input), ("ali.1.gz", b"u 1 2 2 \nv 3 \n")]);
    for keys in ["format='kaldi-alignment', map='final.mdl'", "format='kaldi-alignment'"] {
        folder.read(&[&format!("{keys}, path='ali.1.gz'")]);
    }
}
