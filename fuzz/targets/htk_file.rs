//! An HTK feature file.
#![no_main]

use framefeed::htk::HtkFile;
use framefeed_fuzz::decode;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(samples) = HtkFile::parse(input.to_vec()).and_then(|file| file.samples()) {
        decode(&samples.into());
    }
});
