//! Audio as it comes out of a codec, with its length and its timing kept.

use framefeed_core::{Error, Result};
use framefeed_dsp::{Filter, Resampler};
use ropus::{Application, Bitrate, Channels, DecodeMode, Decoder, Encoder, Signal};

use crate::codecs::opus::{COMPLEXITY, MAX_PACKET_BYTES, OWN_RATES, PACKETS_A_SECOND};

/// Rounds samples within ±1 to the levels of G.711's µ-law. Any other is clipped.
pub fn mu_law_round_trip(samples: &mut [f32]) {
    const BIAS: f32 = 132.0;
    const LARGEST: f32 = 32_635.0;
    // A code is a tiny float: of the biased magnitude it keeps the exponent and 4 bits, and stands for the middle.
    const STEP: u32 = 1 << (f32::MANTISSA_DIGITS - 5);
    for sample in samples {
        let biased = (sample.abs() * 32_768.0).min(LARGEST) + BIAS;
        let level = f32::from_bits((biased.to_bits() & !(STEP - 1)) | (STEP / 2));
        *sample = ((level - BIAS) / 32_768.0).copysign(*sample);
    }
}

/// Below each of these bit rates, the speech coder works at no more than this sample rate.
const SPEECH_RATES: [(u32, u32); 2] = [(10_000, 8000), (20_000, 16_000)];
const MAX_SPEECH_RATE: u32 = 16_000;

/// Sends one channel of any sample rate through Opus.
///
/// Where Opus resamples for its speech coder, it delays by up to 0.1 ms more or less than it tells, and by another
/// time at each frequency. So it is only given audio at the rate at which it codes it: up to 16 kHz for SILK, and above
/// that for CELT. The mode that joins the two is never used.
pub struct OpusRoundTrip {
    rate: u32,
    /// Each rate of Opus up to the first that holds the audio, with the resamplers to it and back.
    rates: Vec<(u32, [Resampler; 2])>,
}

impl OpusRoundTrip {
    /// The lowest and the highest bits a second.
    pub const BIT_RATES: [u32; 2] = [6000, 510_000];

    /// For audio of this sample rate.
    pub fn new(rate: u32) -> Result<Self> {
        let own = OWN_RATES.into_iter().find(|&own| own >= rate).unwrap_or(48_000);
        let narrower =
            SPEECH_RATES.into_iter().map(|(_, narrower)| narrower).filter(|&narrower| narrower < own);
        let resampler = |from, to| Resampler::new(from, to, Filter::Sharp).map_err(Error::external);
        let rates =
            narrower.chain([own]).map(|own| Ok((own, [resampler(rate, own)?, resampler(own, rate)?])));
        Ok(Self { rate, rates: rates.collect::<Result<_>>()? })
    }

    /// Encodes and decodes samples within ±1. Any other is clipped.
    pub fn apply(&self, samples: &mut [f32], bit_rate: u32) -> Result<()> {
        let highest =
            SPEECH_RATES.into_iter().find(|(below, _)| bit_rate < *below).map_or(u32::MAX, |(_, rate)| rate);
        let &(rate, [ref there, ref back]) =
            self.rates.iter().rfind(|(rate, _)| *rate <= highest).expect("the lowest rate is always there");
        // The mode for calls has a high-pass filter, which shifts the phase of voiced speech.
        let application =
            if rate <= MAX_SPEECH_RATE { Application::Audio } else { Application::RestrictedLowDelay };
        let encoder = Encoder::builder(rate, Channels::Mono, application).signal(Signal::Voice);
        let mut encoder = encoder
            .bitrate(Bitrate::Bits(bit_rate))
            .complexity(COMPLEXITY)
            .build()
            .map_err(Error::external)?;
        let mut decoder = Decoder::new(rate, Channels::Mono).map_err(Error::external)?;

        let (late, frame) = (encoder.lookahead() as usize, rate as usize / PACKETS_A_SECOND);
        let mut coded =
            vec![0.0; (there.output_len(samples.len() as u64) as usize + late).next_multiple_of(frame)];
        there.resample(samples, &mut coded);
        let mut packet = [0; MAX_PACKET_BYTES];
        for frame in coded.chunks_exact_mut(frame) {
            let bytes = encoder.encode_float(frame, &mut packet).map_err(Error::external)?;
            decoder.decode_float(&packet[..bytes], frame, DecodeMode::Normal).map_err(Error::external)?;
        }
        // At a low bit rate the phase strays by a fraction of a coded sample, which may be a whole one of ours.
        let reach = ((self.rate - 1) / rate) as usize;
        let mut decoded = vec![0.0; samples.len() + 2 * reach];
        back.resample(&coded[late..], &mut decoded[reach..]);
        let start = best_start(&decoded, samples);
        samples.copy_from_slice(&decoded[start..][..samples.len()]);
        Ok(())
    }
}

/// Where in `longer` the stretch starts that is most like `samples`.
fn best_start(longer: &[f32], samples: &[f32]) -> usize {
    let last = longer.len() - samples.len();
    let likeness = |start: usize| {
        longer[start..]
            .iter()
            .zip(samples)
            .map(|(&one, &other)| f64::from(one) * f64::from(other))
            .sum::<f64>()
    };
    (0..=last)
        .map(|start| (start, likeness(start)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(0, |(start, _)| start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pcm::{from_i16, mu_law};

    #[test]
    fn each_sample_becomes_the_level_of_its_step() {
        let mut levels: Vec<_> = (0..=255).map(|code| from_i16(mu_law(code))).collect();
        levels.sort_by(f32::total_cmp);
        let mut rounded: Vec<_> = (-40_000..40_000).map(|sample| sample as f32 / 32_768.0).collect();
        mu_law_round_trip(&mut rounded);
        assert!(rounded.is_sorted());
        assert_eq!(
            [3, 4, 123, 124].map(|sample| rounded[40_000 + sample] * 32_768.0),
            [0.0, 8.0, 120.0, 132.0]
        );
        rounded.dedup();
        levels.dedup();
        assert_eq!(rounded, levels);
    }
}
