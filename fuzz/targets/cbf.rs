//! CNTK's binary format.
#![no_main]

use framefeed_fuzz::Folder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = Folder::with(&[("c", input)]);
    folder.read(&["format='cbf', path='c', field='x'"]);
    folder.read(&["format='cbf', path='c', field='y'"]);
});
