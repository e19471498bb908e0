//! An array of any rank and type, and the samples along one of its axes.

use std::ops::Range;

use framefeed_core::{
    Bytes, DenseSamples, Dtype, Element, Error, ErrorKind, Result, Shared, limits, with_element,
};

use crate::header::{NpyHeader, cut_short};
use crate::values::ValueType;

/// An array whose values are still as they were stored.
pub struct Tensor {
    shape: Vec<usize>,
    value_type: ValueType,
    by_column: bool,
    bytes: Bytes,
}

/// The product of `axes`, and the largest number if that is larger.
fn product<'a>(axes: impl IntoIterator<Item = &'a usize>) -> u64 {
    axes.into_iter().fold(1, |all, &axis| all.saturating_mul(axis as u64))
}

impl NpyHeader {
    /// The bytes of the file that hold some `rows` of the first axis. `None` if they do not lie together.
    pub fn extent_of(&self, rows: Range<usize>) -> Option<Range<u64>> {
        let (&len, rest) = self.shape().split_first()?;
        let row = product(rest).checked_mul(self.fields.value_type.size() as u64)?;
        let start_of = |number: usize| row.checked_mul(number as u64)?.checked_add(self.size.into());
        (rows.end <= len && !self.fields.by_column)
            .then(|| Some(start_of(rows.start)?..start_of(rows.end)?))?
    }

    /// The array of just so many rows, whose [extent](Self::extent_of) holds `bytes`.
    pub fn part(&self, rows: usize, bytes: Bytes) -> Result<Tensor> {
        let shape = [rows].into_iter().chain(self.shape().iter().skip(1).copied()).collect();
        Tensor::new(shape, self.fields.value_type, false, bytes)
    }

    /// The array in the `file` that starts with this header.
    pub fn whole(&self, file: &Bytes) -> Result<Tensor> {
        let values = file.slice(file.len().min(self.size as usize)..);
        Tensor::new(self.shape().into(), self.fields.value_type, self.fields.by_column, values)
    }
}

impl Tensor {
    pub(crate) fn new(
        shape: Vec<usize>,
        value_type: ValueType,
        by_column: bool,
        bytes: Bytes,
    ) -> Result<Self> {
        let (found, expected) = (bytes.len() as u64, product(shape.iter().chain([&value_type.size()])));
        if found < expected {
            return Err(cut_short(found, expected));
        } else if found > expected {
            return Err(Error::malformed(format!("the array goes on after its shape of {shape:?}")));
        }
        Ok(Self { shape, value_type, by_column, bytes })
    }

