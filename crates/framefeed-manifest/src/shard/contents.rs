//! What a scan finds in a shard, in the form that the index cache maps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use framefeed_audio::BareSamples;
use framefeed_core::Error;
use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::HeaderFacts;
use framefeed_io::keys::{KeyMap, Keys};
use framefeed_io::{MappedVec, Records, files};
use serde::{Deserialize, Serialize};

use crate::json::{self, Members};
use crate::names::{LANGUAGE_NAMES, is_usual, same_name};

/// The member of a sample's JSON that has its key, if its members' names cannot.
pub(crate) const OWN_KEY: &str = "__key__";

/// What follows a field's name in that of the audio member whose channels are its tracks.
pub const TRACKS_SUFFIX: &str = "-tracks";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MemberContent {
    /// Audio, whose place is given as in a [`ShardMember`](framefeed_corpus::ShardMember).
    Audio {
        piece: Option<u32>,
        bytes: Range<u64>,
        form: Option<HeaderFacts>,
        #[serde(default)]
        seek_table: Option<Range<u64>>,
    },
    /// It is kept with the index, so reading it takes no request.
    Text,
    /// Anything else, such as an image.
    Other,
    /// An array in NumPy's format, or in lilcom's.
    Array { piece: Option<u32>, bytes: Range<u64>, is_lilcom: bool, shape: Vec<usize> },
    /// Audio that is only its samples.
    Samples { piece: Option<u32>, bytes: Range<u64>, bare: BareSamples, form: Option<HeaderFacts> },
}

/// The field of an audio member less its extension: `clean` for `clean.wav`, and nothing for `wav`.
pub(crate) fn audio_name(field: &[u8]) -> &[u8] {
    field.rsplit_once_str(".").unwrap_or_default().0
}

/// Whether a member is meant to hold further fields.
pub(crate) fn is_json_object(field: &[u8], text: &[u8]) -> bool {
    field.rsplit_str(".").next().is_some_and(|last| last.eq_ignore_ascii_case(b"json"))
        && !matches!(text.trim_ascii(), [] | [b'[' | b'"', ..])
}

/// A member as a scan meets it.
pub(super) struct FoundMember {
    /// Its sample's key, a dot, and its field.
    pub(super) name: Vec<u8>,
    pub(super) key_len: usize,
    pub(super) content: MemberContent,
    pub(super) text: Vec<u8>,
}

impl FoundMember {
    pub(super) fn key(&self) -> &[u8] {
        &self.name[..self.key_len]
    }

    pub(super) fn field(&self) -> &[u8] {
        &self.name[self.key_len + 1..]
    }
}

/// The members of a shard. Those of one *sample*, which is an utterance, stand together.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ShardContents {
    names: Keys,
    by_name: KeyMap,
    texts: Keys,
    contents: Records<MemberContent>,
    /// For each sample, the members up to its end, and the length of its key.
    samples: MappedVec<[u32; 2]>,
    pub(crate) has_pieces: bool,
    /// The rate to which its audio is meant to be resampled.
    pub(crate) rate: Option<u32>,
    /// The names of the classes in the order of their ids, by field.
    pub(crate) classes: BTreeMap<String, Vec<String>>,
    /// What its audio members are [called](audio_name), up to a few.
    pub(crate) audio_names: BTreeSet<String>,
    /// The names of its other fields and of its JSON's entries, as far as they are usual ones.
    pub(crate) usual_names: BTreeSet<String>,
    pub(super) bad_json: Option<Error>,
    /// The parts that could not be read. Each counts like a file without entries.
    pub(super) losses: Vec<Error>,
}

impl ShardContents {
    /// `members` must not be empty.
    pub(super) fn push_sample(&mut self, members: &[FoundMember]) {
        for member @ FoundMember { name, content, text, .. } in members {
            self.note_names(member);
            self.has_pieces |= matches!(
                content,
                MemberContent::Audio { piece: Some(_), .. } | MemberContent::Samples { piece: Some(_), .. }
            );
            self.names.push(name);
            self.by_name.insert(&self.names, self.names.len() - 1);
            self.texts.push(text);
            self.contents.push(content.clone());
        }
        self.samples.push([self.names.len() as u32, members[0].key_len as u32]);
        files::count_indexed(1);
    }

    fn note_names(&mut self, member: &FoundMember) {
        const MAX_AUDIO_NAMES: usize = 64;
        let mut note = |name: &str| {
            if name == "cls" || is_usual(name) || LANGUAGE_NAMES.iter().any(|usual| same_name(usual, name)) {
                self.usual_names.insert(name.into());
            }
        };
        match member.content {
            MemberContent::Audio { .. } | MemberContent::Samples { .. }
                if self.audio_names.len() < MAX_AUDIO_NAMES =>
            {
                self.audio_names.insert(audio_name(member.field()).to_str_lossy().to_lowercase());
            }
            MemberContent::Text if is_json_object(member.field(), &member.text) => {
                match json::parse::<Members<'_>>(member.text.trim_ascii()) {
                    Ok(object) => object.0.iter().for_each(|(name, _)| note(&name.0)),
                    Err(error) => _ = self.bad_json.get_or_insert(error.for_key(member.key())),
                }
            }
            MemberContent::Text => {
                member.field().to_str_lossy().to_lowercase().split('.').take(1).for_each(note)
            }
            _ => {}
        }
    }

    pub(crate) fn num_samples(&self) -> usize {
        self.samples.len()
    }

    /// A sample's key, and the number and the field of each of its members.
    pub(crate) fn sample(&self, sample: usize) -> (&[u8], impl Iterator<Item = (usize, &[u8])>) {
        let start = sample.checked_sub(1).map_or(0, |before| self.samples[before][0] as usize);
        let [end, key_len] = self.samples[sample].map(|number| number as usize);
        (
            &self.names.get(start)[..key_len],
            (start..end).map(move |member| (member, &self.names.get(member)[key_len + 1..])),
        )
    }

    pub(crate) fn content(&self, member: usize) -> MemberContent {
        self.contents.get(member)
    }

    pub(crate) fn text(&self, member: usize) -> &[u8] {
        self.texts.get(member)
    }

    pub(super) fn find(&self, name: &[u8]) -> Option<usize> {
        self.by_name.get(&self.names, name)
    }
}
