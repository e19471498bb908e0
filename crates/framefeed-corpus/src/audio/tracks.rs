//! Renders the tracks of one field as one waveform. Of each clip, only the part that is heard is decoded.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{DenseSamples, RawSamples, Result, Track, limits};

use super::clip::Clip;
use super::clip_reader::{ClipReader, OpenClip};

/// Where a track lies, in samples.
struct Placed {
    /// Its first sample in its clip.
    start: u64,
    /// Its samples in the example.
    heard: Range<u64>,
}

impl Placed {
    /// `len` is the length of the track's clip.
    fn new(track: &Track<'_, Clip>, len: u32, rate: u32) -> Self {
        let [start, most, offset] = [track.start, track.seconds, track.offset]
            .map(|seconds| (seconds * f64::from(rate)).round() as u64);
        Self { start, heard: offset..offset.saturating_add(most.min(u64::from(len).saturating_sub(start))) }
    }
}

/// The samples that some tracks make, given the length of each one's clip.
pub(crate) fn length(
    tracks: &[&Track<'_, Clip>],
    rate: u32,
    mut length_of: impl FnMut(&Clip) -> Result<u32>,
) -> Result<u32> {
    let mut ends = tracks.iter().map(|track| Ok(Placed::new(track, length_of(&track.clip)?, rate).heard.end));
    limits::sequence_length(ends.try_fold(0, |last, end: Result<u64>| end.map(|end| end.max(last)))?)
}

/// The sum of some tracks, not yet decoded. Every error is [skippable](framefeed_core::Error::skippable), unless
/// a file that is there cannot be read.
pub(crate) fn open(reader: &Arc<ClipReader>, tracks: &[&Track<'_, Clip>]) -> Result<RawSamples> {
    let open = |track: &&Track<'_, Clip>| {
        let clip = reader.open(track.clip.clone())?;
        Ok((Placed::new(track, clip.len(), reader.rate()), track.gain, clip))
    };
    let opened: Vec<(Placed, f32, OpenClip)> = tracks.iter().map(open).collect::<Result<_>>()?;
    let len = limits::sequence_length(opened.iter().map(|(placed, ..)| placed.heard.end).max().unwrap_or(0))?;
    let (reader, channels) = (reader.clone(), reader.channels());
    let first = match &opened[..] {
        [(placed, _, clip)] => clip.first() + placed.start,
        _ => 0,
    };
    let start = first as f64 / f64::from(reader.rate());
    let audio = RawSamples::audio(len, move |wanted| {
        let (wanted, mut sum) = (u64::from(wanted.start)..u64::from(wanted.end), Vec::new());
        let size = (wanted.end - wanted.start) as usize * channels;
        for (Placed { start, heard }, gain, clip) in &opened {
            let [first, end] = [heard.start.max(wanted.start), heard.end.min(wanted.end)];
            if first >= end {
                continue;
            }
            let samples =
                reader.decode(clip, start + first - heard.start..start + end - heard.start, |_| {})?;
            // One whole track, which is the usual case, needs no second buffer.
            if sum.is_empty() && samples.len() == size && *gain == 1.0 {
                sum = samples;
                continue;
            }
            sum.resize(size, 0.0);
            let within = &mut sum[(first - wanted.start) as usize * channels..];
            within.iter_mut().zip(samples).for_each(|(sum, sample)| *sum += gain * sample);
        }
        sum.resize(size, 0.0);
        DenseSamples::from_f32(sum, channels)
    });
    Ok(audio.starting_at(start))
}
