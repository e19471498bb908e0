//! Asks for memory before it is read, in the way that suits the processor.

use std::sync::LazyLock;

use super::CACHE_LINE;

/// Where a prefetch puts its line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hint {
    /// It goes into the first cache alone, so that it evicts no table from the others.
    Once,
    First,
    /// It goes into the second cache, which on Intel's processors can wait for many more lines than the first.
    Second,
}

impl Hint {
    /// The best one for short reads at random places.
    #[inline]
    pub(super) fn for_random_reads() -> Self {
        static BEST: LazyLock<Hint> = LazyLock::new(Hint::of_this_processor);
        *BEST
    }

    #[cfg(target_arch = "x86_64")]
    fn of_this_processor() -> Self {
        use std::arch::x86_64::__cpuid;
        const ZEN_5: u32 = 0x1A;
        let (vendor, signature) = (__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax);
        let family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
        match &vendor {
            b"Genu" => Self::Second,
            b"Auth" if family < ZEN_5 => Self::Once,
            _ => Self::First,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn of_this_processor() -> Self {
        Self::First
    }

    #[inline(always)]
    pub(super) fn fetch(self, _address: *const u8) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64, and a prefetch accesses no memory, whatever the address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
            match self {
                Self::Once => _mm_prefetch(_address.cast(), _MM_HINT_NTA),
                Self::First => _mm_prefetch(_address.cast(), _MM_HINT_T0),
                Self::Second => _mm_prefetch(_address.cast(), _MM_HINT_T1),
            }
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch accesses no memory, whatever the address.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
        }
    }
}

/// Asks for `bytes` to be brought into the cache. It never waits, and never faults a page in.
#[inline(always)]
pub fn prefetch(bytes: &[u8]) {
    for offset in (0..bytes.len() + CACHE_LINE - 1).step_by(CACHE_LINE) {
        Hint::First.fetch(bytes.as_ptr().wrapping_add(offset));
    }
}

/// As [`prefetch`], for a value of up to two cache lines.
#[inline(always)]
pub fn prefetch_value<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    Hint::First.fetch(start);
    if size_of::<T>() > align_of::<T>() {
        Hint::First.fetch(start.wrapping_add(size_of::<T>() - 1));
    }
}

/// Asks for both ends of `bytes`, so that the processor has found their pages by the time they are prefetched.
#[inline(always)]
pub fn prefetch_pages(bytes: &[u8]) {
    // Where `Hint::Once` is best, this would fill the outer caches with what that hint keeps out of them.
    if Hint::for_random_reads() != Hint::Once {
        Hint::Second.fetch(bytes.as_ptr());
        Hint::Second.fetch(bytes.as_ptr_range().end.wrapping_sub(1));
    }
}
