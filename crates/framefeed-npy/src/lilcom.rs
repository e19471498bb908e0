//! lilcom's compressed arrays of floats, in which Lhotse stores features.
//!
//! Each value is predicted from its predecessor on every axis, and the error is stored as a whole number of *ticks*.
//! Those numbers have a width in bits that changes by at most one from each to the next.

use framefeed_core::{Error, ErrorKind, Result, limits};

const MAGIC: &[u8] = b"L\0";
const MAX_AXES: i32 = 16;
/// A run of zeros takes a few bits however long it is. Past this many values, an array must have some bytes for them.
const ANY_RATIO_UP_TO: u64 = 1 << 24;
const MAX_VALUES_A_BYTE: u64 = 256;

/// An array whose header has been read.
pub struct LilcomArray<'a> {
    codes: Codes<'a>,
    tick: f32,
    shape: Vec<usize>,
    coefficients: Vec<f32>,
}

fn damaged(how: &str) -> Error {
    Error::malformed(format!("the lilcom array is damaged: {how}"))
}

impl<'a> LilcomArray<'a> {
    /// Reads the header.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix(MAGIC).ok_or_else(|| {
            Error::new(
                ErrorKind::WrongKind,
                "expected an array in lilcom's format, which starts with \"L\" and 0",
            )
        })?;
        let mut codes = Codes::new(bytes);
        let mut next = |allowed: std::ops::RangeInclusive<i32>| {
            codes
                .next()
                .filter(|code| allowed.contains(code))
                .ok_or_else(|| damaged("its header is out of range"))
        };
        let (axes, tick) = (next(1..=MAX_AXES)?, 2_f32.powi(next(-20..=20)?));
        let (mut shape, mut coefficients) = (Vec::new(), Vec::new());
        for _ in 0..axes {
            shape.push(next(1..=i32::MAX)? as usize);
            coefficients.push(next(-256..=256)? as f32 / 256.0);
        }
        codes.check_within().map(|()| Self { codes, tick, shape, coefficients })
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Appends all the values to `out`, row-major. They are those of lilcom itself to the last bit, since the sums
    /// are made in the same order.
    pub fn decode(self, out: &mut Vec<f32>) -> Result<()> {
        let Self { mut codes, tick, shape, coefficients } = self;
        let len = shape.iter().fold(1_u64, |len, &axis| len.saturating_mul(axis as u64));
        let most = (codes.bytes.len() as u64 * MAX_VALUES_A_BYTE).max(ANY_RATIO_UP_TO);
        limits::check("the number of values in the lilcom array", len, most)?;
        let first = out.len();
        out.resize(first + len as usize, 0.0);
        let (values, last) = (&mut out[first..], shape.len() - 1);

        // The distance to a value's predecessor on each other axis that has one, and its coefficient.
        let mut neighbours = Vec::with_capacity(last);
        for start in (0..values.len()).step_by(shape[last]) {
            neighbours.clear();
            let mut stride = values.len();
            for (&axis, &coefficient) in shape[..last].iter().zip(&coefficients) {
                stride /= axis;
                if coefficient != 0.0 && !(start / stride).is_multiple_of(axis) {
                    neighbours.push((stride, coefficient));
                }
            }
            let mut predicted = 0.0;
            for at in start..start + shape[last] {
                for &(stride, coefficient) in &neighbours {
                    predicted += values[at - stride] * coefficient;
                }
                let Some(code) = codes.next() else {
                    return codes.check_within().and(Err(damaged("a width is out of range")));
                };
                values[at] = predicted + code as f32 * tick;
                predicted = values[at] * coefficients[last];
            }
            codes.check_within()?;
        }
        match codes.position.div_ceil(8) == codes.bytes.len() {
            true => Ok(()),
            false => Err(damaged("it goes on after its last value")),
        }
    }
}

/// The whole numbers of an array. Their bits come least significant first.
struct Codes<'a> {
    bytes: &'a [u8],
    /// The bits that have been read. Those past the end are zeros.
    position: usize,
    previous_width: u32,
    width: u32,
    /// What is left of a run of zeros.
    zeros: u64,
}

