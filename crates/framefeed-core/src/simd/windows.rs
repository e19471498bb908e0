//! Copies overlapping windows, which is how frames are given their context.

#[cfg(target_arch = "x86_64")]
use super::CACHE_LINE;
use super::vectorized;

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

#[cfg(test)]
mod tests {
    use super::*;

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
