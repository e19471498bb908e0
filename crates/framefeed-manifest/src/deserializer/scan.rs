//! Parses every utterance once, in parallel, for its key and the lengths of its streams.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Location, Place, Rate, Result};
use framefeed_corpus::Declared;
use framefeed_io::files::{IndexCache, StampedFile, remote};
use framefeed_io::keys::Keys;
use framefeed_io::{Chunker, Deserializer, Index, MappedVec};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Part;
use super::column::{Census, Column};
use super::piece::{Origin, Packing, Piece, distinct_stored};
use crate::audio_paths::AudioPaths;
use crate::listing::Record;
use crate::manifest::lacks;

/// The rows that a thread takes at once. Few enough that a small corpus on a slow disk keeps all busy.
const BLOCK: usize = 256;
/// The blocks whose results are held at once.
const BLOCKS_IN_A_ROUND: usize = 512;

#[derive(Serialize, Deserialize)]
pub(super) struct Scan {
    pub(super) index: Index,
    /// Each sequence's row in its piece.
    pub(super) rows: MappedVec<u32>,
    /// The number of sequences up to the end of each piece.
    pub(super) piece_ends: Vec<usize>,
    /// One for each stream.
    pub(super) censuses: Vec<Census>,
}

/// The selected utterances among some rows.
struct Block {
    keys: Keys,
    rows: Vec<u32>,
    lengths: Vec<u32>,
    /// Empty unless its shards have pieces.
    packings: Vec<Option<Packing>>,
    /// By the place in this block.
    faults: HashMap<usize, Error>,
    censuses: Vec<Census>,
}

struct Scanner<'a> {
    parts: &'a [Part],
    columns: &'a [Column],
    /// The first stream that runs in time, and its rate.
    clock: Option<(usize, Rate)>,
}

impl Scan {
    pub(super) fn cached<'a>(
        parts: &[Part],
        pieces: &'a [Piece],
        columns: &[Column],
        rates: &[Option<Rate>],
        cache: &IndexCache,
    ) -> Result<Self> {
        let of_part = |Part { manifest, selections, .. }: &'_ Part| {
            (
                manifest.options.format,
                manifest.options.table.clone(),
                manifest.options.root.is_some(),
                selections.clone(),
            )
        };
        let of_piece = |piece: &'a Piece| {
            let origins = piece.origins.iter().map(|origin| match origin {
                Origin::Field(field, paths) => Some((field, paths)),
                Origin::Stored(_) => None,
            });
            (piece.part, piece.listing().files(), origins.collect::<Vec<_>>())
        };
        let of_stored =
            |stored: &'a Arc<dyn Deserializer>| stored.index().map(|index| index.provenance().ok_or(index));
        let of_column = |column: &Column| {
            (column.identity(), column.files().into_iter().map(StampedFile::new).collect::<Vec<_>>())
        };
        let identity = (
            "manifest",
            parts.iter().map(of_part).collect::<Vec<_>>(),
            pieces.iter().map(of_piece).collect::<Vec<_>>(),
            columns.iter().map(of_column).collect::<Vec<_>>(),
            distinct_stored(pieces).into_iter().map(of_stored).collect::<Vec<_>>(),
        );
        let clock = rates.iter().enumerate().find_map(|(stream, &rate)| Some((stream, rate?)));
        let consulted = |scan: &Self| -> Vec<PathBuf> {
            let pieces = pieces.iter().filter(|_| scan.censuses.iter().any(|census| census.has_read_files));
            pieces.flat_map(|piece| piece.named_files(columns, 0..piece.listing().len(), false)).collect()
        };
        let scan = || {
            let first = pieces[0].named_files(columns, 0..pieces[0].listing().len().min(1), false);
            remote::with_threads_for(first.first().map(PathBuf::as_path), || {
                Scanner { parts, columns, clock }.scan(pieces)
            })
        };
        cache.get_or_scan(&identity, scan, consulted)
    }
}

