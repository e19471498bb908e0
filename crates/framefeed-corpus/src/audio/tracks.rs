//! The one mixer, for the tracks of an example's field and for those of a mixture. Of each clip, only the part that
//! is heard is decoded, unless a level depends on all of it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result};

use super::clip::{Clip, MixedTrack};
use super::header::AudioShape;
use super::meter::Meter;
use super::open_clip::{Access, MadeAudio, OpenClip, within};
use super::shared_file::SharedFile;
use super::span::{SLACK_SECONDS, nearest_sample};

/// The samples of its clip that a track is, and the sample of the sum at which it starts. `len` is the clip's length.
fn place(track: &MixedTrack<&Clip>, len: u64, rate: u32) -> (Range<u64>, u64) {
    if (track.start, track.seconds, track.offset) == (0.0, f64::INFINITY, 0.0) {
        return (0..len, 0);
    }
    let [start, most, offset] =
        [track.start, track.seconds, track.offset].map(|seconds| nearest_sample(seconds, rate) as u64);
    (start.min(len)..start.saturating_add(most).min(len), offset.min(1 << 62))
}

/// The samples that some tracks make, given the length of each one's clip.
pub(super) fn length<'a>(
    tracks: impl Iterator<Item = MixedTrack<&'a Clip>>,
    rate: u32,
    mut length_of: impl FnMut(&MixedTrack<&'a Clip>) -> Result<u64>,
) -> Result<u64> {
    tracks.filter(|track| !track.is_muted).try_fold(0, |end: u64, track| {
        let (own, offset) = place(&track, length_of(&track)?, rate);
        Ok(end.max(offset + (own.end - own.start)))
    })
}

struct OpenTrack {
    clip: OpenClip,
    /// Its range is the samples of the clip that the track is.
    meter: Meter,
    /// The sample of the sum at which it starts.
    offset: u64,
    gain: f32,
    snr_db: Option<f64>,
    is_muted: bool,
    /// The numbers under which it, or each of its own tracks, is heard alone.
    numbers: Range<usize>,
}

impl OpenTrack {
    fn end(&self) -> u64 {
        self.offset + (self.meter.range.end - self.meter.range.start)
    }

    /// The samples of its clip that are heard in some of the sum.
    fn heard_in(&self, wanted: &Range<u64>) -> Range<u64> {
        let heard = within(wanted, &(self.offset..if self.is_muted { self.offset } else { self.end() }));
        let in_clip = |sample: u64| self.meter.range.start + (sample - self.offset);
        in_clip(heard.start)..in_clip(heard.end)
    }

    /// The mean square over its own samples and channels.
    fn power(&self, access: &Access, wanted: &Range<u64>) -> Result<f64> {
        let read = |range| self.clip.read(access, range, None);
        let powers = self.meter.powers(access, ("power", &self.clip), &self.heard_in(wanted), read)?;
        Ok(f64::from(self.gain).powi(2) * powers.iter().sum::<f64>() / powers.len() as f64)
    }
}

/// Whose tracks a [`Mixer`] adds up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TracksOf {
    /// Each can be heard alone, be it a mixture or not.
    Mixture,
    /// They are the parts of an example. To hear a track alone is to hear that track of each part.
    Example,
}

/// The sum of some tracks, not yet decoded.
pub(super) struct Mixer {
    tracks: Vec<OpenTrack>,
    owner: TracksOf,
    /// The track that levels count from.
    reference: usize,
    shape: AudioShape,
    /// Where the last track ends.
    end: u64,
}

