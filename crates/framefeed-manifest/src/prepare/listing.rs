//! A listing whose rows have the edits of `prepare` laid over them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::value::{Spelling, Value};
use framefeed_core::{Error, Location, Result, StoredArray, Supervision, TextFile};
use framefeed_corpus::{Clip, HeaderFacts};
use framefeed_io::files::StampedFile;
use framefeed_io::keys::Keys;
use xxhash_rust::xxh3::Xxh3;

use super::edits::{KEY, LEFT_OUT, MARK, MOVED, NewStretch, RowEdit};
use super::headers::Headers;
use crate::audio_paths::{AudioPaths, PathRule};
use crate::json::{self, Members};
use crate::listing::{Listing, Record, sample_rows};
use crate::names::same_name;

/// What `prepare` has made of one listing.
pub(super) struct ListingEdits {
    /// The edit of each row.
    rows: Keys,
    headers: Headers,
    /// The rows that stand for all those that are kept.
    sample: Vec<usize>,
}

impl ListingEdits {
    pub(super) fn new(rows: Keys, headers: Headers) -> Self {
        let kept: Vec<_> = (0..rows.len()).filter(|&row| rows.get(row) != LEFT_OUT).collect();
        Self { sample: sample_rows(kept.len()).map(|place| kept[place]).collect(), rows, headers }
    }

    /// Hashes all that a scan takes from it.
    pub(super) fn add_to(&self, digest: &mut Xxh3) {
        for row in 0..self.rows.len() {
            digest.update(self.rows.get(row));
            self.headers.get(row).into_iter().for_each(|own| digest.update(&own.seconds().to_le_bytes()));
            digest.update(b"\n");
        }
    }
}

pub(super) struct PreparedListing {
    pub(super) inner: Box<dyn Listing>,
    pub(super) edits: Arc<ListingEdits>,
    /// The fields that have been changed anywhere in the corpus.
    pub(super) changed: Arc<BTreeSet<String>>,
}

/// Passes methods on to the field `inner`.
macro_rules! unchanged {
    ($(fn $name:ident(&self $(, $argument:ident: $kind:ty)?) -> $result:ty;)*) => {
        $(fn $name(&self $(, $argument: $kind)?) -> $result {
            self.inner.$name($($argument)?)
        })*
    };
}

impl Listing for PreparedListing {
    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        PreparedRecord::open(&*self.inner, row, self.edits.rows.get(row), self.edits.headers.get(row))
    }

    fn sample(&self) -> Vec<usize> {
        if self.is_emptied() { self.inner.sample() } else { self.edits.sample.clone() }
    }

    fn is_emptied(&self) -> bool {
        self.edits.sample.is_empty()
    }

    fn own_filter(&self, row: usize) -> &'static str {
        if self.edits.rows.get(row) == LEFT_OUT { "prepare" } else { self.inner.own_filter(row) }
    }

    /// The file's names of classes say nothing of other labels.
    fn class_names(&self, field: &str) -> Option<&[String]> {
        self.inner.class_names(field).filter(|_| !self.changed.iter().any(|own| same_name(own, field)))
    }

    fn kaldi_script(&self, field: &str) -> Option<PathBuf> {
        self.inner.kaldi_script(field).filter(|_| !self.changed.contains(field))
    }

    unchanged! {
        fn len(&self) -> usize;
        fn locate(&self, row: usize) -> Location;
        fn files(&self) -> Vec<StampedFile>;
        fn files_of(&self, rows: &[usize]) -> Vec<StampedFile>;
        fn warnings(&self) -> Vec<Error>;
        fn audio_field(&self) -> Option<&str>;
        fn path_rule(&self, field: &str) -> PathRule<'_>;
        fn names_files_beside(&self) -> bool;
        fn is_archive(&self) -> bool;
        fn is_audio_folder(&self) -> bool;
        fn has_a_file_for_each_field(&self) -> bool;
        fn has_columns_of_times(&self) -> bool;
        fn rate(&self) -> Option<u32>;
        fn has_pieces(&self) -> bool;
        fn is_shard(&self) -> bool;
        fn conclusions(&self) -> Vec<(String, String)>;
        fn is_scattered(&self) -> Option<bool>;
        fn unread_transcripts(&self) -> Option<Error>;
        fn guessed_columns(&self) -> Option<Vec<String>>;
        fn may_have_arrays(&self) -> bool;
        fn fields_of_names(&self) -> Vec<&str>;
    }
}

pub(super) struct PreparedRecord<'a> {
    inner: Box<dyn Record + 'a>,
    listing: &'a dyn Listing,
    edit: RowEdit<'a>,
    stretch: Option<NewStretch>,
    /// The header of its own audio, if that has been read.
    header: Option<HeaderFacts>,
}

