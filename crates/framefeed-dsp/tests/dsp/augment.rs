//! Reverberation and noise.

use framefeed_dsp::{InstructionSet, Room, add_dither, add_noise, extremes, mean_square, remove_bands};

use crate::{moments, noise};

#[test]
fn a_room_convolves_from_its_direct_sound_on_and_keeps_the_power() {
    for (len, taps, delay) in [
        (1, 1, 0),
        (700, 3, 2),
        (256, 256, 255),
        (90, 600, 400),
        (900, 8300, 4100),
        (40, 60_000, 51_000),
        (3000, 257, 0),
    ] {
        let (samples, mut response) = (noise(len, 1), noise(taps, 2));
        response[delay] = 0.8;
        // It is the largest signed value that marks the direct sound.
        response[0] = if delay > 0 { -0.9 } else { 0.8 };
        let heard = |at: usize| {
            let heard = (0..taps)
                .filter_map(|tap| Some((response[tap], *samples.get((at + delay).checked_sub(tap)?)?)));
            heard.map(|(one, other)| f64::from(one) * f64::from(other)).sum::<f64>() as f32
        };
        let expected: Vec<_> = (0..len).map(heard).collect();
        let gain = (mean_square(&samples) / mean_square(&expected)).sqrt() as f32;
        for level in [1.0, 1e-30, 1e30] {
            let room = Room::new(&response.iter().map(|tap| tap * level).collect::<Vec<_>>()).unwrap();
            let found = room.reverberate(&samples);
            assert_eq!(found.len(), len);
            assert!(
                found.iter().zip(&expected).all(|(own, other)| (own - gain * other).abs() < 2e-6),
                "{room:?}"
            );
        }
    }
}

#[test]
fn a_long_waveform_meets_every_part_of_a_long_response_with_any_instructions() {
    let (samples, mut response) = (noise(70_000, 1), vec![0.0; 45_000]);
    let taps = [(9000, 1.0), (3, 0.5), (17_000, -0.5), (25_000, 0.25), (33_000, 0.5), (44_999, -0.25)];
    taps.iter().for_each(|&(at, tap)| response[at] = tap);
    let heard = InstructionSet::available().map(|instructions| {
        let room = Room::with_instructions(&response, None, instructions).unwrap();
        let found = room.convolve(&samples);
        for (at, found) in found.iter().enumerate() {
            let echoes = taps
                .iter()
                .filter_map(|(late, tap)| Some(tap * samples.get((at + 9000).checked_sub(*late)?)?));
            assert!(
                (found * room.level() as f32 - echoes.sum::<f32>()).abs() < 3e-6,
                "{instructions:?} at {at}"
            );
        }
        found
    });
    assert!(heard.skip(1).collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn early_echoes_have_the_level_that_they_have_in_the_whole_room() {
    let response = [0.0, 0.1, 0.8, 0.3, -0.2, 0.5, 0.4];
    let click = [0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let whole = Room::new(&response).unwrap().reverberate(&click);
    let early = Room::early(&response, 2).unwrap().reverberate(&click);
    let expected = whole[..4].iter().chain(&[0.0; 3]);
    assert!(early.iter().zip(expected).all(|(own, other)| (own - other).abs() < 1e-6), "{early:?}");
    assert_eq!(Room::early(&response, usize::MAX).unwrap().reverberate(&click), whole);
}

#[test]
fn removed_bands_are_gone_and_all_else_keeps_its_phase() {
    let bands = [[1200.0, 1500.0], [1000.0, 1300.0], [3500.0, 9000.0], [-5.0, 200.0]];
    for (hertz, gain) in
        [(150, 0.0), (250, 1.0), (950, 1.0), (1000, 0.5), (1050, 0.0), (1250, 0.0), (1550, 1.0), (3900, 0.0)]
    {
        let tone: Vec<_> =
            (0..800).map(|at| (std::f32::consts::TAU * (at * hertz % 8000) as f32 / 8000.0).sin()).collect();
        let left = remove_bands(&tone, 8000, &bands);
        assert!((250..550).all(|at| (left[at] - gain * tone[at]).abs() < 3.2e-4), "{hertz} Hz");
    }
    assert_eq!(remove_bands(&[0.5], 8000, &[[4000.0, 5000.0]]), [0.5]);
    assert!(remove_bands(&[], 8000, &bands).is_empty());
}

#[test]
fn extremes_are_found_anywhere() {
    for at in 0..35 {
        let mut samples = [0.5; 36];
        (samples[at], samples[at + 1]) = (0.25, 2.0);
        assert_eq!(extremes(&samples), [0.25, 2.0]);
    }
}

#[test]
fn silence_stays_silent_and_is_no_response() {
    assert_eq!(Room::new(&[0.5, 0.2]).unwrap().reverberate(&[0.0; 9]), [0.0; 9]);
    assert!(Room::new(&[0.5]).unwrap().reverberate(&[]).is_empty());
    for response in [&[][..], &[0.0; 5], &[1.0, f32::NAN]] {
        assert!(Room::new(response).unwrap_err().to_string().contains("silent"));
    }
}

#[test]
fn noise_has_the_ratio_that_is_asked_for_over_the_part_that_is_played() {
    let (mut added, hum) = (vec![0.0; 300], noise(1000, 3));
    add_noise(&mut added, &hum, 0.04, 20.0);
    assert!((mean_square(&added) / 0.0004 - 1.0).abs() < 1e-5);
    for (power, hum) in [(0.0, [0.5, 0.25]), (1.0, [0.0; 2])] {
        let mut added = [0.0; 3];
        add_noise(&mut added, &hum, power, 20.0);
        assert_eq!(added, [hum[0], hum[1], 0.0]);
    }
}

#[test]
fn dither_has_its_deviation() {
    let mut samples = vec![0.5; 40_001];
    add_dither(&mut samples, 0.1, 7);
    let (mean, variance) = moments(&samples);
    assert!((mean - 0.5).abs() < 2e-3 && (variance / 0.01 - 1.0).abs() < 0.03);
}
