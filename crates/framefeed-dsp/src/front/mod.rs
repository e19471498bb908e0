//! The front end: from a waveform to features.
//!
//! Frames go through in blocks, one frame in each lane of a vector. Every step from the window to the
//! logarithm is then plain arithmetic on whole vectors, and no frame's values depend on its neighbours.

mod columns;
pub(crate) mod dither;
mod finish;
mod framing;
mod matrix;
pub(crate) mod online;
mod taper;

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use columns::Columns;
use framing::Framing;
use taper::Taper;

use crate::error::refuse;
use crate::fft::Fft;
use crate::options::Settings;
use crate::simd::{AlignedBuffer, Vectors, dispatch, lanes_to_rows, rows_to_lanes};
use crate::{FrontEndOptions, InstructionSet, Result, Scope};

thread_local! {
    static SCRATCH: RefCell<AlignedBuffer> = RefCell::default();
}

/// Computes the features of waveforms at one sample rate. Any number of threads can share it.
#[derive(Clone)]
pub struct FrontEnd {
    settings: Settings,
    framing: Framing,
    taper: Taper,
    fft: Fft,
    columns: Columns,
    instructions: InstructionSet,
}

impl FrontEnd {
    /// A front end for audio at `rate` Hz.
    pub fn new(options: &FrontEndOptions, rate: u32) -> Result<Self> {
        Self::with_instructions(options, rate, InstructionSet::default())
    }

    /// As [`new`](Self::new), on instructions other than the fastest.
    pub fn with_instructions(
        options: &FrontEndOptions,
        rate: u32,
        instructions: InstructionSet,
    ) -> Result<Self> {
        let settings = Settings::new(options, rate)?;
        let fft = Fft::new(settings.fft_size)?;
        let columns = Columns::new(&settings, fft.gain());
        let (framing, taper) = (Framing::new(&settings), Taper::new(&settings));
        Ok(Self { settings, framing, taper, fft, columns, instructions })
    }

    /// The values in a frame of features.
    pub fn dim(&self) -> usize {
        self.columns.dim() * self.settings.stack
    }

    /// The samples from a frame to the next.
    pub fn shift(&self) -> usize {
        self.settings.shift_samples * self.settings.stack
    }

    /// Whether its frames are for a model that turns them back into a waveform, so that they must be exactly those of
    /// the waveform that it is trained to give.
    pub fn is_for_synthesis(&self) -> bool {
        self.settings.preset.is_for_synthesis()
    }

    /// The samples in a frame.
    pub fn window_len(&self) -> usize {
        self.settings.window_samples
    }

    /// Whether it dithers, and so uses the seed of [`compute`](Self::compute).
    pub fn is_random(&self) -> bool {
        self.settings.dither > 0.0
    }

    /// The frames in so many samples. If there would be none, the error says why.
    pub fn num_frames(&self, samples: u64) -> Result<u64> {
        Ok(self.frames_of_audio(samples)?.max(self.settings.pad_frames as u64))
    }

    /// Those of them that `pad_frames` has not added.
    fn frames_of_audio(&self, samples: u64) -> Result<u64> {
        Ok(framing::count(&self.settings, samples)? / self.settings.stack as u64)
    }

    /// The frames of all audio that fits the [fixed size](field@FrontEndOptions::fixed_size), if there is one.
    pub fn fixed_frames(&self) -> Option<u64> {
        match self.settings.pad_frames {
            _ if !self.settings.fixed_size => None,
            0 => self.num_frames(self.settings.padded_len()).ok(),
            frames => Some(frames as u64),
        }
    }

    /// As [`num_frames`](Self::num_frames), less the frames of a fixed size that are only padding. Audio that is too
    /// long for that size has more than [it holds](Self::fixed_frames).
    pub fn frames_of_speech(&self, samples: u64) -> Result<u64> {
        let (frames, begun) = (self.num_frames(samples)?, samples.div_ceil(self.shift() as u64));
        Ok(match self.fixed_frames() {
            Some(_) if self.settings.pad_frames > 0 => self.frames_of_audio(samples)?,
            Some(fixed) if samples > self.settings.padded_len() => begun.max(fixed + 1),
            Some(fixed) => begun.min(fixed),
            None => frames,
        })
    }

