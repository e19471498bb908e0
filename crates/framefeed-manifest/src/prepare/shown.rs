//! A row as `prepare` is shown it, and the edit that follows from what comes back.

use framefeed_core::{Error, Result};
use framefeed_corpus::{Clip, Fields};
use serde_json::Value as Json;

use super::edits::{KEY, MARK, MOVED, NewStretch, STRETCH, key_in, start_of};
use super::headers::{Headers, declared_seconds, unless_faulty};
use super::listing::PreparedRecord;
use crate::audio_paths::{AudioPaths, absolute};
use crate::listing::{Listing, Record};
use crate::manifest::Manifest;
use crate::names::same_name;

/// What the rows of one listing are shown with.
pub(super) struct RowShower<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) listing: &'a dyn Listing,
    pub(super) paths: &'a AudioPaths,
    pub(super) headers: &'a Headers,
}

impl RowShower<'_> {
    fn clip(&self, record: &dyn Record) -> Option<Clip> {
        record.complete_clip(self.listing.audio_field()?, self.paths).ok()?
    }

    fn seconds(&self, record: &dyn Record, clip: Option<Clip>, row: usize) -> Result<Option<f64>> {
        let Some(mut clip) = clip else {
            return Ok(record.value("duration").ok().flatten().and_then(|value| value.number().ok()));
        };
        if let Some(seconds) = declared_seconds(&clip) {
            return Ok(Some(seconds));
        }
        clip.header = self.headers.get(row).map(Box::new);
        Ok(unless_faulty(clip.survey(self.manifest.io()))?.map(|survey| survey.seconds))
    }

    /// `None` for a row that cannot be parsed, or that the manifest itself leaves out. A field that cannot be read is null.
    pub(super) fn show(&self, row: usize) -> Result<Option<Fields>> {
        let record = unless_faulty(self.listing.record(row))?.filter(|record| !record.is_left_out());
        let Some((record, Ok(key))) = record.as_deref().map(|record| (record, record.key())) else {
            return Ok(None);
        };
        let mut fields = Fields::from_iter([("key".into(), String::from_utf8_lossy(&key).into())]);
        fields.extend(self.manifest.typed_fields(record)?.into_iter().filter(|(name, _)| name != "key"));

        let clip = self.clip(record);
        // A row that has no cells for them has its file and its start spelled out.
        if let Some((clip, field)) =
            clip.as_ref().zip(self.listing.audio_field()).filter(|_| !self.listing.takes_edits())
        {
            if clip.member.is_none() && clip.composite.is_none() {
                fields.insert(field.into(), absolute(&clip.path).to_string_lossy().into());
            }
            if let Some(start) = start_of(clip).filter(|&start| start > 0.0) {
                fields.entry("offset").or_insert(start.into());
            }
        }
        fields.insert("duration".into(), self.seconds(record, clip, row)?.into());
        Ok(Some(fields))
    }

    /// What must be laid over a row that was shown as `old`, to make it `new`.
    pub(super) fn edit(&self, row: usize, old: &Fields, mut new: Fields) -> Result<Vec<u8>> {
        new.retain(|name, value| !is_same(old.get(name).unwrap_or(&Json::Null), value));
        if new.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(name) = new.keys().find(|name| name.starts_with(MARK) || name.starts_with('\0')) {
            return Err(Error::config(format!("a field cannot be called {name:?}")));
        }
        let record = self.listing.record(row)?;
        let (clip, key) = (self.clip(&*record), new.shift_remove("key"));
        if let Some(key) = &key {
            let text = key.as_str().filter(|text| !text.is_empty());
            let text = text.ok_or_else(|| Error::config(format!("`key` is {key}, expected a text")))?;
            new.insert(KEY.into(), text.into());
        }
        // A field that has two names changes under both.
        for name in old.keys().filter(|name| !["key", "duration"].contains(&&***name)) {
            let is_alias = |other: &&String| {
                old.contains_key(*other) && same_name(record.source_of(other), record.source_of(name))
            };
            if let Some(other) = new.keys().find(is_alias).filter(|_| !new.contains_key(name)) {
                new.insert(name.clone(), new[other].clone());
            }
        }
        if let Some(stretch) = self.stretch(&*record, clip.as_ref(), old, &mut new)? {
            new.insert(STRETCH.into(), serde_json::to_value(stretch).map_err(Error::external)?);
        }

        let encode = |edit: &Fields| serde_json::to_vec(edit).map_err(Error::external);
        let (edit, members) = (encode(&new)?, new.len());
        let edited = PreparedRecord::open(self.listing, row, &edit, None)?;
        if key.is_none() && edited.key().ok() != record.key().ok() {
            new.insert(KEY.into(), key_in(old).into());
        }
        let file = |clip: Option<Clip>| clip.map(|own| (own.path, own.bytes, own.offset));
        if self.headers.get(row).is_some() && file(self.clip(&*edited)) != file(clip) {
            new.insert(MOVED.into(), true.into());
        }
        drop(edited);
        if new.len() == members { Ok(edit) } else { encode(&new) }
    }

    /// Takes `duration` from the changes, since a column of that name may have another unit.
    fn stretch(
        &self,
        record: &dyn Record,
        clip: Option<&Clip>,
        old: &Fields,
        changes: &mut Fields,
    ) -> Result<Option<NewStretch>> {
        let seconds = |name: &str, value: &Json| match value {
            Json::Null => Ok(None),
            _ => value
                .as_f64()
                .map(Some)
                .ok_or_else(|| Error::config(format!("`{name}` is {value}, expected seconds"))),
        };
        // The format itself knows what to make of a row's own `offset`.
        let has_offset =
            record.value("offset").is_ok_and(|own| own.is_some_and(|own| !own.stands_for_nothing()));
        let offset = changes.get("offset").filter(|_| !has_offset).map(|value| seconds("offset", value));
        let offset = offset.transpose()?.map(Option::unwrap_or_default);
        let duration = changes.shift_remove("duration");

        let is_cut_elsewhere = changes.contains_key("start") && self.manifest.format == "lhotse";
        if is_cut_elsewhere && offset.is_none() {
            return Err(Error::config("a cut's `start` cannot be changed by itself").note("set `offset`"));
        }
        if offset.is_none() && duration.is_none() {
            return Ok(None);
        }
        let shift = offset.zip(clip.and_then(start_of)).map_or(0.0, |(new, old)| new - old);
        let seconds = seconds("duration", duration.as_ref().unwrap_or(&old["duration"]))?;
        Ok(Some(NewStretch { offset, seconds, shift }))
    }
}

/// A whole number is the same with a decimal point.
fn is_same(one: &Json, other: &Json) -> bool {
    one == other || (one.is_f64() != other.is_f64() && one.as_f64() == other.as_f64())
}
