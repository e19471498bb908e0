//! Every preset and every option against the reference.

use framefeed_dsp::{FrontEnd, FrontEndOptions, Preset};

use crate::reference::{PRESETS, Reference};
use crate::{features, noise, on_every_set, options};

/// Compares the features of `keys` with those of the reference, which is given `in_samples`.
fn compare_as(preset: &str, keys: &str, in_samples: &str, rate: u32, samples: &[f32]) {
    let case = format!("{preset}, {keys}: {} samples at {rate} Hz", samples.len());
    let options = options(&format!("preset = '{preset}', {keys}"));
    let reference = Reference::new(preset, in_samples, rate);
    let front_end = FrontEnd::new(&options, rate).unwrap();
    let frames = front_end.num_frames(samples.len() as u64);
    let Some(rows) = reference.features(samples) else {
        return assert!(frames.is_err(), "{case}");
    };
    assert_eq!((frames, front_end.dim()), (Ok(rows.len() as u64), rows[0].len()), "{case}");

    let expected = rows.concat();
    let level = expected.iter().map(|value| value.abs()).sum::<f64>() / expected.len() as f64;
    let unit = if reference.is_linear() { level.max(1e-30) } else { 1.0 };
    for got in
        on_every_set(|set| features(&FrontEnd::with_instructions(&options, rate, set).unwrap(), samples, 0))
    {
        let errors: Vec<_> =
            got.iter().zip(&expected).map(|(&got, value)| (f64::from(got) - value).abs() / unit).collect();
        // Rounding shows in a few weak bins, so the mean is bound tightly and the largest loosely.
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        let largest = errors.iter().copied().fold(0.0, f64::max);
        assert!(mean < 5e-5 && largest < 5e-3, "{case}: {mean:e} on average and {largest:e} at most");
    }
}

fn compare(preset: &str, keys: &str, len: usize) {
    compare_as(preset, keys, keys, rate_of(preset), &noise(len, len as u64));
}

pub fn rate_of(preset: &str) -> u32 {
    options(&format!("preset = '{preset}'")).required_rate().unwrap_or(16_000)
}

#[test]
fn presets_have_the_rates_of_their_models_and_resample_to_them() {
    for (presets, rate) in
        [("whisper w2v-bert ast", 16_000), ("hifigan vits vits-linear", 22_050), ("bigvgan vocos f5", 24_000)]
    {
        for options in presets.split(' ').map(|preset| options(&format!("preset = '{preset}'"))) {
            assert_eq!(options.required_rate(), Some(rate));
            assert!(options.may_resample(8000) && options.may_resample(48_000));
        }
    }
}

#[test]
fn only_the_frames_of_audio_are_speech_for_ast() {
    let ast = FrontEnd::new(&FrontEndOptions::new(Preset::Ast), 16_000).unwrap();
    assert_eq!(ast.fixed_frames(), Some(1024));
    assert_eq!([400, 160_000, 164_240].map(|len| ast.frames_of_speech(len).unwrap()), [1, 998, 1025]);
}

#[test]
fn presets_match_at_every_kind_of_length() {
    for (preset, _) in PRESETS {
        let lengths: &[usize] = match preset {
            "w2v-bert" | "ast" => &[0, 399, 400, 559, 2799, 2800, 2960],
            _ if rate_of(preset) > 16_000 => &[0, 384, 385, 512, 513, 4400],
            _ => {
                &[0, 1, 79, 80, 159, 160, 200, 201, 256, 257, 319, 320, 399, 400, 559, 560, 2799, 2800, 8361]
            }
        };
        for &len in lengths {
            compare(preset, "pad_seconds = 0", len);
        }
    }
}

#[test]
fn each_option_overrides_its_preset() {
    let cases = [
        "scale = 3.5",
        "window_samples = 301, fft_size = 512",
        "shift_samples = 77",
        "shift_samples = 611",
        "window_samples = 400, fft_size = 1024",
        "edges = 'snip'",
        "edges = 'mirror'",
        "edges = 'reflect'",
        "edges = 'zero'",
        "edges = 'same'",
        "edges = 'same', shift_samples = 77",
        "pad_frames = 30, stack = 3",
        "drop_last = true",
        "drop_last = false",
        "remove_dc = true",
        "remove_dc = false",
        "preemphasis = 0",
        "preemphasis = 0.5, preemphasis_scope = 'frame'",
        "preemphasis = 0.5, preemphasis_scope = 'signal'",
        "window = 'povey'",
        "window = 'hanning'",
        "window = 'hamming'",
        "window = 'sine'",
        "window = 'rectangular'",
        "window = 'blackman'",
        "window = 'blackman', blackman_coeff = 0.4",
        "window = 'periodic'",
        "power = false",
        "power = false, magnitude_epsilon = 0.5",
        "bins = 1",
        "bins = 3",
        "bins = 128",
        "low_hz = 300, high_hz = 3400",
        "high_hz = -1000",
        "mel_scale = 'htk', triangles = 'hz', slaney_norm = true",
        "mel_scale = 'slaney', triangles = 'mel', slaney_norm = false",
        "log = 'none', finish = 'none'",
        "log = 'log10'",
        "log = 'db', finish = 'clamp', clamp_db = 20",
        "finish = 'clamp', clamp_db = 20",
        "log_guard = 'add', log_epsilon = 0.5",
        "log_guard = 'max', log_epsilon = 0.01",
        "energy = true",
        "energy = true, raw_energy = false, htk_compat = true",
        "htk_compat = true",
        "finish = 'mean'",
        "finish = 'standardize'",
        "finish = 'whisper'",
        "finish = 'ast', mean = 3, std = 2",
    ];
    for keys in cases {
        compare("kaldi", keys, 3300);
        compare("nemo", keys, 3300);
    }
}

