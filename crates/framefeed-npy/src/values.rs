//! The types of NumPy's values.

use framefeed_core::half::f16;
use framefeed_core::{ByteOrder, Bytes, DenseSamples, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Number {
    Float,
    Signed,
    Unsigned,
}

/// How one value is stored.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ValueType {
    number: Number,
    size: u8,
    is_big_endian: bool,
}

impl ValueType {
    pub(crate) const F32: Self =
        Self { number: Number::Float, size: 4, is_big_endian: cfg!(target_endian = "big") };

    /// The type that a `descr` such as `<f4` names.
    pub(crate) fn parse(descr: &[u8]) -> Option<Self> {
        let (order, number, size) = match descr {
            &[order @ (b'<' | b'>'), b'f', size @ (b'2' | b'4' | b'8')] => (order, Number::Float, size),
            &[order @ (b'<' | b'>'), b'i', size @ (b'2' | b'4' | b'8')] | &[order, b'i', size @ b'1'] => {
                (order, Number::Signed, size)
            }
            &[order @ (b'<' | b'>'), b'u', size @ (b'2' | b'4' | b'8')]
            | &[order, b'u' | b'b', size @ b'1'] => (order, Number::Unsigned, size),
            _ => return None,
        };
        Some(Self { number, size: size - b'0', is_big_endian: order == b'>' })
    }

    pub(crate) fn size(self) -> usize {
        self.size.into()
    }

    pub(crate) fn is_whole(self) -> bool {
        self.number != Number::Float
    }

    fn order(self) -> ByteOrder {
        if self.is_big_endian { ByteOrder::Big } else { ByteOrder::Little }
    }

    /// The values in `bytes`, if they are whole numbers.
    pub(crate) fn whole_numbers(self, bytes: &[u8]) -> impl Iterator<Item = i128> {
        bytes.chunks_exact(self.size()).map(move |stored| {
            let append = |value: i128, &byte: &u8| value << 8 | i128::from(byte);
            let value = match self.order() {
                ByteOrder::Big => stored.iter().fold(0, append),
                ByteOrder::Little => stored.iter().rfold(0, append),
            };
            let unused = 128 - 8 * stored.len();
            if self.number == Number::Signed { value << unused >> unused } else { value }
        })
    }

    /// The values in `bytes`, if they are floats, as samples of `dim` each.
    pub(crate) fn floats(self, bytes: Bytes, dim: usize) -> Result<DenseSamples> {
        match self.size {
            8 => DenseSamples::from_f64_bytes(bytes, self.order(), dim),
            4 => DenseSamples::from_f32_bytes(bytes, self.order(), dim),
            _ => {
                let widen = |&stored| f16::from_ne_bytes(self.order().to_native(stored)).to_f32();
                DenseSamples::from_f32(bytes.as_chunks().0.iter().map(widen).collect::<Vec<_>>(), dim)
            }
        }
    }
}
