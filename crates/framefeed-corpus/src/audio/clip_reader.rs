//! Reads clips as the waveforms of one stream. It holds nothing for each, so there can be millions.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use framefeed_audio::{AudioInfo, AudioInput, Levels, Recording};
use framefeed_core::{Bytes, Error, ErrorKind, Rate, Result, StreamInfo, Track, limits};
use framefeed_dsp::Level;
use framefeed_io::Hints;
use framefeed_io::files::remote;

use super::clip::{Clip, Composite, MixedTrack};
use super::file::FileInput;
use super::header::HeaderFacts;
use super::open_clip::{Access, MadeAudio, Origin, in_file_of};
use super::opener::Form;
use super::options::{AudioOptions, mixed_rates};
use super::reach::Need;
use super::shared_file::SharedFile;
use super::span::ClipSpan;
use super::tracks::{self, Mixer, TracksOf};

/// Gives [`Clip`]s one rate and one number of channels.
pub struct ClipReader {
    options: AudioOptions,
    rate: u32,
    pub(super) channels: usize,
    /// Lengths that are declared in samples are planned at this rate, which is the first file's.
    first_rate: u32,
    /// The channels that it has if each is a track. The scan raises it.
    most_tracks: AtomicUsize,
    pub(super) access: Access,
}

/// What decoding a clip shows.
pub struct Inspection {
    /// The facts of its file, or of the first of several.
    pub file: AudioInfo,
    /// How loud it is in that file or as a mixture, and its true number of samples. It is an error if it cannot be
    /// decoded.
    pub decoded: Result<(Levels, u32)>,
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
            options.tracks,
            self.indexed_level(),
        );
        f.debug_tuple("ClipReader").field(&form).field(rate).field(channels).field(first_rate).finish()
    }
}

impl ClipReader {
    /// For a stream that starts with `first`, whose header gives the form that `options` leave open.
    /// Without a rate there, a clip of another is a fatal error.
    pub fn new(first: &Clip, options: &AudioOptions) -> Result<Self> {
        options.check()?;
        let access = Access::new(&options.io, options.requires_files);
        let most_tracks = AtomicUsize::new(options.least_tracks.max(1));
        let mut reader =
            Self { options: options.clone(), rate: 0, channels: 0, first_rate: 0, most_tracks, access };
        reader.trust(first);
        let form = reader.access.origin(first, Form::Part(None), Need::Header).and_then(|(stored, _)| {
            let mut route = first.route(stored)?;
            route.select(
                options.channel_for(first.channel_among(route.shape.channels), first.prefers_first_channel),
            )?;
            Ok((options.rate.unwrap_or(route.own_rate), route.shape.channels, first.file_rate_of(stored)))
        });
        (reader.rate, reader.channels, reader.first_rate) = form.map_err(|error| in_file_of(first, error))?;
        Ok(reader)
    }

    /// The form that was asked of it.
    pub fn options(&self) -> &AudioOptions {
        &self.options
    }

    /// The level whose gains the index keeps.
    pub(crate) fn indexed_level(&self) -> Option<Level> {
        self.options.level.filter(|_| self.options.indexes_level)
    }

    /// Whether it makes the same samples of a clip as `other`, before any level and with the tracks added up.
    pub(crate) fn has_form_of(&self, other: &Self) -> bool {
        let form = |Self { options, rate, channels, .. }: &Self| {
            let resampling =
                (options.rate.is_some(), options.upsample, options.downsample, options.resampler);
            (*rate, *channels, resampling, options.channel, options.default_channel)
        };
        form(self) == form(other)
    }

    /// The samples in a second.
    pub fn rate(&self) -> u32 {
        self.rate
    }

    /// Takes a clip's files as they are now. A sample of them, while the corpus is opened, helps to tell which files
    /// change later.
    pub fn trust(&self, clip: &Clip) {
        clip.files().filter(|own| own.member.is_none()).for_each(|own| self.access.versions.trust(&own.path));
    }

    /// Whether its rate was asked for. Otherwise all the clips must have it.
    pub fn resamples(&self) -> bool {
        self.options.rate.is_some()
    }

    /// The stream of these waveforms.
    pub fn stream(&self, name: impl Into<String>) -> StreamInfo {
        StreamInfo::dense(name, [self.separate_tracks().unwrap_or(self.channels)])
            .at_rate(Rate::new(self.rate.into(), 1).expect("a rate is above 0"))
    }

    /// The number of channels, if each is a track.
    pub fn separate_tracks(&self) -> Option<usize> {
        self.options.tracks.then(|| self.most_tracks.load(Ordering::Relaxed))
    }

