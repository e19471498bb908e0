//! Shards that list their own utterances: WebDataset's tars, Parquet and Arrow.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::value::{Value, unix_line_ends};
use framefeed_core::{Error, ErrorKind, Location, Place, Result, Supervision, Track, quoted};
use framefeed_corpus::{Archive, Clip, names_audio};
use framefeed_io::files::StampedFile;
use serde_json::value::RawValue;
use smallvec::SmallVec;

use crate::audio_paths::{AudioPaths, PathRule};
use crate::json::{self, Members};
use crate::listing::{Listing, Record, boxed};
use crate::names::{AUDIO_NAMES, LANGUAGE_NAMES, SPEAKER_NAMES, TEXT_NAMES, same_name};
use crate::shard::timed_members::{REGIONS_MEMBER, SUPERVISIONS_MEMBER, read_regions, read_supervisions};
use crate::shard::{MemberContent, OWN_KEY, Shard, ShardKind, TRACKS_SUFFIX, audio_name, is_json_object};

const DOTS: &str = "a key ends at the first dot of a file's name";

fn repeated(field: &str) -> Error {
    Error::malformed(format!(
        "the sample has two members for `{field}`, since a name is repeated in the shard"
    ))
}

/// What the common fields stand for. It holds for the whole corpus, so that a sample which lacks its transcript or
/// its audio never gets another field in that place.
#[derive(Debug)]
struct Meanings {
    /// The [`audio_name`] of its members, or else the entry that names its file.
    audio: Option<Result<String>>,
    others: Vec<(&'static str, &'static str)>,
}

impl Meanings {
    fn of(shards: &[Arc<Shard>]) -> Self {
        let audio: BTreeSet<_> =
            shards.iter().flat_map(|shard| &shard.contents.audio_names).map(String::as_str).collect();
        let usual: BTreeSet<_> = shards.iter().flat_map(|shard| &shard.contents.usual_names).collect();
        let first = |names: &[&'static str]| {
            names.iter().copied().find(|name| usual.iter().any(|own| same_name(own, name)))
        };
        let own = ["audio", ""].into_iter().find(|name| audio.contains(name)).or(first(&["audio"]));
        let audio = match (own, &Vec::from_iter(audio)[..]) {
            (Some(name), _) | (None, &[name]) => Some(Ok(name.into())),
            (None, []) => first(&AUDIO_NAMES).map(|name| Ok(name.into())),
            (None, [one, other, ..]) => {
                let error = Error::config(format!("the shards have audio in both `{one}` and `{other}`"));
                Some(Err(error.note(format_args!("`field` picks one; {DOTS}"))))
            }
        };
        let text = first(&["txt"]).or_else(|| first(&TEXT_NAMES));
        let others = [
            ("text", text),
            ("speaker", first(&SPEAKER_NAMES)),
            ("language", first(&LANGUAGE_NAMES)),
            ("label", first(&["label", "cls"])),
        ];
        Self { audio, others: others.into_iter().filter_map(|(field, name)| Some((field, name?))).collect() }
    }

    /// The members and entries that a field may stand for, the likeliest first.
    fn names_for<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a str> {
        self.others.iter().filter(move |(own, _)| *own == field).map(|(_, name)| *name).chain([field])
    }
}

struct ShardListing {
    shard: Arc<Shard>,
    meanings: Arc<Meanings>,
}

pub(crate) fn listings(shards: Vec<Arc<Shard>>) -> Vec<Box<dyn Listing>> {
    let meanings = Arc::new(Meanings::of(&shards));
    boxed(shards.into_iter().map(|shard| ShardListing { shard, meanings: meanings.clone() }))
}

