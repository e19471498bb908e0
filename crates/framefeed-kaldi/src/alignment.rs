use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use derive_setters::Setters;
use framefeed_core::{Alignment, ClassSamples, Error, ErrorKind, Location, Result, StreamInfo};
use framefeed_io::files::{InputFiles, StampedFile};
use framefeed_io::{Deserializer, Hints, Index, chunks_from_index};
use serde::{Deserialize, Serialize};

use crate::class_map::ClassMap;
use crate::table::{KaldiTable, ObjectPlace};
use crate::{Encoding, Kind, scan, specifier, text, transition_ids};

/// Which files an [`AlignmentDeserializer`] reads.
#[derive(Clone, Debug, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct AlignmentOptions {
    /// Archives, gzipped or not, scripts, or globs of them.
    pub files: InputFiles,
    /// Whether a script may give an object another key than its archive does, with no warning.
    pub renamed_keys: bool,
    /// A Kaldi model such as `final.mdl`, which turns transition ids into pdf ids, or a file with lines of
    /// `id class`. Default: each stored id is its own class.
    ///
    /// Alignments with no `map`, no `dim` and no id 0 are taken for transition ids. Those in `ali.*.gz` then get
    /// the `final.mdl` beside them, and any others are refused.
    #[setters(into)]
    pub map: Option<PathBuf>,
    /// The number of classes. Default: one more than the largest class of `map`, or without one,
    /// of the alignments.
    pub dim: Option<usize>,
    /// Whether the ids are something else than one for each frame, such as the words of `text.int`. They are then
    /// never taken for transition ids.
    pub unaligned: bool,
}

/// One stream of class ids, one a frame. Opening it checks every id, and keeps none.
pub struct AlignmentDeserializer {
    name: String,
    table: KaldiTable,
    map: Option<ClassMap>,
    map_files: Vec<StampedFile>,
    dim: usize,
}

impl AlignmentDeserializer {
    /// Indexes the files as a stream called `name`.
    ///
    /// An entry that cannot be read is a fault in the [`Index`]. It is an error only if none can,
    /// if a class is not below `dim`, or if the ids are transition ids without their model.
    pub fn open(name: impl Into<String>, options: &AlignmentOptions) -> Result<Self> {
        let sources = specifier::find(&options.files)?;
        let rules = options.files.rules();
        let map_file = options.map.as_ref().map(|path| options.files.io.stamp(options.files.base.join(path)));
        let map = map_file.as_ref().map(ClassMap::load).transpose()?;
        let may_be_transitions = map.is_none() && options.dim.is_none() && !options.unaligned;
        let models = may_be_transitions.then(|| transition_ids::models_beside(&options.files.io, &sources));
        // Whether a model is needed shows only in the scan, so the cached result does not depend on one.
        let (table, ids) = options.files.io.get_or_scan_stamped(
            &("kaldi-alignment-ids", &sources, &rules, &map_file, options.renamed_keys),
            || measure(scan::scan(&options.files.io, &sources, &rules, options.renamed_keys)?, map.as_ref()),
            |(table, _)| table.inputs().cloned().collect(),
        )?;
        let (map, map_files) = match models.filter(|_| !ids.has_zero) {
            Some(models) => (Some(transition_ids::default_map(&models, &sources[0].found.path)?), models),
            None => (map, map_file.into_iter().collect()),
        };
        let dim = num_classes(&table, &ids, map.as_ref(), options.dim)?;
        Ok(Self { name: name.into(), table, map, map_files, dim })
    }

    /// The classes of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<ClassSamples> {
        self.table
            .with(sequence, |stored| ClassSamples::from_ids(classes(&self.table, stored, self.map.as_ref())?))
    }
}

fn classes(table: &KaldiTable, stored: &ObjectPlace, map: Option<&ClassMap>) -> Result<Vec<u32>> {
    let frames = match (stored.header.kind, stored.header.encoding) {
        _ if stored.header.is_empty() => return Err(Error::new(ErrorKind::Empty, "the alignment is empty")),
        (Kind::Integers, _) => stored.part.rows(),
        (Kind::Vector, Encoding::Text) => stored.part.columns(),
        _ => return Err(stored.header.wrong_kind("an alignment").note("features have format = \"kaldi\"")),
    };
    let ids = table.object(stored)?.integers()?;
    let mut classes = Vec::with_capacity(frames.len());
    for (frame, &id) in ids.iter().enumerate().take(frames.end).skip(frames.start) {
        let class = u32::try_from(id).ok().and_then(|id| map.map_or(Some(id), |map| map.class(id)));
        classes.push(class.ok_or_else(|| {
            let expected = if map.is_some() { "one that `map` lists" } else { "0 or more" };
            Error::new(ErrorKind::UnknownLabel, format!("frame {frame} has the id {id}, expected {expected}"))
        })?);
    }
    Ok(classes)
}