    /// Gives its [stream](Self::stream) at least so many channels, if each is a track. Call it before reading.
    pub fn expect_tracks(&self, count: usize) {
        self.most_tracks.fetch_max(count, Ordering::Relaxed);
    }

    /// The samples that the manifest promises, if it does. No file is touched. A length that no whole file can have
    /// is a placeholder, and promises nothing.
    pub fn declared_length(&self, clip: &Clip) -> Option<Result<u32>> {
        self.declared_up_to(clip, limits::MAX_SEQUENCE as u64).map(|len| len.map(|len| len as u32))
    }

    fn declared_up_to(&self, clip: &Clip, limit: u64) -> Option<Result<u64>> {
        let seconds = clip.declared?.seconds(self.first_rate);
        let samples = (seconds * f64::from(self.rate)).round();
        let len = match samples >= 1.0 {
            true => limits::check("the sequence's length", samples as u64, limit)
                .map(|()| samples as u64)
                .map_err(|error| error.note("a duration is in seconds")),
            false => Err(Error::new(ErrorKind::Empty, format!("the duration is {seconds} s"))),
        };
        let is_placeholder =
            len.is_err() && (clip.is_whole_file() || matches!(clip.span, ClipSpan::WholeOrFirst(_)));
        let other_rate = clip.stated_rate().filter(|&rate| rate != self.rate && !self.resamples());
        (!is_placeholder).then(|| other_rate.map_or(len, |other| Err(mixed_rates([self.rate, other]))))
    }

    /// The true number of samples, by the headers of its files.
    pub fn length(&self, clip: &Clip) -> Result<u32> {
        limits::sequence_length(self.samples_in(clip, Need::Header)?).map_err(|error| in_file_of(clip, error))
    }

    /// The seconds of its recording that a clip truly has. They may be far more than a sequence can have.
    pub fn stretch_of(&self, clip: &Clip) -> Result<Range<f64>> {
        let Range { start, end } = self.access.open(clip, self.form(), Need::SharedHeader)?.range;
        Ok(start as f64 / f64::from(self.rate)..end as f64 / f64::from(self.rate))
    }

    fn samples_in(&self, clip: &Clip, need: Need) -> Result<u64> {
        Ok(self.access.open(clip, self.form(), need)?.len())
    }