impl Mixer {
    /// `open` must give every clip the same rate.
    pub(super) fn open<'a>(
        tracks: impl ExactSizeIterator<Item = MixedTrack<&'a Clip>> + Clone,
        owner: TracksOf,
        mut open: impl FnMut(&MixedTrack<&'a Clip>) -> Result<OpenClip>,
    ) -> Result<Self> {
        let first_that = |is: fn(&MixedTrack<&Clip>) -> bool| tracks.clone().position(|track| is(&track));
        let reference = first_that(|track| track.is_reference)
            .or_else(|| first_that(|track| track.snr_db.is_none() && !track.clip.is_silence()))
            .or_else(|| first_that(|track| !track.clip.is_silence()))
            .unwrap_or(0);
        // As in Lhotse, a reference that comes first keeps its level whatever it says.
        let unscaled = first_that(|track| !track.is_muted).filter(|&first| first == reference);

        let (count, mut heard) = (tracks.len(), 0);
        // Files are opened again for decoding, unless they are few. Mixtures can hold mixtures, and so multiply.
        let most_open = if owner == TracksOf::Example { 4 } else { 1 };
        let mut opened = Vec::with_capacity(count);
        for (number, track) in tracks.enumerate() {
            let clip = if count > most_open { open(&track)?.closed() } else { open(&track)? };
            let AudioShape { rate, channels, len } = clip.shape();
            let (own, offset) = place(&track, len, rate);
            let numbers = match owner {
                TracksOf::Mixture => heard..heard + usize::from(track.is_heard()),
                TracksOf::Example => 0..track.clip.num_tracks(),
            };
            heard = numbers.end;
            let MixedTrack { gain, snr_db, is_muted, .. } = track;
            let snr_db = snr_db.filter(|_| unscaled != Some(number));
            let meter = Meter::new(own, channels);
            opened.push(OpenTrack { clip, meter, offset, gain, snr_db, is_muted, numbers });
        }
        let shape = shape_of_sum(&opened)?;
        Ok(Self { tracks: opened, owner, reference, shape, end: shape.len })
    }

    /// Makes the sum exactly so long.
    pub(super) fn lasting(self, len: u64) -> Self {
        Self { shape: AudioShape { len, ..self.shape }, ..self }
    }

    /// Its only track's clip and the samples of that, if it has just one.
    pub(super) fn only_track(&self) -> Option<(&OpenClip, Range<u64>)> {
        if let [only] = &self.tracks[..] { Some((&only.clip, only.meter.range.clone())) } else { None }
    }

    /// As [`only_track`](Self::only_track), if the sum is that track as it stands.
    pub(super) fn unmixed_track(&self) -> Option<(&OpenClip, Range<u64>)> {
        let is_unchanged = |track: &OpenTrack| {
            (track.offset, track.end(), track.gain, track.snr_db) == (0, self.shape.len, 1.0, None)
        };
        self.only_track().filter(|_| self.tracks.iter().all(is_unchanged))
    }

    /// Lets other streams read its file, if it has just one.
    pub(super) fn share_file(&mut self) -> Option<Arc<SharedFile>> {
        if let [only] = &mut self.tracks[..] { only.clip.share_file() } else { None }
    }

    /// Tells a shared file that these samples of the sum will be read.
    pub(super) fn announce(&self, access: &Access, wanted: &Range<u64>) {
        self.tracks.iter().for_each(|track| track.clip.announce(access, track.heard_in(wanted)));
    }

    fn is_leveled(track: &OpenTrack, wanted: &Range<u64>) -> bool {
        track.snr_db.is_some() && !track.heard_in(wanted).is_empty()
    }

    /// As in Lhotse, a track keeps its own level if it or the reference is silent.
    fn gain(&self, access: &Access, track: &OpenTrack, wanted: &Range<u64>) -> Result<f32> {
        let Some(snr_db) = track.snr_db else { return Ok(track.gain) };
        let ratio = self.tracks[self.reference].power(access, wanted)? / track.power(access, wanted)?;
        let gain = if ratio.is_normal() { (ratio * 10_f64.powf(-snr_db / 10.0)).sqrt() } else { 1.0 };
        // For the faintest track that an `f32` holds, the gain does not fit one.
        Ok(((gain * f64::from(track.gain)) as f32).clamp(f32::MIN, f32::MAX))
    }

    fn sum(&self, access: &Access, wanted: &Range<u64>, alone: Option<usize>) -> Result<Vec<f32>> {
        // The reference is measured before it is read, so that it is decoded once.
        if self.tracks.iter().any(|track| Self::is_leveled(track, wanted)) {
            self.tracks[self.reference].power(access, wanted)?;
        }
        let (channels, mut sum) = (self.shape.channels, Vec::new());
        let size = (wanted.end - wanted.start) as usize * channels;
        for track in &self.tracks {
            let heard = track.heard_in(wanted);
            if heard.is_empty() || alone.is_some_and(|number| !track.numbers.contains(&number)) {
                continue;
            }
            let gain = self.gain(access, track, wanted)?;
            let own_track = alone.filter(|_| self.owner == TracksOf::Example);
            match track.meter.samples(heard, |range| track.clip.read(access, range, own_track))? {
                // One whole track, which is the usual case, needs no second buffer.
                Cow::Owned(samples) if sum.is_empty() && samples.len() == size && gain == 1.0 => {
                    sum = samples
                }
                samples => {
                    let start = track.offset.saturating_sub(wanted.start) as usize * channels;
                    sum.reserve_exact(size - sum.len());
                    sum.resize(sum.len().max(start), 0.0);
                    add(&mut sum, start, channels, &samples, track.clip.shape().channels, gain);
                }
            }
        }
        sum.resize(size, 0.0);
        Ok(sum)
    }
}

