//! A clip whose headers have been read, so that any stretch of it can be fetched and decoded.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use framefeed_audio::{AudioInput, Channel, Codec, audible_mean};
use framefeed_core::{Error, ErrorKind, Result, limits};
use framefeed_io::files::FileVersions;
use framefeed_io::{Cached, Io};

use super::clip::Clip;
use super::file::{FileInput, MOST_FETCHED, OpenRecording};
use super::header::AudioShape;
use super::reach::Need;
use super::route::Route;
use super::shared_file::SharedFile;

/// The values of composite audio that are read at once. A manifest's numbers alone can ask for them, as padding.
const MAX_MADE_VALUES: u64 = 1 << 27;

/// Refuses more samples in so many channels than can be made at once.
pub(super) fn check_made(samples: u64, channels: usize) -> Result<()> {
    limits::check(
        "the number of samples in all the channels",
        samples.saturating_mul(channels as u64),
        MAX_MADE_VALUES,
    )
}

/// What all the clips of one reader share.
pub(super) struct Access {
    pub(super) io: Io,
    pub(super) versions: FileVersions,
    requires_files: bool,
    /// A running mean of the bytes of the segments that were fetched, to budget for those that are still to come.
    usual_extent: AtomicU64,
    /// It keeps apart what readers remember, since they may see other versions of a file, or give it other forms.
    number: u64,
}

impl Access {
    pub(super) fn new(io: &Io, requires_files: bool) -> Self {
        static READERS: AtomicU64 = AtomicU64::new(0);
        Self {
            io: io.clone(),
            versions: FileVersions::default(),
            requires_files,
            usual_extent: AtomicU64::new(1 << 20),
            number: READERS.fetch_add(1, Ordering::Relaxed),
        }
    }

    pub(super) fn usual_extent(&self) -> u64 {
        self.usual_extent.load(Ordering::Relaxed)
    }

    /// What `work` finds out about some samples of a long clip. It is kept in the memory cache, under `what`.
    pub(super) fn remembered<T: Send + Sync + 'static>(
        &self,
        what: &str,
        (clip, samples): (&OpenClip, &Range<u64>),
        work: impl FnOnce() -> Result<Vec<T>>,
    ) -> Result<Arc<Findings<T>>> {
        let key = (self.number, what, format!("{:?}", (&clip.clip, clip.route.shape)), samples);
        self.io.memory().get(&key, || work().map(Findings))
    }

    /// Names the clip's file. The fault costs only this clip, unless a file that must be there cannot be read.
    pub(super) fn fault_of(&self, clip: &Clip, error: Error) -> Error {
        let error = in_file_of(clip, error);
        // The parts of a composite have judged the faults of their own files.
        let stops = error.kind() == ErrorKind::Io
            && (clip.composite.is_some() || self.requires_files || clip.path.is_file());
        if stops { error } else { error.skippable() }
    }
}

/// Names the clip's file, if it has one.
pub(super) fn in_file_of(clip: &Clip, error: Error) -> Error {
    if clip.path.as_os_str().is_empty() { error } else { error.in_file(&clip.path) }
}

pub(super) struct Findings<T>(pub(super) Vec<T>);

impl<T: Send + Sync + 'static> Cached for Findings<T> {
    fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.0[..])
    }
}

/// Audio that is made of other clips. It takes the place of a file at the start of a route.
pub(super) trait MadeAudio: Send + Sync {
    fn shape(&self) -> AudioShape;

    /// Tells that its clip is only these samples of it.
    fn confine(&mut self, _samples: Range<u64>) {}

    /// Tells that only this channel will be heard. It may drop the others.
    fn pick(&mut self, _channel: usize) {}

    /// Gets from a store what a [`read`](Self::read) of these samples will want.
    fn fetch(&self, _access: &Access, _wanted: Range<u64>) -> Result<()> {
        Ok(())
    }

    /// Some samples of all its channels; with a `track`, only what that one adds to them.
    fn read(&self, access: &Access, wanted: Range<u64>, track: Option<usize>) -> Result<Vec<f32>>;
}

/// Where the samples at the start of a route come from.
pub(super) enum Origin {
    /// Only its header was asked for.
    Unopened,
    File(Arc<OpenRecording>, FileInput),
    /// A file that is opened again to be read.
    ClosedFile(Arc<OpenRecording>),
    /// A file that other streams may read too. What a store has of it has been fetched.
    Shared(Arc<SharedFile>),
    Made(Box<dyn MadeAudio>),
}

pub(super) struct OpenClip {
    pub(super) clip: Clip,
    pub(super) origin: Origin,
    pub(super) route: Route,
    /// The clip's samples at the end of the route.
    pub(super) range: Range<u64>,
}

impl OpenClip {
    pub(super) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub(super) fn shape(&self) -> AudioShape {
        AudioShape { len: self.len(), ..self.route.shape }
    }

    /// Gives its file back to the system, since a mixture can have more tracks than a process may have open files.
    pub(super) fn closed(self) -> Self {
        match self.origin {
            Origin::File(recording, input) if input.is_on_disk => {
                Self { origin: Origin::ClosedFile(recording), ..self }
            }
            _ => self,
        }
    }

    /// Lets other streams read its file, if it has one open.
    pub(super) fn share_file(&mut self) -> Option<Arc<SharedFile>> {
        self.origin = match std::mem::replace(&mut self.origin, Origin::Unopened) {
            Origin::File(recording, input) => {
                Origin::Shared(SharedFile::new(recording, input, self.route.decoded_channel()))
            }
            other => other,
        };
        if let Origin::Shared(file) = &self.origin { Some(file.clone()) } else { None }
    }

