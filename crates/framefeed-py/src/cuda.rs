//! Batches on a GPU, and their hand-over to the stream of a DLPack consumer.
#![allow(unsafe_code)]

use std::sync::Arc;

use framefeed_cuda::{DeviceArray, DeviceBatch, DeviceStream, Loan};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;

use crate::batch::{Batch, StreamData};
use crate::dlpack::{Device, Kind, Owner, Tensor};
use crate::process::Local;
use crate::raise::Raise;

impl From<DeviceBatch> for Batch {
    fn from(mut batch: DeviceBatch) -> Self {
        let data = |stream| StreamData::new(stream, DeviceStream::into_arrays, tensor);
        let streams = batch.take_streams().into_iter().map(data);
        Self::new(batch.with_streams(Vec::new()), streams)
    }
}

fn tensor(array: DeviceArray, kind: Kind, shape: Option<Vec<usize>>) -> Tensor {
    let shape = shape.unwrap_or_else(|| vec![array.len()]);
    assert_eq!((shape.iter().product::<usize>(), kind.size()), (array.len(), array.value_type().size()));
    let (address, device) = (array.pointer() as usize, Device::Cuda(array.gpu().ordinal() as i32));
    // SAFETY: the array has that many values of that kind, and owns them.
    unsafe { Tensor::new(address, shape, kind, device, Arc::new(Local::new(Arc::new(array)))) }
}

impl Local<Arc<DeviceArray>> {
    fn usable(&self) -> PyResult<&Arc<DeviceArray>> {
        if self.is_inherited() {
            Err(PyBufferError::new_err("CUDA memory cannot be used after a fork"))
        } else {
            Ok(self)
        }
    }
}

impl Owner for Local<Arc<DeviceArray>> {
    fn hand_over(&self, py: Python<'_>, stream: Option<i64>) -> PyResult<Option<Arc<dyn Owner>>> {
        let array = self.usable()?;
        let handle = match stream.unwrap_or(1) {
            -1 => return Ok(None),
            handle @ 1.. => handle as usize,
            other => {
                let message =
                    format!("{other} is no CUDA stream; the default streams are 1 and 2, and -1 is none");
                return Err(PyValueError::new_err(message));
            }
        };
        // SAFETY: by the protocol it is a stream of this device. The loan ends with the consumer's
        // tensor, which the manual asks the stream to outlive.
        let stream = unsafe { array.gpu().context().wrap_borrowed_stream(handle as _) };
        Ok(Some(Arc::new(Local::new(Loan::new(array.clone(), stream).raise(py)?))))
    }

    fn copy(&self, py: Python<'_>, tensor: &Tensor, device: (i32, i32)) -> PyResult<Tensor> {
        let array = self.usable()?;
        if device != Device::Cpu.code() {
            return Err(PyBufferError::new_err(
                "an array on a GPU can be copied only to the CPU; clone the tensor instead",
            ));
        }
        let buffer = py.detach(|| array.download()).raise(py)?;
        Ok(Tensor::of_buffer(buffer, tensor.shape().to_vec(), tensor.kind()))
    }
}

impl Owner for Local<Loan> {}
