//! One list of one corpus, with the streams that read it.

use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Example, Result};
use framefeed_io::{Hints, Io};

use super::column::Column;
use super::part::{CorpusPart, StreamOrigin};
use crate::audio::{Clip, ClipReader};
use crate::compose::FilterBySeconds;
use crate::draw::Draw;
use crate::join::Partner;
use crate::list::ExampleList;

/// A shard's address, and a piece of that shard.
pub(super) type Packing = (usize, u32);

#[derive(Clone, Copy)]
pub(super) struct ListView<'a> {
    pub(super) part: &'a CorpusPart,
    pub(super) list: &'a dyn ExampleList,
    pub(super) columns: &'a [Column],
    /// What is drawn for its examples. Without it they are as the index has them.
    pub(super) draw: Option<Draw>,
    pub(super) streams: StreamSet<'a>,
}

/// The streams that a view has.
#[derive(Clone, Copy)]
pub(super) enum StreamSet<'a> {
    All,
    /// Those that read no other utterance.
    OfExample,
    /// Those that read the other utterance which agrees in this field.
    OfOther(&'a str),
}

impl<'a> ListView<'a> {
    pub(super) fn all(part: &'a CorpusPart, columns: &'a [Column]) -> impl Iterator<Item = Self> {
        part.lists.iter().map(move |list| Self {
            part,
            list: &**list,
            columns,
            draw: None,
            streams: StreamSet::All,
        })
    }

    /// As [`all`](Self::all), before any windows are cut.
    pub(super) fn listed(part: &'a CorpusPart, columns: &'a [Column]) -> impl Iterator<Item = Self> {
        part.listed().iter().map(move |list| Self {
            part,
            list: &**list,
            columns,
            draw: None,
            streams: StreamSet::All,
        })
    }

    /// Whether a stream tells the times of what is said, so that a window's audio goes on past its whole supervisions.
    pub(super) fn gives_times(self) -> bool {
        self.columns.iter().any(|column| column.gives_times(self.draw.unwrap_or_default()))
    }

    /// Makes a fault of a row's example cost only that example, unless a file or a store has failed.
    pub(super) fn skippable(self, error: Error, row: usize) -> Error {
        let is_own = !matches!(error.kind(), ErrorKind::Io | ErrorKind::Unavailable | ErrorKind::Config)
            && !error.is_fatal();
        let error = error.at(Some(self.list.locate(row)).filter(|at| !at.path.as_os_str().is_empty()));
        if is_own { error.skippable() } else { error }
    }

