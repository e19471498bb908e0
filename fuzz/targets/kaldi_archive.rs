//! A Kaldi archive of features, alignments or CMVN statistics, gzipped or not.

use super::support::Folder;
use framefeed_kaldi::Cmvn;

pub fn run(input: &[u8]) {
    let folder = Folder::with(&[("a", input)]);
    for keys in ["format='kaldi'", "format='kaldi', dim=1", "format='kaldi-alignment', aligned=false"] {
        folder.read(&[&format!("{keys}, path='a'")]);
    }
    _ = Cmvn::load(folder.path("a"));
}