    /// Writes the features of `samples`, which are within ±1, to `out`, frame after frame.
    ///
    /// `out` must have [`num_frames`](Self::num_frames) times [`dim`](Self::dim) values.
    pub fn compute(&self, samples: &[f32], seed: u64, out: &mut [f32]) -> Result<()> {
        let (frames, dim) = (self.num_frames(samples.len() as u64)?, self.dim());
        if frames.checked_mul(dim as u64) != Some(out.len() as u64) {
            refuse!("the output has room for {} values, but there are {frames} frames of {dim}", out.len());
        }
        let (out, padding) = out.split_at_mut(self.frames_of_audio(samples.len() as u64)? as usize * dim);
        finish::pad(&self.settings, padding);
        let unstacked = framing::count(&self.settings, samples.len() as u64)? as usize * self.columns.dim();
        if unstacked == out.len() {
            dispatch!(self.instructions, simd => self.compute_with(simd, samples, seed, out));
        } else {
            // The frames that fill no stack still count towards the utterance's mean.
            let mut all = vec![0.0; unstacked];
            dispatch!(self.instructions, simd => self.compute_with(simd, samples, seed, &mut all));
            out.copy_from_slice(&all[..out.len()]);
        }
        Ok(())
    }

    fn compute_with<S: Vectors>(&self, simd: S, samples: &[f32], seed: u64, out: &mut [f32]) {
        let (signal, dim) = (self.prepare_signal(simd, samples, seed), self.columns.dim());
        // The frames of padding are all alike, so one of them is enough.
        let distinct = self.framing.first_silent(signal.len()).filter(|_| !self.is_random());
        let distinct = distinct.map_or(out.len(), |silent| out.len().min((silent + 1) * dim));
        SCRATCH.with_borrow_mut(|scratch| {
            self.compute_frames(simd, (&self.framing, &signal), seed, scratch, &mut out[..distinct])
        });
        finish::apply(simd, &self.settings, dim, distinct, out);
    }

    /// Applies the steps whose scope is the whole signal.
    fn prepare_signal<'a, S: Vectors>(&self, simd: S, samples: &'a [f32], seed: u64) -> Cow<'a, [f32]> {
        let dither = self.settings.dither_in(Scope::Signal);
        let preemphasis = self.settings.preemphasis_in(Scope::Signal);
        if dither.is_none() && preemphasis == 0.0 {
            return samples.into();
        }
        let mut signal = samples.to_vec();
        signal.resize(self.framing.padded_len(samples.len()), 0.0);
        if let Some(deviation) = dither {
            dither::add(simd, deviation, seed, 0, &mut signal);
        }
        if preemphasis != 0.0 {
            taper::preemphasize(simd, preemphasis, &mut signal);
        }
        signal.into()
    }

    fn compute_frames<S: Vectors>(
        &self,
        simd: S,
        (framing, signal): (&Framing, &[f32]),
        seed: u64,
        scratch: &mut AlignedBuffer,
        out: &mut [f32],
    ) {
        let (window, shift, dim) = (self.window_len(), self.settings.shift_samples, self.columns.dim());
        // The transposition reads four samples at a time.
        let row_len = window.next_multiple_of(4);
        let work_len = self.fft.work_len().max(row_len).max(self.columns.work_len());
        let scratch = scratch.first::<S::f32s>(work_len + self.fft.bins() + row_len);
        let (work, scratch) = scratch.split_at_mut(work_len);
        let (powers, copies) = scratch.split_at_mut(self.fft.bins());
        let copies: &mut [f32] = bytemuck::cast_slice_mut(copies);
        let dither = self.settings.dither_in(Scope::Frame);

        for (block, out) in out.chunks_mut(S::LANES * dim).enumerate() {
            let first = block * S::LANES;
            let inside = framing.inside(signal, first, (S::LANES - 1) * shift + row_len);
            if let Some(rows) = inside.filter(|_| dither.is_none()) {
                rows_to_lanes(simd, |lane| &rows[lane * shift..], &mut work[..row_len]);
            } else {
                for (frame, row) in (first..first + out.len() / dim).zip(copies.chunks_exact_mut(row_len)) {
                    framing.copy_frame(signal, frame, row);
                    if let Some(deviation) = dither {
                        dither::add(simd, deviation, seed, frame as u64, &mut row[..window]);
                    }
                }
                rows_to_lanes(simd, |lane| &copies[lane * row_len..], &mut work[..row_len]);
            }
            let energy = self.taper.apply(simd, &mut work[..self.settings.fft_size]);
            self.fft.power(simd, work, powers);
            let columns = self.columns.compute(simd, powers, energy, work);
            lanes_to_rows(simd, columns, out.chunks_exact_mut(dim));
        }
    }
}

impl fmt::Debug for FrontEnd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("FrontEnd").field(&self.settings).field(&self.instructions).finish()
    }
}
