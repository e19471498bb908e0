//! Matrices on the device that are set from the host and read back.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};
use framefeed_core::ndarray::{Array2, ArrayView2};
use framefeed_core::sprs::{CsMatI, CsMatViewI, SpIndex};
use framefeed_core::{Error, ErrorKind, Result, limits};

use crate::array::read_back;
use crate::failure::ExplainFailure;
use crate::gpu::Owned;
use crate::memory::allocate;
use crate::{DeviceValue, Gpu};

/// Values on the device, in memory that only grows.
struct Values<T> {
    memory: Owned<Option<CudaSlice<T>>>,
    len: usize,
}

impl<T: DeviceValue> Values<T> {
    fn new(gpu: &Gpu) -> Self {
        Self { memory: gpu.own(None), len: 0 }
    }

    fn capacity(&self) -> usize {
        self.memory.as_ref().map_or(0, CudaSlice::len)
    }

    fn set(&mut self, values: &[T]) -> Result<()> {
        let gpu = self.memory.gpu.clone();
        let (stream, _entered) = (gpu.stream(), gpu.enter()?);
        self.len = 0;
        if self.capacity() < values.len() {
            // The old memory goes first, in case there is no room for both.
            *self.memory = None;
            *self.memory = Some(allocate(stream, values.len())?);
        }
        if let Some(memory) = self.memory.as_mut().filter(|_| !values.is_empty()) {
            // If `values` are pinned, the copy reads them later, so it is waited for.
            stream
                .memcpy_htod(values, memory)
                .and_then(|()| stream.synchronize())
                .trying_to("copy to the device")?;
        }
        self.len = values.len();
        Ok(())
    }

    fn view(&self) -> Option<CudaView<'_, T>> {
        self.memory.as_ref().map(|memory| memory.slice(..self.len))
    }

    fn download(&self) -> Result<Vec<T>> {
        let mut values = vec![T::default(); self.len];
        self.view().map_or(Ok(()), |view| read_back(&self.memory.gpu, &view, &mut values))?;
        Ok(values)
    }
}

/// A dense, row-major matrix on the device.
///
/// Setting it and reading it back happen on the [`Gpu`]'s stream, and wait for that. If a copy fails,
/// the matrix is left empty.
pub struct DeviceMatrix<T> {
    values: Values<T>,
    shape: (usize, usize),
}

impl<T: DeviceValue> DeviceMatrix<T> {
    /// An empty matrix, which holds no memory yet.
    pub fn new(gpu: &Gpu) -> Self {
        Self { values: Values::new(gpu), shape: (0, 0) }
    }

    /// Takes the shape and the values of `matrix`, whatever its strides.
    pub fn set(&mut self, matrix: ArrayView2<'_, T>) -> Result<()> {
        self.set_slice(matrix.dim(), matrix.as_standard_layout().as_slice().expect("it is standard"))
    }

    /// Takes `values`, row by row, as a matrix of `(rows, columns)`.
    pub fn set_slice(&mut self, shape: (usize, usize), values: &[T]) -> Result<()> {
        if shape.0.checked_mul(shape.1) != Some(values.len())
            || ArrayView2::from_shape(shape, values).is_err()
        {
            let message =
                format!("{} values do not make a matrix of {} × {}", values.len(), shape.0, shape.1);
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        self.shape = (0, 0);
        self.values.set(values).map(|()| self.shape = shape)
    }

    /// The rows and the columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The values that it can take without allocating.
    pub fn capacity(&self) -> usize {
        self.values.capacity()
    }

    /// The values, for a launch through cudarc; `None` if it has never had any.
    pub fn values(&self) -> Option<CudaView<'_, T>> {
        self.values.view()
    }

