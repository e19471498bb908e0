//! Turns one channel's spectra into samples: the transform, a filter that restores the pitch, and a low-pass.

use std::ops::Range;

use framefeed_dsp::InstructionSet;

use super::repeat::Repetition;
use crate::accelerated;
use crate::lapped::{Lapped, vorbis_slope};
use crate::opus::{SHORTEST, USUAL};

/// The samples that are kept for the pitch filter, and to find the pitch after a loss.
const HISTORY: usize = 2048;
/// The samples that are filtered at once. The shortest period is longer, and all frames are multiples of it.
const GROUP: usize = 8;
/// The encoder has taken so much of each sample off the next.
const EMPHASIS: f32 = 27_853.0 / 32_768.0;

/// It adds the output of one period ago, which raises the harmonics of a voice above the noise between them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct PitchFilter {
    pub period: usize,
    /// The weights of the sample at the period, of the two beside it, and of the two beside those.
    pub taps: [f32; 3],
}

impl PitchFilter {
    pub const NONE: Self = Self { period: 15, taps: [0.0; 3] };

    /// What it adds to the samples that follow the `past` ones.
    #[inline(always)]
    fn echo(&self, past: &[f32]) -> [f32; GROUP] {
        let (near, mut sums) = (&past[past.len() - self.period - 2..][..GROUP + 4], [0.0; GROUP]);
        for (at, sum) in sums.iter_mut().enumerate() {
            let [middle, inner, outer] = self.taps;
            *sum = middle * near[at + 2]
                + inner * (near[at + 1] + near[at + 3])
                + outer * (near[at] + near[at + 4]);
        }
        sums
    }
}

/// Some samples over whose first 2.5 ms one filter gives way to another.
struct Stretch {
    len: usize,
    filters: [PitchFilter; 2],
}

pub(super) struct Output {
    blocks: Lapped,
    /// Those of the samples that have been made up, and of those in `blocks`.
    stretches: Vec<Stretch>,
    /// The filters of the last two frames of 2.5 ms. A longer frame sets both.
    filters: [PitchFilter; 2],
    /// The [`HISTORY`] after the pitch filter, and then any samples that have been made up.
    filtered: Vec<f32>,
    last_sample: f32,
    /// How the frames that have just been lost go on.
    repetition: Option<Repetition>,
    instructions: InstructionSet,
}

impl Output {
    pub fn new(instructions: InstructionSet) -> Self {
        let (blocks, filtered) = (Lapped::new(SHORTEST / 2, USUAL, instructions), vec![0.0; HISTORY]);
        let (stretches, filters) = (Vec::new(), [PitchFilter::NONE; 2]);
        Self { blocks, stretches, filters, filtered, last_sample: 0.0, repetition: None, instructions }
    }

    /// Takes these `lines` of the `spectrum` of a frame of `len` samples. A frame of noise has no `filter`.
    pub fn push(
        &mut self,
        spectrum: &[f32],
        lines: Range<usize>,
        len: usize,
        is_transient: bool,
        filter: Option<PitchFilter>,
    ) {
        let slope = vorbis_slope(SHORTEST);
        if is_transient {
            let count = len / SHORTEST;
            for block in 0..count {
                let own = spectrum[lines.clone()].chunks_exact(count).map(|turn| turn[block]);
                self.blocks.push(SHORTEST, slope)[lines.start / count..]
                    .iter_mut()
                    .zip(own)
                    .for_each(|(to, line)| *to = line);
            }
        } else {
            self.blocks.push(len, slope)[lines.clone()].copy_from_slice(&spectrum[lines]);
        }
        let Some(filter) = filter else {
            return self.stretches.push(Stretch { len, filters: [PitchFilter::NONE; 2] });
        };
        self.stretches.push(Stretch { len: SHORTEST, filters: self.filters });
        self.filters = [self.filters[1], filter];
        if len > SHORTEST {
            self.stretches.push(Stretch { len: len - SHORTEST, filters: self.filters });
            self.filters[0] = filter;
        }
    }

