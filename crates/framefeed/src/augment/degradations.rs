//! Clipping, codecs and drops. Each leaves every sample at its time.

use framefeed_audio::{OpusRoundTrip, mu_law_round_trip};
use framefeed_core::{Error, Result};
use framefeed_dsp::{amplify, extremes, remove_bands};
use framefeed_randomizer::Random;

use crate::{ClipConfig, CodecConfig, CodecKind, DropConfig};

const DEFAULT_CLIP_LEVEL: [f64; 2] = [0.1, 0.9];
const DEFAULT_BIT_RATE: [f64; 2] = [6000.0, 32_000.0];
const DEFAULT_LOSS: [f64; 2] = [0.05, 0.2];
const DEFAULT_PACKET_SECONDS: [f64; 2] = [0.02; 2];
const DEFAULT_CHUNK_SECONDS: [f64; 2] = [0.02, 0.2];
const DEFAULT_BAND_WIDTH: [f64; 2] = [200.0, 600.0];

fn peak(samples: &[f32]) -> f32 {
    let [lowest, highest] = extremes(samples);
    highest.max(-lowest)
}

pub(super) fn clip(table: &ClipConfig, samples: &mut [f32], random: &mut Random) {
    let limit = peak(samples) * random.between(table.level.unwrap_or(DEFAULT_CLIP_LEVEL)) as f32;
    samples.iter_mut().for_each(|sample| *sample = sample.min(limit).max(-limit));
}

pub(super) struct Codecs {
    pub(super) table: CodecConfig,
    rate: u32,
    opus: Option<OpusRoundTrip>,
}

impl Codecs {
    pub(super) fn new(table: &CodecConfig, rate: u32) -> Result<Self> {
        let [[_, low], _] = table.edges();
        if table.has(CodecKind::Narrowband) && 2.0 * low >= f64::from(rate) {
            return Err(Error::config(format!(
                "low_hz is {low}, which leaves nothing of audio at {rate} Hz"
            )));
        }
        let opus = table.has(CodecKind::Opus).then(|| OpusRoundTrip::new(rate)).transpose()?;
        Ok(Self { table: table.clone(), rate, opus })
    }

    /// The codecs that the audio goes through, in order.
    pub(super) fn draw(&self, random: &mut Random) -> &[CodecKind] {
        &self.table.kinds[random.below(self.table.kinds.len())]
    }

    pub(super) fn apply(&self, samples: &mut Vec<f32>, random: &mut Random) -> Result<()> {
        let table = &self.table;
        for kind in self.draw(random) {
            match kind {
                CodecKind::Ulaw => within_full_scale(samples, mu_law_round_trip),
                CodecKind::Narrowband => {
                    let [low, high] = table.edges().map(|edge| random.between(edge));
                    *samples = remove_bands(samples, self.rate, &[[0.0, low], [high, f64::INFINITY]]);
                }
                CodecKind::Opus => {
                    let bit_rate = random.between(table.bit_rate.unwrap_or(DEFAULT_BIT_RATE)) as u32;
                    let opus = self.opus.as_ref().expect("it is among the kinds");
                    within_full_scale(samples, |samples| opus.apply(samples, bit_rate))?;
                }
                CodecKind::PacketLoss => {
                    let loss = random.between(table.loss.unwrap_or(DEFAULT_LOSS));
                    let seconds = random.between(table.packet_seconds.unwrap_or(DEFAULT_PACKET_SECONDS));
                    let packets =
                        samples.chunks_mut(((seconds * f64::from(self.rate)).round() as usize).max(1));
                    packets.filter(|_| random.fraction() < loss).for_each(|packet| packet.fill(0.0));
                }
            }
        }
        Ok(())
    }
}

/// Noise and gain can take samples past ±1, where a codec would clip them unasked.
fn within_full_scale<T>(samples: &mut [f32], code: impl FnOnce(&mut [f32]) -> T) -> T {
    let peak = peak(samples);
    if peak <= 1.0 {
        return code(samples);
    }
    amplify(samples, peak.recip());
    let outcome = code(samples);
    amplify(samples, peak);
    outcome
}

/// The bands go first, since their filter would ring into the chunks.
pub(super) fn drop_parts(table: &DropConfig, rate: u32, samples: &mut Vec<f32>, random: &mut Random) {
    let mut count = |range: Option<[u32; 2]>| {
        let [fewest, most] = range.unwrap_or_default().map(|count| count as usize);
        fewest + random.below(most - fewest + 1)
    };
    let (chunks, bands, hertz) = (count(table.chunks), count(table.bands), f64::from(rate));
    if bands > 0 {
        let widths = table.width_hz.unwrap_or(DEFAULT_BAND_WIDTH);
        let bands = spread(bands, (hertz / 2.0) as usize, random, |random| random.between(widths));
        let edges: Vec<_> = bands.into_iter().map(|edges| edges.map(|edge| edge as f64)).collect();
        *samples = remove_bands(samples, rate, &edges);
    }
    let seconds = table.seconds.unwrap_or(DEFAULT_CHUNK_SECONDS);
    for [start, end] in spread(chunks, samples.len(), random, |random| random.between(seconds) * hertz) {
        samples[start..end].fill(0.0);
    }
}

/// The starts and the ends of `count` stretches of drawn lengths, at random places within `whole`. They do not overlap,
/// and one that would leave nothing of the whole is left out.
fn spread(
    count: usize,
    whole: usize,
    random: &mut Random,
    length: impl Fn(&mut Random) -> f64,
) -> Vec<[usize; 2]> {
    let (mut lengths, mut free) = (Vec::new(), whole);
    for len in (0..count).map(|_| length(random).round() as usize) {
        if len < free {
            lengths.push(len);
            free -= len;
        }
    }
    let mut free_before: Vec<_> = lengths.iter().map(|_| random.below(free + 1)).collect();
    free_before.sort_unstable();
    let mut taken = 0;
    let place = |(free, len)| {
        taken += len;
        [free + taken - len, free + taken]
    };
    free_before.into_iter().zip(lengths).map(place).collect()
}
