//! Reads stored floats, and meanwhile fetches those that come next.

use super::prefetch::Hint;
use super::{CACHE_LINE, vectorized};
use crate::ByteOrder;

/// How far ahead a long read prefetches: the hardware's own prefetcher stops at each page's end.
pub(crate) const FETCH_DISTANCE: usize = 4096;
/// Prefetched bytes up to this many are read before the innermost cache loses them.
const SOON_READ: usize = 2560;

/// Compiles a vector loop for each byte order and each hint, so that it tests neither.
macro_rules! specialized {
    ($order:expr, $chosen:expr, |$load:ident, $hint:ident| $body:expr) => {
        match $order {
            ByteOrder::Big => specialized!(@ f32::from_be_bytes, $chosen, $load, $hint, $body; Once First Second),
            ByteOrder::Little => specialized!(@ f32::from_le_bytes, $chosen, $load, $hint, $body; Once First Second),
        }
    };
    (@ $from:path, $chosen:expr, $load:ident, $hint:ident, $body:expr; $($each:ident)*) => {
        match $chosen {
            $(Hint::$each => vectorized(#[inline(always)] || {
                let ($load, $hint) = ($from, Hint::$each);
                $body
            }),)*
        }
    };
}

#[inline(always)]
fn hint_for(upcoming: &[u8]) -> Hint {
    if upcoming.len() <= SOON_READ { Hint::for_random_reads() } else { Hint::First }
}

/// Notes whether values are finite, lane by lane, so that a copy need not stop to ask.
struct Finite<const LANES: usize>([u32; LANES]);

impl<const LANES: usize> Finite<LANES> {
    /// One more than the largest exponent, which marks infinity and NaN, carries into the sign.
    #[inline(always)]
    fn mark(value: f32) -> u32 {
        (value.to_bits() & f32::INFINITY.to_bits()) + f32::MIN_POSITIVE.to_bits()
    }

    #[inline(always)]
    fn noted(&mut self, values: [f32; LANES]) -> [f32; LANES] {
        self.0 = std::array::from_fn(|at| self.0[at] | Self::mark(values[at]));
        values
    }

    #[inline(always)]
    fn holds(self, others: u32) -> bool {
        self.0.into_iter().fold(others, |all, lane| all | lane) >> 31 == 0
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
/// queue, as a burst of them does. It tells whether all the values are finite.
#[inline]
pub fn load_f32_fetching(bytes: &[u8], order: ByteOrder, out: &mut [f32], upcoming: &[u8]) -> bool {
    assert_eq!(bytes.len(), size_of_val(out));
    specialized!(order, hint_for(upcoming), |load, hint| load_lines(bytes, out, upcoming, hint, load))
}

#[inline(always)]
fn load_lines(
    bytes: &[u8],
    out: &mut [f32],
    upcoming: &[u8],
    hint: Hint,
    load: impl Fn([u8; 4]) -> f32,
) -> bool {
    const VALUES: usize = CACHE_LINE / 4;
    let (lines, rest) = bytes.as_chunks::<4>().0.as_chunks::<VALUES>();
    let (out_lines, out_rest) = out.as_chunks_mut::<VALUES>();
    let (last, mut finite, mut others) = (upcoming.len().saturating_sub(1), Finite([0; VALUES]), 0);
    for (index, (out, line)) in out_lines.iter_mut().zip(lines).enumerate() {
        if last > 0 {
            hint.fetch(upcoming.as_ptr().wrapping_add(last.min(index * CACHE_LINE)));
        }
        *out = finite.noted(std::array::from_fn(|at| load(line[at])));
    }
    if last > 0 {
        hint.fetch(upcoming.as_ptr().wrapping_add(last.min(lines.len() * CACHE_LINE)));
        hint.fetch(upcoming.as_ptr().wrapping_add(last.min(bytes.len())));
    }
    for (out, &stored) in out_rest.iter_mut().zip(rest) {
        *out = load(stored);
        others |= Finite::<VALUES>::mark(*out);
    }
    finite.holds(others)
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
) -> bool {
    assert!(bytes.len() == size_of_val(out) && tables[0].len() == tables[1].len());
    specialized!(order, hint_for(upcoming), |load, hint| load_scaled(
        bytes, out, upcoming, hint, tables, load
    ))
}

#[inline(always)]
fn load_scaled(
    bytes: &[u8],
    out: &mut [f32],
    upcoming: &[u8],
    hint: Hint,
    [mean, inv_std]: [&[f32]; 2],
    load: impl Fn([u8; 4]) -> f32,
) -> bool {
    const LANES: usize = 8;
    let ahead = if upcoming.is_empty() { bytes } else { upcoming };
    let fetch =
        |done: usize| hint.fetch(ahead.as_ptr().wrapping_add(done.min(ahead.len().saturating_sub(1))));
    let (means, scales) = (mean.as_chunks::<LANES>().0, inv_std.as_chunks::<LANES>().0);
    let (mut done, mut finite, mut others) = (0, Finite([0; LANES]), 0);
    for (out, stored) in out.chunks_mut(mean.len()).zip(bytes.as_chunks::<4>().0.chunks(mean.len())) {
        let ((out, out_rest), (stored, rest)) = (out.as_chunks_mut::<LANES>(), stored.as_chunks::<LANES>());
        for ((out, stored), (mean, scale)) in out.iter_mut().zip(stored).zip(means.iter().zip(scales)) {
            fetch(done);
            done += 4 * LANES;
            *out = finite.noted(std::array::from_fn(|at| (load(stored[at]) - mean[at]) * scale[at]));
        }
        for ((out, &value), at) in out_rest.iter_mut().zip(rest).zip(stored.len() * LANES..) {
            *out = (load(value) - mean[at]) * inv_std[at];
            others |= Finite::<LANES>::mark(*out);
        }
        done += 4 * rest.len();
    }
    fetch(done);
    finite.holds(others)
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
                assert!(load_f32_fetching(&bytes, order, &mut out, &bytes[..len]));
                assert_eq!(out, values);
            }
        }
    }

    #[test]
    fn a_value_that_is_not_finite_is_told_wherever_it_stands() {
        let tables = [&[0.0; 43][..], &[1.0; 43]];
        for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN] {
            for at in 0..43 {
                let (mut values, mut out) = ([1.0; 43], [0.0; 43]);
                values[at] = value;
                let bytes = bytemuck::cast_slice(&values);
                assert_eq!(load_f32_fetching(bytes, ByteOrder::NATIVE, &mut out, &[]), value.is_finite());
                assert_eq!(
                    load_f32_normalized(bytes, ByteOrder::NATIVE, &mut out, &[], tables),
                    value.is_finite()
                );
            }
        }
    }
}
