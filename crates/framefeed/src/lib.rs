//! Speech corpora as shuffled minibatches, at memory speed and with exact resume.
//!
//! - A [`Builder`] opens a [`Reader`], from a [`Config`] file or from the same options in code.
//! - The reader is an iterator of [`Minibatch`]es. Its [`State`] resumes it exactly.
//! - A [`Deserializer`] adds a format of your own, and a [`SequenceStep`] or a [`Transform`] an augmentation.
//! - [`load`], [`Features`] and a [`Preprocessor`] give a server the same values for one utterance.
//!
//! ```
//! use framefeed::{Batching, Builder, StreamConfig};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # framefeed::synthetic::Synthetic::small().write(folder.path())?;
//! let reader = Builder::new()
//!     .base(folder.path())
//!     .stream("features", StreamConfig::htk("train.scp").context([5, 5]))
//!     .stream("labels", StreamConfig::mlf("train.mlf").states("states.list"))
//!     .batch(Batching::frames(256))
//!     .open()?;
//!
//! for batch in reader {
//!     let batch = batch?;
//!     let features = batch.stream("features")?.matrix::<f32>()?;
//!     let labels = batch.stream("labels")?.class_ids()?;
//!     assert_eq!(features.dim(), (labels.len(), 11 * 40));
//! }
//! # Ok::<(), framefeed::Error>(())
//! ```
//!
//! Each format is a cargo feature, and so is `cuda`, for minibatches on a GPU. All are on by default.
//! Those that take long to compile are off: `sentencepiece` and `tokenizers` read the files of those
//! libraries, `parquet` reads such shards, and `storage` lets a path be a URL. `eval` adds the module of that
//! name, and with `ort` that runs CNTK and ONNX models.
//!
//! This crate exports what the manual shows, and the types that those items take and give. The parsers and the writers
//! are in crates of their own, such as `framefeed-audio` and `framefeed-kaldi`.
#![forbid(unsafe_code)]

mod audio_steps;
mod augment;
mod builder;
mod cmvn;
mod config;
mod corpora;
#[cfg(feature = "cuda")]
mod device;
#[cfg(feature = "eval")]
pub mod eval;
mod formats;
mod index_cache;
mod rates;
mod serving;
mod sources;
mod stream_options;
#[cfg(feature = "htk")]
pub mod synthetic;

pub use builder::Builder;
pub use config::{
    AudioConfig, AugmentConfig, ClipConfig, CodecConfig, CodecKind, DropConfig, EarlyReverbConfig,
    SoundsConfig,
};
pub use config::{ConcatenateConfig, OverlapConfig, WindowStart, WindowsConfig};
pub use config::{Config, Evaluate, NormalizeConfig, Per, PlaceholderConfig, StreamConfig, Target};
pub use config::{CorpusConfig, ListedKeys, SelectConfig, SourceConfig, Weight};
pub use corpora::starter_config;
#[cfg(feature = "cuda")]
pub use device::DeviceReader;
pub use formats::{FileKind, Format, Opened, Probe};
pub use framefeed_audio::Channel;
pub use framefeed_core::{
    AfterBlank, Alignment, Allocator, Arrays, AudioDecoder, BatchStream, Buffer, ByteOrder, Bytes,
    ClassNames, ClassSamples, Decoder, DenseSamples, Device, Dtype, Element, Error, ErrorKind, HeapAllocator,
    Indexed, KeyLookup, Layout, LayoutKind, Location, Memory, Minibatch, Origin, Place, Placement, Rate,
    RawSamples, Result, Samples, Segment, Shared, SparseSamples, Step, Storage, StreamBatch, StreamInfo,
    Supervision, TimeMap, half, ndarray, sprs,
};
pub use framefeed_corpus::Fields;
pub use framefeed_corpus::{AudioFile, ModelInputs, Waveform};
pub use framefeed_dsp::{Filter, FrontEndOptions, Level, Preset};
pub use framefeed_io::files::{MemoryFile, MemoryFiles};
pub use framefeed_io::{
    CHUNK_SAMPLES, Chunk, Chunker, Deserializer, FilterCounts, Hints, Index, Io, chunk_on_demand,
};
pub use framefeed_manifest::{Prepare, SpeakerScope, TimeUnit as TableTimeUnit};
pub use framefeed_mlf::TimeUnit as LabelTimeUnit;
pub use framefeed_pipeline::{
    Activity, ColumnValues, Corpus, CorpusOptions, CorpusShare, DeltaFormula, Deltas, Epochs, ExampleFacts,
    Examples, FieldColumn, FieldTable, FrameContext, InMemory, JobPart, JoinCache, KeyMatch, LoadedChunk,
    LoadedExample, MaskFill, Masks, MaxErrors, NearMisses, Normalize, Normalizer, NormalizerLookup,
    PartSkips, Placeholder, PlannedExample, Prefetch, Reader, ReaderOptions, Rendition, Report,
    SequenceContext, SequenceStep, Sound, Source, Statistics, StreamOptions, StreamStatistics, Subsampling,
    SweepOutline, Transform, Verify, split_window_key,
};
pub use framefeed_randomizer::{
    Amount, Batching, Fingerprint, MixPart, Mode, Order, Position, Random, Rank, Split, State,
};
#[cfg(feature = "storage")]
pub use framefeed_storage::StorageOptions;
pub use framefeed_text::{Clean, States, Template, Token, clean};
pub use serving::{Features, LoadOptions, OnlineFeatures, Preprocessor, load, resample};

/// Minibatches on an NVIDIA GPU.
#[cfg(feature = "cuda")]
pub mod cuda {
    pub use framefeed_cuda::{
        DeviceArray, DeviceBatch, DeviceMatrix, DeviceSparseMatrix, DeviceStream, Gpu, Loan, PinnedAllocator,
        Uploader,
    };
}

/// Opens the reader that a config file describes, or one of the corpus at that path, for a run of one process.
pub fn open(config: impl AsRef<std::path::Path>) -> Result<Reader> {
    Builder::from(Config::load(config)?).open()
}
