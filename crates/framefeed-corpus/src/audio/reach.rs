//! Gets at the bytes of a clip, be it a file, an object or a member of a shard, in as few requests as can be.

use std::ops::Range;
use std::sync::Arc;

use framefeed_audio::{AudioInput, Recording};
use framefeed_core::{Error, ErrorKind, Result, Track};
use framefeed_io::files::remote;
use framefeed_io::files::{DataFiles, FileVersions, StampedFile};
use framefeed_io::{Hints, Io};

use super::clip::{Clip, Composite, Declared, MixedTrack};
use super::file::{FileInput, MOST_FETCHED, OpenRecording, SHORT_FILE};
use super::member::ShardMember;
use super::span::{ClipSpan, SLACK_SECONDS};
use crate::accents::stamp_in_any_spelling;

/// A clip that starts its object and lasts no longer than this is mostly all of it.
const SHORT_SECONDS: f64 = 60.0;

/// A member up to this size is fetched whole even for an excerpt, since finding that would take more requests.
const TINY_MEMBER: u64 = 128 << 10;

/// A file on a disk up to this size is read whole even for a crop, which would take more calls.
const TINY_FILE: u64 = 64 << 10;

/// Which recording a seek table belongs to: its file, the piece or offset in that file, and its bytes there. The file
/// is stamped, so that a new version of it gets a new table.
pub(super) type RecordingKey = (StampedFile, Option<u64>, Option<Range<u64>>);

/// How much of a clip is about to be read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Header,
    /// The header, which its other excerpts will want too.
    SharedHeader,
    /// A short stretch that is not known yet, and others at other times.
    Stretch,
    /// A stretch whose bytes will be fetched, and others at other times.
    Excerpt,
    /// A stretch that is not known yet, and no other for a long time. A store gives all of the clip for it.
    Crop,
    Clip,
}

impl Need {
    pub(super) fn is_header(self) -> bool {
        matches!(self, Self::Header | Self::SharedHeader)
    }

    /// Whether the recording is kept open for other stretches of the clip.
    fn is_one_of_many(self) -> bool {
        matches!(self, Self::SharedHeader | Self::Stretch | Self::Excerpt)
    }

    fn is_fetched_whole(self) -> bool {
        matches!(self, Self::Crop | Self::Clip)
    }

    /// The size up to which a file is read whole, in one call.
    fn most_read_whole(self, input: &FileInput) -> u64 {
        if self == Self::Crop && input.is_on_disk { TINY_FILE } else { SHORT_FILE }
    }

    fn for_excerpt(self) -> Self {
        match self {
            Self::Header => Self::SharedHeader,
            Self::Crop | Self::Clip => Self::Excerpt,
            other => other,
        }
    }
}

impl MixedTrack<&Clip> {
    /// How much is needed of its clip, if so much is of the track.
    pub(super) fn need(&self, need: Need) -> Need {
        let stored = self.clip.member.as_ref().and_then(|member| member.form).map(|form| form.seconds());
        let known = match self.clip.declared {
            Some(Declared::Seconds(seconds)) if stored.is_none() || !self.clip.is_whole_file() => seconds,
            _ => stored.unwrap_or(f64::INFINITY),
        };
        let is_all = self.start == 0.0 && self.seconds >= known - SLACK_SECONDS;
        if is_all { need } else { need.for_excerpt() }
    }
}

impl Clip {
    /// How much is needed of the clips that it is made of, if so much is of itself.
    pub(super) fn need_of_parts(&self, need: Need) -> Need {
        if self.is_whole_file() { need } else { need.for_excerpt() }
    }

    /// Adds each of its [files](Self::files) to `all`, with how much is needed of that.
    fn list_files<'a>(&'a self, need: Need, all: &mut Vec<(&'a Self, Need)>) {
        let of_parts = self.need_of_parts(need);
        match self.composite.as_deref() {
            None => all.push((self, need)),
            Some(Composite::Mixture { tracks, .. }) => {
                tracks.iter().for_each(|track| track.clip.list_files(track.borrowed().need(of_parts), all));
            }
            Some(other) => other.parts().into_iter().for_each(|part| part.list_files(of_parts, all)),
        }
    }

