//! Vector instructions, chosen at run time, so that a default build is fast on any processor.
//!
//! Rust never fuses a multiplication with an addition, so a loop gives the same bits whichever
//! instructions run it.
#![allow(unsafe_code)]

use crate::ByteOrder;

const CACHE_LINE: usize = 64;
/// How far ahead a long read prefetches: the hardware's own prefetcher stops at each page's end.
pub(crate) const FETCH_DISTANCE: usize = 4096;
/// Prefetched bytes up to this many are read before the innermost cache loses them.
const SOON_READ: usize = 2560;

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
    // Without their signs, floats sort as their bits do. A loop that never stops early is vectorised.
    let largest = vectorized(
        #[inline(always)]
        || values.iter().fold(0, |largest, value| largest.max(value.abs().to_bits())),
    );
    largest < f32::INFINITY.to_bits()
}

/// Asks for `bytes` to be brought into the cache. It never waits, and never faults a page in.
#[inline(always)]
pub fn prefetch(bytes: &[u8]) {
    for offset in (0..bytes.len() + CACHE_LINE - 1).step_by(CACHE_LINE) {
        prefetch_line::<false>(bytes.as_ptr().wrapping_add(offset));
    }
}

/// As [`prefetch`], for a value of up to two cache lines.
#[inline(always)]
pub fn prefetch_value<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    prefetch_line::<false>(start);
    if size_of::<T>() > align_of::<T>() {
        prefetch_line::<false>(start.wrapping_add(size_of::<T>() - 1));
    }
}

/// A line that is read `ONCE` passes by the outer caches, and so evicts no table from them.
#[inline(always)]
fn prefetch_line<const ONCE: bool>(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch accesses no memory, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T0, _mm_prefetch};
        if ONCE {
            _mm_prefetch(_address.cast(), _MM_HINT_NTA)
        } else {
            _mm_prefetch(_address.cast(), _MM_HINT_T0)
        }
    }
}

/// Reads stored `f32`s into `out`. Panics unless `bytes` has exactly its size.
#[inline]
pub fn load_f32(bytes: &[u8], order: ByteOrder, out: &mut [f32]) {
    load_f32_fetching(bytes, order, out, bytes.get(FETCH_DISTANCE..).unwrap_or_default());
}

/// As [`load_f32`], prefetching a line of `upcoming` for each line that it reads.
///
/// Spreading the prefetches through the copy keeps the memory system busy without overrunning its
/// queue, as a burst of them does.
#[inline]
pub fn load_f32_fetching(bytes: &[u8], order: ByteOrder, out: &mut [f32], upcoming: &[u8]) {
    assert_eq!(bytes.len(), size_of_val(out));
    vectorized(
        #[inline(always)]
        || match (order, upcoming.len() <= SOON_READ) {
            (ByteOrder::Big, true) => load_lines::<true>(bytes, out, upcoming, f32::from_be_bytes),
            (ByteOrder::Big, false) => load_lines::<false>(bytes, out, upcoming, f32::from_be_bytes),
            (ByteOrder::Little, true) => load_lines::<true>(bytes, out, upcoming, f32::from_le_bytes),
            (ByteOrder::Little, false) => load_lines::<false>(bytes, out, upcoming, f32::from_le_bytes),
        },
    );
}

#[inline(always)]
fn load_lines<const ONCE: bool>(
    bytes: &[u8],
    out: &mut [f32],
    upcoming: &[u8],
    load: impl Fn([u8; 4]) -> f32,
) {
    const VALUES: usize = CACHE_LINE / 4;
    let (lines, rest) = bytes.as_chunks::<4>().0.as_chunks::<VALUES>();
    let (out_lines, out_rest) = out.as_chunks_mut::<VALUES>();
    let last = upcoming.len().saturating_sub(1);
    for (index, (out, line)) in out_lines.iter_mut().zip(lines).enumerate() {
        if last > 0 {
            prefetch_line::<ONCE>(upcoming.as_ptr().wrapping_add(last.min(index * CACHE_LINE)));
        }
        *out = std::array::from_fn(|at| load(line[at]));
    }
    if last > 0 {
        prefetch_line::<ONCE>(upcoming.as_ptr().wrapping_add(last.min(lines.len() * CACHE_LINE)));
        prefetch_line::<ONCE>(upcoming.as_ptr().wrapping_add(last.min(bytes.len())));
    }
    out_rest.iter_mut().zip(rest).for_each(|(out, &stored)| *out = load(stored));
}

