//! The arrays of one stream of a minibatch.

use std::sync::{Arc, OnceLock};

use ndarray::{ArrayView2, ArrayViewD};
use sprs::CsMatViewI;

use crate::{Buffer, Element, Error, Layout, Result, Storage, StreamInfo};

/// The arrays of one stream of a minibatch. Values have the stream's [`Dtype`](crate::Dtype), and
/// offsets, indices and ids are `u32`.
#[derive(Debug)]
pub enum Arrays<A = Buffer> {
    /// For [`Storage::Dense`].
    Dense {
        /// The sample of each cell.
        values: A,
    },
    /// For [`Storage::Sparse`]: a CSR matrix with one row for each cell.
    Sparse {
        /// Where each cell's non-zeros start, and at the end their number.
        offsets: A,
        /// The column of each non-zero.
        indices: A,
        /// The value of each non-zero.
        values: A,
    },
    /// For [`Storage::Classes`].
    Classes {
        /// The class of each cell. A gap holds the stream's `pad`, by default 0, as an `i32` would.
        ids: A,
        /// The one-hot value of each cell: 1, or 2 at a marked boundary; 0 in a gap.
        values: A,
    },
    /// For strings and spans, which the [`Minibatch`](crate::Minibatch) itself holds.
    None,
}

impl<A> Arrays<A> {
    /// Each array, with the values last.
    pub fn iter(&self) -> impl Iterator<Item = &A> {
        let arrays = match self {
            Self::Dense { values } => [None, None, Some(values)],
            Self::Sparse { offsets, indices, values } => [Some(offsets), Some(indices), Some(values)],
            Self::Classes { ids, values } => [Some(ids), None, Some(values)],
            Self::None => [None; 3],
        };
        arrays.into_iter().flatten()
    }

    /// Makes another array of each, in the order of [`iter`](Self::iter).
    pub fn try_map<B>(&self, mut make: impl FnMut(&A) -> Result<B>) -> Result<Arrays<B>> {
        Ok(match self {
            Self::Dense { values } => Arrays::Dense { values: make(values)? },
            Self::Sparse { offsets, indices, values } => {
                Arrays::Sparse { offsets: make(offsets)?, indices: make(indices)?, values: make(values)? }
            }
            Self::Classes { ids, values } => Arrays::Classes { ids: make(ids)?, values: make(values)? },
            Self::None => Arrays::None,
        })
    }
}

/// One stream of a [`Minibatch`](crate::Minibatch), wherever its arrays are.
pub trait BatchStream {
    /// The stream's name, sample shape and type, and where each sequence lies.
    fn shared(&self) -> (&Arc<StreamInfo>, &Arc<Layout>);
}

/// The CSR form of class ids. Most users want only the ids, so it is built when first asked for.
#[derive(Debug)]
struct OneHot {
    offsets: Vec<u32>,
    /// Ids and values without the gaps' entries, if there are gaps. `u64` aligns any value type.
    without_gaps: Option<(Vec<u32>, Vec<u64>)>,
}

/// One stream of a [`Minibatch`](crate::Minibatch).
#[derive(Debug)]
pub struct StreamBatch {
    info: Arc<StreamInfo>,
    layout: Arc<Layout>,
    arrays: Arrays,
    one_hot: OnceLock<OneHot>,
}

impl StreamBatch {
    /// Puts a stream together. Panics if the arrays do not fit `info` and `layout`.
    pub fn new(info: Arc<StreamInfo>, layout: Arc<Layout>, arrays: Arrays) -> Self {
        let cells = layout.num_cells();
        let count = |buffer: &Buffer| buffer.as_slice::<u32>().len();
        let holds =
            |values: &Buffer, count: usize| values.as_slice::<u8>().len() == count * info.dtype.size();
        assert!(match (&arrays, info.storage) {
            (Arrays::Dense { values }, Storage::Dense) => holds(values, cells * info.dim()),
            (Arrays::Sparse { offsets, indices, values }, Storage::Sparse) => {
                count(offsets) == cells + 1 && holds(values, count(indices))
            }
            (Arrays::Classes { ids, values }, Storage::Classes) =>
                count(ids) == cells && holds(values, cells),
            (Arrays::None, storage) => storage.is_list(),
            _ => false,
        });
        Self { info, layout, arrays, one_hot: OnceLock::new() }
    }

    /// The stream's name, sample shape and type.
    pub fn info(&self) -> &StreamInfo {
        &self.info
    }