impl<'a> PreparedRecord<'a> {
    pub(super) fn open(
        listing: &'a dyn Listing,
        row: usize,
        edit: &'a [u8],
        header: Option<HeaderFacts>,
    ) -> Result<Box<dyn Record + 'a>> {
        let (inner, edit) = match (RowEdit::parse(edit)?, header) {
            (None, None) => return listing.record(row),
            (None, Some(_)) => (listing.record(row)?, RowEdit(Members(Default::default()))),
            (Some(edit), _) => (listing.edited_record(row, &edit.0)?, edit),
        };
        let (stretch, header) = (edit.stretch()?, header.filter(|_| !edit.has(MOVED)));
        Ok(Box::new(Self { inner, listing, edit, stretch, header }))
    }

    /// The clip of a field that has been given another file, in a format that does not read the edits itself.
    fn moved_clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let Some(path) = self.edit.0.value(field)? else { return Ok(None) };
        if path.spelling != Spelling::String {
            return Err(Error::config(format!("prepare has given `{field}` something else than a path")));
        }
        let path = paths.resolve(path.bytes.trim_ascii());
        Ok(Some(match self.inner.clip(field, paths).ok().flatten() {
            Some(old) if old.member.is_none() && old.composite.is_none() => Clip { path, ..old },
            Some(Clip { span, declared, .. }) => Clip { span, declared, ..Clip::new(path) },
            None => Clip::new(path),
        }))
    }

    fn shifted(&self, stretch: Range<f64>) -> Range<f64> {
        let shift = self.stretch.map_or(0.0, |own| own.shift);
        stretch.start - shift..stretch.end - shift
    }

    /// Gives the supervisions that have a field its new value. A new text can only replace that of one of them.
    fn rewrite(&self, all: &mut [Supervision], name: &str, new: Option<&str>) -> Result<()> {
        let mut owners: Vec<_> = all.iter_mut().filter(|own| own.field(name).is_some()).collect();
        if name == "text" && owners.len() > 1 {
            let old = self.inner.value(name).ok().flatten();
            owners.retain(|own| own.text() == old.as_ref().and_then(|old| old.text().ok()));
            if owners.is_empty() {
                return Err(Error::config(
                    "prepare has changed a `text` that is made of several supervisions",
                )
                .note("a stream's `clean` changes the text of each"));
            }
        }
        for own in owners {
            own.fields.retain(|(other, _)| other != name);
            own.fields.extend(new.map(|new| (name.into(), new.into())));
        }
        Ok(())
    }
}

impl Record for PreparedRecord<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        self.edit.0.value(KEY)?.map_or_else(|| self.inner.key(), |key| Ok(key.bytes))
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        match self.stretch {
            Some(own) if field == "duration" => {
                Ok(own.seconds.map(|own| Value::plain(own.to_string().into_bytes())))
            }
            _ if self.edit.has(field) => self.edit.0.value(field),
            _ => self.inner.value(field),
        }
    }

    fn is_json(&self, field: &str) -> bool {
        self.edit.has(field) || self.inner.is_json(field)
    }

    fn is_rewritten(&self, field: &str) -> bool {
        self.edit.has(field)
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let is_moved = self.edit.has(field) && !self.listing.takes_edits();
        let clip = if is_moved { self.moved_clip(field, paths) } else { self.inner.clip(field, paths) };
        let Some(mut clip) = clip? else { return Ok(None) };
        self.stretch.into_iter().try_for_each(|stretch| stretch.apply(&mut clip))?;
        clip.header = self.header.filter(|_| self.listing.audio_field() == Some(field)).map(Box::new);
        Ok(Some(clip))
    }

    fn array(&self, field: &str, paths: &AudioPaths) -> Result<Option<StoredArray<Clip>>> {
        match self.inner.array(field, paths)? {
            Some(array) if self.edit.has(field) || (self.stretch.is_some() && array.time.is_some()) => {
                Err(Error::config(format!("prepare cannot change or cut `{field}`, which is a stored array")))
            }
            array => Ok(array),
        }
    }

    fn fields(&self) -> Vec<String> {
        let mut fields = self.inner.fields();
        fields.retain(|name| !name.starts_with(MARK) && !self.edit.has(name));
        fields.extend(self.edit.fields().filter_map(|(name, new)| new.map(|_| name.into())));
        fields
    }

    fn supervisions(&self) -> Result<Option<Vec<Supervision>>> {
        let Some(mut all) = self.inner.supervisions()? else { return Ok(None) };
        for (name, new) in self.edit.fields() {
            self.rewrite(
                &mut all,
                name,
                new.map(json::value).transpose()?.as_ref().map(Value::text).transpose()?,
            )?;
        }
        let shift = self.stretch.map_or(0.0, |own| own.shift);
        Ok(Some(all.into_iter().map(|own| own.shifted(-shift)).collect()))
    }

    fn recording_stretch(&self) -> Option<Range<f64>> {
        self.inner.recording_stretch().map(|own| self.shifted(own))
    }

    fn regions(&self) -> Result<Option<Vec<Range<f64>>>> {
        Ok(self.inner.regions()?.map(|all| all.into_iter().map(|own| self.shifted(own)).collect()))
    }

    fn is_left_out(&self) -> bool {
        self.edit.has(MARK) || self.inner.is_left_out()
    }

    fn text_file(&self) -> Option<TextFile> {
        self.inner.text_file().filter(|_| !self.edit.has("text"))
    }

    unchanged! {
        fn recording(&self) -> Result<Cow<'_, [u8]>>;
        fn is_known_by_file(&self) -> bool;
        fn array_fields(&self) -> Vec<String>;
        fn has_packed_turns(&self) -> bool;
    }
}
