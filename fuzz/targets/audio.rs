//! An audio file of any format.

use framefeed_audio::{Channel, HEAD_BYTES, Recording, recognize};
use framefeed_core::Bytes;

/// A few bytes can hold hours of silence, and decoding it would only slow the search.
const MOST_DECODED: u64 = 1 << 16;

pub fn run(input: &[u8]) {
    recognize(&input[..input.len().min(HEAD_BYTES)]);
    let file = &Bytes::copy_from_slice(input);
    let Ok(recording) = Recording::open(file) else { return };
    let (info, mut samples) = (recording.info(), Vec::new());
    let len = info.len.min(MOST_DECODED);
    for (start, channel, width) in [(0, Channel::All, info.channels), (len / 3 * 2, Channel::Mix, 1)] {
        if recording.read(file, start..len, channel, &mut samples).is_ok() {
            assert_eq!(samples.len(), (len - start) as usize * width);
            assert!(samples.iter().all(|sample| sample.is_finite()));
        }
    }
}
