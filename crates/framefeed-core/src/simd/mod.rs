//! Vector instructions, chosen at run time, so that a default build is fast on any processor.
//!
//! Rust never fuses a multiplication with an addition, so a loop gives the same bits whichever
//! instructions run it.
#![allow(unsafe_code)]

mod load;
mod prefetch;
mod text;
mod windows;

pub(crate) use self::load::FETCH_DISTANCE;
pub use self::load::{load_f32, load_f32_fetching, load_f32_normalized};
pub use self::prefetch::{prefetch, prefetch_pages, prefetch_value};
pub use self::text::{bytes_below, eight_digits, two_numbers};
pub use self::windows::{copy_windows, scatter_windows};

const CACHE_LINE: usize = 64;

/// Runs `body` compiled for AVX2 where the processor has it.
///
/// Only code that is inlined gains, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the processor has AVX2, which is all that the function requires.
        return unsafe { with_avx2(body) };
    }
    body()
}

/// Whether no value is NaN or infinite.
pub fn all_finite(values: &[f32]) -> bool {
    largest_magnitude(values).is_finite()
}

/// The largest absolute value, which is NaN if any is.
pub fn largest_magnitude(values: &[f32]) -> f32 {
    // Without their signs, floats sort as their bits do. A loop that never stops early is vectorised.
    let largest = vectorized(
        #[inline(always)]
        || values.iter().fold(0, |largest, value| largest.max(value.abs().to_bits())),
    );
    f32::from_bits(largest)
}
