//! Samples that have all their values.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::{ByteOrder, Dtype, Error, ErrorKind, Result, Shared, limits, simd};

/// Expands samples that are not stored as plain floats, such as a compressed matrix.
pub trait Decoder: Send + Sync {
    /// Writes the samples `rows`, row-major, into `out`, which has exactly their size.
    fn decode(&self, rows: Range<usize>, out: &mut [f32]);

    /// The bytes that decoding `rows` will read, so that they can be fetched early.
    fn bytes(&self, _rows: Range<usize>) -> &[u8] {
        &[]
    }
}

#[derive(Clone)]
enum DenseEncoding {
    F32(Bytes, ByteOrder),
    F64(Bytes, ByteOrder),
    Coded(Arc<dyn Decoder>),
    /// Each of these samples, so many times.
    Repeated(Arc<DenseSamples>, u32),
}

/// A row-major matrix with one sample a row, decoded only when it is read.
#[derive(Clone)]
pub struct DenseSamples {
    encoding: DenseEncoding,
    len: u32,
    dim: u32,
}

impl DenseSamples {
    /// Samples of `dim` values each.
    pub fn from_f32(values: impl Into<Shared<f32>>, dim: usize) -> Result<Self> {
        Self::from_f32_bytes(values.into().into_bytes(), ByteOrder::NATIVE, dim)
    }

    /// Samples of `dim` values each.
    pub fn from_f64(values: impl Into<Shared<f64>>, dim: usize) -> Result<Self> {
        Self::from_f64_bytes(values.into().into_bytes(), ByteOrder::NATIVE, dim)
    }

    /// Samples stored as `f32`, as in a mapped file. The bytes need no alignment.
    pub fn from_f32_bytes(bytes: Bytes, order: ByteOrder, dim: usize) -> Result<Self> {
        Self::new(whole_samples(&bytes, 4, dim)?, dim, DenseEncoding::F32(bytes, order))
    }

    /// Samples stored as `f64`, as in a mapped file. The bytes need no alignment.
    pub fn from_f64_bytes(bytes: Bytes, order: ByteOrder, dim: usize) -> Result<Self> {
        Self::new(whole_samples(&bytes, 8, dim)?, dim, DenseEncoding::F64(bytes, order))
    }

    /// `len` samples of `dim` values each, which `decoder` expands.
    pub fn from_decoder(decoder: impl Decoder + 'static, len: usize, dim: usize) -> Result<Self> {
        Self::new(len, dim, DenseEncoding::Coded(Arc::new(decoder)))
    }

    fn new(len: usize, dim: usize, encoding: DenseEncoding) -> Result<Self> {
        limits::check("the dimension", dim as u64, limits::MAX_DENSE_DIM as u64)?;
        Ok(Self { encoding, len: limits::sequence_length(len as u64)?, dim: dim as u32 })
    }

    /// The number of samples.
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of values in a sample.
    #[inline]
    pub fn dim(&self) -> usize {
        self.dim as usize
    }

    /// The narrowest type that holds the values exactly: `F32` or `F64`.
    pub fn precision(&self) -> Dtype {
        match &self.encoding {
            DenseEncoding::F64(..) => Dtype::F64,
            DenseEncoding::Repeated(once, _) => once.precision(),
            DenseEncoding::F32(..) | DenseEncoding::Coded(_) => Dtype::F32,
        }
    }

    /// See [`Samples::stretched`](crate::Samples::stretched). It copies no values.
    pub(super) fn stretched(self, factor: u32, len: u32) -> Self {
        let values = len as usize * self.dim();
        let encoding = match &self.encoding {
            _ if factor > 1 => DenseEncoding::Repeated(Arc::new(self.clone()), factor),
            DenseEncoding::F32(bytes, order) => DenseEncoding::F32(bytes.slice(..values * 4), *order),
            DenseEncoding::F64(bytes, order) => DenseEncoding::F64(bytes.slice(..values * 8), *order),
            other => other.clone(),
        };
        Self { encoding, len, dim: self.dim }
    }

    /// Some of the samples. Plain floats are not copied. Panics if there are none such.
    pub fn rows(self, rows: Range<usize>) -> Result<Self> {
        assert!(rows.start <= rows.end && rows.end <= self.len(), "no such samples");
        let len = rows.len() as u32;
        self.excerpt(std::iter::once(rows), len)
    }

    /// These `runs` of rows, `len` in all. Only they are decoded, and one run of plain floats is not even copied.
    pub(super) fn excerpt(self, runs: impl Iterator<Item = Range<usize>> + Clone, len: u32) -> Result<Self> {
        let (dim, only) = (self.dim(), runs.clone().next().filter(|run| run.len() == len as usize));
        let part = |bytes: &Bytes, run: Range<usize>, size| {
            bytes.slice(run.start * dim * size..run.end * dim * size)
        };
        match (&self.encoding, only) {
            (DenseEncoding::F32(bytes, order), Some(run)) => {
                Self::from_f32_bytes(part(bytes, run, 4), *order, dim)
            }
            (DenseEncoding::F64(bytes, order), Some(run)) => {
                Self::from_f64_bytes(part(bytes, run, 8), *order, dim)
            }
            _ if self.precision() == Dtype::F64 => {
                Self::from_f64(self.gather(runs, len, Self::read_f64)?, dim)
            }
            _ => Self::from_f32(self.gather(runs, len, Self::read)?, dim),
        }
    }