    /// As [`values`](Self::values), for a kernel that writes them.
    pub fn values_mut(&mut self) -> Option<CudaViewMut<'_, T>> {
        self.values.memory.as_mut().map(|memory| memory.slice_mut(..self.values.len))
    }

    /// Copies the matrix to the host.
    pub fn download(&self) -> Result<Array2<T>> {
        let values = if self.shape == (0, 0) { Vec::new() } else { self.values.download()? };
        Ok(Array2::from_shape_vec(self.shape, values).expect("checked when it was set"))
    }
}

/// A CSR matrix on the device, with `u32` offsets and indices that each fit an `i32`, as cuSPARSE
/// wants. It is set and read back as a [`DeviceMatrix`] is.
pub struct DeviceSparseMatrix<T> {
    offsets: Values<u32>,
    indices: Values<u32>,
    values: Values<T>,
    /// `None` until it has been set whole.
    shape: Option<(usize, usize)>,
}

impl<T: DeviceValue> DeviceSparseMatrix<T> {
    /// An empty matrix, which holds no memory yet.
    pub fn new(gpu: &Gpu) -> Self {
        Self { offsets: Values::new(gpu), indices: Values::new(gpu), values: Values::new(gpu), shape: None }
    }

    /// Takes the shape and the entries of `matrix`. One in CSC form is converted.
    pub fn set<I: SpIndex, P: SpIndex>(&mut self, matrix: CsMatViewI<'_, T, I, P>) -> Result<()> {
        let sizes = [("rows", matrix.rows()), ("columns", matrix.cols()), ("non-zeros", matrix.nnz())];
        sizes.into_iter().try_for_each(|(what, size)| {
            limits::check(&format!("the number of {what}"), size as u64, limits::MAX_SPARSE_DIM as u64)
        })?;
        let converted = matrix.is_csc().then(|| matrix.to_other_types::<u32, T, u32>().to_csr());
        if let Some(converted) = converted {
            return self.set(converted.view());
        }
        let offsets: Vec<u32> = matrix.proper_indptr().iter().map(|offset| offset.index() as u32).collect();
        let indices: Vec<u32> = matrix.indices().iter().map(|index| index.index() as u32).collect();
        self.shape = None;
        self.offsets.set(&offsets)?;
        self.indices.set(&indices)?;
        self.values.set(matrix.data()).map(|()| self.shape = Some(matrix.shape()))
    }

    /// Takes the three arrays of a CSR matrix of `(rows, columns)`, whose rows must be sorted.
    pub fn set_slices(
        &mut self,
        shape: (usize, usize),
        offsets: &[u32],
        indices: &[u32],
        values: &[T],
    ) -> Result<()> {
        let matrix = CsMatViewI::try_new(shape, offsets, indices, values);
        self.set(matrix.map_err(|(.., error)| Error::malformed(format!("not a CSR matrix: {error}")))?)
    }

    /// The rows and the columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape.unwrap_or_default()
    }

    /// The non-zeros that it can take without allocating.
    pub fn capacity(&self) -> usize {
        self.values.capacity()
    }

    /// Where each row's non-zeros start, and at the end their number; `None` until it has been set.
    pub fn offsets(&self) -> Option<CudaView<'_, u32>> {
        self.shape.and(self.offsets.view())
    }

    /// The column of each non-zero; `None` if it has never had any.
    pub fn indices(&self) -> Option<CudaView<'_, u32>> {
        self.shape.and(self.indices.view())
    }

    /// The value of each non-zero; `None` if it has never had any.
    pub fn values(&self) -> Option<CudaView<'_, T>> {
        self.shape.and(self.values.view())
    }

    /// Copies the matrix to the host.
    pub fn download(&self) -> Result<CsMatI<T, u32>> {
        let Some(shape) = self.shape else { return Ok(CsMatI::zero((0, 0))) };
        CsMatI::try_new(shape, self.offsets.download()?, self.indices.download()?, self.values.download()?)
            .map_err(|(.., error)| Error::malformed(format!("no longer a CSR matrix: {error}")))
    }
}