/// As [`load_f32_fetching`], giving `(x − mean) * inv_std`; the two repeat along the values.
///
/// The copy waits for memory, so the arithmetic is nearly free here, and not in a pass of its own.
#[inline]
pub fn load_f32_normalized(
    bytes: &[u8],
    order: ByteOrder,
    out: &mut [f32],
    upcoming: &[u8],
    tables: [&[f32]; 2],
) {
    assert!(bytes.len() == size_of_val(out) && tables[0].len() == tables[1].len());
    vectorized(
        #[inline(always)]
        || match (order, upcoming.len() <= SOON_READ) {
            (ByteOrder::Big, true) => load_scaled::<true>(bytes, out, upcoming, tables, f32::from_be_bytes),
            (ByteOrder::Big, false) => load_scaled::<false>(bytes, out, upcoming, tables, f32::from_be_bytes),
            (ByteOrder::Little, true) => {
                load_scaled::<true>(bytes, out, upcoming, tables, f32::from_le_bytes)
            }
            (ByteOrder::Little, false) => {
                load_scaled::<false>(bytes, out, upcoming, tables, f32::from_le_bytes)
            }
        },
    );
}

#[inline(always)]
fn load_scaled<const ONCE: bool>(
    bytes: &[u8],
    out: &mut [f32],
    upcoming: &[u8],
    [mean, inv_std]: [&[f32]; 2],
    load: impl Fn([u8; 4]) -> f32,
) {
    const LANES: usize = 8;
    let ahead = if upcoming.is_empty() { bytes } else { upcoming };
    let fetch = |done: usize| {
        prefetch_line::<ONCE>(ahead.as_ptr().wrapping_add(done.min(ahead.len().saturating_sub(1))))
    };
    let (means, scales) = (mean.as_chunks::<LANES>().0, inv_std.as_chunks::<LANES>().0);
    let mut done = 0;
    for (out, stored) in out.chunks_mut(mean.len()).zip(bytes.as_chunks::<4>().0.chunks(mean.len())) {
        let ((out, out_rest), (stored, rest)) = (out.as_chunks_mut::<LANES>(), stored.as_chunks::<LANES>());
        for ((out, stored), (mean, scale)) in out.iter_mut().zip(stored).zip(means.iter().zip(scales)) {
            fetch(done);
            done += 4 * LANES;
            *out = std::array::from_fn(|at| (load(stored[at]) - mean[at]) * scale[at]);
        }
        for ((out, &value), at) in out_rest.iter_mut().zip(rest).zip(stored.len() * LANES..) {
            *out = (load(value) - mean[at]) * inv_std[at];
        }
        done += 4 * rest.len();
    }
    fetch(done);
}

/// Fills `to` with overlapping windows of `from`: `width` bytes each, starting `step` apart.
///
/// With `uncached` the writes go around the cache, which saves reading the lines that they replace.
/// That pays for output larger than the cache. Panics if `from` is too short.
pub fn copy_windows(from: &[u8], width: usize, step: usize, to: &mut [u8], uncached: bool) {
    #[cfg(target_arch = "x86_64")]
    if uncached && width >= 2 * CACHE_LINE && to.len() >= width && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2, which is all that the function requires.
        return unsafe { stream_windows(from, width, step, to) };
    }
    let _ = uncached;
    for (row, to) in to.chunks_exact_mut(width).enumerate() {
        to.copy_from_slice(&from[row * step..][..width]);
    }
}

/// As [`copy_windows`], with the windows written `stride` bytes apart.
pub fn scatter_windows(from: &[u8], width: usize, step: usize, to: &mut [u8], stride: usize) {
    vectorized(
        #[inline(always)]
        || {
            for (row, to) in to.chunks_mut(stride).enumerate() {
                copy_short(&from[row * step..][..width], &mut to[..width]);
            }
        },
    );
}