/// Closes a chunk once it is full, but never within a piece of a shard, which two windows would then both unpack.
struct ChunkEnds {
    empty: Chunker,
    chunker: Chunker,
    /// Whether it is full, unless it has no sequence yet.
    is_full: Option<bool>,
    last: Option<Packing>,
}

impl ChunkEnds {
    fn new(empty: Chunker) -> Self {
        Self { chunker: empty.clone(), empty, is_full: None, last: None }
    }

    /// To be called before the sequence is added to `index`.
    fn add(&mut self, index: &mut Index, lengths: &[u32], packing: Option<Packing>) {
        if self.is_full == Some(true) && (packing.is_none() || packing != self.last) {
            index.end_chunk();
            *self = Self::new(self.empty.clone());
        }
        self.is_full = Some(self.chunker.closes_after(lengths) || self.is_full == Some(true));
        self.last = packing;
    }
}

/// Gives each utterance a key of its own, since all are read.
#[derive(Default)]
struct Namesakes {
    /// The copies so far, by the first sequence with their key.
    copies: HashMap<usize, usize>,
    count: usize,
    first: Option<(Vec<u8>, Location)>,
}

impl Namesakes {
    fn rename(&mut self, index: &Index, key: &[u8], at: impl FnOnce() -> Location) -> Option<Vec<u8>> {
        let copies = self.copies.entry(index.find(key)?).or_insert(1);
        self.count += 1;
        self.first.get_or_insert_with(|| (key.into(), at()));
        loop {
            *copies += 1;
            let renamed = [key, format!("#{copies}").as_bytes()].concat();
            if index.find(&renamed).is_none() {
                return Some(renamed);
            }
        }
    }

    fn warning(self) -> Option<Error> {
        let (key, at) = self.first?;
        let message = format!("{} of the utterances have the key of an earlier one", self.count);
        Some(
            Error::new(ErrorKind::Ambiguous, message)
                .note("they are read too, as KEY#2 and so on")
                .at(at)
                .for_key(&key),
        )
    }
}

