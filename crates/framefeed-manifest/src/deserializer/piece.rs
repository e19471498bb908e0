//! One file or folder of one corpus, and where it has each stream.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::Clip;
use framefeed_io::files::{self, FileVersions, StampedFile, remote};
use framefeed_io::{Deserializer, Index};

use super::column::Column;
use super::{Input, Part};
use crate::Manifest;
use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, Record, sample_of};

/// A shard, and a piece of it.
pub(super) type Packing = (usize, u32);

pub(super) enum Origin {
    Field(String, AudioPaths),
    Stored(Stored),
}

/// A deserializer of one stream that has an index.
pub(super) struct Stored(pub(super) Arc<dyn Deserializer>);

impl Stored {
    pub(super) fn index(&self) -> &Index {
        self.0.index().expect("checked at open")
    }

    /// The sequence with a record's key, if it can be used.
    pub(super) fn find(&self, record: &dyn Record) -> Result<usize> {
        let found = self.0.find(&record.key()?).ok_or_else(|| {
            let error = Error::new(ErrorKind::MissingKey, "its files have no entry for this key");
            let first = (!self.index().is_empty()).then(|| framefeed_core::quoted(self.index().key(0)));
            first.into_iter().fold(error, |error, first| error.note(format_args!("their first is {first}")))
        })?;
        self.index().check_usable(found).map(|()| found)
    }
}

pub(super) struct Piece {
    /// The number of its corpus.
    pub(super) part: usize,
    pub(super) manifest: Arc<Manifest>,
    listing: usize,
    /// One for each stream.
    pub(super) origins: Vec<Origin>,
    /// Of the transcripts that have files of their own. All the pieces share it.
    transcripts: Arc<FileVersions>,
}

impl Piece {
    pub(super) fn all(parts: &[Part], columns: &[Column]) -> Result<Vec<Self>> {
        let (mut pieces, transcripts) = (Vec::new(), Arc::new(FileVersions::default()));
        for (part, Part { manifest, inputs, .. }) in parts.iter().enumerate() {
            let introduce = |(input, column): (&Input, &Column)| match (input, column.clip_reader()) {
                (Input::Field(field), Some(reader)) => {
                    manifest.introduce(field, reader).map_err(|error| column.named(error))
                }
                _ => Ok(false),
            };
            let placeholders = inputs.iter().zip(columns).map(introduce).collect::<Result<Vec<_>>>()?;
            for listing in sample_of(&manifest.listings).filter(|listing| listing.len() > 0) {
                let last = listing.record(listing.len() - 1).ok().and_then(|record| record.text_file());
                last.iter().for_each(|path| transcripts.trust(path));
            }
            let listings: Vec<_> = manifest.listings.iter().map(|own| &**own).enumerate().collect();
            let piece = |&(listing, own): &(usize, &dyn Listing)| {
                let origin = |((input, column), &has_placeholders): ((&Input, &Column), &bool)| match input {
                    Input::Field(field) if column.clip_reader().is_some() => {
                        let mut paths = manifest.audio_paths(own, field)?;
                        paths.has_placeholders = has_placeholders;
                        Ok(Origin::Field(field.clone(), paths))
                    }
                    Input::Field(field) if column.reads_fields() => {
                        Ok(Origin::Field(field.clone(), AudioPaths::default()))
                    }
                    Input::Stored(stored) if stored.index().is_some() && stored.streams().len() == 1 => {
                        Ok(Origin::Stored(Stored(stored.clone())))
                    }
                    _ => Err(column
                        .refusal("each corpus must have it in a field, or alone in files with an index")),
                };
                let origins =
                    inputs.iter().zip(columns).zip(&placeholders).map(origin).collect::<Result<_>>()?;
                Ok(Self {
                    part,
                    manifest: manifest.clone(),
                    listing,
                    origins,
                    transcripts: transcripts.clone(),
                })
            };
            pieces.extend(files::side_by_side(&listings, if remote::is_in_use() { 32 } else { 1 }, piece));
        }
        pieces.into_iter().collect()
    }

    pub(super) fn listing(&self) -> &dyn Listing {
        &*self.manifest.listings[self.listing]
    }

    /// Fails if a field has just been read from a transcript's own file, and that has changed.
    pub(super) fn check_transcript(&self, record: &dyn Record, field: &str) -> Result<()> {
        (field == "text")
            .then(|| record.text_file())
            .flatten()
            .map_or(Ok(()), |path| self.transcripts.check(&StampedFile::new(path)))
    }

    pub(super) fn stored(&self) -> impl Iterator<Item = &Arc<dyn Deserializer>> {
        self.origins
            .iter()
            .filter_map(|origin| if let Origin::Stored(stored) = origin { Some(&stored.0) } else { None })
    }

    fn clips<'a>(
        &'a self,
        record: &'a dyn Record,
        columns: &'a [Column],
    ) -> impl Iterator<Item = (Clip, &'a Column)> {
        self.origins.iter().zip(columns).filter_map(|(origin, column)| match origin {
            Origin::Field(field, paths) if column.clip_reader().is_some() => {
                Some((paths.clip(record, field).ok()??, column))
            }
            _ => None,
        })
    }

    /// What tells the packed piece that a record's audio is in from any other, if it is in one.
    pub(super) fn packing_of(&self, record: &dyn Record, columns: &[Column]) -> Option<Packing> {
        self.clips(record, columns).find_map(|(clip, _)| {
            let member = clip.member?;
            Some((Arc::as_ptr(&member.archive).addr(), member.piece?))
        })
    }

    /// The audio and the transcripts that some rows name. Unless `all`, only the audio whose header is read at open.
    pub(super) fn named_files(
        &self,
        columns: &[Column],
        rows: impl Iterator<Item = usize>,
        all: bool,
    ) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for record in rows.filter_map(|row| self.listing().record(row).ok()) {
            let clips =
                self.clips(&*record, columns).filter(|(clip, column)| all || column.reads_header(clip));
            files.extend(clips.map(|(clip, _)| clip.path).chain(record.text_file()));
        }
        files.dedup();
        files
    }

    pub(super) fn read_ahead(&self, rows: impl Iterator<Item = usize>, columns: &[Column]) {
        let records: Vec<_> = rows.filter_map(|row| self.listing().record(row).ok()).collect();
        Clip::read_ahead(
            records.iter().flat_map(|record| self.clips(&**record, columns)).map(|(clip, _)| clip),
        );
        for origin in &self.origins {
            if let Origin::Stored(stored) = origin {
                let mut sequences: Vec<_> =
                    records.iter().filter_map(|record| stored.find(&**record).ok()).collect();
                sequences.sort_unstable();
                stored.0.read_ahead_sequences(&sequences);
            }
        }
    }
}

/// The pieces of a corpus share their deserializers.
pub(super) fn distinct_stored(pieces: &[Piece]) -> Vec<&Arc<dyn Deserializer>> {
    let mut seen = HashSet::new();
    pieces.iter().flat_map(Piece::stored).filter(|stored| seen.insert(Arc::as_ptr(stored).addr())).collect()
}