/// What a scan has found of the ids, after any map of lines but before any model's.
#[derive(Serialize, Deserialize)]
struct Ids {
    has_zero: bool,
    largest: usize,
    /// The first sequence that has the largest.
    sequence: usize,
}

/// It is an error if the ids do not fit the model or the `given` number.
fn num_classes(table: &KaldiTable, ids: &Ids, map: Option<&ClassMap>, given: Option<usize>) -> Result<usize> {
    let largest = ids.largest;
    let at_largest = |error| table.with(ids.sequence, |_| Err(error));
    let dim = given.or(map.map(ClassMap::num_classes)).unwrap_or(largest + 1);
    let Some((map, model)) = map.and_then(|map| Some((map, map.model.as_ref()?))) else {
        let error = Error::new(ErrorKind::Dimension, format!("class id {largest} is not below dim = {dim}"));
        return match map {
            _ if largest < dim => Ok(dim),
            Some(_) => at_largest(error),
            None => {
                at_largest(error.note("Kaldi's ali.*.gz hold transition ids: set `map` to their final.mdl"))
            }
        };
    };
    if ids.has_zero {
        let error = Error::new(ErrorKind::Range, "the alignments have the id 0, which is no transition id");
        return Err(error.note("pdf ids need no `map`").in_file(table.sources[0].path()));
    }
    if largest > map.largest_id() {
        let message = format!(
            "found the id {largest}, but {} has {} transition ids",
            model.display(),
            map.largest_id()
        );
        let advice = "set `map` to the model that the alignments were made with";
        return at_largest(Error::new(ErrorKind::Range, message).note(advice));
    }
    if dim < map.num_classes() {
        let message = format!("the model has {} pdfs, more than dim = {dim}", map.num_classes());
        return Err(Error::new(ErrorKind::Dimension, message).in_file(model));
    }
    Ok(dim)
}

fn measure(mut table: KaldiTable, map: Option<&ClassMap>) -> Result<(KaldiTable, Ids)> {
    // An id that a model lacks is no fault of one utterance: it shows that the model is another.
    let map = map.filter(|map| map.model.is_none());
    let has_zero = AtomicBool::new(false);
    let largest = table.measure(|table, stored| {
        let classes = classes(table, stored, map)?;
        if !has_zero.load(Ordering::Relaxed) && classes.contains(&0) {
            has_zero.store(true, Ordering::Relaxed);
        }
        Ok((classes.len() as u32, classes.into_iter().max().unwrap_or(0) as usize))
    });
    let Some(&[sequence, class]) = largest.iter().rev().max_by_key(|&&[_, class]| class) else {
        return Err(table.nothing_usable());
    };
    let warnings: Vec<_> =
        largest.iter().filter_map(|&[sequence, _]| check_line_end(&table, sequence).err()).collect();
    warnings.into_iter().for_each(|warning| table.index.warn(warning));
    map.and_then(|map| map.warning.clone()).into_iter().for_each(|warning| table.index.warn(warning));
    table.index.cut_chunks();
    Ok((table, Ids { has_zero: has_zero.into_inner(), largest: class, sequence }))
}

/// Nothing tells a line that was typed without its line end from one that was cut.
fn check_line_end(table: &KaldiTable, sequence: usize) -> Result<()> {
    table.with(sequence, |stored| {
        if text::is_open_ended(&stored.header, stored.offset, table.unpacked_size(stored)) {
            return Err(Index::open_last_line());
        }
        Ok(())
    })
}

impl Deserializer for AlignmentDeserializer {
    chunks_from_index!(table.index);

    fn streams(&self) -> Vec<StreamInfo> {
        vec![StreamInfo::classes(&self.name, self.dim).alignment(Alignment::Frames)]
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.table.location(&self.table.entries.get(sequence)))
    }

    fn read_ahead_sequences(&self, sequences: &[usize], hints: &mut Hints) {
        self.table.read_ahead(sequences.iter().copied(), hints);
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.table.inputs().any(|own| own == file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.table.paths().chain(self.map_files.iter().map(StampedFile::path)).map(Into::into).collect()
    }
}
