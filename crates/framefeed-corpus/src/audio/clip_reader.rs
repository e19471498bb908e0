//! Reads clips as the waveforms of one stream. It holds nothing for each, so there can be millions.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use framefeed_core::{Bytes, Error, ErrorKind, Rate, Result, StreamInfo, limits};
use framefeed_io::Hints;
use framefeed_io::files::FileVersions;

use super::clip::Clip;
use super::file::{FileInput, MOST_FETCHED, OpenRecording};
use super::header::HeaderFacts;
use super::options::{AudioOptions, mixed_rates};
use super::reach::Need;
use super::route::Route;
use super::span::ClipSpan;
use framefeed_audio::{AudioInfo, AudioInput, Levels, Recording};

/// Gives [`Clip`]s one rate and one number of channels.
pub struct ClipReader {
    options: AudioOptions,
    rate: u32,
    channels: usize,
    /// Lengths that are declared in samples are planned at this rate, which is the first file's.
    first_rate: u32,
    versions: FileVersions,
    /// A running mean of the bytes of the segments that were fetched, to budget for those that are still to come.
    usual_extent: AtomicU64,
}

/// What decoding a clip shows.
pub struct Inspection {
    /// The facts of its file.
    pub file: AudioInfo,
    /// How loud it is in that file, and its true number of samples. `None` if it cannot be decoded.
    pub decoded: Option<(Levels, u32)>,
}

/// A clip whose header has been read.
pub(super) struct OpenClip {
    clip: Clip,
    recording: Arc<OpenRecording>,
    input: FileInput,
    route: Route,
    /// The clip's samples at the end of the route.
    range: Range<u64>,
}

impl OpenClip {
    /// Its first sample in its recording.
    pub(super) fn first(&self) -> u64 {
        self.range.start
    }

    pub(super) fn len(&self) -> u32 {
        (self.range.end - self.range.start) as u32
    }
}

impl std::fmt::Debug for ClipReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { options, rate, channels, first_rate, .. } = self;
        let form = (
            options.rate,
            options.upsample,
            options.downsample,
            options.resampler,
            options.channel,
            options.default_channel,
        );
        f.debug_tuple("ClipReader").field(&form).field(rate).field(channels).field(first_rate).finish()
    }
}

impl ClipReader {
    /// For a stream that starts with `first`, whose header gives the form that `options` leave open.
    /// Without a rate there, a clip of another is a fatal error.
    pub fn new(first: &Clip, options: &AudioOptions) -> Result<Self> {
        options.check_rate()?;
        let mut reader = Self {
            options: options.clone(),
            rate: 0,
            channels: 0,
            first_rate: 0,
            versions: FileVersions::default(),
            usual_extent: AtomicU64::new(1 << 20),
        };
        reader.trust(first);
        (reader.rate, reader.channels, reader.first_rate) = reader.with_form(first, |stored| {
            let mut route = first.route(stored)?;
            route.select(
                options.channel_for(first.channel_among(route.shape.channels), first.prefers_first_channel),
            )?;
            Ok((options.rate.unwrap_or(route.own_rate), route.shape.channels, first.file_rate_of(stored)))
        })?;
        Ok(reader)
    }

    /// The samples in a second.
    pub fn rate(&self) -> u32 {
        self.rate
    }

    pub(super) fn channels(&self) -> usize {
        self.channels
    }

    /// Takes a clip's file as it is now. A sample of them, while the corpus is opened, helps to tell which files
    /// change later.
    pub fn trust(&self, clip: &Clip) {
        if clip.member.is_none() {
            self.versions.trust(&clip.path);
        }
    }

    /// Whether its rate was asked for. Otherwise all the clips must have it.
    pub fn resamples(&self) -> bool {
        self.options.rate.is_some()
    }

    /// The stream of these waveforms.
    pub fn stream(&self, name: impl Into<String>) -> StreamInfo {
        StreamInfo::dense(name, [self.channels])
            .at_rate(Rate::new(self.rate.into(), 1).expect("a rate is above 0"))
    }

    /// The samples that the manifest promises, if it does. No file is touched. A length that no whole file can have
    /// is a placeholder, and promises nothing.
    pub fn declared_length(&self, clip: &Clip) -> Option<Result<u32>> {
        let seconds = clip.declared?.seconds(self.first_rate);
        let samples = (seconds * f64::from(self.rate)).round();
        let len = match samples >= 1.0 {
            true => limits::sequence_length(samples as u64)
                .map_err(|error| error.note("a duration is in seconds")),
            false => Err(Error::new(ErrorKind::Empty, format!("the duration is {seconds} s"))),
        };
        let is_placeholder =
            len.is_err() && (clip.is_whole_file() || matches!(clip.span, ClipSpan::WholeOrFirst(_)));
        let other_rate = clip.stated_rate().filter(|&rate| rate != self.rate && !self.resamples());
        (!is_placeholder).then(|| other_rate.map_or(len, |other| Err(mixed_rates([self.rate, other]))))
    }

    /// The true number of samples, by the file's header.
    pub fn length(&self, clip: &Clip) -> Result<u32> {
        self.with_form(clip, |stored| {
            self.route(clip, stored).map(|(_, range)| (range.end - range.start) as u32)
        })
    }

