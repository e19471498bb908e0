//! Dither is white Gaussian noise of the right size, and a function of the seed.

use framefeed_dsp::FrontEnd;

use crate::{features, moments, on_every_set, options};

fn of_silence(keys: &str, len: usize, seed: u64) -> Vec<f32> {
    let compute = |set| {
        let front_end = FrontEnd::with_instructions(&options(keys), 16_000, set).unwrap();
        assert!(front_end.is_random());
        features(&front_end, &vec![0.0; len], seed)
    };
    on_every_set(compute).pop().unwrap()
}

#[test]
fn the_seed_decides_the_noise() {
    for preset in ["kaldi", "nemo", "whisper"] {
        let keys = format!("preset = '{preset}', dither = 1, pad_seconds = 0.3");
        let [first, again, other] = [5, 5, 6].map(|seed| of_silence(&keys, 1001, seed));
        assert!(first == again);
        assert!(first.iter().zip(&other).all(|(first, other)| first != other), "{preset}");
    }
}

#[test]
fn the_noise_is_white_and_gaussian() {
    for scope in ["frame", "signal"] {
        let keys = format!(
            "preset = 'kaldi', dither = 3, dither_scope = '{scope}', window_samples = 101, \
             shift_samples = 101, remove_dc = false, preemphasis = 0, window = 'rectangular', \
             energy = true, log = 'none', bins = 8, slaney_norm = true, triangles = 'hz'"
        );
        let values = of_silence(&keys, 101 * 2000, 1);
        let column = |column| values.iter().skip(column).step_by(9).copied();
        // The sum of n squared Gaussians has the mean n and the variance 2n.
        let (mean, variance) = moments(&column(0).map(|energy| energy.exp() / 9.0).collect::<Vec<_>>());
        assert!(
            (mean / 101.0 - 1.0).abs() < 0.01 && (variance / 202.0 - 1.0).abs() < 0.1,
            "{mean}, {variance}"
        );
        for bin in 1..9 {
            let density = moments(&column(bin).collect::<Vec<_>>()).0 * 16_000.0 / 128.0 / (101.0 * 9.0);
            assert!((density - 1.0).abs() < 0.08, "{scope}, bin {bin}: {density}");
        }
    }
}

#[test]
fn only_frame_scope_gives_overlapping_frames_their_own_noise() {
    let unrest = |scope| {
        let keys = format!(
            "preset = 'kaldi', dither = 1, dither_scope = '{scope}', shift_samples = 1, energy = true"
        );
        let energies: Vec<_> = of_silence(&keys, 700, 1).into_iter().step_by(24).collect();
        moments(&energies.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>()).1
    };
    assert!(unrest("frame") > 100.0 * unrest("signal"));
}
