//! The `_K` checksum: the file's 16-bit words as one number, modulo 36897.

use framefeed_core::{ByteOrder, Error, ErrorKind, Result, simd};

use crate::Header;
use crate::header::HEADER_SIZE;

const MODULUS: u64 = 36897;
const BLOCK: usize = 256;

/// `65536^(BLOCK - i)` modulo [`MODULUS`]. With these a block is a dot product, which vectorises,
/// where the definition has a division for every word.
const WEIGHTS: [u32; BLOCK + 1] = {
    let mut weights = [1; BLOCK + 1];
    let mut at = BLOCK;
    while at > 0 {
        weights[at - 1] = (weights[at] as u64 * 65536 % MODULUS) as u32;
        at -= 1;
    }
    weights
};

/// Continues `checksum` over `bytes`, read as words in `order`.
pub(crate) fn extend(checksum: u16, bytes: &[u8], order: ByteOrder) -> u16 {
    simd::vectorized(
        #[inline(always)]
        || {
            let mut checksum = u64::from(checksum);
            for block in bytes.as_chunks().0.chunks(BLOCK) {
                let weights = &WEIGHTS[BLOCK - block.len()..];
                let mut sum = checksum * u64::from(weights[0]);
                for (&word, &weight) in block.iter().zip(&weights[1..]) {
                    sum += u64::from(u32::from(u16::from_ne_bytes(order.to_native(word))) * weight);
                }
                checksum = sum % MODULUS;
            }
            checksum as u16
        },
    )
}

/// Checks a file that has at least the size that its `header` announces.
pub(crate) fn verify(header: &Header, file: &[u8]) -> Result<()> {
    let end = header.file_size() as usize - 2;
    let (body, order) = (&file[HEADER_SIZE as usize..end], header.byte_order);
    let stored = u16::from_ne_bytes(order.to_native([file[end], file[end + 1]]));
    let computed = extend(0, body, order);
    if stored == computed || (order == ByteOrder::Little && stored == as_big_endian(header, body)) {
        return Ok(());
    }
    let message =
        format!("the checksum at offset {end} is {stored:#06x}, but the contents give {computed:#06x}");
    Err(Error::new(ErrorKind::Checksum, message))
}

/// The checksum is defined on big-endian files. A little-endian one may carry that of its
/// big-endian twin, in which the halves of each float stand the other way round.
fn as_big_endian(header: &Header, body: &[u8]) -> u16 {
    let float_bytes = if header.kind.value_size() == 4 { body.len() } else { header.table_bytes().count() };
    let (floats, shorts) = body.split_at(float_bytes);
    let swapped: Vec<u8> = floats.chunks(4).flat_map(|float| float.iter().rev().copied()).collect();
    extend(extend(0, &swapped, ByteOrder::Big), shorts, ByteOrder::Little)
}