    fn stamp(&self, io: &Io, need: Need) -> Result<StampedFile> {
        if (self.is_whole_file() && !need.is_one_of_many()) || remote::url(&self.path).is_none() {
            Ok(stamp_in_any_spelling(io, &self.path))
        } else {
            io.stamp_once(&self.path)
        }
    }

    /// The URL of an object that is best fetched whole, before its size is known.
    fn whole_object(&self) -> Option<String> {
        let is_short = matches!(self.declared, Some(Declared::Seconds(..=SHORT_SECONDS)));
        let is_all = match self.span {
            _ if self.is_trimmed() => false,
            ClipSpan::Whole => true,
            ClipSpan::WholeRounded(_) | ClipSpan::WholeOrFirst(_) => is_short,
            ClipSpan::Between(start, _) | ClipSpan::Rounded(start, _) | ClipSpan::Truncated(start, _) => {
                start == 0.0 && is_short
            }
            ClipSpan::Samples(..) => false,
        };
        remote::url(&self.path).filter(|_| is_all && self.offset.is_none() && self.bytes.is_none())
    }

    fn is_one_request(&self, ShardMember { bytes, .. }: &ShardMember, need: Need) -> bool {
        let most = match need {
            Need::SharedHeader | Need::Excerpt => TINY_MEMBER,
            _ if self.span == ClipSpan::Whole => MOST_FETCHED,
            _ => SHORT_FILE,
        };
        bytes.end - bytes.start <= most
    }

    /// Its opened audio file. That of a segment is kept for the other segments, and so is a failure to open it.
    pub(super) fn recording(
        &self,
        io: &Io,
        need: Need,
        versions: &FileVersions,
    ) -> Result<(Arc<OpenRecording>, FileInput)> {
        let (recording, input) = self.kept_or_opened(io, need, versions)?;
        self.check_end(&recording.0).map(|()| (recording, input))
    }

    /// A file that may have lost its end has done so if its manifest expects much more.
    fn check_end(&self, recording: &Recording) -> Result<()> {
        let is_all = self.is_whole_file() || matches!(self.span, ClipSpan::WholeOrFirst(_));
        let Some(declared) = self.declared.filter(|_| is_all && recording.may_be_cut()) else {
            return Ok(());
        };
        let (declared, seconds) =
            (declared.seconds(self.file_rate_of(recording.into())), recording.info().seconds());
        if declared - seconds <= SLACK_SECONDS {
            return Ok(());
        }
        let message =
            format!("the file is cut: it has {seconds:.3} of the {declared:.3} s that its manifest declares");
        Err(Error::new(ErrorKind::Truncated, message).note("if it was cut on purpose, correct the manifest"))
    }

    fn kept_or_opened(
        &self,
        io: &Io,
        need: Need,
        versions: &FileVersions,
    ) -> Result<(Arc<OpenRecording>, FileInput)> {
        let input = match self.reach(io, need, versions)? {
            (input, Some(identity)) if !self.is_whole_file() || need.is_one_of_many() => {
                let open = || match input.keeps_reads {
                    // To open some formats is to walk through the whole file, which is not worth keeping.
                    true => self.open(&self.reach(io, Need::SharedHeader, versions)?.0),
                    false => self.open(&input),
                };
                // Only a declared length can vouch for a file that ends early.
                let key = (identity, self.is_whole_file() && self.declared.is_some());
                return Ok((io.memory().get(&key, || open().map(OpenRecording))?, input));
            }
            (input, _) if !need.is_header() && input.size() <= need.most_read_whole(&input) => {
                let bytes = input.read(0..input.size())?;
                if input.keeps_reads { input } else { FileInput::of(bytes) }
            }
            (input, _) => input,
        };
        Ok((Arc::new(OpenRecording(self.open(&input)?)), input))
    }

    /// A WAV file that ends before its header says is whole all the same if its manifest knows its true length.
    fn open(&self, input: &dyn AudioInput) -> Result<Recording> {
        if let Some(ShardMember { archive, seek_table: Some(bytes), .. }) = &self.member {
            let table = archive.file().read_range(bytes.clone()).map_err(Error::fatal)?;
            return Recording::open_with_seek_table(input, &table);
        }
        Recording::open(input).or_else(|error| {
            let declared = self.declared.filter(|_| self.is_whole_file());
            let vouched = declared.and_then(|declared| {
                let (recording, in_header) = Recording::open_short_wav(input)?;
                let (declared, seconds) =
                    (declared.seconds(recording.info().rate), recording.info().seconds());
                let apart = (declared - seconds).abs();
                (apart <= SLACK_SECONDS && apart < (declared - in_header).abs()).then_some(recording)
            });
            vouched.ok_or(error)
        })
    }