#[test]
fn cepstra_match() {
    for energy in [true, false] {
        for keys in [
            "ceps = 1",
            "ceps = 23",
            "lifter = 0",
            "lifter = 7.5",
            "energy_floor = 2e10",
            "raw_energy = false",
        ] {
            compare("kaldi-mfcc", &format!("energy = {energy}, {keys}"), 3000);
            compare("kaldi-mfcc", &format!("energy = {energy}, {keys}, htk_compat = true"), 3000);
        }
    }
}

#[test]
fn an_fft_may_have_any_size() {
    for size in (2..=50).chain([64, 128, 242, 250, 256, 401, 551, 600, 1102]) {
        let shift = size / 2;
        let keys = format!("fft_size = {size}, window_samples = {size}, shift_samples = {shift}, bins = 12");
        compare("torchaudio", &keys, 20 * shift);
    }
}

#[test]
fn sizes_at_other_rates_are_those_of_each_toolkit() {
    for (preset, keys, rate, [window, shift, size]) in [
        ("kaldi", "", 8000, [200, 80, 256]),
        ("kaldi", "", 8200, [204, 82, 256]),
        ("kaldi", "", 44_100, [1102, 441, 2048]),
        ("kaldi", "edges = 'mirror'", 44_100, [1102, 441, 2048]),
        ("kaldi", "round_to_power_of_two = false", 22_050, [551, 220, 551]),
        ("kaldi", "window_ms = 32.5, shift_ms = 12.5", 16_000, [520, 200, 1024]),
        ("lhotse", "", 8200, [205, 82, 256]),
        ("lhotse", "", 44_100, [1102, 441, 2048]),
        ("nemo", "", 8000, [160, 80, 256]),
        ("espnet", "", 8000, [512, 128, 512]),
        ("espnet", "window_ms = 25, shift_ms = 10", 16_000, [400, 160, 512]),
        ("espnet", "fft_size = 256", 8000, [256, 128, 256]),
        ("torchaudio", "", 48_000, [400, 200, 400]),
        ("torchaudio", "fft_size = 600", 16_000, [600, 300, 600]),
        ("torchaudio", "window_samples = 500, round_to_power_of_two = true", 16_000, [500, 250, 512]),
        ("librosa", "", 22_050, [2048, 512, 2048]),
    ] {
        let edges = if keys.starts_with("edges") { keys } else { "" };
        let in_samples =
            format!("window_samples = {window}, shift_samples = {shift}, fft_size = {size}, {edges}");
        compare_as(preset, keys, &in_samples, rate, &noise(3000, 1));
        let front_end = FrontEnd::new(&options(&format!("preset = '{preset}', {keys}")), rate).unwrap();
        assert_eq!((front_end.window_len(), front_end.shift()), (window, shift));
    }
}

#[test]
fn padding_adds_silence_and_never_cuts() {
    for preset in ["whisper", "lhotse", "nemo-2.4", "kaldi-mfcc"] {
        for len in [400, 1000, 2687, 2688, 2799, 2800, 3100, 3200, 4000] {
            compare(preset, "pad_seconds = 0.2, lifter = 0", len);
        }
    }
    let whisper = FrontEnd::new(&FrontEndOptions::new(Preset::Whisper), 16_000).unwrap();
    assert_eq!([1, 480_000, 960_000].map(|len| whisper.num_frames(len).unwrap()), [3000, 3000, 6000]);

    let mut samples = noise(5000, 2);
    let padded_inside = features(&whisper, &samples, 0);
    samples.resize(480_000, 0.0);
    assert!(padded_inside == features(&whisper, &samples, 0));
}

#[test]
fn silence_sits_on_the_floor() {
    for (preset, _) in PRESETS {
        let front_end = FrontEnd::new(&options(&format!("preset = '{preset}'")), rate_of(preset)).unwrap();
        assert!(!front_end.is_random());
        assert!(features(&front_end, &[0.0; 4000], 0).iter().all(|value| value.is_finite()), "{preset}");
    }
    for preset in ["kaldi", "lhotse", "nemo"] {
        compare_as(preset, "", "", 16_000, &[0.0; 4000]);
    }
    compare_as("kaldi", "", "", 16_000, &[0.25; 4000]);
}

#[test]
fn a_frame_depends_on_its_samples_alone() {
    let front_end = FrontEnd::new(&FrontEndOptions::new(Preset::KaldiMfcc), 16_000).unwrap();
    let samples = noise(9000, 3);
    let whole = features(&front_end, &samples, 0);
    for frames in 1..20 {
        // What an earlier call leaves in the thread's scratch memory must not matter.
        features(&front_end, &[f32::NAN; 3100], 0);
        assert!(features(&front_end, &samples[frames * 160..], 7) == whole[frames * 13..]);
    }
    std::thread::scope(|scope| {
        assert!(scope.spawn(|| features(&front_end, &samples, 0)).join().unwrap() == whole)
    });
}

#[test]
fn a_sample_that_is_not_finite_shows_in_its_frames() {
    let front_end = FrontEnd::new(&FrontEndOptions::new(Preset::Kaldi), 16_000).unwrap();
    for bad in [f32::NAN, f32::INFINITY] {
        let mut samples = noise(4000, 4);
        samples[100] = bad;
        let values = features(&front_end, &samples, 0);
        assert!(
            values[..23].iter().all(|value| value.is_nan())
                && values[23..].iter().all(|value| value.is_finite())
        );
    }
}

#[test]
fn the_default_preset_is_lhotse() {
    let [default, lhotse] = [FrontEndOptions::default(), FrontEndOptions::new(Preset::Lhotse)]
        .map(|options| features(&FrontEnd::new(&options, 16_000).unwrap(), &noise(1000, 5), 0));
    assert_eq!(default, lhotse);
}
