//! CNTK's text format.

use super::support::Folder;
use framefeed_ctf::CtfSummary;

pub fn run(input: &[u8]) {
    _ = CtfSummary::parse(input);
    let folder = Folder::with(&[("c", input)]);
    let (dense, sparse) =
        ("format='ctf', path='c', field='x', dim=2", "format='ctf', path='c', field='y', dim=9, sparse=true");
    folder.read(&[dense, sparse]);
    folder.read(&[&format!("{dense}, dtype='f64', skip_sequence_ids=true")]);
}