impl Listing for ShardListing {
    fn path_rule(&self, _: &str) -> PathRule<'_> {
        PathRule::BESIDE
    }

    fn is_archive(&self) -> bool {
        matches!(self.shard.kind, ShardKind::Tar)
    }

    fn len(&self) -> usize {
        self.shard.contents.num_samples()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        let (key, members) = self.shard.contents.sample(row);
        Ok(Box::new(ShardSample {
            shard: &self.shard,
            meanings: &self.meanings,
            key,
            members: members.collect(),
            objects: OnceCell::new(),
        }))
    }

    fn locate(&self, _: usize) -> Location {
        Location::new(self.shard.file().path(), Place::File)
    }

    fn files(&self) -> Vec<StampedFile> {
        vec![self.shard.file().clone()]
    }

    fn warnings(&self) -> Vec<Error> {
        self.shard.warnings().collect()
    }

    fn audio_field(&self) -> Option<&str> {
        self.meanings.audio.as_ref().map(|_| "audio")
    }

    fn rate(&self) -> Option<u32> {
        self.shard.contents.rate
    }

    fn class_names(&self, field: &str) -> Option<&[String]> {
        let classes = &self.shard.contents.classes;
        let of_column = |name| classes.iter().find(|(own, _)| same_name(own, name));
        self.meanings.names_for(field).find_map(of_column).map(|(_, names)| &names[..])
    }

    fn is_shard(&self) -> bool {
        true
    }

    fn conclusions(&self) -> Vec<(String, String)> {
        vec![("the fields of its shards".into(), format!("{:?}", self.meanings))]
    }

    fn has_pieces(&self) -> bool {
        self.shard.contents.has_pieces
    }
}

struct ShardSample<'a> {
    shard: &'a Arc<Shard>,
    meanings: &'a Meanings,
    key: &'a [u8],
    /// The number and the field of each member.
    members: SmallVec<[(usize, &'a [u8]); 4]>,
    /// The parsed objects of its JSON members.
    objects: OnceCell<Result<Vec<Members<'a>>>>,
}

impl<'a> ShardSample<'a> {
    /// The member for a field, such as `clean.wav` for that or for `clean`.
    fn member(&self, field: &str) -> Result<Option<usize>> {
        let is_it =
            |name: Option<&[u8]>| name.is_some_and(|name| name.eq_ignore_ascii_case(field.as_bytes()));
        let mut exact = self.members.iter().filter(|(_, own)| is_it(Some(own)));
        match (exact.next(), exact.next()) {
            (Some(_), Some(_)) => Err(repeated(field)),
            (first, _) => Ok(first
                .or_else(|| self.members.iter().find(|(_, own)| is_it(Some(audio_name(own)))))
                .map(|own| own.0)),
        }
    }

    fn objects(&self) -> Result<&[Members<'a>]> {
        let parse = || {
            let texts = self.members.iter().map(|&(member, field)| (field, self.shard.contents.text(member)));
            texts
                .filter(|(field, text)| is_json_object(field, text))
                .map(|(_, text)| json::parse(text.trim_ascii()))
                .collect()
        };
        self.objects.get_or_init(parse).as_deref().map_err(Error::clone)
    }

    fn entry(&self, field: &str) -> Result<Option<&'a RawValue>> {
        let mut all = self
            .objects()?
            .iter()
            .filter_map(|object| object.get(field).or_else(|| object.find(|own| same_name(own, field))));
        match all.next() {
            Some(first) if all.any(|other| other.get() != first.get()) => {
                Err(Error::new(ErrorKind::Ambiguous, format!("two JSON members differ in `{field}`"))
                    .note(DOTS))
            }
            first => Ok(first),
        }
    }

    fn own_value(&self, field: &str) -> Result<Option<Value<'a>>> {
        let Some(member) = self.member(field)? else {
            return self.entry(field)?.map(json::value).transpose();
        };
        match self.shard.contents.content(member) {
            MemberContent::Text => Ok(Some(Value::plain(unix_line_ends(self.shard.contents.text(member))))),
            MemberContent::Audio { .. } | MemberContent::Samples { .. } => Ok(Some(Value::string(self.key))),
            MemberContent::Other | MemberContent::Array { .. } => Err(Error::config(format!(
                "the member for `{field}` is neither audio nor a short text, and so is not supported"
            ))),
        }
    }

    /// The text of a member that is a JSON list. One that is an object only holds further fields.
    fn list(&self, field: &str) -> Result<Option<&'a [u8]>> {
        let Some(member) = self.member(field)? else { return Ok(None) };
        if !matches!(self.shard.contents.content(member), MemberContent::Text) {
            return Err(Error::new(ErrorKind::Limit, format!("the member `{field}` is too long")));
        }
        Ok(Some(self.shard.contents.text(member).trim_ascii()).filter(|text| !text.starts_with(b"{")))
    }

    /// The sum of the channels of the member that has a field's tracks, if one has.
    fn mixture(&self, field: &str) -> Option<Clip> {
        let has_tracks =
            |own: &[u8]| audio_name(own).strip_suffix(TRACKS_SUFFIX.as_bytes()) == Some(field.as_bytes());
        let all = self.shard.clip(self.members.iter().find(|(_, own)| has_tracks(own))?.0)?;
        let track = |channel| Track::new("", Clip { channel: Some(channel), ..all.clone() }).into();
        Some(Clip::mixed((0..all.member.as_ref()?.form?.channels()).map(track).collect()))
    }

    /// A file outside the shard, which a string or an object with a `path` names.
    fn named_file(&self, field: &str) -> Result<Option<Vec<u8>>> {
        let Some(raw) = self.entry(field)? else { return Ok(None) };
        let path = match raw
            .get()
            .starts_with('{')
            .then(|| json::parse::<Members<'_>>(raw.get().as_bytes()))
            .transpose()?
        {
            Some(object) if object.names().any(|name| name == "array") => {
                return Err(Error::malformed(format!("`{field}` is an array of samples that cannot be read")).note(
                    "in Parquet or Arrow it needs a `sampling_rate`, and floats or 16-bit integers with no nulls",
                ));
            }
            Some(object) => object.value("path")?,
            None => Some(json::value(raw)?),
        };
        Ok(path.map(|path| path.bytes.into_owned()).filter(|path| names_audio(path)))
    }
}

