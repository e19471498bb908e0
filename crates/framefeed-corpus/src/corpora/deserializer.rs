//! Serves the scanned corpora. An example is built anew when it is asked for, so a rank reads only its own.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Bytes, Error, Example, Location, RawSamples, Result, Samples, StreamInfo};
use framefeed_io::files::{FileVersions, StampedFile};
use framefeed_io::{Chunk, Deserializer, Hints, Index, Io};

use super::block::Clock;
use super::column::{Census, Column};
use super::field_stream::FieldStream;
use super::forms;
use super::list_view::{ListView, StreamSet};
use super::others;
use super::part::{CorpusPart, StreamOrigin};
use super::row::RowOpener;
use super::scan::CorporaScan;
use crate::audio::{Clip, ClipReader, Inspection};
use crate::compose::Composition;
use crate::join::{LoadedChunks, Partner};
use crate::list::sample_of;

/// The examples of several corpora, one after the other. Opening parses each once, for all the streams.
pub struct Corpora {
    pub(super) columns: Vec<Column>,
    pub(super) streams: Vec<StreamInfo>,
    pub(super) parts: Vec<CorpusPart>,
    /// The first stream that a composition cuts or joins, and its rate.
    pub(super) clock: Clock,
    /// For every list, the number of its corpus and its place there.
    lists: Vec<(usize, usize)>,
    /// Each `other_of` that the streams have, once.
    pub(super) kin_fields: Vec<String>,
    pub(super) scan: CorporaScan,
    pub(super) text_files: FileVersions,
}

impl Corpora {
    /// Indexes the corpora. An example that cannot be used is a fault in the [`Index`]; one that needs what is
    /// not supported is an error.
    pub fn open(streams: Vec<FieldStream>, mut parts: Vec<CorpusPart>, io: &Io) -> Result<Self> {
        let is_complete = |part: &CorpusPart| part.origins.len() == streams.len() && !part.lists.is_empty();
        if parts.is_empty() || !parts.iter().all(is_complete) {
            return Err(Error::config("there must be a corpus, and each must have every stream"));
        }
        let columns = Vec::from_iter(streams.into_iter().map(|stream| Column::new(stream, io)));
        let text_files = FileVersions::default();
        for list in parts.iter().flat_map(|part| sample_of(&part.lists)) {
            let last = list.num_rows().checked_sub(1).and_then(|row| list.example(row).ok()?);
            last.iter()
                .flat_map(|example| example.text_files())
                .for_each(|file| text_files.trust(&file.path));
        }

        let composition = parts.iter().find_map(|part| part.composition.clone());
        let kin_fields = others::fields_of(&columns, composition.as_ref())?;
        for part in &mut parts {
            part.kin_fields =
                kin_fields.iter().map(|own| (own.clone(), part.field_for(own).into())).collect();
            if let Some(composition) = part.composition.clone().or(composition.clone()) {
                part.prepare(&composition, &columns)
                    .map_err(|error| error.context(format_args!("corpus `{}`", part.name)))?;
            }
        }
        let clock =
            columns.iter().enumerate().find_map(|(stream, own)| Some((stream, own.rate_in_example()?)));

        // Rates that do not fit together are told before a large corpus is scanned.
        let forms_of = |stream: usize, census: &Census| columns[stream].forms(&parts, stream, census);
        let rate = |stream| Ok(forms::with_shared_rate(&forms_of(stream, &Census::default()))?.rate());
        let rates = (0..columns.len()).map(rate).collect::<Result<Vec<_>>>()?;
        let scan = CorporaScan::cached(&parts, &columns, &rates, io)?;
        // In an overlap each talker is one track, be it a mixture or not.
        if !matches!(parts[0].composition, Some(Composition::Overlap(_))) {
            columns.iter().zip(&scan.censuses).for_each(|(column, census)| column.settle(census));
        }
        let streams =
            scan.censuses.iter().enumerate().map(|(stream, census)| forms::unite(&forms_of(stream, census)));
        let streams = streams.collect::<Result<_>>()?;

        let places =
            |(number, part): (usize, &CorpusPart)| (0..part.lists.len()).map(move |list| (number, list));
        let lists = parts.iter().enumerate().flat_map(places).collect();
        Ok(Self { columns, streams, parts, clock, lists, kin_fields, scan, text_files })
    }

    /// What a sequence's audio in a stream is like. `None` unless the stream is of audio.
    pub fn inspect(&self, sequence: usize, stream: usize) -> Option<Result<Inspection>> {
        let (view, row) = self.place(sequence);
        let (_, column, field) = view.fields().find(|&(number, ..)| number == stream)?;
        let clips = column.clip_reader()?;
        Some(view.example(row).and_then(|example| clips.inspect(&example.tracks_of(field)?)))
    }

