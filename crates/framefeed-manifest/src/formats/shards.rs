//! Shards that list their own utterances: WebDataset's tars, and Parquet.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use framefeed_audio::{Archive, Clip};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::files::StampedFile;
use framefeed_core::{Error, Location, Place, Result, quoted};
use smallvec::SmallVec;

use crate::audio_paths::{AudioPaths, names_audio};
use crate::json::{self, Members};
use crate::listing::{Listing, Record};
use crate::names::{AUDIO_NAMES, LANGUAGE_NAMES, SPEAKER_NAMES, TEXT_NAMES};
use crate::shard::{Content, OWN_KEY, Shard};
use crate::value::{Value, unix_line_ends};

/// The other names of each common field, for a sample that does not have it by its own.
const ALIASES: [(&str, [&[&str]; 2]); 4] = [
    ("text", [&["txt"], &TEXT_NAMES]),
    ("speaker", [&[], &SPEAKER_NAMES]),
    ("language", [&[], &LANGUAGE_NAMES]),
    ("label", [&["cls"], &[]]),
];

pub(super) struct Samples {
    shard: Arc<Shard>,
    /// Whether the first samples have audio of their own, or name some.
    has_audio: OnceLock<bool>,
}

impl Samples {
    pub(super) fn new(shard: Arc<Shard>) -> Self {
        Self { shard, has_audio: OnceLock::new() }
    }
}

impl Listing for Samples {
    fn len(&self) -> usize {
        self.shard.contents.num_samples()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        let (key, members) = self.shard.contents.sample(row);
        Ok(Box::new(Sample { shard: &self.shard, key, members: members.collect(), objects: OnceCell::new() }))
    }

    fn locate(&self, _: usize) -> Location {
        Location::new(self.shard.file().path(), Place::File)
    }

    fn files(&self) -> Vec<StampedFile> {
        vec![self.shard.file().clone()]
    }

    fn warnings(&self) -> Vec<Error> {
        self.shard.warning().into_iter().collect()
    }

    fn audio_field(&self) -> Option<&str> {
        let has_audio = |row| {
            self.record(row).is_ok_and(|own| !matches!(own.clip("audio", &AudioPaths::default()), Ok(None)))
        };
        self.has_audio.get_or_init(|| (0..self.len()).any(has_audio)).then_some("audio")
    }

    fn home(&self) -> Option<PathBuf> {
        self.shard.file().path().parent().map(PathBuf::from)
    }

    fn rate(&self) -> Option<u32> {
        self.shard.contents.rate
    }

    fn has_pieces(&self) -> bool {
        self.shard.contents.has_pieces
    }
}

