//! wav2vec2's normalisation.

use framefeed_dsp::normalize_waveform;

use crate::{moments, noise};

#[test]
fn it_follows_the_formula() {
    for (len, gain, offset) in
        [(0, 1.0, 0.0), (1, 1.0, 0.0), (15, 1.0, 0.0), (4099, 1e-3, 0.5), (500, 0.0, 0.1)]
    {
        let samples: Vec<_> = noise(len, 1).iter().map(|sample| sample * gain + offset).collect();
        let (mean, variance) = moments(&samples);
        let mut normalized = samples.clone();
        normalize_waveform(&mut normalized);
        for (sample, got) in samples.into_iter().zip(normalized) {
            assert!((f64::from(got) - (f64::from(sample) - mean) / (variance + 1e-7).sqrt()).abs() < 1e-6);
        }
    }
}