    /// Where each sequence lies.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The samples of each sequence.
    pub fn lengths(&self) -> &[u32] {
        self.layout.lengths()
    }

    /// The cell of each sequence's first sample.
    pub fn offsets(&self) -> &[u32] {
        self.layout.offsets()
    }

    /// The untyped arrays, for handing to another library or device.
    pub fn arrays(&self) -> &Arrays {
        &self.arrays
    }

    /// As [`arrays`](Self::arrays), to keep them or write to them.
    pub fn into_arrays(self) -> Arrays {
        self.arrays
    }

    /// A dense stream, with the layout's axes and then the sample's.
    pub fn dense<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        let shape = [self.layout.shape(), self.info.shape.clone()].concat();
        Ok(ArrayViewD::from_shape(shape, self.dense_values()?).expect("sizes were checked in `new`"))
    }

    /// A dense stream as a matrix with one row for each cell.
    pub fn matrix<T: Element>(&self) -> Result<ArrayView2<'_, T>> {
        let shape = (self.layout.num_cells(), self.info.dim());
        Ok(ArrayView2::from_shape(shape, self.dense_values()?).expect("sizes were checked in `new`"))
    }

    /// The class of each cell, for a stream of labels. Gaps hold its `pad`; [`Layout::mask`] tells them.
    pub fn class_ids(&self) -> Result<&[u32]> {
        match &self.arrays {
            Arrays::Classes { ids, .. } => Ok(ids.as_slice()),
            _ => Err(self.misread("class ids")),
        }
    }

    /// A sparse stream, or a stream of labels, as a CSR matrix with one row for each cell.
    pub fn sparse<T: Element>(&self) -> Result<CsMatViewI<'_, T, u32>> {
        self.check_type::<T>()?;
        let (offsets, indices, values): (&[u32], &[u32], &[T]) = match &self.arrays {
            Arrays::Dense { .. } | Arrays::None => return Err(self.misread("sparse")),
            Arrays::Sparse { offsets, indices, values } => {
                (offsets.as_slice(), indices.as_slice(), values.as_slice())
            }
            Arrays::Classes { ids, values } => {
                let one_hot =
                    self.one_hot.get_or_init(|| OneHot::new::<T>(ids.as_slice(), values.as_slice()));
                match &one_hot.without_gaps {
                    None => (&one_hot.offsets, ids.as_slice(), values.as_slice()),
                    Some((ids, values)) => {
                        (&one_hot.offsets, ids, &bytemuck::cast_slice(values)[..ids.len()])
                    }
                }
            }
        };
        CsMatViewI::try_new((self.layout.num_cells(), self.info.dim()), offsets, indices, values)
            .map_err(|(.., error)| Error::malformed(format!("stream `{}`: {error}", self.info.name)))
    }

    fn dense_values<T: Element>(&self) -> Result<&[T]> {
        match &self.arrays {
            Arrays::Dense { values } => self.check_type::<T>().map(|()| values.as_slice()),
            _ => Err(self.misread("dense")),
        }
    }

    fn check_type<T: Element>(&self) -> Result<()> {
        if T::DTYPE == self.info.dtype { Ok(()) } else { Err(self.misread(T::DTYPE)) }
    }

    fn misread(&self, wanted: impl std::fmt::Display) -> Error {
        let StreamInfo { name, storage, dtype, .. } = &*self.info;
        let found =
            if storage.is_list() { format!("{storage:?}") } else { format!("{storage:?} of {dtype}") };
        Error::config(format!("stream `{name}` is {found}, and cannot be read as {wanted}"))
    }
}

impl BatchStream for StreamBatch {
    fn shared(&self) -> (&Arc<StreamInfo>, &Arc<Layout>) {
        (&self.info, &self.layout)
    }
}

impl OneHot {
    fn new<T: Element>(ids: &[u32], values: &[T]) -> Self {
        let mut offsets = vec![0];
        offsets.extend(values.iter().scan(0, |count, &value| {
            *count += u32::from(value != T::default());
            Some(*count)
        }));
        let without_gaps = (offsets[ids.len()] as usize != ids.len()).then(|| {
            let entries = ids.iter().zip(values).filter(|&(_, &value)| value != T::default());
            let (ids, values): (Vec<u32>, Vec<T>) = entries.unzip();
            let mut aligned = vec![0u64; size_of_val(&values[..]).div_ceil(8)];
            bytemuck::cast_slice_mut(&mut aligned)[..values.len()].copy_from_slice(&values);
            (ids, aligned)
        });
        Self { offsets, without_gaps }
    }
}