impl Scanner<'_> {
    fn scan(&self, pieces: &[Piece]) -> Result<Scan> {
        let streams = self.columns.len();
        let mut scan = Scan {
            index: Index::new(streams),
            rows: MappedVec::default(),
            piece_ends: Vec::new(),
            censuses: self.censuses(),
        };
        let mut namesakes = Namesakes::default();
        pieces.iter().for_each(|piece| self.preview(piece));
        for corpus in pieces.chunk_by(|one, other| one.part == other.part) {
            let mut ends =
                ChunkEnds::new(self.clock.map_or_else(Chunker::default, |(_, rate)| Chunker::at_rate(rate)));
            let ranges = |(number, piece): (usize, &Piece)| {
                let len = piece.listing().len();
                (0..len.max(1)).step_by(BLOCK).map(move |start| (number, start..len.min(start + BLOCK)))
            };
            let ranges: Vec<_> = corpus.iter().enumerate().flat_map(ranges).collect();
            for round in ranges.chunks(BLOCKS_IN_A_ROUND) {
                let blocks: Vec<_> =
                    round.par_iter().map(|(piece, rows)| self.block(&corpus[*piece], rows.clone())).collect();
                for ((piece, rows), block) in round.iter().zip(blocks) {
                    let (listing, Block { keys, rows: selected, lengths, packings, mut faults, censuses }) =
                        (corpus[*piece].listing(), block?);
                    for (place, (&row, lengths)) in selected.iter().zip(lengths.chunks(streams)).enumerate() {
                        let renamed =
                            namesakes.rename(&scan.index, keys.get(place), || listing.locate(row as usize));
                        let key = renamed.as_deref().unwrap_or(keys.get(place));
                        let timed = self.clock.map_or(lengths, |(stream, _)| &lengths[stream..=stream]);
                        ends.add(&mut scan.index, timed, packings.get(place).copied().flatten());
                        match faults.remove(&place) {
                            Some(fault) => scan.index.push_fault(key, fault),
                            None => scan.index.push(key, lengths),
                        }
                    }
                    scan.index.count_filtered(rows.len() - selected.len());
                    scan.rows.extend_from_slice(&selected);
                    scan.censuses.iter_mut().zip(censuses).for_each(|(all, own)| all.merge(own));
                    scan.piece_ends.extend((rows.end == listing.len()).then_some(scan.rows.len()));
                }
            }
            if ends.is_full.is_some() {
                scan.index.end_chunk();
            }
        }
        self.parts.iter().flat_map(|part| &part.selections).try_for_each(|(own, _)| own.check_spellings())?;
        self.warnings(pieces)
            .into_iter()
            .chain(namesakes.warning())
            .for_each(|warning| scan.index.warn(warning));
        if scan.index.is_empty() {
            let listed: usize = self.parts.iter().map(|part| part.manifest.len()).sum();
            let error = Error::new(ErrorKind::Empty, format!("[select] leaves out all {listed} utterances"));
            return Err(scan.index.warnings().iter().take(1).fold(error, Error::note));
        }
        scan.index.shrink_to_fit();
        scan.rows.shrink_to_fit();
        Ok(scan)
    }

    fn preview(&self, piece: &Piece) {
        for (selection, _) in self.parts[piece.part].selections.iter().filter(|(own, _)| own.needs_preview())
        {
            (0..piece.listing().len()).into_par_iter().for_each(|row| {
                _ = piece
                    .listing()
                    .record(row)
                    .and_then(|record| record.key().map(|key| selection.preview(&key)));
            });
        }
    }

    fn censuses(&self) -> Vec<Census> {
        self.columns.iter().map(|_| Census::default()).collect()
    }

    fn warnings(&self, pieces: &[Piece]) -> Vec<Error> {
        let stored = distinct_stored(pieces).into_iter().filter_map(|stored| stored.index());
        let selections = self
            .parts
            .iter()
            .flat_map(|part| &part.selections)
            .flat_map(|(selection, _)| selection.warnings());
        let own = self
            .parts
            .iter()
            .flat_map(|part| part.manifest.warnings().into_iter().chain(part.manifest.shortfall()));
        // Corpora share selections, and the files of one share its recordings.
        let mut seen = std::collections::HashSet::new();
        let all = own.chain(stored.flat_map(Index::warnings).cloned()).chain(selections);
        all.filter(|warning| seen.insert(warning.to_string())).collect()
    }

    fn block(&self, piece: &Piece, rows: Range<usize>) -> Result<Block> {
        let (keys, selected, lengths, packings, faults) = Default::default();
        let mut block = Block { keys, rows: selected, lengths, packings, faults, censuses: self.censuses() };
        let (listing, mut lengths) = (piece.listing(), vec![0; self.columns.len()]);
        let has_pieces = listing.has_pieces();
        for row in rows {
            let record = listing.record(row);
            if record.as_ref().is_ok_and(|record| record.is_left_out()) {
                continue;
            }
            let keyed =
                record.as_ref().map_err(Error::clone).and_then(|record| Ok((&**record, record.key()?)));
            let (key, is_wanted) = match keyed {
                Ok((record, key)) => {
                    let is_wanted = self.measure(piece, record, &key, &mut lengths, &mut block.censuses);
                    (key, is_wanted)
                }
                Err(fault) => (stand_in_key(&listing.locate(row)).into(), Err(fault)),
            };
            match is_wanted {
                Ok(false) => continue,
                Ok(true) => {}
                Err(error) => {
                    let at = listing.locate(row);
                    let is_elsewhere = error.location().is_some_and(|own| own.path != at.path);
                    let error =
                        if is_elsewhere { error.note(format_args!("listed in {at}")) } else { error.at(at) };
                    if error.kind() == ErrorKind::Config || error.is_fatal() {
                        return Err(error.for_key(&key));
                    }
                    lengths.fill(0);
                    block.faults.insert(block.rows.len(), error);
                }
            }
            if has_pieces {
                block
                    .packings
                    .push(record.as_ref().ok().and_then(|record| piece.packing_of(&**record, self.columns)));
            }
            block.keys.push(&key);
            block.rows.push(row as u32);
            block.lengths.extend(&lengths);
        }
        Ok(block)
    }

    /// Fills in `lengths`, unless the utterance is not wanted. What is wrong with one that is not does not count.
    fn measure(
        &self,
        piece: &Piece,
        record: &dyn Record,
        key: &[u8],
        lengths: &mut [u32],
        censuses: &mut [Census],
    ) -> Result<bool> {
        for ((column, origin), census) in self.columns.iter().zip(&piece.origins).zip(&mut *censuses) {
            if let Origin::Field(field, _) = origin {
                column.count(record, field, census);
            }
        }
        censuses[0].has_read_files = censuses[0].has_read_files || record.text_file().is_some();
        let selections = &self.parts[piece.part].selections;
        // All are asked, since each notes the keys that it has met.
        if selections.iter().filter(|(selection, _)| !selection.wants_key(key)).count() > 0 {
            return Ok(false);
        }
        if !selections.iter().all(|(selection, _)| selection.wants_split(piece.listing(), record)) {
            return Ok(false);
        }
        for (selection, by) in selections.iter().filter_map(|(selection, by)| Some((selection, by.as_ref()?)))
        {
            let group = record.value(by)?.filter(|value| !value.is_blank()).ok_or_else(|| lacks(by))?;
            if !selection.wants_group(group.text()?.as_bytes()) {
                return Ok(false);
            }
        }

        let mut length = |stream: usize| {
            let column = &self.columns[stream];
            let len = match &piece.origins[stream] {
                Origin::Field(field, paths) => column.measure(record, field, paths, &mut censuses[stream]),
                Origin::Stored(stored) => stored.find(record).map(|found| stored.index().lengths(found)[0]),
            };
            len.map_err(|error| column.named(error))
        };
        let timed =
            self.clock.map(|(stream, rate)| length(stream).map(|len| (stream, len, rate))).transpose()?;
        for (selection, _) in selections.iter().filter(|(selection, _)| selection.needs_seconds()) {
            let seconds = timed.map_or_else(
                || declared_seconds(piece, record),
                |(_, len, rate)| Ok(rate.seconds(len.into())),
            )?;
            if !selection.wants_seconds(seconds) {
                return Ok(false);
            }
        }
        for (stream, len) in lengths.iter_mut().enumerate() {
            *len = timed
                .filter(|timed| timed.0 == stream)
                .map_or_else(|| length(stream), |timed| Ok(timed.1))?;
        }
        Ok(true)
    }
}

/// For a row whose own key cannot be read.
fn stand_in_key(at: &Location) -> Vec<u8> {
    let line = if let Place::Line(line) = at.place { format!(":{line}") } else { String::new() };
    [at.path.file_name().unwrap_or_default().as_encoded_bytes(), line.as_bytes()].concat()
}

/// The duration by the manifest, when no stream has one.
fn declared_seconds(piece: &Piece, record: &dyn Record) -> Result<f64> {
    let clip =
        piece.listing().audio_field().and_then(|field| record.clip(field, &AudioPaths::default()).ok()?);
    if let Some(Declared::Seconds(seconds)) = clip.and_then(|clip| clip.declared) {
        return Ok(seconds);
    }
    let unknown = || {
        Error::config("select: min_seconds and max_seconds need a duration")
            .note("a stream of audio has one, and one of features with a `frame_period`")
    };
    record.value("duration")?.ok_or_else(unknown)?.number()
}
