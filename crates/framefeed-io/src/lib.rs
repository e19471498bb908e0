//! How framefeed gets at data: files, stores and caches, and the trait by which a format gives its sequences.
//!
//! - A [`Deserializer`] describes its streams and loads [`Chunk`]s, which hand out the samples of each sequence.
//!   With an [`Index`] it can be joined to others by key.
//! - An [`Io`] finds and reads files, wherever they are, and holds a reader's store and caches. [`Hints`] tell it what
//!   will soon be read.
//! - [`files`] has what it gives, such as a stamped file, which notices when it changes.
//!
//! A whole deserializer:
//!
//! ```
//! use framefeed_core::{DenseSamples, Result, Samples, StreamInfo};
//! use framefeed_io::{Chunk, Deserializer};
//! use std::sync::Arc;
//!
//! struct Ramps;
//!
//! impl Deserializer for Ramps {
//!     fn streams(&self) -> Vec<StreamInfo> {
//!         vec![StreamInfo::dense("ramp", [2])]
//!     }
//!
//!     fn num_chunks(&self) -> usize {
//!         10
//!     }
//!
//!     fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
//!         let ramp = DenseSamples::from_f32(vec![0.0, 1.0, 2.0, chunk as f32], 2)?;
//!         let sequences: Vec<Vec<Samples>> = vec![vec![ramp.into()]];
//!         Ok(Box::new(sequences))
//!     }
//! }
//!
//! assert_eq!(Arc::new(Ramps).load_chunk(3)?.sequence(0)?[0].len(), 2);
//! # Ok::<(), framefeed_core::Error>(())
//! ```

mod cancellation;
mod chunker;
mod deserializer;
pub mod files;
mod filter_counts;
mod findings;
mod hints;
mod index;
mod io;
pub mod keys;
mod mapped;
mod memory;
mod pieces;
mod vectors;

pub use cancellation::Cancellation;
pub use chunker::{CHUNK_SAMPLES, Chunker};
pub use deserializer::{Chunk, Deserializer, chunk_on_demand};
pub use filter_counts::FilterCounts;
pub use findings::Findings;
pub use hints::{Hints, Lease};
pub use index::Index;
pub use io::Io;
pub use mapped::{MappedVec, Records};
pub use memory::{Cached, MemoryCache};
pub use pieces::UnpackedPieces;
pub use vectors::Vectors;
