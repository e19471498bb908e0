//! A prefix code whose words stand for numbers, and perhaps for vectors.

use super::bits::{LowBits, bits_of};
use crate::fault::require;
use crate::{BitOrder, Fault, PrefixCode};

const SYNC: usize = 0x56_4342;
/// A few bits can declare a codebook of any size. An encoder's are far smaller than this, all taken together.
const MOST_ENTRIES: u64 = 1 << 19;
const MOST_VALUES: u64 = 1 << 23;

pub(super) struct Codebook {
    pub code: PrefixCode,
    pub entries: usize,
    /// The values in a vector.
    pub dimensions: usize,
    /// The vector of each entry, or none at all.
    pub vectors: Vec<f32>,
}

/// What the codebooks so far have declared.
#[derive(Default)]
pub(super) struct Totals {
    entries: u64,
    values: u64,
}

fn add_within(total: &mut u64, more: usize, what: &'static str, limit: u64) -> Result<(), Fault> {
    *total += more as u64;
    if *total > limit { Err(Fault::TooLarge { what, count: *total, limit }) } else { Ok(()) }
}

impl Codebook {
    pub fn read(bits: &mut LowBits, totals: &mut Totals) -> Result<Self, Fault> {
        require(bits.number(24) == SYNC, "a codebook lacks its mark")?;
        let (dimensions, entries) = (bits.number(16), bits.number(24));
        add_within(
            &mut totals.entries,
            entries,
            "the number of entries in the Vorbis codebooks",
            MOST_ENTRIES,
        )?;
        let mut words = read_words(bits, entries)?;
        if let [(_, only)] = words[..] {
            // A lone word takes one bit, of either value.
            words = vec![(1, only); 2];
        }
        let code = PrefixCode::new(words, BitOrder::LowFirst);
        let code = code.ok_or(Fault::Damaged("a codebook has too many short words"))?;
        let mut book = Self { code, entries, dimensions, vectors: Vec::new() };
        let kind = bits.number(4);
        if kind > 0 {
            require(kind <= 2 && dimensions > 0 && entries > 0, "a codebook's vectors are of no known kind")?;
            let what = "the number of values in the Vorbis codebooks";
            add_within(&mut totals.values, entries * dimensions, what, MOST_VALUES)?;
            book.read_vectors(bits, kind == 1);
        }
        Ok(book)
    }

    /// In a *lattice*, the digits of an entry's number choose its values from one short list.
    fn read_vectors(&mut self, bits: &mut LowBits, is_lattice: bool) {
        let (least, step) = (unpack_float(bits.number(32)), unpack_float(bits.number(32)));
        let (value_bits, accumulates) = (bits.count(4) as u32, bits.flag());
        let fits =
            |side: &usize| side.checked_pow(self.dimensions as u32).is_some_and(|all| all <= self.entries);
        let count = if is_lattice { (1..).take_while(fits).count() } else { self.entries * self.dimensions };
        let values: Vec<f32> = (0..count).map(|_| bits.number(value_bits) as f32 * step + least).collect();
        self.vectors.reserve_exact(self.entries * self.dimensions);
        for entry in 0..self.entries {
            let (mut digits, mut last) = (entry, 0.0);
            for dimension in 0..self.dimensions {
                let value = last
                    + values[if is_lattice { digits % count } else { entry * self.dimensions + dimension }];
                (digits, last) = (digits / count, if accumulates { value } else { 0.0 });
                self.vectors.push(value);
            }
        }
    }

    /// The next entry. `None` at the end of the packet, which an encoder may cut anywhere, and for bits that are no word.
    #[inline(always)]
    pub fn entry(&self, bits: &mut LowBits) -> Option<usize> {
        self.entry_after(bits, &mut bits.peek())
    }

    /// As [`entry`](Self::entry), where `early` has the start of the word, and is left with that of the next.
    #[inline(always)]
    pub fn entry_after(&self, bits: &mut LowBits, early: &mut u64) -> Option<usize> {
        let word = bits.peek();
        let (entry, len) = self.code.low_first(*early, word);
        (*early, bits.position) = (word >> len, bits.position + len as usize);
        (len > 0 && !bits.is_overrun()).then_some(entry as usize)
    }

    #[inline(always)]
    pub fn vector(&self, entry: usize) -> &[f32] {
        &self.vectors[entry * self.dimensions..][..self.dimensions]
    }
}

/// Reads the number of one of the `books`, which must have vectors if it `is_for_vectors`.
pub(super) fn read_number(
    bits: &mut LowBits,
    books: &[Codebook],
    is_for_vectors: bool,
) -> Result<usize, Fault> {
    let number = bits.number(8);
    let suits = books.get(number).is_some_and(|book| !is_for_vectors || !book.vectors.is_empty());
    require(suits, "it names a codebook that is missing or of the wrong kind").map(|()| number)
}

/// The length and the number of each entry that is used.
fn read_words(bits: &mut LowBits, entries: usize) -> Result<Vec<(u32, u32)>, Fault> {
    let is_ordered = bits.flag();
    if !is_ordered {
        let is_sparse = bits.flag();
        let word = |entry| (!is_sparse || bits.flag()).then(|| (bits.count(5) as u32, entry));
        return Ok((0..entries as u32).filter_map(word).collect());
    }
    let (mut words, mut len) = (Vec::new(), bits.count(5) as u32);
    while words.len() < entries {
        let end = words.len() + bits.number(bits_of(entries - words.len()));
        require(len <= 32 && end <= entries, "a codebook's words do not add up")?;
        words.extend((words.len()..end).map(|entry| (len, entry as u32)));
        len += 1;
    }
    Ok(words)
}

/// It has a sign, 10 bits of exponent, and 21 of mantissa.
fn unpack_float(packed: usize) -> f32 {
    let magnitude = (packed & 0x1F_FFFF) as f64 * 2f64.powi((packed >> 21 & 0x3FF) as i32 - 788);
    (if packed >> 31 == 1 { -magnitude } else { magnitude }) as f32
}
