//! A minibatch on the device.

use std::borrow::Borrow;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use cudarc::driver::CudaStream;
use framefeed_core::{Arrays, BatchStream, Error, Layout, Minibatch, Result, StreamBatch, StreamInfo};

use crate::DeviceArray;

/// A [`Minibatch`] of [`DeviceStream`]s. Its keys, layouts and step stay on the host.
#[derive(Debug)]
pub struct DeviceBatch(pub(crate) Minibatch<DeviceStream>);

impl DeviceBatch {
    /// [Lends](DeviceArray::lend_to) every array to `stream`.
    pub fn lend_to(&self, stream: &Arc<CudaStream>) -> Result<()> {
        self.streams().iter().flat_map(DeviceStream::all_arrays).try_for_each(|array| array.lend_to(stream))
    }

    /// Copies the minibatch to the host, and waits for that.
    pub fn download(&self) -> Result<Minibatch> {
        Ok(self.with_streams(self.streams().iter().map(DeviceStream::download).collect::<Result<_>>()?))
    }
}

impl Deref for DeviceBatch {
    type Target = Minibatch<DeviceStream>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Borrow<Minibatch<DeviceStream>> for DeviceBatch {
    fn borrow(&self) -> &Minibatch<DeviceStream> {
        &self.0
    }
}

impl DerefMut for DeviceBatch {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// One stream of a [`DeviceBatch`]. Its arrays are those of a [`StreamBatch`], byte for byte.
#[derive(Debug)]
pub struct DeviceStream {
    pub(crate) info: Arc<StreamInfo>,
    pub(crate) layout: Arc<Layout>,
    pub(crate) arrays: Arrays<DeviceArray>,
    /// The lengths and the offsets, shared by the streams and batches that share a layout.
    pub(crate) places: [Arc<DeviceArray>; 2],
}

impl DeviceStream {
    /// The stream's name, sample shape and type.
    pub fn info(&self) -> &StreamInfo {
        &self.info
    }

    /// Where each sequence lies.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The shape of the stream as a dense array: the layout's axes and then the sample's.
    pub fn shape(&self) -> Vec<usize> {
        [self.layout.shape(), self.info.shape.clone()].concat()
    }

    /// The samples of each sequence. Other batches may share them, so they must not be written.
    pub fn lengths(&self) -> &Arc<DeviceArray> {
        &self.places[0]
    }

    /// The cell of each sequence's first sample, shared likewise.
    pub fn offsets(&self) -> &Arc<DeviceArray> {
        &self.places[1]
    }

    /// The arrays, by the stream's storage.
    pub fn arrays(&self) -> &Arrays<DeviceArray> {
        &self.arrays
    }

    /// The values of a dense stream, row-major.
    pub fn dense(&self) -> Result<&DeviceArray> {
        if let Arrays::Dense { values } = &self.arrays {
            Ok(values)
        } else {
            Err(misread(&self.info, "dense"))
        }
    }

    /// The class of each cell, for a stream of labels. Gaps hold its `pad`.
    pub fn class_ids(&self) -> Result<&DeviceArray> {
        if let Arrays::Classes { ids, .. } = &self.arrays {
            Ok(ids)
        } else {
            Err(misread(&self.info, "class ids"))
        }
    }

    /// As [`arrays`](Self::arrays), to keep them or [give them up](DeviceArray::into_slice).
    pub fn into_arrays(self) -> Arrays<DeviceArray> {
        self.arrays
    }

    /// As [`dense`](Self::dense), to keep the array or give it up.
    pub fn into_dense(self) -> Result<DeviceArray> {
        if let Arrays::Dense { values } = self.arrays {
            Ok(values)
        } else {
            Err(misread(&self.info, "dense"))
        }
    }

    /// As [`class_ids`](Self::class_ids), to keep the array or give it up.
    pub fn into_class_ids(self) -> Result<DeviceArray> {
        if let Arrays::Classes { ids, .. } = self.arrays {
            Ok(ids)
        } else {
            Err(misread(&self.info, "class ids"))
        }
    }

    /// Copies the stream to the host, and waits for that.
    pub fn download(&self) -> Result<StreamBatch> {
        Ok(StreamBatch::new(
            self.info.clone(),
            self.layout.clone(),
            self.arrays.try_map(DeviceArray::download)?,
        ))
    }

    fn all_arrays(&self) -> impl Iterator<Item = &DeviceArray> {
        self.arrays.iter().chain(self.places.iter().map(Arc::as_ref))
    }
}

fn misread(StreamInfo { name, storage, .. }: &StreamInfo, wanted: &str) -> Error {
    Error::config(format!("stream `{name}` is {storage:?}, and cannot be read as {wanted}"))
}

impl BatchStream for DeviceStream {
    fn shared(&self) -> (&Arc<StreamInfo>, &Arc<Layout>) {
        (&self.info, &self.layout)
    }
}