struct Sample<'a> {
    shard: &'a Arc<Shard>,
    key: &'a [u8],
    /// The number and the field of each.
    members: SmallVec<[(usize, &'a [u8]); 4]>,
    /// Of its JSON members.
    objects: OnceCell<Result<Vec<Members<'a>>>>,
}

fn without_extension(field: &[u8]) -> Option<&[u8]> {
    field.rsplit_once_str(".").map(|(rest, _)| rest)
}

impl<'a> Sample<'a> {
    /// The member for a field, such as `clean.wav` for that or for `clean`.
    fn member(&self, field: &str) -> Result<Option<usize>> {
        let is_it =
            |name: Option<&[u8]>| name.is_some_and(|name| name.eq_ignore_ascii_case(field.as_bytes()));
        let mut exact = self.members.iter().filter(|(_, own)| is_it(Some(own)));
        match (exact.next(), exact.next()) {
            (Some(_), Some(_)) => Err(Error::malformed(format!("the sample has two members for `{field}`"))),
            (first, _) => Ok(first
                .or_else(|| self.members.iter().find(|(_, own)| is_it(without_extension(own))))
                .map(|own| own.0)),
        }
    }

    fn objects(&self) -> Result<&[Members<'a>]> {
        let is_json = |field: &[u8]| {
            field.rsplit_str(".").next().is_some_and(|last| last.eq_ignore_ascii_case(b"json"))
        };
        let parse = || {
            let texts = self
                .members
                .iter()
                .filter(|(_, field)| is_json(field))
                .map(|own| self.shard.contents.text(own.0).trim_ascii());
            texts.filter(|text| !matches!(text, [] | [b'[' | b'"', ..])).map(json::parse).collect()
        };
        self.objects.get_or_init(parse).as_deref().map_err(Error::clone)
    }

    fn own_value(&self, field: &str) -> Result<Option<Value<'a>>> {
        let Some(member) = self.member(field)? else {
            return self.objects()?.iter().find_map(|object| object.get(field)).map(json::value).transpose();
        };
        match self.shard.contents.content(member) {
            Content::Text => Ok(Some(Value::plain(unix_line_ends(self.shard.contents.text(member))))),
            Content::Audio { .. } => Ok(Some(Value::string(self.key))),
            Content::Other => Err(Error::config(format!(
                "the member for `{field}` is neither audio nor a short text, and so is not supported"
            ))),
        }
    }

    /// A file outside the shard, which a string or an object with a `path` names.
    fn named_file(&self, field: &str) -> Result<Option<Vec<u8>>> {
        let Some(raw) = self.objects()?.iter().find_map(|object| object.get(field)) else { return Ok(None) };
        let path = match raw.get().starts_with('{') {
            true => json::parse::<Members<'_>>(raw.get().as_bytes())?.value("path")?,
            false => Some(json::value(raw)?),
        };
        Ok(path.map(|path| path.bytes.into_owned()).filter(|path| names_audio(path)))
    }
}

impl Record for Sample<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        let own = self.key.contains(&b'%').then(|| self.own_value(OWN_KEY)).transpose()?.flatten();
        Ok(own.map_or(self.key.into(), |own| own.bytes))
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        let aliases = ALIASES
            .iter()
            .filter(|(own, _)| *own == field)
            .flat_map(|(_, names)| names.iter().copied().flatten());
        [field].iter().chain(aliases).find_map(|name| self.own_value(name).transpose()).transpose()
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        if let Some(clip) = self.member(field)?.and_then(|member| self.shard.clip(member)) {
            return Ok(Some(clip));
        }
        let own = self.members.iter().filter(|_| field == "audio");
        let mut own: SmallVec<[_; 2]> =
            own.filter_map(|&(member, name)| Some((name, self.shard.clip(member)?))).collect();
        // Beside `wav`, others such as `clean.wav` are further fields.
        if own.iter().any(|(name, _)| !name.contains(&b'.')) {
            own.retain(|(name, _)| !name.contains(&b'.'));
        }
        if let [(one, _), (other, _), ..] = &own[..] {
            let message = format!("the sample has audio in both {} and {}", quoted(one), quoted(other));
            let error = Error::new(framefeed_core::ErrorKind::Ambiguous, message);
            return Err(error.note("`field` picks one; a key ends at the first dot of a file's name"));
        }
        if let Some((_, clip)) = own.pop() {
            return Ok(Some(clip));
        }
        let names = if field == "audio" { &AUDIO_NAMES[..] } else { &[field] };
        let path = names.iter().find_map(|name| self.named_file(name).transpose()).transpose()?;
        Ok(path.map(|path| Clip::new(paths.resolve(&path))))
    }

    fn fields(&self) -> Vec<String> {
        let audio = matches!(self.clip("audio", &AudioPaths::default()), Ok(Some(_))).then_some("audio");
        let common =
            ALIASES.iter().map(|(field, _)| *field).filter(|field| matches!(self.value(field), Ok(Some(_))));
        let members = self.members.iter().map(|(_, field)| field.to_str_lossy().into_owned());
        let inner =
            self.objects().unwrap_or_default().iter().flat_map(Members::names).filter(|name| name != OWN_KEY);
        audio.into_iter().chain(common).map(String::from).chain(members).chain(inner).collect()
    }
}
