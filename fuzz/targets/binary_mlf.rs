//! A binary MLF.

use super::support::Folder;

pub fn run(input: &[u8]) {
    Folder::with(&[("l", input)]).read(&["format='mlf-binary', path='l'"]);
}
