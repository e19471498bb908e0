//! CNTK's binary format.

use super::support::Folder;

pub fn run(input: &[u8]) {
    let folder = Folder::with(&[("c", input)]);
    folder.read(&["format='cbf', path='c', field='x'"]);
    folder.read(&["format='cbf', path='c', field='y'"]);
}