impl Record for ShardSample<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        let own = self.key.contains(&b'%').then(|| self.own_value(OWN_KEY)).transpose()?.flatten();
        Ok(own.map_or(self.key.into(), |own| own.bytes))
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        self.meanings.names_for(field).find_map(|name| self.own_value(name).transpose()).transpose()
    }

    fn is_json(&self, field: &str) -> bool {
        matches!(self.member(self.source_of(field)), Ok(None))
    }

    fn source_of<'a>(&'a self, field: &'a str) -> &'a str {
        self.meanings.names_for(field).find(|name| !matches!(self.own_value(name), Ok(None))).unwrap_or(field)
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        if let Some(mixture) = self.mixture(field) {
            return Ok(Some(mixture));
        }
        let name = match &self.meanings.audio {
            Some(meant) if field == "audio" => meant.as_deref().map_err(Error::clone)?,
            _ => field,
        };
        let is_it =
            |own: &[u8]| [own, audio_name(own)].iter().any(|own| own.eq_ignore_ascii_case(name.as_bytes()));
        let mut own = self
            .members
            .iter()
            .filter(|(_, own)| is_it(own))
            .filter_map(|&(member, own)| Some((own, self.shard.clip(member)?)));
        match (own.next(), own.next()) {
            (Some((one, _)), Some((other, _))) if one == other => Err(repeated(&one.to_str_lossy())),
            (Some((one, _)), Some((other, _))) => {
                let message = format!("the sample has audio in both {} and {}", quoted(one), quoted(other));
                Err(Error::new(ErrorKind::Ambiguous, message).note("`field` picks one"))
            }
            (Some((_, clip)), None) => Ok(Some(clip)),
            (None, _) => Ok(self.named_file(name)?.map(|path| Clip::new(paths.resolve(&path)))),
        }
    }

    fn supervisions(&self) -> Result<Option<Vec<Supervision>>> {
        self.list(SUPERVISIONS_MEMBER)?.map(read_supervisions).transpose()
    }

    fn has_packed_turns(&self) -> bool {
        // A speaker that the sample has itself is a manifest's, such as LibriSpeech's number.
        matches!((self.member(SUPERVISIONS_MEMBER), self.own_value("speaker")), (Ok(Some(_)), Ok(None)))
    }

    fn regions(&self) -> Result<Option<Vec<Range<f64>>>> {
        self.list(REGIONS_MEMBER)?.map(read_regions).transpose()
    }

    fn fields(&self) -> Vec<String> {
        let common = self
            .meanings
            .audio
            .iter()
            .map(|_| "audio")
            .chain(self.meanings.others.iter().map(|(field, _)| *field));
        let members =
            self.members.iter().map(|(_, field)| field.to_str_lossy().trim_end_matches(".audio").to_owned());
        let inner =
            self.objects().unwrap_or_default().iter().flat_map(Members::names).filter(|name| name != OWN_KEY);
        common.map(String::from).chain(members).chain(inner).collect()
    }
}
