//! A recording whose channels lie in several files, or are only some of a file's.

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Result};

use super::header::AudioShape;
use super::open_clip::{Access, MadeAudio, OpenClip, channel_of, in_file_of, set_channel, within};
use super::span::SLACK_SECONDS;

pub(super) struct Stack {
    /// Each clip, with the channels that are taken of it.
    parts: Vec<(OpenClip, Vec<usize>)>,
    shape: AudioShape,
}

impl Stack {
    /// The clips must have one rate. Of one that comes without channels, all are taken.
    pub(super) fn new(mut parts: Vec<(OpenClip, Vec<usize>)>) -> Result<Self> {
        for (clip, taken) in &mut parts {
            let channels = clip.shape().channels;
            if let Some(index) = taken.iter().find(|&&index| index >= channels) {
                let message =
                    format!("channel {index}, counted from 0, was asked for, but the audio has {channels}");
                return Err(in_file_of(&clip.clip, Error::new(ErrorKind::Dimension, message)));
            }
            taken.extend(if taken.is_empty() { 0..channels } else { 0..0 });
        }
        let longest = parts.iter().map(|(clip, _)| clip.shape()).max_by_key(|shape| shape.len);
        let longest = longest.ok_or_else(|| Error::new(ErrorKind::Empty, "the recording has no files"))?;
        let channels = parts.iter().map(|(_, taken)| taken.len()).sum();
        Ok(Self { parts, shape: AudioShape { channels, ..longest } })
    }

    /// As in Lhotse, a file that ends a little before the others is padded.
    fn heard_of(&self, clip: &OpenClip, wanted: &Range<u64>) -> Result<Range<u64>> {
        let seconds = |len: u64| len as f64 / f64::from(self.shape.rate);
        if seconds(wanted.end.saturating_sub(clip.len())) > SLACK_SECONDS {
            let [own, longest] = [clip.len(), self.shape.len].map(seconds);
            let message =
                format!("this channel lasts {own:.3} s, but another of the recording {longest:.3} s");
            return Err(in_file_of(&clip.clip, Error::new(ErrorKind::LengthMismatch, message)));
        }
        Ok(within(wanted, &(0..clip.len())))
    }
}

impl MadeAudio for Stack {
    fn shape(&self) -> AudioShape {
        self.shape
    }

    fn confine(&mut self, samples: Range<u64>) {
        self.parts.iter_mut().for_each(|(clip, _)| clip.confine(within(&samples, &(0..clip.len()))));
    }

    fn pick(&mut self, channel: usize) {
        let mut numbers = 0..;
        self.parts.retain_mut(|(_, taken)| {
            taken.retain(|_| numbers.next() == Some(channel));
            !taken.is_empty()
        });
        self.shape.channels = 1;
    }

    fn fetch(&self, access: &Access, wanted: Range<u64>) -> Result<()> {
        self.parts.iter().try_for_each(|(clip, _)| clip.fetch(access, self.heard_of(clip, &wanted)?))
    }

    fn read(&self, access: &Access, wanted: Range<u64>, _: Option<usize>) -> Result<Vec<f32>> {
        let channels = self.shape.channels;
        let (mut all, mut places) = (vec![0.0; (wanted.end - wanted.start) as usize * channels], 0..);
        for (clip, taken) in &self.parts {
            let samples = clip.read(access, self.heard_of(clip, &wanted)?, None)?;
            for (&index, place) in taken.iter().zip(&mut places) {
                set_channel(&mut all, channels, place, &channel_of(&samples, clip.shape().channels, index));
            }
        }
        Ok(all)
    }
}
