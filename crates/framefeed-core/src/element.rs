//! The types that values can have.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

/// The type of a stream's values in a minibatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    /// Single precision.
    #[default]
    F32,
    /// Double precision.
    F64,
    /// IEEE half precision.
    F16,
    /// bfloat16.
    Bf16,
}

impl Dtype {
    /// Bytes in one value.
    pub fn size(self) -> usize {
        crate::with_element!(self, T => size_of::<T>())
    }
}

impl std::fmt::Display for Dtype {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Evaluates an expression with a type name bound to the [`Element`] of a [`Dtype`].
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $name:ident => $body:expr) => {
        match $dtype {
            $crate::Dtype::F32 => $crate::with_element!(@as f32, $name, $body),
            $crate::Dtype::F64 => $crate::with_element!(@as f64, $name, $body),
            $crate::Dtype::F16 => $crate::with_element!(@as $crate::half::f16, $name, $body),
            $crate::Dtype::Bf16 => $crate::with_element!(@as $crate::half::bf16, $name, $body),
        }
    };
    (@as $type:ty, $name:ident, $body:expr) => {{
        type $name = $type;
        $body
    }};
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
    impl Sealed for half::f16 {}
    impl Sealed for half::bf16 {}
}

/// The Rust type of a [`Dtype`]. Conversions round to the nearest value, ties to even.
pub trait Element:
    sealed::Sealed + bytemuck::Pod + Default + PartialEq + std::fmt::Debug + Send + Sync
{
    /// This type's tag.
    const DTYPE: Dtype;

    /// Converts one value.
    fn from_f64(value: f64) -> Self;

    /// Widens one value, exactly.
    fn to_f64(self) -> f64;

    /// Converts `values` into `out`, which must be as long.
    #[inline(always)]
    fn convert(values: &[f32], out: &mut [Self]) {
        out.iter_mut().zip(values).for_each(|(out, &value)| *out = Self::from_f64(value.into()));
    }
}

impl Element for f32 {
    const DTYPE: Dtype = Dtype::F32;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    fn to_f64(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn convert(values: &[f32], out: &mut [Self]) {
        out.copy_from_slice(values);
    }
}

impl Element for f64 {
    const DTYPE: Dtype = Dtype::F64;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    fn to_f64(self) -> f64 {
        self
    }
}

impl Element for f16 {
    const DTYPE: Dtype = Dtype::F16;

    fn from_f64(value: f64) -> Self {
        f16::from_f32(value as f32)
    }

    fn to_f64(self) -> f64 {
        self.into()
    }

    fn convert(values: &[f32], out: &mut [Self]) {
        out.convert_from_f32_slice(values);
    }
}

impl Element for bf16 {
    const DTYPE: Dtype = Dtype::Bf16;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        bf16::from_f32(value as f32)
    }

    fn to_f64(self) -> f64 {
        self.into()
    }
}
