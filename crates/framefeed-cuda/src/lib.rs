//! Minibatches on NVIDIA GPUs. It needs only the driver, which is loaded when a [`Gpu`] is opened.
//!
//! - A [`Gpu`] is a device and the stream on which you compute.
//! - An [`Uploader`] sends minibatches ahead of that stream. It is the destination of a reader, or
//!   takes any [`Minibatch`](framefeed_core::Minibatch) by hand.
//! - A [`DeviceBatch`] has a [`DeviceStream`] for each stream, made of [`DeviceArray`]s, which lend
//!   their memory to a kernel or give it up.
//! - A [`DeviceMatrix`] or a [`DeviceSparseMatrix`] is set from the host and read back.
//!
//! ```no_run
//! use framefeed_core::ndarray::array;
//! use framefeed_cuda::{DeviceMatrix, Gpu};
//!
//! let gpu = Gpu::open(0)?;
//! let mut matrix = DeviceMatrix::<f32>::new(&gpu);
//! matrix.set(array![[1.0, 2.0], [3.0, 4.0]].view())?;
//! assert_eq!(matrix.download()?[[1, 0]], 3.0);
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![allow(unsafe_code, reason = "CUDA")]

mod array;
mod batch;
mod driver;
mod failure;
mod gpu;
pub mod kernel;
mod loan;
mod matrix;
mod memory;
mod pinned;
mod ring;
mod transit;
mod uploader;

pub use array::{DeviceArray, DeviceValue, ValueType};
pub use batch::{DeviceBatch, DeviceStream};
pub use cudarc;
pub use gpu::Gpu;
pub use loan::Loan;
pub use matrix::{DeviceMatrix, DeviceSparseMatrix};
pub use pinned::PinnedAllocator;
pub use uploader::Uploader;
