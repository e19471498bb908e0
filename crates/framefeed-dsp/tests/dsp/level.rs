//! Peaks and loudness. The tones and their values are those of EBU Tech 3341.

use framefeed_dsp::{Level, loudness};

use crate::noise;

/// A tone of 1 kHz in every channel, with each part as its seconds and its peak in decibels.
fn tone(rate: u32, channels: usize, parts: &[(f64, f64)]) -> Vec<f32> {
    let hertz = f64::from(rate);
    let levels = parts.iter().flat_map(|&(seconds, db)| std::iter::repeat_n(db, (seconds * hertz) as usize));
    let sample = |(at, db): (usize, f64)| {
        (10_f64.powf(db / 20.0) * (std::f64::consts::TAU * 1000.0 * at as f64 / hertz).sin()) as f32
    };
    levels.enumerate().flat_map(|own| std::iter::repeat_n(sample(own), channels)).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, within: f64) {
    assert!((found - expected).abs() < within, "{found}, expected {expected}");
}

#[test]
fn a_tone_has_its_level_at_any_rate_and_length() {
    assert_near(loudness(&tone(48_000, 1, &[(1.0, 0.0)]), 48_000, 1), -3.01, 0.01);
    for rate in [8000, 11_025, 16_000, 22_050, 44_100, 96_000] {
        for seconds in [0.05, 0.399, 0.4, 1.23] {
            assert_near(loudness(&tone(rate, 2, &[(seconds, -23.0)]), rate, 2), -23.0, 0.15);
        }
    }
}

#[test]
fn pauses_and_silence_do_not_count() {
    let parts = [(1.0, -72.0), (1.0, -36.0), (15.0, -23.0), (1.0, -36.0), (1.0, -72.0)];
    assert_near(loudness(&tone(16_000, 2, &parts), 16_000, 2), -23.0, 0.15);
    assert_eq!(loudness(&tone(16_000, 1, &[(1.0, -72.0)]), 16_000, 1), f64::NEG_INFINITY);
}

#[test]
fn channels_add_up_with_the_weights_of_surround_sound() {
    let of = |channels| loudness(&tone(16_000, channels, &[(0.5, -20.0)]), 16_000, channels);
    for (channels, weights) in [(2, 2.0), (4, 4.0), (5, 5.82), (6, 5.82), (8, 8.0_f64)] {
        assert_near(of(channels) - of(1), 10.0 * weights.log10(), 1e-9);
    }
}

#[test]
fn a_level_is_reached_however_the_samples_are_divided() {
    for (rate, channels) in [(1, 1), (70, 2), (3000, 1), (3400, 1), (11_025, 3)] {
        let samples = noise(9000 * channels, 3);
        for level in [Level::Peak(0.95), Level::Peak(1.0), Level::Loudness(-16.0)] {
            let (mut meter, mut leveled) = (level.meter(rate, channels), samples.clone());
            samples.chunks(77 * channels).for_each(|piece| meter.add(piece));
            assert_eq!(meter.gain(), level.gain(&samples, rate, channels));
            level.apply(&mut leveled, rate, channels);
            let peak = leveled.iter().map(|sample| sample.abs()).fold(0.0, f32::max);
            match level {
                Level::Peak(target) => assert!((target as f32 - 1e-6..=target as f32).contains(&peak)),
                Level::Loudness(target) => assert_near(loudness(&leveled, rate, channels), target, 1e-4),
            }
        }
    }
}

#[test]
fn what_has_no_level_keeps_its_samples() {
    for samples in [vec![], vec![0.0; 9000], vec![1e-44; 3], vec![f32::NAN; 9000], vec![f32::INFINITY; 9000]]
    {
        for level in [Level::Peak(0.95), Level::Loudness(-16.0)] {
            assert_eq!(level.gain(&samples, 16_000, 1), 1.0);
        }
    }
}
