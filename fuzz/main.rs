//! Runs the target that `FRAMEFEED_FUZZ_TARGET` names under libFuzzer.
#![no_main]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let name = std::env::var("FRAMEFEED_FUZZ_TARGET").expect("`cargo xtask fuzz` names a target");
    // libFuzzer's hook would abort even on a codec library's panic, which the decoder turns into an error.
    if name == "audio" {
        drop(std::panic::take_hook());
    }
    targets::TARGETS.iter().find(|target| target.0 == name).expect("the name of a target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
