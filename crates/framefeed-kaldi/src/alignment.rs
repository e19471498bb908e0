use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::files::{IndexCache, PathRules, StampedFile};
use framefeed_core::{
    Alignment, Chunk, ClassSamples, Deserializer, Error, ErrorKind, Index, Location, Result, StreamInfo,
    chunk_on_demand,
};

use crate::class_map::ClassMap;
use crate::table::{Stored, Table};
use crate::{Encoding, Kind, scan, specifier, text};

/// Which files an [`AlignmentDeserializer`] reads.
#[derive(Clone, Debug, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct AlignmentOptions {
    /// Archives, gzipped or not, scripts, or globs of them.
    pub paths: Vec<PathBuf>,
    /// Where `paths`, `root` and `map` start, if they are relative. Default: the working directory.
    #[setters(into)]
    pub base: PathBuf,
    /// Where relative paths inside a script start. Default: `base`.
    #[setters(into)]
    pub root: PathBuf,
    /// An old start of the paths inside a script, and the new one.
    pub replace_prefix: Option<(String, String)>,
    /// Whether a script may give an object another key than its archive does, with no warning.
    pub renamed_keys: bool,
    /// A file with lines of `id class`. Default: each stored id is its own class.
    ///
    /// **Kaldi's `ali.*.gz` hold transition ids.** To train on pdf ids, give a map from one to the
    /// other, or read the output of `ali-to-pdf`.
    #[setters(into)]
    pub map: Option<PathBuf>,
    /// The number of classes. Default: one more than the largest class of `map`, or without one,
    /// of the alignments.
    pub dim: Option<usize>,
    /// Where to keep the index between runs. Default: nowhere.
    pub cache: IndexCache,
}

impl AlignmentOptions {
    /// Reads one archive, script or glob.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::default().paths(vec![path.into()])
    }
}

/// One stream of class ids, one a frame. Opening it checks every id, and keeps none.
pub struct AlignmentDeserializer {
    name: String,
    table: Table,
    map: Option<ClassMap>,
    map_path: Option<PathBuf>,
    dim: usize,
}

impl AlignmentDeserializer {
    /// Indexes the files as a stream called `name`.
    ///
    /// An entry that cannot be read is a fault in the [`Index`]. It is an error only if none can,
    /// or if a class is not below `dim`.
    pub fn open(name: impl Into<String>, options: &AlignmentOptions) -> Result<Self> {
        let sources = specifier::find(&options.base, &options.paths)?;
        let rules = PathRules::below(&options.base, &options.root, options.replace_prefix.as_ref());
        let map_path = options.map.as_ref().map(|path| options.base.join(path));
        let map_file = map_path.as_ref().map(StampedFile::new);
        let map = map_file.as_ref().map(ClassMap::load).transpose()?;
        let (table, dim) = options.cache.get_or_scan_stamped(
            &("kaldi-alignment", &sources, &rules, options.dim, &map_file, options.renamed_keys),
            || measure(scan::scan(&sources, &rules, options.renamed_keys)?, map.as_ref(), options.dim),
            |(table, _)| table.inputs().cloned().collect(),
        )?;
        Ok(Self { name: name.into(), table, map, map_path, dim })
    }

    /// Every script and archive that the stream reads.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.table.paths()
    }

    /// The classes of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<ClassSamples> {
        self.table
            .with(sequence, |stored| ClassSamples::from_ids(classes(&self.table, stored, self.map.as_ref())?))
    }
}

fn classes(table: &Table, stored: &Stored, map: Option<&ClassMap>) -> Result<Vec<u32>> {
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

fn measure(mut table: Table, map: Option<&ClassMap>, given_dim: Option<usize>) -> Result<(Table, usize)> {
    let largest = table.measure(|table, stored| {
        let classes = classes(table, stored, map)?;
        Ok((classes.len() as u32, classes.into_iter().max().unwrap_or(0) as usize))
    });
    let Some(&[sequence, class]) = largest.iter().rev().max_by_key(|&&[_, class]| class) else {
        return Err(table.nothing_usable());
    };
    let dim = given_dim.or(map.map(ClassMap::num_classes)).unwrap_or(class + 1);
    if class >= dim {
        let mut error =
            Error::new(ErrorKind::Dimension, format!("class id {class} is not below dim = {dim}"));
        if map.is_none() {
            error = error
                .note("Kaldi's ali.*.gz hold transition ids, not pdf ids: give a `map`, or run ali-to-pdf");
        }
        return table.with(sequence, |_| Err(error));
    }
    let warnings: Vec<_> =
        largest.iter().filter_map(|&[sequence, _]| check_line_end(&table, sequence).err()).collect();
    warnings.into_iter().for_each(|warning| table.index.warn(warning));
    map.and_then(|map| map.warning.clone()).into_iter().for_each(|warning| table.index.warn(warning));
    table.index.cut_chunks();
    Ok((table, dim))
}

/// Nothing tells a line that was typed without its line end from one that was cut.
fn check_line_end(table: &Table, sequence: usize) -> Result<()> {
    table.with(sequence, |stored| {
        if text::is_open_ended(&stored.header, stored.offset, table.unpacked_size(stored)) {
            return Err(Index::open_last_line());
        }
        Ok(())
    })
}

impl Deserializer for AlignmentDeserializer {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![StreamInfo::classes(&self.name, self.dim).alignment(Alignment::Frames)]
    }

    fn num_chunks(&self) -> usize {
        self.table.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(chunk_on_demand(self.table.index.chunk(chunk), move |sequence| {
            Ok(vec![self.read(sequence)?.into()])
        }))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.table.index)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.table.location(&self.table.entries.get(sequence)))
    }

    fn read_ahead(&self, chunk: usize) {
        self.table.read_ahead(self.table.index.chunk(chunk));
    }

    fn read_ahead_sequences(&self, sequences: &[usize]) {
        self.table.read_ahead(sequences.iter().copied());
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.paths().chain(self.map_path.as_deref()).map(Into::into).collect()
    }
}
