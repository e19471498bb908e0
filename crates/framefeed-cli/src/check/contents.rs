//! Reads every value, for the faults that no header shows and for the classes in use.

use std::collections::HashSet;
use std::ops::Range;

use framefeed::{Corpus, Error, ErrorKind, Samples};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::labels::too_long_to_align;
use super::texts::{Place, Role, Texts};
use crate::output::progress;

/// The values that are decoded at a time.
const BLOCK: usize = 1 << 14;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct CorpusContents {
    pub(super) problems: Vec<Error>,
    /// The number of a stream, and a class that it uses.
    pub(super) classes: HashSet<(usize, u32)>,
    pub(super) texts: Texts,
}

impl CorpusContents {
    pub(super) fn read(corpus: &Corpus, chunks: Range<usize>, roles: &[Option<Role>], decodes: bool) -> Self {
        let bar = progress(Some(chunks.len() as u64), "chunks");
        chunks
            .into_par_iter()
            .map(|chunk| Self::of_chunk(corpus, chunk, roles, decodes, |_| true))
            .inspect(|_| bar.inc(1))
            .reduce(Self::default, |mut all, next| {
                all.append(next);
                all
            })
    }

    pub(super) fn append(&mut self, next: Self) {
        self.problems.extend(next.problems);
        self.classes.extend(next.classes);
        self.texts.append(next.texts);
    }

    /// Reads the sequences of a chunk whose keys are `wanted`. It notes the texts of the streams that have `roles`.
    /// Unless it `decodes`, it passes over audio and all that is computed from it.
    pub(super) fn of_chunk(
        corpus: &Corpus,
        chunk: usize,
        roles: &[Option<Role>],
        decodes: bool,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Self {
        let loaded = match corpus.load_chunk(chunk) {
            Ok(loaded) => loaded,
            Err(error) => return Self { problems: vec![error], ..Self::default() },
        };
        let mut contents = Self::default();
        for sequence in (0..loaded.num_sequences()).filter(|&sequence| wanted(&corpus.key(chunk, sequence))) {
            let read = match decodes {
                true => loaded.read(sequence).map(|all| all.into_iter().map(Some).collect()),
                false => loaded.read_without_audio(sequence),
            };
            let streams = read.map_err(|error| contents.problems.push(error)).unwrap_or_default();
            let frames = corpus.stream_of_frames().and_then(|stream| match streams.get(stream)? {
                Some(Samples::Spans(_)) | None => {
                    corpus.stored_length(chunk, sequence, stream).map(|len| len as usize)
                }
                Some(samples) => Some(samples.len()),
            });
            for (stream, (samples, info)) in streams.iter().zip(corpus.stored_streams()).enumerate() {
                let Some(samples) = samples else { continue };
                if let Some(Some(role)) = roles.get(stream) {
                    contents.texts.add(*role, info, samples, Place { chunk, sequence, stream });
                }
                let problem = match samples {
                    Samples::Classes(labels) => {
                        contents
                            .classes
                            .extend(labels.to_segments().iter().map(|segment| (stream, segment.class)));
                        frames.and_then(|frames| too_long_to_align(info, labels, frames))
                    }
                    values => not_finite(values),
                };
                contents.problems.extend(problem.map(|error| {
                    let error = error.context(format_args!("stream `{}`", info.name));
                    error.at(corpus.locate(chunk, sequence, stream)).for_key(&corpus.key(chunk, sequence))
                }));
            }
        }
        contents
    }
}

/// Names the first value that is NaN or infinite, and counts them all.
fn not_finite(samples: &Samples) -> Option<Error> {
    let (mut first, mut count, mut values) = (None, 0, Vec::new());
    let mut search = |values: &[f64], place: &dyn Fn(usize) -> (usize, usize)| {
        count += values.iter().filter(|value| !value.is_finite()).count();
        if count > 0 && first.is_none() {
            first = values.iter().position(|value| !value.is_finite()).map(|at| (place(at), values[at]));
        }
    };
    match samples {
        Samples::Dense(dense) => {
            let dim = dense.dim().max(1);
            for rows in blocks(dense.len(), BLOCK.div_ceil(dim)) {
                values.resize(rows.len() * dense.dim(), 0.0);
                dense.read_f64(rows.clone(), &mut values);
                search(&values, &|at| (rows.start + at / dim, at % dim));
            }
        }
        Samples::Sparse(sparse) => {
            for row in blocks(sparse.len(), 1) {
                let indices = sparse.indices(row.clone());
                values.resize(indices.len(), 0.0);
                sparse.read_values(row.clone(), &mut values);
                search(&values, &|at| (row.start, indices[at] as usize));
            }
        }
        Samples::Classes(_) | Samples::Text(_) | Samples::Spans(_) => {}
    }
    let ((frame, column), value) = first?;
    let error = Error::new(ErrorKind::NotFinite, format!("frame {frame} has {value} in column {column}"));
    Some(if count > 1 { error.note(format_args!("the first of {count} such values")) } else { error })
}

fn blocks(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}
