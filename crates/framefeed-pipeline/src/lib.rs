//! From deserializers to minibatches.
//!
//! - A [`Source`] is a deserializer with [`StreamOptions`] for its streams.
//!   A [`SequenceStep`] among them computes a stream from whole sequences, as features are from audio.
//! - A [`Corpus`] joins sources by key, and [`Report`]s what it had to skip. It can look up one [`LoadedExample`].
//! - A [`Reader`] plans a corpus, renders and fills the batches on worker threads and delivers them in order.
//! - [`Statistics`] are a corpus's means, variances and label priors.
//!
//! ```
//! use framefeed_core::{DenseSamples, StreamInfo};
//! use framefeed_pipeline::{Corpus, CorpusOptions, InMemory, Reader, ReaderOptions, Source, StreamOptions};
//!
//! let mut data = InMemory::new(vec![StreamInfo::dense("x", [1])]);
//! data.push(b"one", vec![DenseSamples::from_f32(vec![5.0, 6.0, 7.0], 1)?.into()])?;
//!
//! let source = Source::new(data).stream("x", StreamOptions::default().context([1, 0]));
//! let corpus = Corpus::open(vec![source], &CorpusOptions::default())?;
//! let batch = Reader::new(corpus, ReaderOptions::default())?.next().unwrap()?;
//! assert_eq!(batch.stream("x")?.matrix::<f32>()?.as_slice().unwrap(), [5.0, 5.0, 5.0, 6.0, 6.0, 7.0]);
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod compose;
mod compute;
mod corpus;
mod field_table;
mod fill;
mod load;
mod lookup;
mod random_context;
mod reader;
mod render;
mod residence;
mod statistics;
mod step;
mod transform;

pub use corpus::Corpus;
pub use corpus::cached::JoinCache;
pub use corpus::in_memory::InMemory;
pub use corpus::job_part::JobPart;
pub use corpus::max_errors::MaxErrors;
pub use corpus::open::{CorpusOptions, Verify};
pub use corpus::part_skips::PartSkips;
pub use corpus::rendition::Rendition;
pub use corpus::report::{NearMisses, Report};
pub use corpus::source::{KeyMatch, Source, StreamOptions};
pub use corpus::window_keys::split_window_key;
pub use field_table::{ColumnValues, FieldColumn, FieldTable};
pub use lookup::{Examples, LoadedExample};
pub use reader::Reader;
pub use reader::epochs::Epochs;
pub use reader::examples::PlannedExample;
pub use reader::options::{Prefetch, ReaderOptions};
pub use reader::outline::{CorpusShare, SweepOutline};
pub use render::loaded_chunk::LoadedChunk;
pub use render::replay::{ExampleFacts, Sound};
pub use statistics::{Statistics, StreamStatistics};
pub use step::{SequenceContext, SequenceStep};
pub use transform::activity::Activity;
pub use transform::custom::{FrameContext, Transform};
pub use transform::deltas::{DeltaFormula, Deltas};
pub use transform::masks::{MaskFill, Masks};
pub use transform::normalize::{Normalize, Normalizer, NormalizerLookup};
pub use transform::placeholder::{Placeholder, Subsampling};
