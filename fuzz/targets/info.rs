//! Any file, as `framefeed info` tells its format and shows it.
#![no_main]

use framefeed_fuzz::Folder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    Folder::with(&[("file", input)]).run("info @file");
});
