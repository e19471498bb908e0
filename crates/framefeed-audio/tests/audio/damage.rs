//! Files that are cut or changed at random give errors, never panics, and checksums miss nothing.

use crate::checks::*;
use crate::fixtures::FIXTURES;
use crate::shorten;

#[test]
fn every_cut_is_an_error() {
    // Streams that declare no length, and headers that may overstate it a little, have tests of their own.
    // So has Ogg that is cut between two pages, which in these files is every packet.
    let open_ended =
        ["bare.mp3", "mixed.mp3", "mixed-mpeg2.mp3", "first.ogg", "restless.opus", "pauses.opus"];
    let is_strict =
        |name: &&str| !open_ended.contains(name) && !name.ends_with("wav") && !name.ends_with("aiff");
    let files = FIXTURES
        .iter()
        .map(|&(name, ..)| name)
        .filter(is_strict)
        .map(fixture)
        .filter(|file| !may_be_cut(file));
    for file in files.chain([shorten::small_file()]) {
        let mut random = Random(1);
        for len in (0..40).map(|_| random.below(file.len() - 1)).chain(0..60).chain([file.len() - 2]) {
            assert!(decode(&file[..len]).is_err(), "{len} of {} bytes", file.len());
        }
    }
}

#[test]
fn a_changed_bit_in_flac_or_ogg_is_never_silent() {
    for name in ["mono.flac", "stereo.flac", "24-bit.flac", "stereo.ogg", "hybrid.opus"] {
        let (file, mut random) = (fixture(name), Random(2));
        let whole = decode(&file).unwrap();
        for at in (0..150).map(|_| random.below(file.len())).chain(0..42) {
            let outcome = decode(&patched(&file, at, &[file[at] ^ 1 << (at % 8)]));
            // A change to a comment or a hint does no harm.
            assert!(outcome.map_or(true, |outcome| outcome == whole), "{name}, byte {at}");
        }
    }
}

#[test]
fn changed_bytes_never_panic_or_change_the_declared_length() {
    let names = [
        "stereo-crc.mp3",
        "bare.mp3",
        "stereo.m4a",
        "alac.m4a",
        "opus.mp4",
        "dash.m4a",
        "microsoft.wav",
        "ima.aiff",
    ];
    for file in names.map(fixture).into_iter().chain([shorten::small_file()]) {
        let mut random = Random(3);
        for round in 0..100 {
            let at = random.below(if round % 2 == 0 { file.len() } else { 1100 });
            if let Ok((info, samples)) = decode(&patched(&file, at, &[random.below(256) as u8])) {
                assert_eq!(samples.len() as u64, info.len * info.channels as u64);
                assert!(samples.iter().all(|sample| sample.is_finite()));
            }
        }
    }
}
