//! Reverberation and noise.

use framefeed_dsp::{Room, add_dither, add_noise, mean_square};

use crate::{moments, noise};

#[test]
fn a_room_convolves_from_its_direct_sound_on_and_keeps_the_power() {
    for (len, taps, delay) in
        [(1, 1, 0), (700, 3, 2), (256, 256, 255), (90, 600, 400), (9000, 8300, 4100), (4096, 4097, 0)]
    {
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
