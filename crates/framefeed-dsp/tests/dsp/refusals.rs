//! Nonsense gets an error that names its cause.

use framefeed_dsp::{Filter, FrontEnd, FrontEndOptions, MAX_RATE, Resampler};

use crate::{features, noise, options};

fn assert_says<T: std::fmt::Debug>(result: framefeed_dsp::Result<T>, words: &str) {
    let error = result.expect_err(words);
    assert!(error.to_string().contains(words) && error.line().is_none(), "{error} lacks {words}");
}

#[test]
fn each_number_has_a_range() {
    let reals = "min_seconds pad_seconds scale window_ms shift_ms dither preemphasis blackman_coeff \
                 low_hz high_hz log_epsilon lifter energy_floor clamp_db magnitude_epsilon mean std";
    let counts = "sample_rate window_samples shift_samples fft_size bins stack";
    let cases =
        [(reals, "nan inf -inf 1e300 -1e9"), (counts, "0 4000000000"), ("ceps pad_frames", "4000000000")];
    for (keys, values) in cases {
        for key in keys.split(' ') {
            for value in values.split(' ') {
                assert_says(
                    FrontEnd::new(&options(&format!("{key} = {value}")), 16_000),
                    &format!("`{key}` is"),
                );
            }
        }
    }
}

#[test]
fn options_must_fit_each_other_and_the_rate() {
    for (keys, rate, words) in [
        ("", 0, "the sample rate is 0 Hz"),
        ("", MAX_RATE + 1, "expected 1 to 1536000"),
        ("", 50, "`window_ms` is 25, which is 1 samples at 50 Hz"),
        ("shift_ms = 0.01", 16_000, "`shift_ms` is 0.01, which is 0 samples"),
        ("window_ms = 1e6", 16_000, "expected 2 to 65536"),
        ("window_ms = 25, window_samples = 400", 16_000, "`window_ms` and `window_samples` are both given"),
        ("shift_ms = 10, shift_samples = 160", 16_000, "`shift_ms` and `shift_samples` are both given"),
        ("fft_size = 512, round_to_power_of_two = true", 16_000, "are both given"),
        ("fft_size = 256", 16_000, "the window of 400 samples is longer than the FFT of 256"),
        ("preset = 'espnet', window_ms = 50", 16_000, "raise `fft_size`"),
        ("fft_size = 65521", 16_000, "the prime factor 65521"),
        ("low_hz = 7700", 16_000, "`low_hz` is 7700, which is not below the 7600 Hz"),
        ("high_hz = 7600", 8000, "audio at 8000 Hz ends at 4000 Hz"),
        ("ceps = 81", 16_000, "more than the 80 of `bins`"),
        ("pad_seconds = 3600", 16_000, "`pad_seconds` is 3600"),
        ("preset = 'librosa', finish = 'clamp'", 16_000, "needs logarithms"),
        ("preset = 'whisper'", 8000, "defined at 16000 Hz, but the audio is at 8000 Hz"),
        ("preset = 'hifigan'", 16_000, "give them sample_rate = 16000"),
        ("preset = 'vits-linear', bins = 80", 22_050, "`bins` needs mel = true"),
        ("magnitude_epsilon = 1e-9", 16_000, "needs power = false"),
        ("mean = 1", 16_000, "`mean` needs finish = \"ast\""),
        ("preset = 'ast', pad_seconds = 5", 16_000, "needs pad_frames = 0"),
        ("kaldi_conf = 'fbank.conf'", 16_000, "`kaldi_conf` has not been read"),
    ] {
        assert_says(FrontEnd::new(&options(keys), rate), words);
    }
}

#[test]
fn the_limits_themselves_work() {
    for (keys, rate) in [
        ("", MAX_RATE),
        ("window_samples = 2, shift_samples = 65536, edges = 'zero'", 16_000),
        ("window_samples = 2, shift_samples = 9999, bins = 1024, ceps = 1024, lifter = 1e-320", 16_000),
        ("low_hz = 1000, high_hz = 1000.002, bins = 1024, slaney_norm = true", 16_000),
        ("preset = 'librosa'", 1),
    ] {
        let front_end = FrontEnd::new(&options(keys), rate).unwrap();
        assert!(features(&front_end, &noise(8000, 1), 0).iter().all(|value| value.is_finite()), "{keys}");
        assert!(front_end.num_frames(u64::MAX).is_ok());
    }
}

#[test]
fn short_audio_is_told_why() {
    for (keys, samples, words) in [
        ("preset = 'whisper'", 0, "the audio has no samples"),
        ("preset = 'kaldi'", 399, "fewer than the 400 that one window needs"),
        ("preset = 'lhotse'", 79, "fewer than the 80 that one frame needs"),
        ("preset = 'espnet'", 256, "too few to reflect: that needs 257"),
        ("preset = 'nemo'", 159, "fewer than the 160 that one frame needs"),
        ("preset = 'nemo'", 319, "too few to standardise: two frames need 320"),
        ("preset = 'kaldi', stack = 3", 719, "too few to stack 3 frames: that needs 720"),
        ("min_seconds = 0.5", 7999, "`min_seconds`"),
    ] {
        let front_end = FrontEnd::new(&options(keys), 16_000).unwrap();
        assert_says(front_end.num_frames(samples), words);
        assert_says(front_end.compute(&vec![0.0; samples as usize], 0, &mut []), words);
    }
}

#[test]
fn the_output_must_fit() {
    let front_end = FrontEnd::new(&FrontEndOptions::default(), 16_000).unwrap();
    assert_says(
        front_end.compute(&[0.0; 320], 0, &mut [0.0; 80]),
        "room for 80 values, but there are 2 frames of 80",
    );
}

#[test]
fn a_resampler_checks_its_rates() {
    for (from, to) in [(0, 1), (1, 0), (MAX_RATE + 1, 1), (1, u32::MAX)] {
        assert_says(Resampler::new(from, to, Filter::Kaldi), "expected 1 to 1536000");
    }
}

#[test]
fn unknown_keys_and_names_are_errors() {
    for text in ["bin = 80", "channel = 1", "preset = 'htk'", "window = 'hann'"] {
        assert!(toml::from_str::<FrontEndOptions>(text).is_err(), "{text}");
    }
}
