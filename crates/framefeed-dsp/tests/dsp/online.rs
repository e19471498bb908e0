//! Audio that comes piece by piece gives the bits that it gives at once.

use framefeed_dsp::{Filter, FrontEnd, OnlineFrontEnd, OnlineResampler, Resampler};

use crate::front_end::rate_of;
use crate::{features, noise, options};

/// Pieces of these lengths in turn.
fn pieces<'a>(mut samples: &'a [f32], lengths: &'a [usize]) -> impl Iterator<Item = &'a [f32]> {
    lengths.iter().cycle().map_while(move |&len| {
        (!samples.is_empty()).then(|| samples.split_off(..len.min(samples.len())).unwrap())
    })
}

pub fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn frames_do_not_depend_on_the_pieces() {
    for (preset, keys) in [
        ("kaldi-mfcc", ""),
        ("lhotse", ""),
        ("lhotse", "shift_samples = 611, min_seconds = 0.03"),
        ("nemo", "finish = 'none'"),
        ("espnet", ""),
        ("librosa", "fft_size = 301, shift_samples = 100"),
        ("hifigan", ""),
        ("vocos", ""),
        ("w2v-bert", "finish = 'none', stack = 3"),
    ] {
        let front_end =
            FrontEnd::new(&options(&format!("preset = '{preset}', {keys}")), rate_of(preset)).unwrap();
        for (len, lengths) in [(2817, &[1][..]), (2560, &[160, 0, 7, 900]), (720, &[256]), (3000, &[9999])] {
            let (samples, mut online) = (noise(len, 1), OnlineFrontEnd::new(front_end.clone()).unwrap());
            let mut all: Vec<_> = pieces(&samples, lengths).flat_map(|piece| online.push(piece)).collect();
            let rest = online.finish().unwrap();
            assert!(rest.len() <= 3 * front_end.dim(), "{preset}: frames were held back");
            all.extend(rest);
            assert!(bits(&all) == bits(&features(&front_end, &samples, 0)), "{preset}, {keys}: {lengths:?}");
        }
    }
}

#[test]
fn what_needs_the_whole_utterance_is_refused_by_name() {
    for (preset, keys, words) in [
        ("whisper", "", "finish = \"none\" and pad_seconds = 0"),
        ("nemo-2.4", "", "finish"),
        ("w2v-bert", "", "finish"),
        ("ast", "finish = 'none'", "pad_frames"),
        ("kaldi", "dither = 1", "dither"),
    ] {
        let front_end = FrontEnd::new(&options(&format!("preset = '{preset}', {keys}")), 16_000).unwrap();
        let error = OnlineFrontEnd::new(front_end).unwrap_err().to_string();
        assert!(error.contains(&format!("\"{preset}\"")) && error.contains(words), "{error}");
    }
}

#[test]
fn resampled_samples_do_not_depend_on_the_pieces() {
    for (from, to, filter) in [
        (44_100, 16_000, Filter::Kaldi),
        (8000, 22_050, Filter::Kaldi),
        (48_000, 16_000, Filter::Sharp),
        (96_000, 8000, Filter::Sharp),
        (8000, 44_100, Filter::Sharp),
        (16_001, 16_000, Filter::Sharp),
        (16_000, 16_000, Filter::Kaldi),
        (96_001, 16_000, Filter::Kaldi),
    ] {
        let (resampler, samples) = (Resampler::new(from, to, filter).unwrap(), noise(2500, 2));
        let mut whole = vec![0.0; resampler.output_len(2500) as usize];
        resampler.resample(&samples, &mut whole);
        let mut online = OnlineResampler::new(resampler);
        let mut all: Vec<_> =
            pieces(&samples, &[1, 0, 160, 33, 700]).flat_map(|piece| online.push(piece)).collect();
        all.extend(online.finish());
        assert!(bits(&all) == bits(&whole), "{from} to {to}");
    }
}
