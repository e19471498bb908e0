//! Serves the fields of one or more corpora as streams.

mod chunk;
mod column;
mod piece;
mod scan;

use std::path::PathBuf;
use std::sync::Arc;

use derive_setters::Setters;
use framefeed_audio::{AudioInfo, Levels};
use framefeed_core::{Bytes, Error, Location, Rate, Result, Storage, StreamInfo};
use framefeed_corpus::ClipReader;
use framefeed_io::files::{IndexCache, StampedFile};
use framefeed_io::{Chunk, Deserializer, Index};
use framefeed_text::TokenizerOptions;

use self::chunk::ManifestChunk;
use self::column::Column;
use self::piece::{Origin, Piece};
use self::scan::Scan;
use crate::listing::sample_of;
use crate::{Manifest, Selection};

/// What is made of a field.
#[non_exhaustive]
pub enum Reading {
    /// Waveforms, by a reader from [`Manifest::clip_reader`].
    Audio(Box<ClipReader>),
    /// The text as it stands.
    Strings,
    /// Class ids. Without a state list, labels must be whole numbers, or have classes that their corpus lists.
    Tokens(Box<TokenizerOptions>),
    /// One sample of so many numbers.
    Numbers(usize),
    /// Nothing, since every corpus has the stream in [other files](Input::Stored).
    Stored,
}

/// A stream of a [`ManifestDeserializer`].
#[derive(Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct FieldStream {
    /// Its name.
    #[setters(skip)]
    pub name: String,
    /// What it is.
    #[setters(skip)]
    pub reading: Reading,
    /// Whether the index must have its true lengths. Opening then reads every audio file's header, or
    /// tokenises every text.
    pub exact_lengths: bool,
    /// Its samples in a second, if it is stored in files that do not tell.
    pub rate: Option<Rate>,
}

impl FieldStream {
    /// A stream that costs as little as it can at open.
    pub fn new(name: impl Into<String>, reading: Reading) -> Self {
        Self { name: name.into(), reading, exact_lengths: false, rate: None }
    }
}

/// Where one corpus has a stream.
#[derive(Clone)]
#[non_exhaustive]
pub enum Input {
    /// In a field of its manifest.
    Field(String),
    /// In a deserializer of one stream, under each utterance's key.
    Stored(Arc<dyn Deserializer>),
}

/// One corpus of a [`ManifestDeserializer`].
#[non_exhaustive]
pub struct Part {
    /// Its utterances.
    pub manifest: Arc<Manifest>,
    /// One for each stream.
    pub inputs: Vec<Input>,
    /// The conditions on its utterances, each with the field that stands for its `by` in this corpus.
    pub selections: Vec<(Arc<Selection>, Option<String>)>,
}

impl Part {
    /// All the utterances of a manifest.
    pub fn new(manifest: impl Into<Arc<Manifest>>, inputs: Vec<Input>) -> Self {
        Self { manifest: manifest.into(), inputs, selections: Vec::new() }
    }
}

/// The utterances of several corpora, one after the other. Opening parses each once, for all the streams.
pub struct ManifestDeserializer {
    columns: Vec<Column>,
    streams: Vec<StreamInfo>,
    pieces: Vec<Piece>,
    scan: Scan,
}

impl ManifestDeserializer {
    /// Indexes the corpora. An utterance that cannot be used is a fault in the [`Index`]; one that needs what is
    /// not supported is an error.
    pub fn open(streams: Vec<FieldStream>, parts: Vec<Part>, cache: &IndexCache) -> Result<Self> {
        if parts.is_empty() || parts.iter().any(|part| part.inputs.len() != streams.len()) {
            return Err(Error::config(
                "there must be a corpus, and each must have one input for each stream",
            ));
        }
        let column = |(number, stream)| Column::new(stream, &parts, number);
        let columns = streams.into_iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        let pieces = Piece::all(&parts, &columns)?;
        // Streams that do not fit together are told before a large corpus is scanned.
        let rates = (0..columns.len())
            .map(|stream| columns[stream].rate(&pieces, stream))
            .collect::<Result<Vec<_>>>()?;
        let mut scan = Scan::cached(&parts, &pieces, &columns, &rates, cache)?;
        let mut streams = Vec::new();
        for (number, census) in std::mem::take(&mut scan.censuses).into_iter().enumerate() {
            streams.push(columns[number].finish(census, &pieces, number)?);
        }
        Ok(Self { columns, streams, pieces, scan })
    }

