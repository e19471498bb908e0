//! The vocabulary that framefeed's crates share.
//!
//! - A [`Deserializer`] describes its [streams](StreamInfo) and loads [`Chunk`]s, which hand out
//!   the [`Samples`] of each sequence. With an [`Index`] it can be joined to others by key.
//! - A [`Minibatch`] holds one [`StreamBatch`] for each stream, in [`Buffer`]s that return to their
//!   [`Pool`] when it is dropped.
//! - An [`Error`] names the file, the line or offset, the key, and what was expected.
//!
//! A whole deserializer:
//!
//! ```
//! use framefeed_core::{Chunk, DenseSamples, Deserializer, Result, Samples, StreamInfo};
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

mod buffer;
mod chunker;
mod deserializer;
pub mod destination;
mod device;
mod element;
mod error;
pub mod files;
mod index;
pub mod keys;
mod layout;
pub mod limits;
mod mapped;
mod minibatch;
mod names;
mod rate;
mod samples;
mod shared;
mod shown;
pub mod simd;
mod stream;
mod stream_batch;
pub mod sync;

pub use buffer::{Allocator, Buffer, HeapAllocator, Memory, Pool};
pub use chunker::{CHUNK_SAMPLES, Chunker};
pub use deserializer::{Chunk, Deserializer, Pick, chunk_on_demand};
pub use device::Device;
pub use element::{Dtype, Element};
pub use error::{Error, ErrorKind, Location, Place, Result};
pub use index::Index;
pub use layout::{Layout, LayoutKind, Placement};
pub use mapped::{MappedVec, Records};
pub use minibatch::{BatchStream, KeyLookup, Minibatch, Origin, Step};
pub use names::{AfterBlank, ClassNames};
pub use rate::Rate;
pub use samples::{ByteOrder, ClassSamples, Decoder, DenseSamples, Samples, Segment, SparseSamples};
pub use shared::Shared;
pub use shown::{printable, quoted};
pub use stream::{Alignment, Indexed, Storage, StreamInfo};
pub use stream_batch::{Arrays, StreamBatch};

pub use {bstr, bytes::Bytes, half, ndarray, sprs};
