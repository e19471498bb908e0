//! A binary MLF.
#![no_main]

use framefeed_fuzz::Folder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    Folder::with(&[("l", input)]).read(&["format='mlf-binary', path='l'"]);
});
