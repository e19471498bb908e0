//! The vocabulary that framefeed's crates share.
//!
//! - A [`StreamInfo`] describes a stream, and [`Samples`] are what one sequence has of it.
//! - A [`Supervision`] is a stretch of time with fields, and a [`TimeMap`] moves it with a crop and a speed.
//! - A [`Minibatch`] holds one [`StreamBatch`] for each stream, in [`Buffer`]s that return to their
//!   [`Pool`] when it is dropped.
//! - An [`Error`] names the file, the line or offset, the key, and what was expected.

mod buffer;
mod byte_order;
pub mod destination;
mod device;
mod element;
mod error;
mod example;
mod layout;
pub mod limits;
mod minibatch;
mod names;
mod rate;
mod raw_samples;
mod samples;
pub mod saving;
mod shared;
mod shown;
pub mod simd;
mod stored_array;
mod stream;
mod stream_batch;
mod supervision;
pub mod sync;
mod time_map;
pub mod urls;
pub mod value;

pub use buffer::{Allocator, Buffer, HeapAllocator, Memory, Pool};
pub use byte_order::ByteOrder;
pub use device::Device;
pub use element::{Dtype, Element};
pub use error::{Error, ErrorKind, Location, Place, Result};
pub use example::{Example, Field, TextFile, Track, WindowPlace, lacks};
pub use layout::{Layout, LayoutKind, Placement};
pub use minibatch::{KeyLookup, Minibatch, Origin, Step};
pub use names::{AfterBlank, ClassNames};
pub use rate::Rate;
pub use raw_samples::{AudioDecoder, RawSamples, UndecodedAudio};
pub use samples::{ClassSamples, Decoder, DenseSamples, Samples, Segment, SparseSamples};
pub use shared::Shared;
pub use shown::{counted, printable, quoted};
pub use stored_array::{ArrayComposite, ArrayEncoding, ArrayTrack, StoredArray, TimeAxis};
pub use stream::{Alignment, Indexed, Storage, StreamInfo};
pub use stream_batch::{Arrays, BatchStream, StreamBatch};
pub use supervision::Supervision;
pub use time_map::TimeMap;

pub use {bstr, bytes::Bytes, half, ndarray, sprs};