    /// The example of a row that the scan has selected.
    pub(super) fn example(self, row: usize) -> Result<Example<'a, Clip>> {
        if let Some((windows, draw)) = self.part.windows.as_ref().zip(self.draw) {
            return windows.window(row, Some(draw), self.gives_times());
        }
        self.list.example(row)?.ok_or_else(|| Error::malformed("the row has changed since it was indexed"))
    }

    pub(super) fn has(self, stream: usize) -> bool {
        match (self.streams, self.columns[stream].stream.other_of.as_deref()) {
            (StreamSet::All, _) => true,
            (StreamSet::OfExample, own) => own.is_none(),
            (StreamSet::OfOther(field), own) => own == Some(field),
        }
    }

    /// The partners that have any of its streams.
    pub(super) fn partners(self) -> Vec<&'a Partner> {
        let serves = |partner: &Partner, stream| {
            self.has(stream) && self.part.joined(stream).is_some_and(|(own, _)| std::ptr::eq(own, partner))
        };
        let mut partners = self.part.partners();
        partners.retain(|partner| (0..self.columns.len()).any(|stream| serves(partner, stream)));
        partners
    }

    /// Each stream that is a field here, by its number, with its column and that field.
    pub(super) fn fields(self) -> impl Iterator<Item = (usize, &'a Column, &'a str)> {
        let all = self.columns.iter().zip(&self.part.origins).enumerate();
        all.filter(move |(stream, _)| self.has(*stream)).filter_map(|(stream, (column, origin))| {
            if let StreamOrigin::Field(field) = origin { Some((stream, column, &**field)) } else { None }
        })
    }

    /// Each stream that reads the audio in `field`, by its number, with its reader.
    pub(super) fn readers_of(self, field: &str) -> impl Iterator<Item = (usize, &'a Arc<ClipReader>)> {
        let own = self.fields().filter(move |&(.., own)| own == field);
        own.filter_map(|(stream, column, _)| Some((stream, column.clip_reader()?)))
    }

    /// The key of the stream's filter that leaves an utterance out, if one does. `seconds` tells how long it lasts.
    pub(super) fn filter_by_seconds(
        self,
        example: &Example<'_, Clip>,
        mut seconds: impl FnMut() -> Result<f64>,
    ) -> Result<Option<&'a str>> {
        let filters = self.fields().filter(|(_, column, _)| column.stream.filters_by_seconds());
        let mut verdicts = filters.map(|(_, column, field)| column.leaves_out(example, field, seconds()?));
        verdicts.find_map(Result::transpose).transpose()
    }

    /// The packed piece that an example's audio is in, if it is in one.
    pub(super) fn packing_of(example: &Example<'_, Clip>) -> Option<Packing> {
        example.tracks.iter().find_map(|track| {
            let member = track.clip.files().next()?.member.as_ref()?;
            Some((std::sync::Arc::as_ptr(&member.archive).addr(), member.piece?))
        })
    }

    /// The audio, the arrays and the transcripts that some rows name.
    pub(super) fn named_files(self, rows: impl Iterator<Item = usize>) -> Vec<PathBuf> {
        self.files_if(rows, |_, _| true)
    }

    /// Those of them that the scan reads.
    pub(super) fn scanned_files(self, rows: impl Iterator<Item = usize>) -> Vec<PathBuf> {
        self.files_if(rows, Column::reads_header)
    }

    fn files_if(self, rows: impl Iterator<Item = usize>, counts: fn(&Column, &Clip) -> bool) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for example in rows.filter_map(|row| self.example(row).ok()) {
            for (_, column, field) in self.fields() {
                let clips =
                    example.tracks.iter().filter(|track| track.field == field).map(|track| &track.clip);
                let array = column.array_reader().and_then(|_| example.array(field).ok());
                let clips =
                    clips.chain(array.into_iter().flat_map(|array| array.stored()).map(|array| &array.file));
                let own = clips.filter(|clip| counts(column, clip)).flat_map(Clip::files);
                files.extend(own.map(|clip| clip.path.clone()));
            }
            files.extend(example.text_files().map(|file| file.path.clone()));
        }
        files.dedup();
        files
    }

    /// Whether reading in runs gains nothing. Where neighbours share a file, reading in runs keeps it open.
    pub(super) fn is_scattered(self) -> bool {
        const SAMPLE: usize = 32;
        if let Some(told) = self.list.is_scattered() {
            return told;
        }
        let rows = 0..self.list.num_rows().min(SAMPLE);
        let (files, shards) = (self.named_files(rows.clone()), self.list.identity().files);
        if files.first().is_some_and(|first| shards.iter().any(|shard| shard.path() == first)) {
            return false;
        }
        let partners: Vec<_> =
            self.part.partners().into_iter().map(|partner| partner.deserializer()).collect();
        partners
            .iter()
            .all(|own| own.is_scattered() || own.streams()[0].storage != framefeed_core::Storage::Dense)
            && (partners.iter().any(|own| own.is_scattered()) || 2 * files.len() > rows.len())
    }

    pub(super) fn io(self) -> &'a Io {
        &self.columns[0].io
    }

    pub(super) fn read_ahead(self, rows: impl Iterator<Item = usize>, hints: &mut Hints) {
        let examples: Vec<_> = rows.filter_map(|row| Some((row, self.example(row).ok()?))).collect();
        for partner in self.partners() {
            let found =
                examples.iter().filter_map(|(row, example)| self.part.join(partner, &example.key, *row).ok());
            let mut sequences: Vec<_> = found.collect();
            sequences.sort_unstable();
            partner.deserializer().read_ahead_sequences(&sequences, hints);
        }
        for (stream, column, field) in self.fields() {
            if let Some(reader) = column.array_reader() {
                reader
                    .read_ahead(examples.iter().filter_map(|(_, example)| example.array(field).ok()), hints);
            }
            // The first stream of a field opens it for all.
            let Some((_, view)) = self.readers_of(field).next().filter(|first| first.0 == stream) else {
                continue;
            };
            let tracks =
                examples.iter().flat_map(|(_, example)| &example.tracks).filter(|track| track.field == field);
            view.read_ahead(tracks, hints);
        }
    }
}

impl FilterBySeconds for ListView<'_> {
    /// A text that cannot be counted is refused by name when its window is measured.
    fn leaves_out(&self, example: &Example<'_, Clip>, seconds: f64) -> Option<&str> {
        self.filter_by_seconds(example, || Ok(seconds)).ok()?
    }
}
