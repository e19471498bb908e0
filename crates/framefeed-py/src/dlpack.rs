//! DLPack export, by the Python array API's protocol, of any memory that has an owner.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use framefeed::{Allocator, Buffer, Dtype, HeapAllocator, Memory};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::process::Local;
use crate::raise::Raise;

const VERSION: [u32; 2] = [1, 0];
const FLAG_IS_COPIED: u64 = 1 << 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Cpu,
    Cuda(i32),
}

impl Device {
    /// DLPack's device type and id.
    pub fn code(self) -> (i32, i32) {
        match self {
            Self::Cpu => (1, 0),
            Self::Cuda(ordinal) => (2, ordinal),
        }
    }
}

/// The type of a tensor's values.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Float(Dtype),
    I32,
}

impl Kind {
    pub fn size(self) -> usize {
        if let Self::Float(dtype) = self { dtype.size() } else { 4 }
    }

    fn code(self) -> u8 {
        match self {
            Self::I32 => 0,
            Self::Float(Dtype::Bf16) => 4,
            Self::Float(_) => 2,
        }
    }
}

/// Keeps a tensor's memory alive. It is dropped on any thread, with or without the GIL.
///
/// The provided methods are right for the CPU's memory.
pub trait Owner: Send + Sync {
    /// Makes the values safe to use on the consumer's `stream`. It may give an owner that stands in
    /// for this one for as long as that consumer has them.
    fn hand_over(&self, _py: Python<'_>, stream: Option<i64>) -> PyResult<Option<Arc<dyn Owner>>> {
        match stream {
            None | Some(-1) => Ok(None),
            Some(_) => Err(PyValueError::new_err("an array on the CPU takes no stream")),
        }
    }

    /// A copy of `tensor`, which is this owner's, on the device with this code.
    fn copy(&self, py: Python<'_>, tensor: &Tensor, device: (i32, i32)) -> PyResult<Tensor> {
        if tensor.device != Device::Cpu || device != Device::Cpu.code() {
            return Err(PyBufferError::new_err(format!(
                "the array cannot be copied to the device {device:?}"
            )));
        }
        let len = tensor.shape.iter().product::<usize>() * tensor.kind.size();
        let mut memory = HeapAllocator.allocate(len.max(1)).raise(py)?;
        let address = (*memory).as_mut().as_mut_ptr();
        if let Some(source) = tensor.address() {
            // SAFETY: a tensor on the CPU has `len` readable bytes, and the new block is as long.
            unsafe { address.copy_from_nonoverlapping(source as *const u8, len) };
        }
        Ok(Tensor { address: address as usize, owner: Arc::new(memory), ..tensor.clone() })
    }
}

impl Owner for Box<dyn Memory> {}
impl Owner for Local<Buffer> {}

/// A contiguous, row-major array.
#[derive(Clone)]
pub struct Tensor {
    address: usize,
    shape: Vec<usize>,
    kind: Kind,
    device: Device,
    owner: Arc<dyn Owner>,
}

/// The arguments of `__dlpack__`.
pub struct Request {
    pub stream: Option<i64>,
    pub max_version: Option<(u32, u32)>,
    pub dl_device: Option<(i32, i32)>,
    pub copy: Option<bool>,
}

impl Tensor {
    /// # Safety
    ///
    /// For as long as `owner` lives, `address` must be that of aligned values of this shape and kind
    /// on `device`, which others may read and write.
    pub unsafe fn new(
        address: usize,
        shape: Vec<usize>,
        kind: Kind,
        device: Device,
        owner: Arc<dyn Owner>,
    ) -> Self {
        Self { address, shape, kind, device, owner }
    }

    /// Takes over a buffer of the host's. Panics unless it holds exactly such values.
    pub fn of_buffer(mut buffer: Buffer, shape: Vec<usize>, kind: Kind) -> Self {
        let bytes = buffer.as_mut_slice::<u8>();
        assert_eq!(bytes.len(), shape.iter().product::<usize>() * kind.size());
        let address = bytes.as_mut_ptr() as usize;
        // SAFETY: the address is that of a writable, aligned block, which stays where it is. The owner
        // never looks into the buffer, so Rust has no reference to it while others write.
        unsafe { Self::new(address, shape, kind, Device::Cpu, Arc::new(Local::new(buffer))) }
    }

