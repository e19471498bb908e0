use std::collections::HashMap;
use std::path::PathBuf;

use derive_setters::Setters;
use framefeed_core::{Alignment, DenseSamples, Dtype, Error, ErrorKind, Location, Result, StreamInfo};
use framefeed_io::files::{InputFiles, StampedFile};
use framefeed_io::{Deserializer, Hints, Vectors, chunks_from_index};

use crate::table::{KaldiTable, ObjectPlace};
use crate::{Encoding, Kind, scan, specifier};

/// Which files a [`KaldiDeserializer`] reads.
#[derive(Clone, Debug, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct KaldiOptions {
    /// Archives, scripts or globs of them. A script is named `.scp` or has `scp:` before it.
    pub files: InputFiles,
    /// Whether a script may give an object another key than its archive does, with no warning.
    pub renamed_keys: bool,
    /// The values that a frame must have. Default: as in most entries.
    pub dim: Option<usize>,
    /// What a vector means. Default: it is refused.
    pub vectors: Vectors,
    /// Whether text is rounded to `f64`. Default: to `f32`, as in Kaldi.
    pub text_as_f64: bool,
}

/// One dense stream of Kaldi matrices. Of binary ones, opening it reads only the headers.
pub struct KaldiDeserializer {
    name: String,
    table: KaldiTable,
    dim: usize,
    vectors: Vectors,
    text_as_f64: bool,
}

impl KaldiDeserializer {
    /// Indexes the files as a stream called `name`.
    ///
    /// An entry that cannot be read is a fault in the [index](Deserializer::index). It is an error only if none can.
    pub fn open(name: impl Into<String>, options: &KaldiOptions) -> Result<Self> {
        let &KaldiOptions { dim, vectors, text_as_f64, .. } = options;
        let sources = specifier::find(&options.files)?;
        let rules = options.files.rules();
        let (table, dim) = options.files.io.get_or_scan_stamped(
            &("kaldi", &sources, &rules, dim, vectors, options.renamed_keys),
            || measure(scan::scan(&options.files.io, &sources, &rules, options.renamed_keys)?, dim, vectors),
            |(table, _)| table.inputs().cloned().collect(),
        )?;
        Ok(Self { name: name.into(), table, dim, vectors, text_as_f64 })
    }

    /// The frames of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<DenseSamples> {
        self.table.with(sequence, |stored| {
            let samples = self.table.object(stored)?.part(&stored.part, self.text_as_f64)?;
            match (stored.header.kind, self.vectors, samples.precision()) {
                (Kind::Vector, Vectors::OneValueAFrame, Dtype::F64) => {
                    DenseSamples::from_f64(samples.to_vec_f64(), 1)
                }
                (Kind::Vector, Vectors::OneValueAFrame, _) => DenseSamples::from_f32(samples.to_vec(), 1),
                _ => Ok(samples),
            }
        })
    }
}

/// An entry's frames and the values in each.
fn shape(table: &KaldiTable, stored: &ObjectPlace, vectors: Vectors) -> Result<(u32, usize)> {
    let (header, rows, columns) = (&stored.header, stored.part.rows.len(), stored.part.columns.len());
    let (frames, dim) = match (header.kind, vectors) {
        _ if header.is_empty() => return Err(Error::new(ErrorKind::Empty, "the matrix is empty")),
        (Kind::Matrix, _) | (Kind::Vector, Vectors::OneSample) => (rows, columns),
        (Kind::Vector, Vectors::OneValueAFrame) => (columns, 1),
        (Kind::Vector, Vectors::Refused) => {
            let hint = "for one vector an utterance set broadcast = true; for one value a frame set dim = 1";
            return Err(header.wrong_kind("a matrix").note(hint));
        }
        (Kind::Integers, _) => {
            return Err(header.wrong_kind("a matrix").note("alignments have format = \"kaldi-alignment\""));
        }
    };
    // Text has no header to vouch for its shape.
    if header.encoding == Encoding::Text {
        table.object(stored)?.samples()?;
    }
    Ok((frames as u32, dim))
}

fn measure(mut table: KaldiTable, given_dim: Option<usize>, vectors: Vectors) -> Result<(KaldiTable, usize)> {
    let dims = table.measure(|table, stored| shape(table, stored, vectors));
    let Some(dim) = given_dim.or_else(|| commonest(&dims)) else { return Err(table.nothing_usable()) };
    let reason =
        if given_dim.is_some() { "`dim`, which does not count context" } else { "as in most entries" };
    for &[sequence, found] in dims.iter().filter(|&&[_, found]| found != dim) {
        let message = format!("a frame has {found} values, expected {dim} ({reason})");
        if let Err(fault) = table.with::<()>(sequence, |_| Err(Error::new(ErrorKind::Dimension, message))) {
            table.index.set_fault(sequence, fault);
        }
    }
    if dims.iter().all(|&[_, found]| found != dim) {
        return Err(table.nothing_usable());
    }
    table.index.cut_chunks();
    Ok((table, dim))
}

/// The dimension of most entries, so that an odd one is skipped even if it comes first. Of equally
/// common ones, the earliest.
fn commonest(dims: &[[usize; 2]]) -> Option<usize> {
    let mut votes: HashMap<usize, (usize, usize)> = HashMap::new();
    for &[sequence, dim] in dims {
        votes.entry(dim).or_insert((0, usize::MAX - sequence)).0 += 1;
    }
    votes.into_iter().max_by_key(|&(_, votes)| votes).map(|(dim, _)| dim)
}

impl Deserializer for KaldiDeserializer {
    chunks_from_index!(table.index);

    fn streams(&self) -> Vec<StreamInfo> {
        vec![StreamInfo::dense(&self.name, [self.dim]).alignment(Alignment::Frames)]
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
        self.table.paths().map(Into::into).collect()
    }
}
