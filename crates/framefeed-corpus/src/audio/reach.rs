//! Gets at the bytes of a clip, be it a file, an object or a member of a shard, in as few requests as can be.

use std::ops::Range;

use framefeed_core::{Error, Result};
use framefeed_io::files::remote;
use framefeed_io::files::{DataFiles, FileVersions, StampedFile};
use framefeed_io::{Hints, Io};

use super::clip::{Clip, Declared};
use super::file::{FileInput, SHORT_FILE};
use super::member::Member;
use super::span::Span;

/// A member up to this size that is wanted whole is one request.
const LONG_MEMBER: u64 = 32 << 20;
/// A clip that starts its object and lasts no longer than this is mostly all of it.
const SHORT_SECONDS: f64 = 60.0;

/// A file, the piece of it and the part of that. With the stamp, one that is replaced is not read by the old one's
/// seek table.
pub(super) type Identity = (StampedFile, Option<u64>, Option<Range<u64>>);

impl Clip {
    /// The URL of an object that is best fetched whole, before its size is known.
    fn whole_object(&self) -> Option<String> {
        let is_short = matches!(self.declared, Some(Declared::Seconds(..=SHORT_SECONDS)));
        let is_all = match self.span {
            Span::Whole => true,
            Span::WholeRounded(_) | Span::WholeOrFirst(_) => is_short,
            Span::Between(start, _) | Span::Rounded(start, _) | Span::Truncated(start, _) => {
                start == 0.0 && is_short
            }
            Span::Samples(..) => false,
        };
        remote::url(&self.path).filter(|_| is_all && self.offset.is_none() && self.bytes.is_none())
    }

    fn is_one_request(&self, Member { bytes, .. }: &Member) -> bool {
        bytes.end - bytes.start <= if self.span == Span::Whole { LONG_MEMBER } else { SHORT_FILE }
    }

    /// Its audio file, and what tells that from others unless it is all in memory. `decodes` says that more than
    /// the header will be read.
    pub(super) fn reach(
        &self,
        io: &Io,
        decodes: bool,
        versions: &FileVersions,
    ) -> Result<(FileInput, Option<Identity>)> {
        if let Some(member @ Member { archive, piece, bytes, .. }) = &self.member {
            let file = archive.file();
            let input = match *piece {
                Some(piece) => archive.unpacked(piece).and_then(|all| FileInput::of(all).part(bytes.clone())),
                None if file.is_remote() && self.is_one_request(member) => {
                    file.read_range(bytes.clone()).map(FileInput::of)
                }
                None => FileInput::open(file, None).and_then(|all| all.part(bytes.clone())),
            };
            let identity =
                (self.span != Span::Whole).then(|| (file.clone(), piece.map(u64::from), Some(bytes.clone())));
            return Ok((input.map_err(Error::fatal)?, identity));
        }
        if let Some(url) = self.whole_object().filter(|_| decodes) {
            let (object, bytes) = io.read_object(url.clone())?;
            return versions.check_object(&url, object).map(|()| (FileInput::of(bytes), None));
        }
        let file = io.stamp(&self.path);
        if decodes { versions.check(&file) } else { versions.note(&file) }?;
        let input =
            self.bytes.clone().into_iter().try_fold(FileInput::open(&file, self.offset)?, FileInput::part)?;
        Ok((input, Some((file, self.offset, self.bytes.clone()))))
    }

    /// Asks for the files of clips that will soon be read. Only short files are fetched, since where a stretch
    /// lies in a long one is not known until it is read.
    pub fn read_ahead(io: &Io, clips: impl IntoIterator<Item = Self>, hints: &mut Hints) {
        let (mut files, mut ranges, mut last) = (DataFiles::default(), Vec::new(), None);
        for clip in clips {
            let is_new = last.replace(clip.path.clone()).is_none_or(|last| last != clip.path);
            match (&clip.member, clip.whole_object()) {
                (Some(Member { archive, piece: Some(piece), bytes, .. }), _) => {
                    archive.clone().unpack_ahead(*piece, bytes.end - bytes.start, hints);
                }
                (Some(member), _) if clip.is_one_request(member) => {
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
                (None, None) if is_new && hints.is_for_disk() && remote::url(&clip.path).is_none() => {
                    let file = files.push_stamped(io.stamp(clip.path));
                    ranges.extend(
                        Some((file, 0..files.size(file))).filter(|(_, bytes)| bytes.end <= SHORT_FILE),
                    );
                }
                _ => {}
            }
        }
        files.read_ahead(ranges, hints);
    }
}