/// Adds to `sum` from `start` on, and lengthens it as far as needed. One channel is heard in all those of the sum.
fn add(sum: &mut Vec<f32>, start: usize, channels: usize, samples: &[f32], own_channels: usize, gain: f32) {
    if own_channels == channels {
        let (over, after) = samples.split_at(samples.len().min(sum.len() - start));
        sum[start..].iter_mut().zip(over).for_each(|(sum, sample)| *sum += gain * sample);
        sum.extend(after.iter().map(|sample| gain * sample));
    } else {
        sum.resize(sum.len().max(start + samples.len() * channels), 0.0);
        for (row, sample) in sum[start..].chunks_mut(channels).zip(samples) {
            row.iter_mut().for_each(|sum| *sum += gain * sample);
        }
    }
}

fn shape_of_sum(tracks: &[OpenTrack]) -> Result<AudioShape> {
    let heard = || tracks.iter().filter(|track| !track.is_muted);
    let shapes = || heard().map(|track| track.clip.shape());
    let widest = shapes().max_by_key(|shape| shape.channels);
    let widest = widest.ok_or_else(|| Error::new(ErrorKind::Empty, "the mixture has no tracks"))?;
    if let Some(other) = shapes().find(|shape| ![1, widest.channels].contains(&shape.channels)) {
        let message =
            format!("tracks of {} and {} channels cannot be mixed", other.channels, widest.channels);
        return Err(Error::new(ErrorKind::Dimension, message));
    }
    Ok(AudioShape { len: heard().map(OpenTrack::end).max().unwrap_or(0), ..widest })
}

impl MadeAudio for Mixer {
    fn shape(&self) -> AudioShape {
        self.shape
    }

    fn fetch(&self, access: &Access, wanted: Range<u64>) -> Result<()> {
        let has_levels = self.tracks.iter().any(|track| Self::is_leveled(track, &wanted));
        self.tracks.iter().enumerate().try_for_each(|(number, track)| {
            let heard = track.heard_in(&wanted);
            let is_measured = Self::is_leveled(track, &wanted) || (has_levels && number == self.reference);
            let is_read_whole = is_measured && track.meter.holds_for(&heard);
            track.clip.fetch(access, if is_read_whole { track.meter.range.clone() } else { heard })
        })
    }

    fn read(&self, access: &Access, wanted: Range<u64>, track: Option<usize>) -> Result<Vec<f32>> {
        let (mut sum, channels) = (self.sum(access, &wanted, track)?, self.shape.channels);
        // Lhotse mirrors the end of a sum that rounding has left a little short.
        let lacking = self.shape.len.saturating_sub(self.end);
        let is_little = lacking < self.end && (lacking as f64) < SLACK_SECONDS * f64::from(self.shape.rate);
        if wanted.end > self.end && is_little {
            let mirrored = 2 * self.end - 1 - wanted.end..2 * self.end - 1 - wanted.start.max(self.end);
            let mirrored = self.sum(access, &mirrored, track)?;
            sum.rchunks_mut(channels)
                .zip(mirrored.chunks(channels))
                .for_each(|(row, own)| row.copy_from_slice(own));
        }
        Ok(sum)
    }
}

/// So many zeros.
pub(super) struct Silence(pub(super) AudioShape);

impl MadeAudio for Silence {
    fn shape(&self) -> AudioShape {
        self.0
    }

    fn read(&self, _: &Access, wanted: Range<u64>, _: Option<usize>) -> Result<Vec<f32>> {
        Ok(vec![0.0; (wanted.end - wanted.start) as usize * self.0.channels])
    }
}