/// A copy without the call to `memcpy`, which costs more than a frame's few vectors do.
#[inline(always)]
fn copy_short(from: &[u8], to: &mut [u8]) {
    const VECTOR: usize = 32;
    let Some(last) = from.len().checked_sub(VECTOR) else { return to.copy_from_slice(from) };
    for at in (0..from.len()).step_by(VECTOR).map(|at| at.min(last)) {
        to[at..at + VECTOR].copy_from_slice(&from[at..at + VECTOR]);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn stream_windows(from: &[u8], width: usize, step: usize, to: &mut [u8]) {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_stream_si256};
    const VECTOR: usize = size_of::<__m256i>();

    // Only whole lines go around the cache: a part of one would have to be merged in memory.
    let rows = to.len() / width;
    let to_line_start = to.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let (head, rest) = to[..rows * width].split_at_mut(to_line_start);
    let (lines, tail) = rest.split_at_mut(rest.len() / CACHE_LINE * CACHE_LINE);
    head.copy_from_slice(&from[..head.len()]);
    tail.copy_from_slice(&from[(rows - 1) * step + width - tail.len()..][..tail.len()]);

    let stream = |to: &mut [u8; VECTOR], bytes: [u8; VECTOR]| {
        // SAFETY: `to` is writable and aligned, since it lies a multiple of its size after a line's
        // start, and nothing touches it again before the fence below.
        unsafe { _mm256_stream_si256(to.as_mut_ptr().cast(), bytemuck::cast::<_, __m256i>(bytes)) };
    };
    let (mut vectors, mut done) = (lines.as_chunks_mut::<VECTOR>().0, head.len());
    for row in 0..rows {
        let window = &from[row * step..][..width];
        let (whole, part) = window[done..].as_chunks();
        let own;
        (own, vectors) = vectors.split_at_mut(whole.len().min(vectors.len()));
        own.iter_mut().zip(whole).for_each(|(to, &bytes)| stream(to, bytes));
        done = 0;
        if !part.is_empty()
            && let Some(to) = vectors.split_off_first_mut()
        {
            let mut seam = [0; 2 * VECTOR];
            seam[..VECTOR].copy_from_slice(&window[width - VECTOR..]);
            seam[VECTOR..].copy_from_slice(&from[(row + 1) * step..][..VECTOR]);
            done = VECTOR - part.len();
            stream(to, *seam[done..].first_chunk().expect("the seam is two vectors long"));
        }
    }
    _mm_sfence();
}

/// The value of eight decimal digits, first in the lowest byte, each already reduced to 0 to 9.
#[inline(always)]
pub fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loads_every_length_in_both_orders() {
        for len in 0..70 {
            let values: Vec<f32> = (0..len).map(|at| at as f32 * 1.5 - 7.0).collect();
            let big: Vec<u8> = values.iter().flat_map(|value| value.to_be_bytes()).collect();
            let little: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            for (bytes, order) in [(big, ByteOrder::Big), (little, ByteOrder::Little)] {
                let mut out = vec![0.0; len];
                load_f32_fetching(&bytes, order, &mut out, &bytes[..len]);
                assert_eq!(out, values);
            }
        }
    }

    #[test]
    fn copies_windows_at_every_alignment() {
        let from: Vec<u8> = (0..1000).map(|at| (at % 251 + 1) as u8).collect();
        for (width, step, rows) in
            [(128, 32, 1), (128, 128, 3), (156, 52, 7), (130, 2, 20), (12, 4, 5), (160, 16, 0)]
        {
            let expected: Vec<u8> = (0..rows).flat_map(|row| from[row * step..][..width].to_vec()).collect();
            for start in 0..70 {
                let mut to = vec![0; expected.len() + 140];
                copy_windows(&from, width, step, &mut to[start..][..expected.len()], true);
                assert_eq!(to[start..][..expected.len()], expected);
                assert_eq!(to.iter().filter(|&&byte| byte != 0).count(), expected.len());
            }
        }
    }
}
