//! A front end that takes its audio piece by piece.

use super::{FrontEnd, SCRATCH, framing, taper};
use crate::error::refuse;
use crate::simd::dispatch;
use crate::{Finish, Result, Scope};

/// Gives each frame as soon as its samples have come, with the bits that [`FrontEnd::compute`] gives for all the audio.
/// It keeps about a window of samples.
#[derive(Clone, Debug)]
pub struct OnlineFrontEnd {
    front_end: FrontEnd,
    /// The end of the signal so far, after any pre-emphasis of the whole.
    kept: Vec<f32>,
    /// The samples that came before those.
    dropped: u64,
    /// The last sample as it came.
    last: Option<f32>,
    /// The frames that have been given, counted before any are stacked.
    given: u64,
}

impl OnlineFrontEnd {
    /// Refuses options under which a frame depends on the whole utterance.
    pub fn new(front_end: FrontEnd) -> Result<Self> {
        let settings = &front_end.settings;
        let needing_all = [
            ("finish = \"none\"", settings.finish != Finish::None),
            ("pad_seconds = 0", settings.pad_seconds > 0.0),
            ("pad_frames = 0", settings.pad_frames > 0),
            ("dither = 0", front_end.is_random()),
        ];
        let keys: Vec<_> = needing_all.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| *key).collect();
        if !keys.is_empty() {
            refuse!(
                "features of the preset \"{}\" with these keys need the whole utterance, and cannot take it piece by \
                 piece; that needs {}, which gives other values",
                settings.preset.name(),
                keys.join(" and ")
            );
        }
        Ok(Self { front_end, kept: Vec::new(), dropped: 0, last: None, given: 0 })
    }

    /// The values in a frame of features.
    pub fn dim(&self) -> usize {
        self.front_end.dim()
    }

    /// Takes the next samples, and gives the frames that no later sample can change.
    pub fn push(&mut self, samples: &[f32]) -> Vec<f32> {
        self.append(samples);
        let (FrontEnd { settings, framing, .. }, len) = (&self.front_end, self.len());
        let whole = framing.whole_frames(len, settings.window_samples);
        let frames = self.give(whole.min(framing::count(settings, len).unwrap_or(0)));

        // The last frames may reflect as many samples as an FFT has.
        let FrontEnd { settings, framing, .. } = &self.front_end;
        let needed = framing.start(self.given as usize).min(len as i64 - settings.fft_size as i64 - 1);
        let unneeded = (needed.max(0) as u64).saturating_sub(self.dropped);
        self.kept.drain(..unneeded as usize);
        self.dropped += unneeded;
        frames
    }

    /// Ends the audio, and gives the frames that are left. It is an error if all of it is too short for a frame.
    pub fn finish(mut self) -> Result<Vec<f32>> {
        let frames = framing::count(&self.front_end.settings, self.len())?;
        Ok(self.give(frames))
    }

    fn len(&self) -> u64 {
        self.dropped + self.kept.len() as u64
    }

    fn append(&mut self, samples: &[f32]) {
        let preemphasis = self.front_end.settings.preemphasis_in(Scope::Signal);
        if preemphasis == 0.0 {
            return self.kept.extend_from_slice(samples);
        }
        let mut signal = [self.last.as_slice(), samples].concat();
        dispatch!(self.front_end.instructions, simd => taper::preemphasize(simd, preemphasis, &mut signal));
        self.kept.extend_from_slice(&signal[signal.len() - samples.len()..]);
        self.last = samples.last().copied().or(self.last);
    }

    /// Computes the frames before `end` that fill a stack and have not been given.
    fn give(&mut self, end: u64) -> Vec<f32> {
        let front_end = &self.front_end;
        let count = end.saturating_sub(self.given) as usize / front_end.settings.stack;
        let mut out = vec![0.0; count * front_end.dim()];
        let framing = front_end.framing.resumed(self.given as usize, self.dropped);
        SCRATCH.with_borrow_mut(|scratch| {
            dispatch!(front_end.instructions, simd => {
                front_end.compute_frames(simd, (&framing, &self.kept), 0, scratch, &mut out)
            })
        });
        self.given += (count * front_end.settings.stack) as u64;
        out
    }
}
