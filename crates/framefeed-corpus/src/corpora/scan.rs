//! Concatenates the corpora: every row is parsed once, in parallel, and the wanted ones make one index.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Error, Rate, Result};
use framefeed_io::files::remote;
use framefeed_io::{Chunker, Index, Io, MappedVec};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::block::{Clock, ScannedRows};
use super::chunk_ends::ChunkEnds;
use super::column::{Census, Column};
use super::list_view::ListView;
use super::namesakes::{self, Namesakes};
use super::part::CorpusPart;
use super::portion;
use crate::compose::WindowTable;
use crate::list::scanned_rows;

/// The rows that a thread takes at once. They are few enough that a small corpus on a slow disk keeps all busy.
const BLOCK: usize = 256;
/// The results of two rounds are held at once.
const BLOCKS_IN_A_ROUND: usize = 256;

/// Some rows of one list.
type Block<'a> = (ListView<'a>, Range<usize>);

#[derive(Serialize, Deserialize)]
pub(super) struct CorporaScan {
    pub(super) index: Index,
    /// Each sequence's row in its list.
    pub(super) rows: MappedVec<u32>,
    /// The number of sequences up to the end of each list.
    pub(super) list_ends: Vec<usize>,
    /// The number of chunks that each corpus has.
    pub(super) part_chunks: Vec<usize>,
    /// One for each stream.
    pub(super) censuses: Vec<Census>,
    /// The windows of each corpus, if they are cut into those.
    windows: Vec<Arc<WindowTable>>,
    /// Each sequence's [kin](crate::Corpora::kin), if examples are joined or their speakers are named.
    pub(super) kins: MappedVec<u64>,
    /// Each sequence's [kin in each field](crate::Corpora::kin_in) that streams are `other_of`.
    pub(super) kins_of_others: MappedVec<u64>,
    /// Each sequence's [gains](super::gains::width).
    pub(super) gains: MappedVec<f32>,
}

