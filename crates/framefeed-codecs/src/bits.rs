//! Reads bits, most significant first, and the Rice codes of FLAC and shorten.

use std::sync::atomic::{Ordering, compiler_fence};

/// Bits that a load of eight bytes gives at any position.
const LOADED: u32 = 56;

/// Past the end it reads zeros, so callers ask [`Self::is_overrun`] once, after many reads.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    /// The bits that have been read.
    pub position: usize,
}

impl<'a> Bits<'a> {
    /// Starts so many bits into the `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    /// Whether more bits have been read than there are.
    #[inline]
    pub fn is_overrun(&self) -> bool {
        self.position > 8 * self.bytes.len()
    }

    /// A number of up to 32 bits.
    #[inline(always)]
    pub fn unsigned(&mut self, len: u32) -> u32 {
        let value = (self.peek() >> 32) >> (32 - len);
        self.position += len as usize;
        value as u32
    }

    /// Whether the next bit is set.
    #[inline(always)]
    pub fn flag(&mut self) -> bool {
        self.unsigned(1) == 1
    }

    /// A two's-complement number of up to 32 bits.
    #[inline(always)]
    pub fn signed(&mut self, len: u32) -> i32 {
        (self.unsigned(len) as i32).wrapping_shl(32 - len).wrapping_shr(32 - len)
    }

    /// A run of zeros for the high part, a one, and then `low_bits` (below 32) more.
    #[inline]
    pub fn rice(&mut self, low_bits: u32) -> u32 {
        let mut high = 0u32;
        while !self.is_overrun() {
            let zeros = self.peek().leading_zeros().min(LOADED);
            high = high.saturating_add(zeros);
            self.position += zeros as usize;
            if zeros < LOADED {
                break;
            }
        }
        self.position += 1;
        high << low_bits | self.unsigned(low_bits)
    }

    /// Fills `out` with Rice codes.
    #[inline(always)]
    pub fn rice_run(&mut self, low_bits: u32, out: &mut [i32]) {
        // Each load of 64 bits serves as many codes as nearly always fit in it.
        match low_bits {
            0..=3 => self.rice_groups::<8>(low_bits, out),
            4..=10 => self.rice_groups::<4>(low_bits, out),
            _ => self.rice_groups::<2>(low_bits, out),
        }
    }

    #[inline(always)]
    fn rice_groups<const N: usize>(&mut self, low_bits: u32, mut out: &mut [i32]) {
        loop {
            let done = N * self.short_groups(low_bits, out.as_chunks_mut::<N>().0);
            let slow;
            (slow, out) = {
                let rest = &mut out[done..];
                rest.split_at_mut(N.min(rest.len()))
            };
            if slow.is_empty() {
                return;
            }
            slow.fill_with(|| self.rice(low_bits) as i32);
        }
    }

    /// Fills groups until one does not fit a load, or the bytes near their end. Returns how many.
    #[inline(always)]
    fn short_groups<const N: usize>(&mut self, low_bits: u32, groups: &mut [[i32; N]]) -> usize {
        let (mut position, mut word, mut done) = (self.position, self.peek(), 0);
        let later_bytes = self.bytes.get(LOADED as usize / 8..).unwrap_or_default();
        for group in groups {
            // Each code waits for the one before, so the next load starts early, off that chain.
            let Some(ahead) = later_bytes.get(position / 8..position / 8 + 8) else { break };
            let ahead = load(ahead, 0) << (position % 8);
            let mut used = N as u32 * (low_bits + 1);
            for value in group {
                let zeros = word.leading_zeros();
                word = word.wrapping_shl(zeros);
                // The stop bit stays on top of the low bits, in place of one of the zeros.
                *value =
                    (zeros.wrapping_sub(1) << low_bits).wrapping_add((word >> (63 - low_bits)) as u32) as i32;
                word <<= low_bits + 1;
                used += zeros;
                // Gathering the values into one vector store costs more than it saves.
                compiler_fence(Ordering::Release);
            }
            if used > LOADED {
                break;
            }
            word |= ahead >> (LOADED - used);
            position += used as usize;
            done += 1;
        }
        self.position = position;
        done
    }

    /// The next bits, from the top of the word down. At least 57 of them are there.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        load(self.bytes, self.position / 8) << (self.position % 8)
    }
}

#[inline(always)]
fn load(bytes: &[u8], at: usize) -> u64 {
    u64::from_be_bytes(eight_bytes(bytes, at))
}

/// The bytes from `at` on, with zeros for those past the end.
#[inline(always)]
pub(crate) fn eight_bytes(bytes: &[u8], at: usize) -> [u8; 8] {
    #[cold]
    fn padded(bytes: &[u8], at: usize) -> [u8; 8] {
        let rest = bytes.get(at..).unwrap_or_default();
        rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)).to_le_bytes()
    }
    match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        Some(&word) => word,
        None => padded(bytes, at),
    }
}

/// Rice codes count 0, −1, 1, −2 and so on.
#[inline(always)]
pub fn unfold(code: i32) -> i32 {
    (code as u32 >> 1) as i32 ^ -(code & 1)
}

/// The opposite of [`unfold`].
#[inline(always)]
pub fn fold(value: i32) -> i32 {
    value << 1 ^ value >> 31
}