    /// The bytes of the clip's audio file, if the stream is all of that file but for its rate.
    pub fn original(&self, clip: &Clip) -> Option<Result<Bytes>> {
        let copy = |recording: &Recording, input: &dyn AudioInput| {
            let (route, range) = self.route(clip, recording.into())?;
            let is_all = range == (0..route.shape.len) && recording.info().channels == self.channels;
            // Without its manifest, a file that ends before its header says would count as damaged.
            let is_sound = || Recording::open_short_wav(input).is_none();
            (is_all && is_sound()).then(|| input.read(0..input.size())).transpose()
        };
        clip.effects.is_empty().then(|| self.with_recording(clip, Need::Clip, copy).transpose())?
    }

    /// Decodes a clip to tell what it is like. It is an error if the clip cannot even be opened.
    pub fn inspect(&self, clip: &Clip) -> Result<Inspection> {
        let (open, mut levels) = (self.open(clip.clone())?, Levels::default());
        let values = self.decode(&open, 0..open.len().into(), |decoded| levels.add(decoded));
        let (info, rate) = (*open.recording.0.info(), clip.file_rate_of((&open.recording.0).into()));
        let len = (info.len * u64::from(rate)).div_ceil(info.rate.into());
        Ok(Inspection {
            file: AudioInfo { rate, len, ..info },
            decoded: values.ok().map(|_| (levels, open.len())),
        })
    }

    /// Asks for the bytes of clips that will soon be opened.
    pub fn read_ahead(self: &Arc<Self>, clips: impl Iterator<Item = Clip>, hints: &mut Hints) {
        for clip in Clip::read_ahead(&self.options.io, clips, hints) {
            let (reader, bytes) = (self.clone(), self.usual_extent.load(Ordering::Relaxed));
            self.options.io.fetch_ahead(bytes, hints, move || reader.open(clip));
        }
    }

    pub(super) fn open(&self, clip: Clip) -> Result<OpenClip> {
        let open = || {
            let need = if self.options.in_stretches { Need::Stretch } else { Need::Clip };
            let (recording, input) = clip.recording(&self.options.io, need, &self.versions)?;
            let (route, range) = self.route(&clip, (&recording.0).into())?;
            if input.keeps_reads {
                self.fetch(&recording.0, &input, route.decoded_for(range.clone(), &self.options.io)?)?;
            }
            Ok((recording, input, route, range))
        };
        let (recording, input, route, range) = open().map_err(|error| self.fault_of(&clip, error))?;
        Ok(OpenClip { clip, recording, input, route, range })
    }

    /// Has `input` read, in one request, all the bytes that the decoder will want of it.
    fn fetch(&self, recording: &Recording, input: &FileInput, samples: Range<u64>) -> Result<()> {
        let extent = recording.extent(input, samples)?;
        let len = extent.end - extent.start;
        if len <= MOST_FETCHED {
            input.read(extent)?;
            let usual = self.usual_extent.load(Ordering::Relaxed);
            self.usual_extent.store((7 * usual + len).div_ceil(8), Ordering::Relaxed);
        }
        Ok(())
    }

    /// The samples `wanted` of a clip, counted from its first.
    pub(super) fn decode(
        &self,
        open: &OpenClip,
        wanted: Range<u64>,
        inspect: impl FnOnce(&[f32]),
    ) -> Result<Vec<f32>> {
        let range = open.range.start + wanted.start..open.range.start + wanted.end;
        let read = open.route.read(range, &self.options.io, |range, channel| {
            open.recording.0.read_audibly(&open.input, range, channel).inspect(|samples| inspect(samples))
        });
        read.map_err(|error| self.fault_of(&open.clip, error))
    }

    /// Names the clip's file. The fault costs only this clip, unless a file that must be there cannot be read.
    fn fault_of(&self, clip: &Clip, error: Error) -> Error {
        let error = error.in_file(&clip.path);
        let stops = error.kind() == ErrorKind::Io && (self.options.requires_files || clip.path.is_file());
        if stops { error } else { error.skippable() }
    }

    fn with_form<T>(&self, clip: &Clip, work: impl FnOnce(HeaderFacts) -> Result<T>) -> Result<T> {
        match clip.member.as_ref().and_then(|member| member.form) {
            Some(known) => work(known).map_err(|error| error.in_file(&clip.path)),
            None => self.with_recording(clip, Need::Header, |recording, _| work(recording.into())),
        }
    }

    fn with_recording<T>(
        &self,
        clip: &Clip,
        need: Need,
        work: impl FnOnce(&Recording, &dyn AudioInput) -> Result<T>,
    ) -> Result<T> {
        let done = clip
            .recording(&self.options.io, need, &self.versions)
            .and_then(|(recording, input)| work(&recording.0, &input));
        done.map_err(|error| error.in_file(&clip.path))
    }

    /// The way from the file to the stream, and the clip's samples at its end.
    fn route(&self, clip: &Clip, stored: HeaderFacts) -> Result<(Route, Range<u64>)> {
        let mut route = clip.route(stored)?;
        route.select(
            self.options.channel_for(clip.channel_among(route.shape.channels), clip.prefers_first_channel),
        )?;
        let has_form = self.options.check_form(&route, (self.rate, self.channels));
        route.resample(self.rate, self.options.resampler);
        let range = clip.span.samples(route.shape, clip.file_rate_of(stored))?;
        // A stretch that its file does not have is only skipped, whatever that file's rate.
        has_form.and_then(|()| limits::sequence_length(range.end - range.start)).map(|_| (route, range))
    }
}