    /// Tells a shared file what a [`read`](Self::read) of these samples will decode.
    pub(super) fn announce(&self, access: &Access, wanted: Range<u64>) {
        if let Origin::Shared(file) = &self.origin
            && let Ok(decoded) = self.route.decoded_for(self.in_route(wanted), &access.io)
        {
            file.announce(decoded, self.route.decoded_channel());
        }
    }

    /// As [`MadeAudio::confine`].
    pub(super) fn confine(&mut self, samples: Range<u64>) {
        let samples = self.route.without_margins(self.in_route(samples));
        if let Origin::Made(made) = &mut self.origin {
            made.confine(samples);
        }
    }

    /// Reads, in one request for each file, all the bytes in a store that decoding these samples will want.
    pub(super) fn fetch(&self, access: &Access, wanted: Range<u64>) -> Result<()> {
        let (wanted, io) = (self.in_route(wanted), &access.io);
        let fetch = || match &self.origin {
            _ if wanted.is_empty() => Ok(()),
            Origin::File(recording, input) if input.keeps_reads => {
                let extent = recording.0.extent(input, self.route.decoded_for(wanted.clone(), io)?)?;
                let len = extent.end - extent.start;
                if len <= MOST_FETCHED {
                    input.read(extent)?;
                    access
                        .usual_extent
                        .store((7 * access.usual_extent() + len).div_ceil(8), Ordering::Relaxed);
                }
                Ok(())
            }
            Origin::Made(made) => made.fetch(access, self.route.decoded_for(wanted.clone(), io)?),
            _ => Ok(()),
        };
        fetch().map_err(|error| access.fault_of(&self.clip, error))
    }

    /// The samples `wanted`, counted from its first. A `track` must be one of [its own](Clip::num_tracks).
    pub(super) fn read(&self, access: &Access, wanted: Range<u64>, track: Option<usize>) -> Result<Vec<f32>> {
        self.read_inspecting(access, wanted, track, |_| {})
    }

    /// As [`read`](Self::read). `inspect` sees the samples at the start of the route.
    pub(super) fn read_inspecting(
        &self,
        access: &Access,
        wanted: Range<u64>,
        track: Option<usize>,
        inspect: impl FnOnce(&[f32]),
    ) -> Result<Vec<f32>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let decode = |range: Range<u64>, channel| match &self.origin {
            Origin::Unopened => unreachable!("a clip is opened for its samples before it is read"),
            Origin::File(recording, input) => recording.0.read_audibly(input, range, channel),
            Origin::ClosedFile(recording) => {
                let (input, _) = self.clip.reach(&access.io, Need::Stretch, &access.versions)?;
                recording.0.read_audibly(&input, range, channel)
            }
            Origin::Shared(file) => file.read(range, channel),
            Origin::Made(made) => {
                check_made(range.end - range.start, made.shape().channels)?;
                Ok(selected(made.read(access, range, track)?, made.shape().channels, channel))
            }
        };
        let read = self.route.read(self.in_route(wanted), &access.io, |range, channel| {
            decode(range, channel).inspect(|samples| inspect(samples))
        });
        read.map_err(|error| access.fault_of(&self.clip, error))
    }

    /// As [`read`](Self::read), if the samples are just those of a file. Only integers are sure to be finite.
    pub(super) fn read_into(
        &self,
        access: &Access,
        wanted: Range<u64>,
        out: &mut [f32],
    ) -> Option<Result<()>> {
        let Origin::File(recording, input) = &self.origin else { return None };
        let holds_integers = matches!(recording.0.info().codec, Codec::Flac(_) | Codec::Pcm(_));
        let range = self.route.untouched(self.in_route(wanted)).filter(|_| holds_integers)?;
        let read = recording.0.read_audibly_into(input, range, self.route.decoded_channel(), out);
        Some(read.map_err(|error| access.fault_of(&self.clip, error)))
    }

    fn in_route(&self, own: Range<u64>) -> Range<u64> {
        self.range.start + own.start..self.range.start + own.end
    }
}

pub(super) fn selected(samples: Vec<f32>, channels: usize, channel: Channel) -> Vec<f32> {
    match channel {
        Channel::One(index) if channels > 1 => channel_of(&samples, channels, index),
        Channel::Mix if channels > 1 => audible_mean(&samples, channels),
        _ => samples,
    }
}

/// One channel of interleaved samples.
pub(super) fn channel_of(samples: &[f32], channels: usize, index: usize) -> Vec<f32> {
    samples.iter().skip(index).step_by(channels).copied().collect()
}

/// Writes `own` into one channel of interleaved samples.
pub(super) fn set_channel(samples: &mut [f32], channels: usize, index: usize, own: &[f32]) {
    samples.iter_mut().skip(index).step_by(channels).zip(own).for_each(|(out, &sample)| *out = sample);
}

/// The part of `wanted` that lies within `bounds`. It may be empty.
pub(super) fn within(wanted: &Range<u64>, bounds: &Range<u64>) -> Range<u64> {
    wanted.start.clamp(bounds.start, bounds.end)..wanted.end.clamp(bounds.start, bounds.end)
}

/// The samples `wanted`, of which only those within `bounds` are read. The others are silent.
pub(super) fn read_within(
    wanted: Range<u64>,
    bounds: &Range<u64>,
    channels: usize,
    read: impl FnOnce(Range<u64>) -> Result<Vec<f32>>,
) -> Result<Vec<f32>> {
    let (heard, mut samples) = (within(&wanted, bounds), Vec::new());
    if !heard.is_empty() {
        let before = (heard.start - wanted.start) as usize * channels;
        samples = read(heard)?;
        samples.splice(..0, std::iter::repeat_n(0.0, before));
    }
    samples.resize((wanted.end - wanted.start) as usize * channels, 0.0);
    Ok(samples)
}
