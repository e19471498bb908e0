//! Means, variances and label priors, and the file that keeps them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use framefeed_core::{Error, ErrorKind, Result, Samples, Storage, StreamInfo, limits};
use framefeed_io::files;
use framefeed_io::files::StampedFile;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::corpus::Corpus;
use crate::corpus::losses::LeftOut;
use crate::transform::moments::Moments;
use crate::transform::normalize::Normalizer;

const FORMAT: &str = "framefeed-stats";
const VERSION: u64 = 1;
/// The classes of all streams that can be counted. Each takes about 30 bytes, and two numbers in the file.
const MAX_CLASSES: u64 = 1 << 24;
/// The columns whose results are held at once, over several chunks, before they are merged in order.
const COLUMNS_AT_ONCE: usize = 1 << 22;

/// The statistics of one stream, as it is stored or computed: before any transform.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum StreamStatistics {
    /// The moments of a dense stream.
    Dense {
        /// The number of samples.
        samples: u64,
        /// Each column's mean.
        mean: Vec<f64>,
        /// Each column's variance, divided by the number of samples.
        variance: Vec<f64>,
    },
    /// The counts of labels, or of another sparse stream.
    Sparse {
        /// The number of samples.
        samples: u64,
        /// For each class, the samples that have it.
        counts: Vec<u64>,
        /// Each count's share of their sum. They are not smoothed, so some may be 0.
        priors: Vec<f64>,
    },
}

/// A corpus's means, variances and label priors.
///
/// Their JSON form is versioned, and opens in every later release.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    streams: BTreeMap<String, StreamStatistics>,
}

impl Statistics {
    /// Reads the corpus once, in parallel. The result does not depend on the number of threads.
    ///
    /// `progress` is called after each chunk, from any thread.
    pub fn compute(corpus: &Corpus, progress: impl Fn() + Sync) -> Result<Self> {
        let streams: Vec<&StreamInfo> = corpus.stored_streams().collect();
        let width = |stream: &StreamInfo, dense: bool| {
            if (stream.storage == Storage::Dense) == dense { stream.dim() } else { 0 }
        };
        let [classes, columns] =
            [false, true].map(|dense| streams.iter().map(|stream| width(stream, dense)).sum::<usize>());
        limits::check("the number of classes to count", classes as u64, MAX_CLASSES)?;
        limits::check_memory("computing these statistics", 32 * classes as u64 + 160 * columns as u64)?;
        let chunks_at_once = (COLUMNS_AT_ONCE / columns.max(1)).clamp(1, 1024);
        let counters = |stream| (0..width(stream, false)).map(|_| AtomicU64::new(0)).collect();
        let counts: Vec<Vec<_>> = streams.iter().copied().map(counters).collect();
        let empty: Vec<_> = streams.iter().map(|stream| Moments::empty(width(stream, true))).collect();

        let of_chunk = |chunk: usize| {
            let (loaded, mut moments, mut left_out) =
                (corpus.load_chunk(chunk)?, empty.clone(), LeftOut::new());
            for sequence in 0..loaded.num_sequences() {
                let streams = match loaded.read(sequence) {
                    Err(error) if error.is_skippable() => {
                        left_out.insert((chunk as u32, sequence as u32), error);
                        continue;
                    }
                    streams => streams?,
                };
                for (stream, samples) in streams.iter().enumerate() {
                    add(samples, &mut moments[stream], &counts[stream]).map_err(|error| {
                        error.for_key(&corpus.key(chunk, sequence)).at(corpus.locate(chunk, sequence, stream))
                    })?;
                }
            }
            progress();
            Ok((moments, left_out))
        };
        let mut totals = empty.clone();
        for first in corpus.used_chunks().step_by(chunks_at_once) {
            let chunks = first..corpus.used_chunks().end.min(first + chunks_at_once);
            for outcome in chunks.into_par_iter().map(of_chunk).collect::<Vec<Result<_>>>() {
                let (moments, left_out) = outcome?;
                corpus.admit_skips(&left_out)?;
                totals.iter_mut().zip(&moments).for_each(|(total, moments)| total.merge(moments));
            }
        }

        let all = streams.iter().zip(totals).zip(counts);
        let named =
            all.filter(|((stream, _), _)| !stream.storage.is_list()).map(|((stream, moments), counts)| {
                let samples = moments.count;
                let statistics = if stream.storage == Storage::Dense {
                    StreamStatistics::Dense { samples, variance: moments.variance(), mean: moments.mean }
                } else {
                    let counts: Vec<u64> = counts.into_iter().map(AtomicU64::into_inner).collect();
                    StreamStatistics::Sparse { samples, priors: priors_of(&counts), counts }
                };
                (stream.name.clone(), statistics)
            });
        Ok(Self { streams: named.collect() })
    }