impl CorporaScan {
    /// `rates` are those of the streams.
    pub(super) fn cached<'a>(
        parts: &'a [CorpusPart],
        columns: &[Column],
        rates: &[Option<Rate>],
        io: &Io,
    ) -> Result<Self> {
        let of_part = |part: &'a CorpusPart| {
            let lists: Vec<_> = part.lists.iter().map(|list| list.identity()).collect();
            let fields: Vec<_> = ListView::all(part, columns)
                .take(1)
                .flat_map(ListView::fields)
                .map(|own| (own.0, own.2.to_owned()))
                .collect();
            let indexes = part.partners().into_iter().map(|partner| partner.index());
            let indexes: Vec<_> = indexes.map(|index| index.provenance().ok_or(index)).collect();
            (
                lists,
                fields,
                indexes,
                &part.selections,
                &part.composition,
                (&part.kin_fields, &part.speaker_field),
                part.whole_deserializer().map(|_| &part.name),
            )
        };
        let of_column = |column: &Column| {
            (column.identity(), column.files().into_iter().map(|path| io.stamp(path)).collect::<Vec<_>>())
        };
        let identity = (
            "corpora",
            Vec::from_iter(parts.iter().map(of_part)),
            Vec::from_iter(columns.iter().map(of_column)),
        );

        let views = || parts.iter().flat_map(|part| ListView::listed(part, columns));
        let consulted = |scan: &Self| -> Vec<PathBuf> {
            let has_read =
                !scan.windows.is_empty() || scan.censuses.iter().any(|census| census.has_read_files);
            let views = views().filter(|_| has_read);
            views.flat_map(|view| view.scanned_files(0..view.list.num_rows())).collect()
        };
        let scan = || {
            let clock = rates.iter().enumerate().find_map(|(stream, &rate)| Some((stream, rate?)));
            let first =
                views().next().and_then(|view| view.scanned_files(0..view.list.num_rows().min(1)).pop());
            remote::with_threads_for(first.as_deref(), || Self::new(parts, columns, clock, io))
        };
        let scan: Self = io.get_or_scan(&identity, scan, consulted)?;
        for (windows, table) in parts.iter().flat_map(|part| &part.windows).zip(&scan.windows) {
            windows.table.get_or_init(|| table.clone());
        }
        Ok(scan)
    }

    fn new(parts: &[CorpusPart], columns: &[Column], clock: Clock, io: &Io) -> Result<Self> {
        let mut whole = parts.iter().filter_map(CorpusPart::whole_deserializer);
        let knows_streams = whole.all(|own| own.index().has_stream_lengths());
        let mut scan = Self {
            index: if knows_streams { Index::new } else { Index::of_sequence_lengths }(columns.len()),
            rows: MappedVec::default(),
            list_ends: Vec::new(),
            part_chunks: Vec::new(),
            censuses: columns.iter().map(|_| Census::default()).collect(),
            windows: Vec::new(),
            kins: MappedVec::default(),
            kins_of_others: MappedVec::default(),
            gains: MappedVec::default(),
        };
        let is_alone = parts.iter().any(CorpusPart::is_scanned_alone);
        // A part of `index` keeps only what it finds in files, which holds however the rows are read.
        if is_alone && !io.has_findings() {
            portion::refuse_needs_of_the_whole(parts, columns)?;
        }
        parts.iter().for_each(preview);
        let mut namesakes = Namesakes::default();
        for part in parts {
            if let Some(windows) = &part.windows {
                let view = ListView::all(part, columns).next().expect("its windows are a list");
                let table = scan.windows.push_mut(windows.cut(io, &part.selections, &view)?);
                scan.index.count_filtered(&table.filtered);
            }
            scan.append(part, columns, clock, &mut namesakes)?;
        }

        parts.iter().flat_map(CorpusPart::selections).try_for_each(|own| own.check_spellings(is_alone))?;
        warnings(parts, is_alone)
            .into_iter()
            .chain(namesakes.warning())
            .for_each(|warning| scan.index.warn(warning));
        if scan.index.is_empty() && scan.index.filtered().total() > 0 && !is_alone {
            let error = scan.index.filtered().nothing_left();
            return Err(scan.index.warnings().iter().take(1).fold(error, Error::note));
        }
        scan.index.shrink_to_fit();
        scan.rows.shrink_to_fit();
        Ok(scan)
    }

    fn append(
        &mut self,
        part: &CorpusPart,
        columns: &[Column],
        clock: Clock,
        namesakes: &mut Namesakes,
    ) -> Result<()> {
        let (whole, chunks_before) =
            (part.whole_deserializer().map(|own| own.index()), self.index.num_chunks());
        let prefix = whole.map(|own| namesakes::prefix(&self.index, own, &part.name));
        let chunker = clock.map_or_else(Chunker::default, |(_, rate)| Chunker::at_rate(rate));
        let mut ends = whole.map_or_else(|| ChunkEnds::when_full(chunker), |own| ChunkEnds::Kept(own, 0));
        whole.iter().for_each(|own| self.index.count_filtered(own.filtered()));

        let ranges = ListView::all(part, columns).flat_map(|view| {
            let Range { start, end } = scanned_rows(view.list);
            (start..end.max(start + 1)).step_by(BLOCK).map(move |start| (view, start..end.min(start + BLOCK)))
        });
        let mut add = |round: &[Block<'_>], blocks: Vec<Result<ScannedRows>>| -> Result<()> {
            for ((view, rows), block) in round.iter().zip(blocks) {
                let mut block = block?;
                for (place, (&row, lengths)) in
                    block.rows.iter().zip(block.lengths.chunks(columns.len())).enumerate()
                {
                    let (key, row) = (block.keys.get(place), row as usize);
                    let renamed = match &prefix {
                        Some(prefix) => Some([prefix, key].concat()),
                        None => namesakes.rename(&self.index, key, || view.list.locate(row)),
                    };
                    let key = renamed.as_deref().unwrap_or(key);
                    let timed = clock.map_or(lengths, |(stream, _)| &lengths[stream..=stream]);
                    ends.before(&mut self.index, row, timed, block.packings.get(place).copied().flatten());
                    match block.faults.remove(&place) {
                        Some(fault) => self.index.push_fault(key, fault),
                        None => self.index.push(key, lengths),
                    }
                }
                if whole.is_none() {
                    self.index.count_filtered(&block.filtered);
                }
                self.rows.extend_from_slice(&block.rows);
                self.kins.extend_from_slice(&block.kins);
                self.kins_of_others.extend_from_slice(&block.kins_of_others);
                self.gains.extend_from_slice(&block.gains);
                self.censuses.iter_mut().zip(block.censuses).for_each(|(all, own)| all.merge(own));
                self.list_ends.extend((rows.end == scanned_rows(view.list).end).then_some(self.rows.len()));
            }
            Ok(())
        };
        // Only one thread can add to the index, so the others parse the next round meanwhile.
        let (ranges, mut parsed): (Vec<_>, _) = (ranges.collect(), (&[][..], Vec::new()));
        for round in ranges.chunks(BLOCKS_IN_A_ROUND) {
            let parse = |(view, rows): &Block<'_>| ScannedRows::scan(*view, rows.clone(), clock);
            let (added, blocks) =
                rayon::join(|| add(parsed.0, parsed.1), || round.par_iter().map(parse).collect());
            added?;
            parsed = (round, blocks);
        }
        add(parsed.0, parsed.1)?;
        ends.finish(&mut self.index);
        self.part_chunks.push(self.index.num_chunks() - chunks_before);
        Ok(())
    }
}

fn preview(part: &CorpusPart) {
    for selection in part.selections().filter(|own| own.needs_preview()) {
        for list in part.listed() {
            let examples = (0..list.num_rows()).into_par_iter().filter_map(|row| list.example(row).ok()?);
            examples.for_each(|example| selection.preview(&example.key));
        }
    }
}

/// A part of a job that `is_alone` cannot tell which listed keys are of no utterance.
fn warnings(parts: &[CorpusPart], is_alone: bool) -> Vec<Error> {
    let own = parts.iter().flat_map(|part| &part.lists).flat_map(|list| list.warnings());
    let joined = parts.iter().flat_map(CorpusPart::partners).flat_map(|partner| partner.index().warnings());
    let selections =
        parts.iter().filter(|_| !is_alone).flat_map(CorpusPart::selections).flat_map(|own| own.warnings());
    // Corpora share selections, and the files of one share its recordings.
    let mut seen = HashSet::new();
    own.chain(joined.cloned()).chain(selections).filter(|warning| seen.insert(warning.to_string())).collect()
}