impl<'a> Codes<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let mut codes = Self { bytes, position: 0, previous_width: 0, width: 0, zeros: 0 };
        let width = codes.take(5) as u32;
        codes.width = if width == 31 { width + codes.take(1) as u32 } else { width };
        Self { previous_width: codes.width, ..codes }
    }

    /// At least the next 57 bits.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        word >> (self.position % 8)
    }

    fn take(&mut self, bits: u32) -> u64 {
        let value = self.peek() & ((1 << bits) - 1);
        self.position += bits as usize;
        value
    }

    fn check_within(&self) -> Result<()> {
        match self.position <= 8 * self.bytes.len() {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Truncated, "the lilcom array is cut short")),
        }
    }

    /// `None` if a width is out of range. How the width changes is too random for branches.
    #[inline(always)]
    fn next(&mut self) -> Option<i32> {
        if self.width == 0 {
            return self.next_zero();
        }
        let (word, width) = (self.peek(), self.width);
        let changes = word as u32 & 1;
        let rises = changes & (word >> 1) as u32;
        // A number that is as wide as both its neighbours has its top bit set, and does not store it.
        let implies_top = u32::from(self.previous_width <= width) & (rises ^ 1);
        let stored = width - implies_top;
        let value = ((word >> (1 + changes)) & ((1 << stored) - 1) | u64::from(implies_top) << stored) as u32;
        self.position += (1 + changes + stored) as usize;
        (self.previous_width, self.width) = (width, width + 2 * rises - changes);
        (self.width <= u32::BITS).then_some((value >> 1) as i32 ^ -((value & 1) as i32))
    }

    #[inline]
    fn next_zero(&mut self) -> Option<i32> {
        if self.zeros == 0 {
            let bits = self.peek().trailing_zeros().min(u32::BITS);
            self.position += bits as usize + 1;
            self.zeros = (bits < u32::BITS).then(|| (1 << bits) + self.take(bits))?;
        }
        self.zeros -= 1;
        (self.previous_width, self.width) = (0, u32::from(self.zeros == 0));
        Some(0)
    }
}

#[cfg(test)]
mod tests {
    use framefeed_core::Dtype;

    use super::*;
    use crate::HeaderReader;

    fn fixture(name: &str) -> Vec<u8> {
        std::fs::read(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    fn decode(bytes: &[u8]) -> Result<Vec<u32>> {
        let mut values = Vec::new();
        LilcomArray::open(bytes)?.decode(&mut values).map(|()| values.into_iter().map(f32::to_bits).collect())
    }

    #[test]
    fn the_values_are_lilcoms_own_to_the_last_bit() {
        for name in ["matrix", "silences", "cube", "wide"] {
            let (packed, plain) = (fixture(&format!("{name}.llc")), fixture(&format!("{name}.npy")));
            let tensor = HeaderReader::default().read(&mut &plain[..]).unwrap().whole(&plain.into()).unwrap();
            let expected = tensor.samples(None, 0..1, Dtype::F32).unwrap().to_vec();
            assert_eq!(LilcomArray::open(&packed).unwrap().shape(), tensor.shape());
            assert_eq!(
                decode(&packed).unwrap(),
                Vec::from_iter(expected.into_iter().map(f32::to_bits)),
                "{name}"
            );
        }
    }

    #[test]
    fn an_array_that_is_cut_short_or_goes_on_is_an_error() {
        for packed in ["matrix.llc", "silences.llc"].map(fixture) {
            assert!((0..packed.len()).all(|len| decode(&packed[..len]).is_err()));
            assert!(decode(&[&packed[..], &[0]].concat()).unwrap_err().message().contains("goes on"));
        }
    }

    #[test]
    fn a_few_bytes_cannot_ask_for_gigabytes() {
        let packed = fixture("matrix.llc");
        let huge = LilcomArray { shape: vec![1 << 20, 1 << 10], ..LilcomArray::open(&packed).unwrap() };
        assert_eq!(huge.decode(&mut Vec::new()).unwrap_err().kind(), ErrorKind::Limit);
    }
}
