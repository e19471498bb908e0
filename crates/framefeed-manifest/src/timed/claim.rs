//! Which entries the rows of one recording ask for, by the names that it has.

use std::path::PathBuf;

use framefeed_core::Result;
use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::{Clip, ClipSpan, key_of, original_name};
use framefeed_io::keys::basename;

use super::directory::{Candidates, Directory, Fit, Folders, loosely};
use super::placement::{Basis, EffectTimes};
use super::rows::CorpusRow;

/// What the rows that get the same entry have in common.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Claimant {
    listing: usize,
    pub(super) recording: Vec<u8>,
    /// The key of a segment, if an entry is called so.
    utterance: Option<Vec<u8>>,
    /// The audio's file, or else the manifest.
    pub(super) path: PathBuf,
    /// Whether that file holds only this audio.
    is_own_file: bool,
    /// The file of timed text that the rows name.
    pub(super) named: Option<usize>,
}

/// The entries that a claimant asks for.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub(super) candidates: Candidates,
    pub(super) fit: Fit,
    pub(super) basis: Basis,
    /// Of two claims to an entry, the lower wins.
    pub(super) rank: (usize, usize, bool),
}

impl Claimant {
    /// It comes with all of the audio that its entry's times count in.
    pub(super) fn of(
        row: &CorpusRow<'_>,
        named: Option<usize>,
        directory: &Directory<'_>,
    ) -> Result<(Self, Option<Clip>)> {
        let (key, clip) = (row.record.key()?, row.clip());
        // The times of a mixture are those of none of its recordings.
        let is_mixture = clip.as_ref().is_some_and(|own| EffectTimes::of(own).is_mixture);
        let recording = if is_mixture { key.to_vec() } else { row.record.recording()?.into_owned() };
        let utterance = (*key != *recording && directory.has(named, &key)).then(|| key.into_owned());
        let is_own_file = !is_mixture
            && clip
                .as_ref()
                .is_some_and(|own| own.member.is_none() && own.bytes.is_none() && own.offset.is_none());
        let path = clip.as_ref().map_or(row.manifest(), |clip| &clip.path).into();
        let whole =
            |clip: Clip| if utterance.is_some() { clip } else { Clip { span: ClipSpan::Whole, ..clip } };
        let clip = clip.map(whole);
        Ok((Self { listing: row.listing, recording, utterance, path, is_own_file, named }, clip))
    }

    /// Whether both are of one file or of one recording, and so may have the same entry.
    pub(super) fn is_akin_to(&self, other: &Self) -> bool {
        let shares_file = self.is_own_file && other.is_own_file && self.path == other.path;
        shares_file || (self.listing, &self.recording) == (other.listing, &other.recording)
    }

    /// Its first name that some entries have. `clip` is its audio.
    pub(super) fn claim(&self, clip: Option<&Clip>, directory: &Directory<'_>) -> Option<Claim> {
        let file_name = basename(self.path.as_os_str().as_encoded_bytes());
        let stem = self.is_own_file.then(|| key_of(file_name, None));
        let (leaf, stem) = (basename(&self.recording), stem.as_deref());
        let folders = Folders::new(&self.path, if self.is_own_file { b"" } else { &self.recording });
        let is_trimmed = clip.is_some_and(|own| EffectTimes::of(own).trim != Some(0.0));
        // A copy at another speed may have kept its original's id.
        let of_id = if stem == Some(leaf) && !is_trimmed { Basis::File } else { Basis::Recording };
        let has_effects =
            clip.is_some_and(|own| EffectTimes::of(own).speed != 1.0 || !own.effects.is_empty());
        let original = has_effects.then(|| original_name(leaf));
        let [loose_leaf, loose_stem] = [Some(leaf), stem].map(|name| name.map(loosely));
        // AMI calls a meeting's audio `ES2002a.Mix-Headset`.
        let meeting = stem.unwrap_or(leaf).rsplit_once_str(".").map(|(start, _)| start);
        let names = [
            (0, Fit::Exact, self.utterance.as_deref(), Basis::Utterance),
            (1, Fit::Exact, Some(&self.recording[..]), of_id),
            (1, Fit::Exact, Some(leaf), of_id),
            (2, Fit::Exact, stem, Basis::File),
            (3, Fit::Loose, loose_leaf.as_deref(), of_id),
            (4, Fit::Loose, loose_stem.as_deref(), Basis::File),
            (5, Fit::Exact, original.as_deref(), Basis::Original),
            (6, Fit::Exact, meeting, Basis::File),
        ];
        let by_name = names.into_iter().find_map(|(level, fit, name, basis)| {
            let candidates = directory.nearest(self.named, fit, name?, &folders)?;
            let distance = if name?.contains(&b'/') { 0 } else { candidates.distance };
            Some(Claim { candidates, fit, basis, rank: (level, distance, name? != self.recording) })
        });
        let by_file = |candidates| Claim {
            candidates,
            fit: Fit::Exact,
            basis: Basis::File,
            rank: (names.len(), 0, false),
        };
        by_name.or_else(|| directory.only_of(self.named?).map(by_file))
    }
}
