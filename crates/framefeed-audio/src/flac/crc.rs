//! FLAC's two checksums. Each is 0 over bytes that end in their own.

use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;

pub(super) fn crc8(bytes: &[u8]) -> u8 {
    let mut crc = Crc8Ccitt::new(0);
    crc.process_buf_bytes(bytes);
    crc.crc()
}

pub(super) fn crc16(bytes: &[u8]) -> u16 {
    let mut crc = Crc16Ansi::new(0);
    crc.process_buf_bytes(bytes);
    crc.crc()
}

/// Whether `frame` ends in its own CRC-16.
///
/// The polynomial x¹⁶ + x¹⁵ + x² + 1 divides its 64th power, which has the same four terms in x⁶⁴.
/// Dividing by that takes three XORs for eight bytes, and leaves only 16 words for the table.
pub(super) fn is_intact(frame: &[u8]) -> bool {
    const WORDS: usize = 16;
    const BYTES: usize = 8 * WORDS;
    // Zeros in front change nothing, so they fill the first block.
    let (head, blocks) = frame.as_rchunks::<BYTES>();
    let mut first = [0; BYTES];
    first[BYTES - head.len()..].copy_from_slice(head);
    let words = |block: &[u8; BYTES]| -> [u64; WORDS] {
        std::array::from_fn(|at| u64::from_ne_bytes(block.as_chunks().0[at]))
    };

    let mut rest = words(&first);
    for block in blocks {
        // Each word that is divided out lands 1, 14 and 16 words further on.
        let mut next = words(block);
        rest[14] ^= rest[0];
        rest[15] ^= rest[0] ^ rest[1];
        for at in 1..WORDS {
            rest[at] ^= rest[at - 1];
        }
        next[0] ^= rest[15];
        for at in 0..WORDS {
            next[at] ^= rest[at] ^ rest.get(at + 2).unwrap_or(&0);
        }
        rest = next;
    }
    crc16(rest.map(u64::to_ne_bytes).as_flattened()) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_values_are_the_published_ones() {
        assert_eq!(crc8(b"123456789"), 0xF4);
        assert_eq!(crc16(b"123456789"), 0xFEE8);
    }

    #[test]
    fn folding_agrees_with_the_table_at_every_length() {
        for len in 0..600usize {
            let mut frame: Vec<u8> = (0..len).map(|at| (at * at / 7 + len) as u8).collect();
            frame.extend(crc16(&frame).to_be_bytes());
            assert!(is_intact(&frame), "{len}");
            frame[len / 3] ^= 1 << (len % 8);
            assert!(!is_intact(&frame), "{len}");
        }
    }
}