    /// `None` if there are no values.
    pub fn address(&self) -> Option<usize> {
        (!self.shape.contains(&0)).then_some(self.address)
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// A copy on the host. numpy lacks bf16, so those bits pass for f16.
    pub fn copy_for_numpy(&self, py: Python<'_>) -> PyResult<Self> {
        let kind = if self.kind == Kind::Float(Dtype::Bf16) { Kind::Float(Dtype::F16) } else { self.kind };
        Ok(Self { kind, ..self.owner.copy(py, self, Device::Cpu.code())? })
    }

    /// The capsule that `__dlpack__` returns.
    pub fn export<'py>(&self, py: Python<'py>, request: Request) -> PyResult<Bound<'py, PyAny>> {
        let device = request.dl_device.unwrap_or(self.device.code());
        let copied = request.copy == Some(true) || device != self.device.code();
        if copied && request.copy == Some(false) {
            return Err(PyBufferError::new_err(format!(
                "the array cannot reach the device {device:?} without a copy"
            )));
        }
        let mut tensor = if copied { self.owner.copy(py, self, device)? } else { self.clone() };
        if let Some(owner) = tensor.owner.hand_over(py, request.stream)? {
            tensor.owner = owner;
        }
        let flags = if copied { FLAG_IS_COPIED } else { 0 };
        match request.max_version {
            Some((major, _)) if major >= VERSION[0] => capsule::<Versioned>(py, tensor, flags),
            _ => capsule::<Legacy>(py, tensor, flags),
        }
    }
}

/// `DLTensor`.
#[repr(C)]
struct Description {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Legacy {
    tensor: Description,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    tensor: Description,
}

trait Managed: Sized {
    /// The name of a capsule that no consumer has taken.
    const NAME: &CStr;

    fn new(tensor: Description, flags: u64) -> Self;
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Description, _flags: u64) -> Self {
        Self { tensor, context: std::ptr::null_mut(), deleter: delete }
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Description, flags: u64) -> Self {
        Self { version: VERSION, context: std::ptr::null_mut(), deleter: delete, flags, tensor }
    }
}

/// What a capsule points to: the consumer sees the first field, and the others keep it valid.
#[repr(C)]
struct Export<M> {
    managed: M,
    shape: Vec<i64>,
    strides: Vec<i64>,
    owner: Arc<dyn Owner>,
}

fn capsule<M: Managed>(py: Python<'_>, tensor: Tensor, flags: u64) -> PyResult<Bound<'_, PyAny>> {
    let mut shape: Vec<i64> = tensor.shape.iter().map(|&axis| axis as i64).collect();
    let mut strides: Vec<i64> = (1..=shape.len()).map(|inner| shape[inner..].iter().product()).collect();
    let (device_type, device_id) = tensor.device.code();
    let description = Description {
        data: tensor.address().unwrap_or(0) as *mut c_void,
        device_type,
        device_id,
        ndim: shape.len() as i32,
        type_code: tensor.kind.code(),
        bits: 8 * tensor.kind.size() as u8,
        lanes: 1,
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    let export = Export { managed: M::new(description, flags), shape, strides, owner: tensor.owner };
    let managed = Box::into_raw(Box::new(export)).cast::<M>();
    // SAFETY: the name is static and the thread is attached. If no capsule is made, nothing else
    // has seen `managed`.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed.cast(), M::NAME.as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(managed))
    }
}

/// # Safety
///
/// `managed` must come from [`capsule`], and not be used again.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: `managed` is the first field of a boxed `Export`.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

/// # Safety
///
/// Only for Python to call, as the destructor of what [`capsule`] made.
unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer renames the capsule when it takes over the duty to call the deleter.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}