    /// An array of these values, row-major.
    pub fn of_f32(shape: Vec<usize>, values: Vec<f32>) -> Result<Self> {
        Self::new(shape, ValueType::F32, false, Shared::from(values).into_bytes())
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether it holds integers.
    pub fn is_whole(&self) -> bool {
        self.value_type.is_whole()
    }

    /// Whether it holds floats of 64 bits.
    pub fn is_double(&self) -> bool {
        !self.is_whole() && self.value_type.size() == 8
    }

    /// A sample for each of `places` along `axis`, with the values of all other axes. The last place stands in for
    /// those after it. Without an axis, all of the array is at place 0.
    ///
    /// It is an error if the array holds a whole number that `dtype` would round.
    pub fn samples(&self, axis: Option<usize>, places: Range<usize>, dtype: Dtype) -> Result<DenseSamples> {
        let Some(&len @ 1..) = axis.map_or(Some(&1), |axis| self.shape.get(axis)) else {
            return Err(Error::new(ErrorKind::Empty, format!("the array has the shape {:?}", self.shape)));
        };
        let sample_size = self.bytes.len() / len;
        let size = (places.len() as u64).saturating_mul(sample_size as u64);
        limits::check("the array's size", size, limits::MAX_BUFFER)?;
        let bytes = match !self.by_column && axis.unwrap_or(0) == 0 && places.end <= len {
            true => self.bytes.slice(places.start * sample_size..places.end * sample_size),
            false if sample_size == 0 => Bytes::new(),
            false => self.gathered(axis, places.map(|place| place.min(len - 1))),
        };
        let dim = sample_size / self.value_type.size();
        if !self.is_whole() {
            return self.value_type.floats(bytes, dim);
        }
        let exact = |whole: i128| match with_element!(dtype, T => T::from_f64(whole as f64).to_f64()) {
            value if value as i128 == whole => Ok(value),
            _ => Err(Error::config(format!(
                "the array has the whole number {whole}, which {dtype} would round"
            ))
            .note("dtype = \"f32\" holds all up to 2^24, and \"f64\" all up to 2^53")),
        };
        let values = self.value_type.whole_numbers(&bytes).map(exact);
        match dtype {
            Dtype::F64 => DenseSamples::from_f64(values.collect::<Result<Vec<_>>>()?, dim),
            _ => {
                let values = values.map(|value| value.map(|value| value as f32));
                DenseSamples::from_f32(values.collect::<Result<Vec<_>>>()?, dim)
            }
        }
    }

    /// The values at `places` along `axis`, row-major and with that axis first.
    fn gathered(&self, axis: Option<usize>, places: impl ExactSizeIterator<Item = usize>) -> Bytes {
        let size = self.value_type.size();
        let stride = |axis: usize| {
            size * product(if self.by_column { &self.shape[..axis] } else { &self.shape[axis + 1..] })
                as usize
        };
        let mut offsets = vec![0];
        for other in (0..self.shape.len()).filter(|&other| Some(other) != axis && self.shape[other] > 1) {
            let (len, stride) = (self.shape[other], stride(other));
            offsets = offsets.iter().flat_map(|start| (0..len).map(move |at| start + at * stride)).collect();
        }
        let (stride, mut bytes) =
            (axis.map_or(0, stride), Vec::with_capacity(places.len() * offsets.len() * size));
        for place in places {
            offsets.iter().for_each(|at| bytes.extend_from_slice(&self.bytes[place * stride + at..][..size]));
        }
        bytes.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counting(shape: &[usize], by_column: bool) -> Tensor {
        let bytes = (0..product(shape) as u8).collect();
        Tensor::new(shape.into(), ValueType::parse(b"|u1").unwrap(), by_column, bytes).unwrap()
    }

    #[test]
    fn any_axis_can_be_that_of_the_samples() {
        let read = |by_column, axis, places| {
            counting(&[2, 3, 2], by_column).samples(axis, places, Dtype::F32).unwrap().to_vec()
        };
        assert_eq!(read(false, Some(0), 1..2), [6.0, 7.0, 8.0, 9.0, 10.0, 11.0]);
        assert_eq!(read(false, Some(1), 2..4), [4.0, 5.0, 10.0, 11.0, 4.0, 5.0, 10.0, 11.0]);
        assert_eq!(read(true, Some(2), 1..2), [6.0, 8.0, 10.0, 7.0, 9.0, 11.0]);
        assert_eq!(read(true, None, 0..1)[..4], [0.0, 6.0, 2.0, 8.0]);
    }

    #[test]
    fn a_whole_number_is_never_rounded() {
        let read = |whole: i64, dtype| {
            let bytes = whole.to_le_bytes().to_vec().into();
            let tensor = Tensor::new(vec![1], ValueType::parse(b"<i8").unwrap(), false, bytes).unwrap();
            tensor.samples(Some(0), 0..1, dtype).map(|samples| samples.to_vec_f64()[0] as i64).ok()
        };
        assert_eq!(read(-(1 << 24), Dtype::F32), Some(-(1 << 24)));
        assert_eq!(read((1 << 24) + 1, Dtype::F64), Some((1 << 24) + 1));
        for (whole, dtype) in [((1 << 24) + 1, Dtype::F32), (1023, Dtype::Bf16), (i64::MAX, Dtype::F64)] {
            assert_eq!(read(whole, dtype), None);
        }
    }
}