    /// The facts of a sequence's audio file in a stream, how loud it is, and its true number of samples. `None`
    /// unless it is the audio of a field.
    pub fn inspect(&self, sequence: usize, stream: usize) -> Option<Result<(AudioInfo, Levels, u32)>> {
        let (piece, row) = self.place(sequence);
        let (reader, Origin::Field(field, paths)) =
            (self.columns[stream].clip_reader()?, &piece.origins[stream])
        else {
            return None;
        };
        let clip = piece.listing().record(row).and_then(|record| paths.clip(&*record, field)).transpose()?;
        Some(clip.and_then(|clip| reader.inspect(&clip)))
    }

    /// The number of chunks that each corpus has. They follow each other.
    pub fn chunks_of_parts(&self) -> Vec<usize> {
        let index = &self.scan.index;
        let (mut pieces, mut before) = (0, 0);
        let count = |corpus: &[Piece]| {
            pieces += corpus.len();
            let end =
                self.scan.piece_ends[pieces - 1].checked_sub(1).map_or(0, |last| index.chunk_of(last) + 1);
            end - std::mem::replace(&mut before, end)
        };
        self.pieces.chunk_by(|one, other| one.part == other.part).map(count).collect()
    }

    /// The piece of a sequence of the index, and its row there.
    fn place(&self, sequence: usize) -> (&Piece, usize) {
        let piece = self.scan.piece_ends.partition_point(|&end| end <= sequence);
        (&self.pieces[piece], self.scan.rows[sequence] as usize)
    }
}

impl Deserializer for ManifestDeserializer {
    fn streams(&self) -> Vec<StreamInfo> {
        self.streams.clone()
    }

    fn num_chunks(&self) -> usize {
        self.scan.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(Box::new(ManifestChunk::new(self, chunk)))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.scan.index)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        let (piece, row) = self.place(sequence);
        Some(piece.listing().locate(row))
    }

    fn read_ahead(&self, chunk: usize) {
        self.read_ahead_sequences(&self.scan.index.chunk(chunk).collect::<Vec<_>>());
    }

    fn read_ahead_sequences(&self, sequences: &[usize]) {
        let places: Vec<_> = sequences.iter().map(|&sequence| self.place(sequence)).collect();
        for run in places.chunk_by(|one, other| std::ptr::eq(one.0, other.0)) {
            run[0].0.read_ahead(run.iter().map(|&(_, row)| row), &self.columns);
        }
    }

    fn decodes(&self) -> bool {
        self.columns.iter().any(|column| column.clip_reader().is_some())
            || self.pieces.iter().flat_map(Piece::stored).any(|stored| stored.decodes())
    }

    /// By a few utterances of some pieces. Where neighbours share a file, reading in runs keeps it open.
    fn is_scattered(&self) -> bool {
        const SAMPLE: usize = 32;
        let is_scattered = |piece: &Piece| {
            let rows = 0..piece.listing().len().min(SAMPLE);
            let files = piece.named_files(&self.columns, rows.clone(), true);
            let shards = piece.listing().files();
            if files.first().is_some_and(|first| shards.iter().any(|shard| shard.path() == first)) {
                return false;
            }
            piece
                .stored()
                .all(|stored| stored.is_scattered() || stored.streams()[0].storage != Storage::Dense)
                && (piece.stored().any(|stored| stored.is_scattered()) || 2 * files.len() > rows.len())
        };
        self.decodes() && sample_of(&self.pieces).all(is_scattered)
    }

    fn has_pieces(&self) -> bool {
        self.decodes() && self.pieces.iter().any(|piece| piece.listing().has_pieces())
    }

    fn original(&self, sequence: usize, stream: usize) -> Option<Result<Bytes>> {
        let (piece, row) = self.place(sequence);
        let record = piece.listing().record(row).ok()?;
        match &piece.origins[stream] {
            Origin::Field(field, paths) => self.columns[stream].original(&*record, field, paths),
            Origin::Stored(stored) => stored.0.original(stored.find(&*record).ok()?, 0),
        }
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.pieces.iter().any(|piece| piece.listing().files().contains(file))
            || piece::distinct_stored(&self.pieces).into_iter().any(|stored| stored.reads(file))
    }

    fn input_files(&self) -> Vec<PathBuf> {
        let listed =
            self.pieces.iter().flat_map(|piece| piece.listing().files()).map(|file| file.path().to_owned());
        let named = self
            .pieces
            .iter()
            .flat_map(|piece| piece.named_files(&self.columns, 0..piece.listing().len(), true));
        let stored = piece::distinct_stored(&self.pieces).into_iter().flat_map(|stored| stored.input_files());
        listed.chain(named).chain(stored).chain(self.columns.iter().flat_map(Column::files)).collect()
    }
}
