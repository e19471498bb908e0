//! Changes the tempo and keeps the pitch, by splicing pieces of the input where their waveforms agree.
//!
//! The sizes of the pieces and the rule for a splice are those of SoX's `tempo`.

use std::ops::Range;

use crate::InstructionSet;
use crate::simd::{MAX_LANES, dispatch, vectorized};
use crate::waveform::copy_padded;

const PIECE_SECONDS: f64 = 0.082;
const SEARCH_SECONDS: f64 = PIECE_SECONDS / 5.587;
const FADE_SECONDS: f64 = PIECE_SECONDS / 6.833;

/// Plays interleaved audio faster or slower at the same pitch.
///
/// Each splice depends on the one before, so they are [found](Self::find_splices) in order. With them, any stretch
/// of the output can be [rendered](Self::render) alone.
///
/// ```
/// # use framefeed_dsp::Tempo;
/// let input: Vec<f32> = (0..16_000).map(|n| (n as f32 / 10.0).sin()).collect();
/// let (tempo, mut splices) = (Tempo::new(1.25, 16_000, 1), Vec::new());
/// tempo.find_splices(&mut splices, 12_800, &input, 0);
/// assert_eq!(tempo.render(&splices, 0..12_800, &input, 0).len(), 12_800);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tempo {
    factor: f64,
    channels: usize,
    /// The samples that each piece adds to the output.
    hop: usize,
    /// The samples over which one piece fades into the next.
    fade: usize,
    /// The number of places at which a piece may start.
    search: usize,
}

impl Tempo {
    /// For output that is `factor` times as fast.
    pub fn new(factor: f64, rate: u32, channels: usize) -> Self {
        let samples = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
        let fade = (samples(FADE_SECONDS) + 4).max(16) / 8 * 8;
        let hop = samples(PIECE_SECONDS).max(2 * fade) - fade;
        Self { factor, channels, hop, fade, search: samples(SEARCH_SECONDS).max(1) }
    }

    /// The samples of the input that are needed to find the splices in `output`, and to render it.
    pub fn input_for(&self, output: Range<u64>) -> Range<u64> {
        let pieces = self.pieces(output);
        let end = self.earliest(pieces.end.saturating_sub(1)) + (self.search + self.hop + self.fade) as i64;
        self.earliest(pieces.start.saturating_sub(1)).max(0) as u64..end as u64
    }

    /// Extends `splices`, which are the input's samples at which the pieces start, up to the output's sample `end`.
    /// `input` starts with its sample `first`, and is taken to be silent beyond its ends.
    pub fn find_splices(&self, splices: &mut Vec<i64>, end: u64, input: &[f32], first: u64) {
        let mut tail = vec![0.0; self.fade * self.channels];
        let mut heads = vec![0.0; (self.search - 1 + self.fade) * self.channels];
        for piece in splices.len()..self.pieces(0..end).end {
            let Some(&last) = splices.last() else {
                splices.push(0);
                continue;
            };
            self.copy(input, first, last + self.hop as i64, &mut tail);
            self.copy(input, first, self.earliest(piece), &mut heads);
            splices.push(self.earliest(piece) + most_alike(&tail, &heads, self.channels) as i64);
        }
    }

    /// The samples `output`, whose splices must have been found. `input` starts with its sample `first`.
    pub fn render(&self, splices: &[i64], output: Range<u64>, input: &[f32], first: u64) -> Vec<f32> {
        let (pieces, channels) = (self.pieces(output.clone()), self.channels);
        let mut samples = vec![0.0; pieces.len() * self.hop * channels];
        let mut tail = vec![0.0; self.fade * channels];
        for (piece, own) in pieces.clone().zip(samples.chunks_mut(self.hop * channels)) {
            self.copy(input, first, splices[piece], own);
            let Some(before) = piece.checked_sub(1) else { continue };
            self.copy(input, first, splices[before] + self.hop as i64, &mut tail);
            for (place, (sample, fading)) in own.iter_mut().zip(&tail).enumerate() {
                let share = (place / channels) as f32 / self.fade as f32;
                *sample = share * *sample + (1.0 - share) * fading;
            }
        }
        samples.drain(..(output.start as usize - pieces.start * self.hop) * channels);
        samples.truncate((output.end - output.start) as usize * channels);
        samples
    }

    fn pieces(&self, output: Range<u64>) -> Range<usize> {
        output.start as usize / self.hop..(output.end as usize).div_ceil(self.hop)
    }

    /// The first sample of the input at which a piece may start.
    fn earliest(&self, piece: usize) -> i64 {
        (self.factor * (piece * self.hop) as f64).round() as i64 - (self.search / 2) as i64
    }

    fn copy(&self, input: &[f32], first: u64, from: i64, out: &mut [f32]) {
        copy_padded(input, (from - first as i64) * self.channels as i64, out);
    }
}

/// The first sample of `heads` from which on it differs least from `tail`.
fn most_alike(tail: &[f32], heads: &[f32], channels: usize) -> usize {
    dispatch!(InstructionSet::default(), simd => vectorized!(simd, {
        let mut best = (0, f32::INFINITY);
        for (place, head) in heads.windows(tail.len()).step_by(channels).enumerate() {
            let own = distance(head, tail);
            best = if own < best.1 { (place, own) } else { best };
        }
        best.0
    }))
}

/// The sum of the squared differences, in an order that suits every width of vector.
#[inline(always)]
fn distance(one: &[f32], other: &[f32]) -> f32 {
    let ((ones, one_rest), (others, other_rest)) =
        (one.as_chunks::<MAX_LANES>(), other.as_chunks::<MAX_LANES>());
    let mut sums = [0.0; MAX_LANES];
    for (one, other) in ones.iter().zip(others) {
        for lane in 0..MAX_LANES {
            sums[lane] += (one[lane] - other[lane]) * (one[lane] - other[lane]);
        }
    }
    let rest = one_rest.iter().zip(other_rest).map(|(one, other)| (one - other) * (one - other));
    sums.iter().sum::<f32>() + rest.sum::<f32>()
}