    /// A sequence as its corpus lists it, with the fields that the streams read.
    pub fn example(&self, sequence: usize) -> Result<Example<'_, Clip>> {
        let (view, row) = self.place(sequence);
        view.example(row)
    }

    /// The field that a stream reads in a sequence. `None` if it has files of its own there.
    pub fn field_of(&self, sequence: usize, stream: usize) -> Option<&str> {
        self.place(sequence).0.fields().find(|&(number, ..)| number == stream).map(|(.., field)| field)
    }

    /// What each of its streams makes of its field.
    pub fn field_streams(&self) -> impl Iterator<Item = &FieldStream> {
        self.columns.iter().map(|column| &column.stream)
    }

    /// The number of its streams.
    pub fn num_streams(&self) -> usize {
        self.streams.len()
    }

    /// What reads a stream, if that is of audio.
    pub fn clip_reader(&self, stream: usize) -> Option<&Arc<ClipReader>> {
        self.columns[stream].clip_reader()
    }

    /// What it reads its files through.
    pub fn io(&self) -> &Io {
        &self.columns[0].io
    }

    /// Whether a stream is of stored arrays.
    pub fn holds_arrays(&self, stream: usize) -> bool {
        self.columns[stream].array_reader().is_some()
    }

    /// The name of each corpus, and the number of its chunks. They follow each other.
    pub fn chunks_of_parts(&self) -> impl Iterator<Item = (&str, usize)> {
        self.parts.iter().map(|part| &*part.name).zip(self.scan.part_chunks.iter().copied())
    }

    fn views<'a>(&'a self, parts: impl IntoIterator<Item = &'a CorpusPart>) -> Vec<ListView<'a>> {
        parts.into_iter().flat_map(|part| ListView::all(part, &self.columns)).collect()
    }

    fn partners(&self) -> impl Iterator<Item = &Arc<dyn Deserializer>> {
        self.parts.iter().flat_map(CorpusPart::partners).map(Partner::deserializer)
    }

    fn decodes_in(&self, part: &CorpusPart) -> bool {
        self.columns.iter().any(|column| column.clip_reader().is_some() || column.array_reader().is_some())
            || part.partners().into_iter().any(|partner| partner.deserializer().decodes())
    }

    /// The gains that the index has for a sequence.
    pub(super) fn gains_of(&self, sequence: usize) -> &[f32] {
        let width = if self.scan.gains.is_empty() { 0 } else { self.columns.len() };
        &self.scan.gains[sequence * width..][..width]
    }

    /// The list that has a sequence of the index, and its row there.
    pub(super) fn place(&self, sequence: usize) -> (ListView<'_>, usize) {
        let (part, list) = self.lists[self.scan.list_ends.partition_point(|&end| end <= sequence)];
        let part = &self.parts[part];
        (
            ListView {
                part,
                list: &*part.lists[list],
                columns: &self.columns,
                draw: None,
                streams: StreamSet::All,
            },
            self.scan.rows[sequence] as usize,
        )
    }
}

impl Deserializer for Corpora {
    fn streams(&self) -> Vec<StreamInfo> {
        self.streams.clone()
    }

    fn num_chunks(&self) -> usize {
        self.scan.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        let sequences = self.scan.index.chunk(chunk);
        Ok(Box::new(CorporaChunk { corpora: self, sequences, joined: LoadedChunks::default() }))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.scan.index)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        let (view, row) = self.place(sequence);
        Some(view.list.locate(row)).filter(|at| !at.path.as_os_str().is_empty())
    }

    fn read_ahead_sequences(&self, sequences: &[usize], hints: &mut Hints) {
        let places: Vec<_> = sequences.iter().map(|&sequence| self.place(sequence)).collect();
        for run in places.chunk_by(|one, other| std::ptr::addr_eq(one.0.list, other.0.list)) {
            run[0].0.read_ahead(run.iter().map(|&(_, row)| row), hints);
        }
    }

    fn decodes(&self) -> bool {
        self.parts.iter().any(|part| self.decodes_in(part))
    }

    fn is_scattered(&self) -> bool {
        let listed = self.views(self.parts.iter().filter(|part| part.whole_deserializer().is_none()));
        let mut whole = self.parts.iter().filter_map(CorpusPart::whole_deserializer);
        whole.all(|own| own.deserializer().is_scattered())
            && (listed.is_empty() || listed.iter().any(|view| self.decodes_in(view.part)))
            && sample_of(&listed).all(|view| view.is_scattered())
    }

    fn has_pieces(&self) -> bool {
        self.decodes() && self.views(&self.parts).iter().any(|view| view.list.has_pieces())
    }

    fn original(&self, sequence: usize, stream: usize) -> Option<Result<Bytes>> {
        let (view, row) = self.place(sequence);
        let example = view.example(row).ok()?;
        match &view.part.origins[stream] {
            StreamOrigin::Field(field) => self.columns[stream].original(&example, field),
            StreamOrigin::Joined(partner, own) => {
                partner.deserializer().original(view.part.join(partner, &example.key, row).ok()?, *own)
            }
        }
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.views(&self.parts).iter().any(|view| view.list.identity().files.contains(file))
            || self.partners().any(|partner| partner.reads(file))
    }

    fn files_of(&self, sequences: &[usize]) -> Vec<PathBuf> {
        self.files_of_sequences(sequences)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        let views: Vec<_> =
            self.parts.iter().flat_map(|part| ListView::listed(part, &self.columns)).collect();
        let listed =
            views.iter().flat_map(|view| view.list.identity().files).map(|file| file.path().to_owned());
        let named = views.iter().flat_map(|view| view.named_files(0..view.list.num_rows()));
        let joined = self.partners().flat_map(|partner| partner.input_files());
        listed.chain(named).chain(joined).chain(self.columns.iter().flat_map(Column::files)).collect()
    }
}

struct CorporaChunk {
    corpora: Arc<Corpora>,
    sequences: Range<usize>,
    joined: LoadedChunks,
}

impl Chunk for CorporaChunk {
    fn num_sequences(&self) -> usize {
        self.sequences.len()
    }

    fn sequence(&self, sequence: usize) -> Result<Vec<Samples>> {
        self.open(sequence)?.into_iter().map(RawSamples::into_samples).collect()
    }

    fn open(&self, sequence: usize) -> Result<Vec<RawSamples>> {
        let sequence = self.sequences.start + sequence;
        self.corpora.scan.index.check_usable(sequence)?;
        let (view, row) = self.corpora.place(sequence);
        let (Corpora { streams, text_files, .. }, joined) = (&*self.corpora, &self.joined);
        RowOpener { view, streams, text_files, joined, gains: self.corpora.gains_of(sequence) }
            .open(row)
            .map_err(|error| error.at(self.corpora.locate(sequence)))
    }
}