    /// Its audio file, and what tells that from others unless it is a whole member or object that is in memory.
    pub(super) fn reach(
        &self,
        io: &Io,
        need: Need,
        versions: &FileVersions,
    ) -> Result<(FileInput, Option<RecordingKey>)> {
        let open = |file: &StampedFile, offset| match matches!(need, Need::Excerpt | Need::Crop | Need::Clip)
            && file.is_remote()
        {
            true => FileInput::fetching(file, offset),
            false => FileInput::open(file, offset),
        };
        if let Some(member @ ShardMember { archive, piece, bytes, .. }) = &self.member {
            let file = archive.file();
            let input = match *piece {
                Some(piece) => archive.unpacked(piece).and_then(|all| FileInput::of(all).part(bytes.clone())),
                None if file.is_remote() && self.is_one_request(member, need) => {
                    file.read_range(bytes.clone()).map(FileInput::of)
                }
                None => open(file, None).and_then(|all| all.part(bytes.clone())),
            };
            let identity = (self.span != ClipSpan::Whole || need.is_one_of_many())
                .then(|| (file.clone(), piece.map(u64::from), Some(bytes.clone())));
            return Ok((input.map_err(Error::fatal)?.with_header(member.bare)?, identity));
        }
        if let Some(url) = self.whole_object().filter(|_| need.is_fetched_whole()) {
            let (object, bytes) = io.read_object(url.clone())?;
            return versions.check_object(&url, object).map(|()| (FileInput::of(bytes), None));
        }
        let file = self.stamp(io, need)?;
        if need.is_header() { versions.note(&file) } else { versions.check(&file) }?;
        let input = self.bytes.clone().into_iter().try_fold(open(&file, self.offset)?, FileInput::part)?;
        Ok((input, Some((file, self.offset, self.bytes.clone()))))
    }

    /// Asks for the files of tracks that will soon be read. It gives back those with audio in a store whose bytes are
    /// known only once its recording is open.
    pub(super) fn read_ahead<'a, 't>(
        io: &Io,
        tracks: impl Iterator<Item = &'a Track<'t, Self>>,
        hints: &mut Hints,
    ) -> Vec<&'a Track<'t, Self>> {
        let (mut unplaced, mut clips) = (Vec::new(), Vec::new());
        let (mut files, mut ranges, mut last) = (DataFiles::default(), Vec::new(), None);
        for track in tracks {
            let mut is_placed = true;
            track.clip.list_files(MixedTrack::of(track).need(Need::Clip), &mut clips);
            for (clip, need) in clips.drain(..) {
                let is_new = last.replace(&clip.path) != Some(&clip.path);
                match (&clip.member, clip.whole_object().filter(|_| need == Need::Clip)) {
                    (Some(ShardMember { archive, piece: Some(piece), bytes, .. }), _) => {
                        archive.clone().unpack_ahead(*piece, bytes.end - bytes.start, hints);
                    }
                    (Some(member), _) if clip.is_one_request(member, need) => {
                        let known = ranges
                            .last()
                            .map(|&(file, _)| file)
                            .filter(|&file| files.get(file) == member.archive.file());
                        ranges.push((
                            known.unwrap_or_else(|| files.push_stamped(member.archive.file().clone())),
                            member.bytes.clone(),
                        ));
                    }
                    (None, Some(url)) => io.read_object_ahead(url, hints),
                    _ if remote::url(&clip.path).is_some() => is_placed = false,
                    (None, None) if is_new && hints.is_for_disk() => {
                        let file = files.push_stamped(io.stamp(&clip.path));
                        ranges.extend(
                            Some((file, 0..files.size(file))).filter(|(_, bytes)| bytes.end <= SHORT_FILE),
                        );
                    }
                    _ => {}
                }
            }
            unplaced.extend((!is_placed).then_some(track));
        }
        files.read_ahead(ranges, hints);
        unplaced
    }
}