    fn gather<T: Copy + Default>(
        &self,
        runs: impl Iterator<Item = Range<usize>>,
        len: u32,
        read: fn(&Self, Range<usize>, &mut [T]),
    ) -> Result<Vec<T>> {
        let bytes = u64::from(len) * (self.dim() * size_of::<T>()) as u64;
        limits::check("the size of a crop in bytes", bytes, limits::MAX_BUFFER)?;
        limits::check_memory("a crop", bytes)?;
        let (mut values, mut at) = (vec![T::default(); len as usize * self.dim()], 0);
        for run in runs {
            let out = &mut values[at..][..run.len() * self.dim()];
            at += out.len();
            read(self, run, out);
        }
        Ok(values)
    }

    /// The stored bytes of `rows`, as far as they lie together.
    #[inline]
    pub fn bytes(&self, rows: Range<usize>) -> &[u8] {
        let values = rows.start * self.dim()..rows.end * self.dim();
        match &self.encoding {
            DenseEncoding::F32(bytes, _) => &bytes[values.start * 4..values.end * 4],
            DenseEncoding::F64(bytes, _) => &bytes[values.start * 8..values.end * 8],
            DenseEncoding::Coded(decoder) => decoder.bytes(rows),
            DenseEncoding::Repeated(..) => &[],
        }
    }

    /// The byte order, if the values are stored as plain `f32`.
    #[inline]
    pub fn f32_order(&self) -> Option<ByteOrder> {
        if let DenseEncoding::F32(_, order) = self.encoding { Some(order) } else { None }
    }

    /// Decodes `rows` into `out`. Panics unless they exist and `out` has exactly their size.
    #[inline]
    pub fn read(&self, rows: Range<usize>, out: &mut [f32]) {
        assert!(rows.end <= self.len() && out.len() == rows.len() * self.dim());
        match &self.encoding {
            DenseEncoding::F32(bytes, order) => {
                // Whoever reads some rows mostly reads the next ones too.
                let upcoming =
                    bytes.get(rows.start * self.dim() * 4 + simd::FETCH_DISTANCE..).unwrap_or_default();
                simd::load_f32_fetching(self.bytes(rows), *order, out, upcoming);
            }
            DenseEncoding::F64(_, order) => load_f64(self.bytes(rows), *order, out, |value| value as f32),
            DenseEncoding::Coded(decoder) => decoder.decode(rows, out),
            DenseEncoding::Repeated(once, factor) => once.read_repeated(*factor, rows, out, Self::read),
        }
    }

    /// As [`read`](Self::read), keeping all the precision that is stored.
    pub fn read_f64(&self, rows: Range<usize>, out: &mut [f64]) {
        assert!(rows.end <= self.len() && out.len() == rows.len() * self.dim());
        match &self.encoding {
            DenseEncoding::F64(_, order) => load_f64(self.bytes(rows), *order, out, |value| value),
            DenseEncoding::Repeated(once, factor) => once.read_repeated(*factor, rows, out, Self::read_f64),
            DenseEncoding::F32(..) | DenseEncoding::Coded(_) => {
                let mut narrow = vec![0.0; out.len()];
                self.read(rows, &mut narrow);
                crate::Element::convert(&narrow, out);
            }
        }
    }

    /// Writes `rows` of the sequence that has each of these samples `factor` times.
    #[inline(never)]
    fn read_repeated<T: Copy>(
        &self,
        factor: u32,
        rows: Range<usize>,
        out: &mut [T],
        read: fn(&Self, Range<usize>, &mut [T]),
    ) {
        let (factor, dim) = (factor as usize, self.dim());
        for (row, at) in rows.zip((0..).map(|written| written * dim)) {
            if at == 0 || row % factor == 0 {
                read(self, row / factor..row / factor + 1, &mut out[at..at + dim]);
            } else {
                out.copy_within(at - dim..at, at);
            }
        }
    }

    /// All the values, row-major, with no copy if they are stored as this machine's `f32`.
    pub fn values(&self) -> Cow<'_, [f32]> {
        match &self.encoding {
            DenseEncoding::F32(bytes, order)
                if *order == ByteOrder::NATIVE
                    && let Ok(values) = bytemuck::try_cast_slice(bytes) =>
            {
                values.into()
            }
            _ => self.to_vec().into(),
        }
    }

    /// All the values, row-major.
    pub fn to_vec(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.len() * self.dim()];
        self.read(0..self.len(), &mut values);
        values
    }

    /// All the values, row-major, with all the precision that is stored.
    pub fn to_vec_f64(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.len() * self.dim()];
        self.read_f64(0..self.len(), &mut values);
        values
    }
}

fn whole_samples(bytes: &[u8], value_size: usize, dim: usize) -> Result<usize> {
    let sample_size = dim.saturating_mul(value_size);
    if dim == 0 || !bytes.len().is_multiple_of(sample_size) {
        let message = format!("{} values do not make whole samples of {dim}", bytes.len() / value_size);
        return Err(Error::new(ErrorKind::Dimension, message));
    }
    Ok(bytes.len() / sample_size)
}

fn load_f64<T>(bytes: &[u8], order: ByteOrder, out: &mut [T], convert: impl Fn(f64) -> T) {
    simd::vectorized(
        #[inline(always)]
        || {
            for (out, &stored) in out.iter_mut().zip(bytes.as_chunks().0) {
                *out = convert(f64::from_ne_bytes(order.to_native(stored)));
            }
        },
    );
}

impl std::fmt::Debug for DenseSamples {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "DenseSamples({} × {})", self.len, self.dim)
    }
}
