//! How many frames a waveform has, and which samples each of them sees.

use crate::error::refuse;
use crate::options::Settings;
use crate::waveform::copy_padded;
use crate::{Edges, Preset, Result};

/// The frames before any are stacked, or added by `pad_frames`.
pub(super) fn count(settings: &Settings, samples: u64) -> Result<u64> {
    let Settings { rate, min_seconds, edges, drop_last, .. } = *settings;
    let [window, shift, fft_size] =
        [settings.window_samples, settings.shift_samples, settings.fft_size].map(|size| size as u64);
    if samples == 0 {
        refuse!("the audio has no samples");
    }
    if (samples as f64 / f64::from(rate)) < min_seconds {
        refuse!(
            "the audio's {samples} samples last less than the {min_seconds} s of `min_seconds` \
             (Kaldi's `--min-duration`)"
        );
    }

    let len = samples.max(settings.padded_len());
    let reflected = settings.reflected_len() as u64;
    // Each kind of edge has a length at which the first frame appears, and gains one with every shift.
    let first_at = match edges {
        Edges::Snip => window,
        Edges::Mirror => shift - shift / 2,
        Edges::Reflect | Edges::Zero => fft_size % 2,
        Edges::Same => fft_size - 2 * reflected,
    };
    let least = first_at + if drop_last { shift } else { 0 };
    if len <= reflected {
        refuse!("the audio has {len} samples, too few to reflect: that needs {}", reflected + 1);
    }
    if len < least {
        let what = if edges == Edges::Snip && !drop_last { "window" } else { "frame" };
        refuse!("the audio has {len} samples, fewer than the {least} that one {what} needs");
    }
    let frames = ((len - least) / shift).saturating_add(1);
    if frames == 1 && settings.finish.standardizes() {
        refuse!("the audio has {len} samples, too few to standardise: two frames need {}", least + shift);
    }
    let stack = settings.stack as u64;
    if frames < stack {
        let needed = least + (stack - 1) * shift;
        refuse!("the audio has {len} samples, too few to stack {stack} frames: that needs {needed}");
    }
    Ok(frames)
}

#[derive(Clone)]
pub(super) struct Framing {
    edges: Edges,
    shift: usize,
    /// The first sample of the first frame.
    origin: i64,
    /// The length to which silence pads the signal, before its edges are dealt with.
    least_len: usize,
    /// No frame reaches further than this past the end.
    overhang: usize,
}

impl Framing {
    pub fn new(settings: &Settings) -> Self {
        let Settings { edges, window_samples, shift_samples, fft_size, .. } = *settings;
        let (window, shift, size) = (window_samples as i64, shift_samples as i64, fft_size as i64);
        let origin = match edges {
            Edges::Snip => 0,
            // Lhotse rounds once and Kaldi twice, which differs for an odd shift, as at 44,100 Hz.
            Edges::Mirror if settings.preset == Preset::Lhotse => -(window - shift).div_euclid(2),
            Edges::Mirror => shift / 2 - window / 2,
            Edges::Reflect | Edges::Zero => (size - window) / 2 - size / 2,
            Edges::Same => (size - window) / 2 - settings.reflected_len() as i64,
        };
        Self {
            edges,
            shift: shift_samples,
            origin,
            least_len: settings.padded_len() as usize,
            overhang: fft_size,
        }
    }

    pub fn padded_len(&self, samples: usize) -> usize {
        samples.max(self.least_len)
    }

    /// The frame from which all see nothing but padding, if the padding is long enough to be sure.
    pub fn first_silent(&self, samples: usize) -> Option<usize> {
        let after_origin = (samples as i64 - self.origin).max(0) as usize;
        (samples + self.overhang < self.least_len).then(|| after_origin.div_ceil(self.shift))
    }

    /// The `len` samples from the start of a frame, unless they reach past an end of the signal.
    pub fn inside<'a>(&self, signal: &'a [f32], frame: usize, len: usize) -> Option<&'a [f32]> {
        signal.get(usize::try_from(self.start(frame)).ok()?..)?.get(..len)
    }

    /// Fills `row` with the samples from the start of a frame, wherever it lies.
    pub fn copy_frame(&self, signal: &[f32], frame: usize, row: &mut [f32]) {
        let (start, len) = (self.start(frame), self.padded_len(signal.len()) as i64);
        copy_padded(signal, start, row);
        // Beyond either end the signal runs backwards, then forwards again, and so on.
        let (period, turn) = match self.edges {
            Edges::Snip | Edges::Zero => return,
            Edges::Mirror => (2 * len, 2 * len - 1),
            Edges::Reflect | Edges::Same => (2 * len - 2, 2 * len - 2),
        };
        let end = start + row.len() as i64;
        for index in (start..end.min(0)).chain(start.max(len)..end) {
            let mut source = if index < 0 { turn - period - index } else { turn - index };
            if !(0..len).contains(&source) {
                let phase = index.rem_euclid(period);
                source = phase.min(turn - phase);
            }
            row[(index - start) as usize] = signal.get(source as usize).copied().unwrap_or(0.0);
        }
    }

    /// The same from `frame` on, for a signal that has lost its first `dropped` samples.
    pub fn resumed(&self, frame: usize, dropped: u64) -> Self {
        Self { origin: self.start(frame) - dropped as i64, ..*self }
    }

    /// The frames that see nothing beyond the first `len` samples, not even in the mirror of the signal's start.
    pub fn whole_frames(&self, len: u64, window: usize) -> u64 {
        match u64::try_from(len as i64 - self.origin - window as i64) {
            Ok(after_first) if len as i64 > -self.origin => after_first / self.shift as u64 + 1,
            _ => 0,
        }
    }

    pub fn start(&self, frame: usize) -> i64 {
        self.origin + frame as i64 * self.shift as i64
    }
}