    /// Adds all the samples that it holds to `out`.
    pub fn add_to(&mut self, out: &mut [f32]) {
        self.blocks.synthesize(SHORTEST / 2);
        self.filtered.extend_from_slice(self.blocks.finished());
        let (samples, stretches, last) = (&mut self.filtered[..], &self.stretches[..], self.last_sample);
        let slope = vorbis_slope(SHORTEST).as_chunks().0;
        self.last_sample = accelerated!(self.instructions, {
            let mut start = HISTORY;
            for stretch in stretches {
                restore_pitch(&mut samples[..start + stretch.len], stretch, slope);
                start += stretch.len;
            }
            add_without_emphasis(&samples[HISTORY..], last, out)
        });
        self.stretches.clear();
        self.filtered.drain(..self.filtered.len() - HISTORY);
    }

    /// Makes up `len` samples from the last pitch period, which `is_first` finds anew. It must hold no others.
    pub fn repeat_pitch(&mut self, len: usize, is_first: bool) {
        let samples = &mut self.filtered;
        self.repetition.take_if(|_| is_first);
        let repetition = self.repetition.get_or_insert_with(|| Repetition::fit(samples));
        repetition.extend(samples, len + SHORTEST, if is_first { 1.0 } else { 0.8 });
        // The next frame overlaps the last 2.5 ms, which are given the form that a block would have left.
        let mut overlap = [0.0; SHORTEST];
        for (start, own) in (HISTORY + len..).step_by(GROUP).zip(overlap.as_chunks_mut::<GROUP>().0) {
            let echo = self.filters[1].echo(&samples[..start]);
            *own = std::array::from_fn(|at| samples[start + at] - echo[at]);
        }
        samples.truncate(HISTORY + len);
        self.stretches.push(Stretch { len, filters: [PitchFilter::NONE; 2] });
        let slope = vorbis_slope(SHORTEST);
        for (at, folded) in self.blocks.newest(SHORTEST / 2).iter_mut().enumerate() {
            *folded = slope[at] * overlap[SHORTEST - 1 - at] + slope[SHORTEST - 1 - at] * overlap[at];
        }
    }
}

/// Filters the `stretch` with which the `samples` end.
#[inline(always)]
fn restore_pitch(samples: &mut [f32], stretch: &Stretch, slope: &[[f32; GROUP]]) {
    let [old, new] = &stretch.filters;
    let (first, fading) = (samples.len() - stretch.len, if old == new { &[] } else { slope });
    let groups = if *new == PitchFilter::NONE { fading.len() } else { stretch.len / GROUP };
    for group in 0..groups {
        let (past, own) = samples.split_at_mut(first + group * GROUP);
        let mut echo = new.echo(past);
        if let Some(weights) = fading.get(group) {
            let before = old.echo(past);
            (0..GROUP)
                .for_each(|at| echo[at] = before[at] + weights[at] * weights[at] * (echo[at] - before[at]));
        }
        own[..GROUP].iter_mut().zip(echo).for_each(|(sample, echo)| *sample += echo);
    }
}

/// Each output takes a share of the one before, which is at first `last`. Returns the last of all.
#[inline(always)]
fn add_without_emphasis(samples: &[f32], mut last: f32, out: &mut [f32]) -> f32 {
    /// What each output of a group takes of the last output before it, and of each of its inputs.
    const SHARES: [[f32; GROUP]; GROUP + 1] = {
        let (mut shares, mut at) = ([[0.0; GROUP]; GROUP + 1], 0);
        while at < GROUP * (GROUP + 1) {
            let (row, output) = (at / GROUP, at % GROUP);
            let before = if output > 0 { shares[row][output - 1] } else { (row == 0) as u8 as f32 };
            shares[row][output] = if row == output + 1 { 1.0 } else { EMPHASIS * before };
            at += 1;
        }
        shares
    };
    for (inputs, out) in samples.as_chunks::<SHORTEST>().0.iter().zip(out.as_chunks_mut::<SHORTEST>().0) {
        for (inputs, out) in inputs.as_chunks::<GROUP>().0.iter().zip(out.as_chunks_mut::<GROUP>().0) {
            let mut sums = [0.0; GROUP];
            for (shares, value) in SHARES[1..].iter().zip(inputs) {
                (0..GROUP).for_each(|at| sums[at] += shares[at] * value);
            }
            (0..GROUP).for_each(|at| out[at] += sums[at] + SHARES[0][at] * last);
            last = sums[GROUP - 1] + SHARES[0][GROUP - 1] * last;
        }
        // In silence it would end as a denormal number, which is slow.
        last = if last.abs() < 1e-20 { 0.0 } else { last };
    }
    last
}