    /// The samples that the tracks of one field make: as their manifest promises, unless it does not or `is_exact`.
    /// `note` hears of each clip, and whether its promise was taken.
    pub fn length_of_tracks(
        &self,
        tracks: &[&Track<'_, Clip>],
        is_exact: bool,
        mut note: impl FnMut(&Clip, bool),
    ) -> Result<u32> {
        let mut files = tracks.iter().flat_map(|track| track.clip.files());
        files.try_for_each(|clip| remote::refuse_misplaced_secrets(&clip.path))?;
        let len = self.planned(&mut tracks.iter().map(|track| MixedTrack::of(track)), is_exact, &mut note)?;
        sequence_length(tracks, len)
    }

    fn planned(
        &self,
        tracks: &mut dyn Iterator<Item = MixedTrack<&Clip>>,
        is_exact: bool,
        note: &mut dyn FnMut(&Clip, bool),
    ) -> Result<u64> {
        tracks::length(tracks, self.rate, |track| {
            let clip = track.clip;
            if let Some(Composite::Mixture { tracks, exactly: None }) = clip.composite.as_deref()
                && (clip.span, clip.effects.len()) == (ClipSpan::Whole, 0)
            {
                return self.planned(&mut tracks.iter().map(MixedTrack::borrowed), is_exact, note);
            }
            // Only the stretch that is taken of a clip must fit a sequence.
            let limit =
                if track.seconds.is_finite() { u64::from(u32::MAX) } else { limits::MAX_SEQUENCE as u64 };
            let declared =
                (clip.member.is_none() && !is_exact).then(|| self.declared_up_to(clip, limit)).flatten();
            note(clip, declared.is_some());
            declared.unwrap_or_else(|| self.samples_in(clip, track.need(Need::Header)))
        })
    }

    /// The bytes of the clip's audio file, if the stream is all of that file but for its rate.
    pub fn original(&self, clip: &Clip) -> Option<Result<Bytes>> {
        let has_its_channels =
            |stored: &Recording| stored.info().channels == self.channels && !self.options.tracks;
        let file = self.file_if(clip, Need::Clip, has_its_channels).transpose()?;
        Some(file.and_then(|own| own.read(0..own.size())).map_err(|error| error.in_file(&clip.path)))
    }

    /// The clip's audio file, not yet read, if this reader would make the same of that file without its manifest.
    pub fn whole_file(&self, clip: &Clip) -> Result<Option<Box<dyn AudioInput + Send>>> {
        let needs_no_manifest = |stored: &Recording| {
            let channels = stored.info().channels;
            let channel = self.options.channel_for(clip.channel_among(channels), clip.prefers_first_channel);
            (channels == 1 || channel == self.options.channel_for(None, false))
                && (self.resamples() || HeaderFacts::from(stored).own_rate(None) == self.rate)
                && self.separate_tracks() <= Some(1)
        };
        Ok(self.file_if(clip, Need::Stretch, needs_no_manifest)?.map(|file| Box::new(file) as _))
    }

    /// The clip's file, if the clip is all of that as it is, and it `suits`.
    fn file_if(
        &self,
        clip: &Clip,
        need: Need,
        suits: impl Fn(&Recording) -> bool,
    ) -> Result<Option<FileInput>> {
        if !clip.effects.is_empty() || clip.composite.is_some() {
            return Ok(None);
        }
        let open = self.access.open(clip, self.form(), need)?;
        let is_all = open.len() == open.route.shape.len;
        let Origin::File(recording, input) = open.origin else { return Ok(None) };
        // Without its manifest, a file that ends before its header says would count as damaged.
        Ok((is_all && suits(&recording.0) && Recording::open_short_wav(&input).is_none()).then_some(input))
    }

    /// Decodes the tracks of one field to tell what they are like. It is an error if they cannot even be opened.
    pub fn inspect(&self, tracks: &[&Track<'_, Clip>]) -> Result<Inspection> {
        let (mixer, len) = self.open_mixer(tracks, None)?;
        let first = tracks.iter().flat_map(|track| track.clip.files()).next();
        let first = first.ok_or_else(|| Error::new(ErrorKind::Empty, "the audio is only padding"))?;
        let mut levels = Levels::default();
        let (values, recording) = match mixer.only_track().map(|(clip, range)| (clip, &clip.origin, range)) {
            Some((clip, Origin::File(recording, _), range)) => {
                (clip.read_inspecting(&self.access, range, None, |own| levels.add(own)), recording.clone())
            }
            _ => (
                mixer.read(&self.access, 0..len.into(), None).inspect(|sum| levels.add(sum)),
                first.recording(&self.options.io, Need::SharedHeader, &self.access.versions)?.0,
            ),
        };
        let (info, rate) = (*recording.0.info(), first.file_rate_of((&recording.0).into()));
        let file = AudioInfo { rate, len: (info.len * u64::from(rate)).div_ceil(info.rate.into()), ..info };
        Ok(Inspection { file, decoded: values.map(|_| (levels, len)) })
    }

    /// Asks for the bytes of tracks that will soon be opened.
    pub fn read_ahead<'a, 't: 'a>(
        self: &Arc<Self>,
        tracks: impl Iterator<Item = &'a Track<'t, Clip>>,
        hints: &mut Hints,
    ) {
        for &Track { ref clip, start, seconds, .. } in Clip::read_ahead(&self.options.io, tracks, hints) {
            let (reader, track) = (self.clone(), Track { start, seconds, ..Track::new("", clip.clone()) });
            let bytes = self.access.usual_extent() * clip.files().count() as u64;
            self.options.io.fetch_ahead(bytes, hints, move || reader.open_mixer(&[&track], None));
        }
    }

    /// The sum of the tracks and its length. What a store has of them is fetched. `file` is that of the only track, if
    /// another stream has opened it.
    pub(super) fn open_mixer(
        &self,
        tracks: &[&Track<'_, Clip>],
        file: Option<&Arc<SharedFile>>,
    ) -> Result<(Mixer, u32)> {
        let need = match &self.options {
            AudioOptions { in_stretches: true, .. } => Need::Stretch,
            AudioOptions { is_cropped: true, .. } => Need::Crop,
            _ => Need::Clip,
        };
        let own = tracks.iter().map(|track| MixedTrack::of(track));
        let mixer = Mixer::open(own, TracksOf::Example, |track| match file {
            Some(file) => self.access.open_shared(track.clip, self.form(), file),
            None => self.access.open(track.clip, self.form(), track.need(need)),
        })?;
        let len = sequence_length(tracks, mixer.shape().len).map_err(Error::skippable)?;
        mixer.fetch(&self.access, 0..len.into()).map(|()| (mixer, len))
    }

    fn form(&self) -> Form<'_> {
        Form::Stream { options: &self.options, rate: self.rate, channels: self.channels }
    }
}

/// Refuses tracks that are too long, in the name of their first file.
fn sequence_length(tracks: &[&Track<'_, Clip>], len: u64) -> Result<u32> {
    limits::sequence_length(len)
        .map_err(|error| error.note("[windows] reads a long recording in parts"))
        .map_err(|error| tracks.iter().take(1).fold(error, |error, first| in_file_of(&first.clip, error)))
}
