//! Vector instructions, chosen at run time.
//!
//! No sum is split by the width of a vector, so every width gives the same bits.

mod buffer;
pub(crate) mod math;
mod transpose;
mod vectors;

use std::fmt;

pub use buffer::AlignedBuffer;
pub use transpose::{lanes_to_rows, rows_to_lanes};
pub use vectors::{MAX_LANES, Vectors};

/// A set of vector instructions that this processor has. The default is the fastest.
///
/// AVX2, AVX-512 and NEON give the same bits. The portable set rounds differently, as it cannot fuse a
/// multiplication with an addition.
#[derive(Clone, Copy)]
pub struct InstructionSet(#[doc(hidden)] pub Level);

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Level {
    Portable(pulp::Scalar128b),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
}

impl InstructionSet {
    /// The sets of this processor, from the portable one to the fastest.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            Some(Level::Portable(pulp::Scalar128b)),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Level::Avx512),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Level::Neon),
        ];
        levels.into_iter().flatten().map(Self)
    }

    /// `portable`, `AVX2`, `AVX-512` or `NEON`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable(_) => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
        }
    }

    /// The floats in one of its vectors.
    pub fn lanes(self) -> usize {
        dispatch!(self, simd => simd.lanes())
    }
}

impl Default for InstructionSet {
    fn default() -> Self {
        Self::available().last().expect("the portable set is always there")
    }
}

impl fmt::Debug for InstructionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Evaluates `$body` with `$simd` bound to the [`Vectors`] of an [`InstructionSet`].
#[doc(hidden)]
#[macro_export]
macro_rules! dispatch {
    ($set:expr, $simd:ident => $body:expr) => {
        match $set.0 {
            $crate::simd::Level::Portable($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon($simd) => $body,
        }
    };
}
#[doc(inline)]
pub use dispatch;

/// Compiles `$body` for the instructions of `$simd`. What it calls gains only if it is `#[inline(always)]`.
#[doc(hidden)]
#[macro_export]
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        $crate::simd::Vectors::run(
            $simd,
            #[inline(always)]
            move || $body,
        )
    };
}
#[doc(inline)]
pub use vectorized;