    /// The statistics of this corpus and of `other` together. They must have the same streams.
    pub fn merged(mut self, other: &Self) -> Result<Self> {
        use StreamStatistics::{Dense, Sparse};
        for (name, own) in &mut self.streams {
            match (own, other.stream(name)?) {
                (
                    Dense { samples, mean, variance },
                    Dense { samples: more, mean: means, variance: spreads },
                ) if (mean.len(), variance.len()) == (means.len(), spreads.len()) => {
                    *samples += more;
                    let share = *more as f64 / (*samples).max(1) as f64;
                    for ((mean, variance), (other, spread)) in
                        mean.iter_mut().zip(variance).zip(means.iter().zip(spreads))
                    {
                        let gap = other - *mean;
                        *mean += gap * share;
                        *variance += (spread - *variance + gap * gap * (1.0 - share)) * share;
                    }
                }
                (Sparse { samples, counts, priors }, Sparse { samples: more, counts: others, .. })
                    if counts.len() == others.len() =>
                {
                    *samples += more;
                    counts.iter_mut().zip(others).for_each(|(count, other)| *count += other);
                    *priors = priors_of(counts);
                }
                _ => return Err(Error::config(format!("the statistics of `{name}` differ in their form"))),
            }
        }
        Ok(self)
    }

    /// The statistics of the stream called `name`.
    pub fn stream(&self, name: &str) -> Result<&StreamStatistics> {
        self.streams.get(name).ok_or_else(|| {
            let names: Vec<_> = self.streams.keys().collect();
            Error::config(format!("the statistics have no stream `{name}`, only {names:?}"))
        })
    }

    /// Each stream's name and statistics.
    pub fn streams(&self) -> impl Iterator<Item = (&str, &StreamStatistics)> {
        self.streams.iter().map(|(name, stream)| (&**name, stream))
    }

    /// What takes the mean off a dense stream and, with `variance`, scales it to a variance of 1.
    pub fn normalizer(&self, name: &str, variance: bool) -> Result<Normalizer> {
        match self.stream(name)? {
            StreamStatistics::Dense { mean, variance: spread, .. } => {
                Normalizer::new(mean, variance.then_some(spread))
            }
            StreamStatistics::Sparse { .. } => {
                Err(Error::config(format!("`{name}` is sparse, and has no mean to take off")))
            }
        }
    }

    /// The statistics as JSON.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct StoredStatistics<'a> {
            format: &'a str,
            version: u64,
            streams: &'a BTreeMap<String, StreamStatistics>,
        }
        serde_json::to_string(&StoredStatistics { format: FORMAT, version: VERSION, streams: &self.streams })
            .expect("its keys are strings")
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        let damaged =
            |error| Error::malformed(format!("expected the JSON that `framefeed stats` writes: {error}"));
        let Heading { format, version } = serde_json::from_slice(json.as_ref()).map_err(damaged)?;
        if format != FORMAT {
            return Err(Error::new(
                ErrorKind::WrongKind,
                format!("these are no statistics: expected \"format\": {FORMAT:?}"),
            ));
        }
        if version != VERSION {
            return Err(Error::malformed(format!(
                "the statistics have version {version}, but this release reads version {VERSION}"
            )));
        }
        let StoredStreams { streams } = serde_json::from_slice(json.as_ref()).map_err(damaged)?;
        let streams = streams.into_iter().map(|(name, stream)| {
            let lacking =
                || Error::malformed(format!("the statistics of `{name}` lack the numbers of their kind"));
            Ok((name.clone(), stream.by_kind().ok_or_else(lacking)?))
        });
        Ok(Self { streams: streams.collect::<Result<_>>()? })
    }

    /// Writes the statistics to a file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write_atomically(path.as_ref(), (self.to_json() + "\n").as_bytes())
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        Self::from_json(file.read_text()?).map_err(|error| error.in_file(file.path()))
    }
}

#[derive(Deserialize)]
struct Heading {
    #[serde(default)]
    format: Value,
    #[serde(default)]
    version: Value,
}

#[derive(Deserialize)]
struct StoredStreams {
    streams: BTreeMap<String, StoredStream>,
}

/// Read in place of the tagged enum, for which serde would first buffer each number in 32 bytes.
#[derive(Deserialize)]
struct StoredStream {
    kind: String,
    samples: u64,
    mean: Option<Vec<f64>>,
    variance: Option<Vec<f64>>,
    counts: Option<Vec<u64>>,
    priors: Option<Vec<f64>>,
}

impl StoredStream {
    fn by_kind(self) -> Option<StreamStatistics> {
        let Self { kind, samples, mean, variance, counts, priors } = self;
        match &*kind {
            "dense" => Some(StreamStatistics::Dense { samples, mean: mean?, variance: variance? }),
            "sparse" => Some(StreamStatistics::Sparse { samples, counts: counts?, priors: priors? }),
            _ => None,
        }
    }
}

fn priors_of(counts: &[u64]) -> Vec<f64> {
    let sum = counts.iter().sum::<u64>().max(1) as f64;
    counts.iter().map(|&count| count as f64 / sum).collect()
}

fn add(samples: &Samples, moments: &mut Moments, counts: &[AtomicU64]) -> Result<()> {
    let count =
        |class: u32, samples: u32| counts[class as usize].fetch_add(samples.into(), Ordering::Relaxed);
    match samples {
        Samples::Dense(dense) => return Moments::of(dense).map(|own| moments.merge(&own)),
        Samples::Sparse(sparse) => {
            sparse.indices(0..sparse.len()).iter().for_each(|&index| _ = count(index, 1))
        }
        Samples::Classes(labels) => {
            let mut start = labels.prompt_len() as u32;
            for segment in labels.to_segments() {
                count(segment.class, segment.end.saturating_sub(start));
                start = start.max(segment.end);
            }
        }
        Samples::Text(_) | Samples::Spans(_) => {}
    }
    moments.count += samples.len() as u64;
    Ok(())
}
