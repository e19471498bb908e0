//! An HTK feature file.

use super::support::decode;
use framefeed_htk::HtkFile;

pub fn run(input: &[u8]) {
    if let Ok(samples) = HtkFile::parse(input.to_vec()).and_then(|file| file.samples()) {
        decode(&samples.into());
    }
}
