//! Tables that decode a prefix code, such as Huffman's, several bits at a time.

/// The most bits that a table below the first one looks at.
const INNER_BITS: u32 = 6;
/// An entry has a value or a table's place above its low byte. That byte has a number of bits, and this flag for a table.
const LINK: u32 = 0x80;

/// The end of a byte at which a codec starts to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOrder {
    /// The most significant bit comes first, as in MP3 and AAC.
    HighFirst,
    /// The least significant bit comes first, as in Vorbis.
    LowFirst,
}

/// The words of a code that a standard lists, in ascending order.
pub(crate) struct CodeTable {
    pub lengths: &'static [u8],
    pub symbols: &'static [u16],
}

impl CodeTable {
    /// `meanings` gives the values for a symbol. If it gives 2ⁿ, so many bits after the symbol's word choose one.
    pub fn code<V: ExactSizeIterator<Item = u32>>(&self, meanings: impl Fn(u32) -> V) -> PrefixCode {
        let words = self.lengths.iter().zip(self.symbols).flat_map(|(&len, &symbol)| {
            let values = meanings(symbol.into());
            let len = u32::from(len) + values.len().ilog2();
            values.map(move |value| (len, value))
        });
        PrefixCode::new(words, BitOrder::HighFirst).expect("a standard's words fit together")
    }
}

#[derive(Clone, Copy)]
struct Codeword {
    /// Its bits, from the top of the number down.
    bits: u32,
    len: u32,
    value: u32,
}

/// A code in which no word starts with another.
#[derive(Clone)]
pub struct PrefixCode {
    entries: Vec<u32>,
    first_bits: u32,
}

impl PrefixCode {
    /// The most bits that the first table looks at.
    pub const FIRST_BITS: u32 = 10;

    /// Each of the `words` is a length from 1 to 32 and a value below 2²⁴. It gets the lowest bits of that length that
    /// are still free. `None` if there are none.
    pub fn new(words: impl IntoIterator<Item = (u32, u32)>, order: BitOrder) -> Option<Self> {
        // No two branches of the same depth are ever free.
        let mut free: [Option<u32>; 33] = [None; 33];
        free[0] = Some(0);
        let assign = |(len, value): (u32, u32)| {
            let (depth, bits) =
                (0..=len).rev().find_map(|depth| Some((depth, free[depth as usize].take()?)))?;
            (depth + 1..=len).for_each(|deeper| free[deeper as usize] = Some(bits | 1 << (32 - deeper)));
            Some(Codeword { bits, len, value })
        };
        let mut words: Vec<_> = words.into_iter().map(assign).collect::<Option<_>>()?;
        words.sort_unstable_by_key(|word| word.bits);
        let first_bits = words.iter().fold(1, |longest, word| word.len.max(longest)).min(Self::FIRST_BITS);
        let mut code = Self { entries: Vec::new(), first_bits };
        code.add_table(&words, 0, first_bits, order);
        Some(code)
    }

    /// Adds the table for the `width` bits that follow the `known` ones, which all the `words` share.
    fn add_table(&mut self, words: &[Codeword], known: u32, width: u32, order: BitOrder) -> u32 {
        let start = self.entries.len();
        self.entries.resize(start + (1 << width), 0);
        let index = |word: &Codeword| word.bits << known >> (32 - width);
        let place = |index: u32| match order {
            BitOrder::HighFirst => start + index as usize,
            BitOrder::LowFirst => start + (index.reverse_bits() >> (32 - width)) as usize,
        };
        for group in words.chunk_by(|one, other| index(one) == index(other)) {
            let (word, seen) = (&group[0], known + width);
            if word.len <= seen {
                for tail in 0..1 << (seen - word.len) {
                    self.entries[place(index(word) + tail)] = word.value << 8 | word.len;
                }
            } else {
                let longest = group.iter().fold(0, |longest, word| word.len.max(longest));
                let inner = INNER_BITS.min(longest - seen);
                self.entries[place(index(word))] =
                    self.add_table(group, seen, inner, order) << 8 | LINK | inner;
            }
        }
        start as u32
    }

    /// The value and the length of the word at the top of `bits`, in a code made with [`BitOrder::HighFirst`].
    /// The length is 0 if no word starts so.
    ///
    /// `early` has the same first [`FIRST_BITS`](Self::FIRST_BITS). A caller can shift those out of the last word's
    /// bits while these are still being loaded.
    #[inline(always)]
    pub fn high_first(&self, early: u64, bits: u64) -> (u32, u32) {
        self.find(early, bits, |bits, known, width| (bits << known >> (64 - width)) as usize)
    }

    /// As [`high_first`](Self::high_first), for the word at the bottom of `bits` in a code made with [`BitOrder::LowFirst`].
    #[inline(always)]
    pub fn low_first(&self, early: u64, bits: u64) -> (u32, u32) {
        self.find(early, bits, |bits, known, width| (bits >> known & ((1 << width) - 1)) as usize)
    }

    #[inline(always)]
    fn find(&self, early: u64, bits: u64, index: impl Fn(u64, u32, u32) -> usize) -> (u32, u32) {
        let (mut entry, mut known) = (self.entries[index(early, 0, self.first_bits)], self.first_bits);
        while entry & LINK != 0 {
            let width = entry & (LINK - 1);
            entry = self.entries[(entry >> 8) as usize + index(bits, known, width)];
            known += width;
        }
        (entry >> 8, entry & 0xFF)
    }
}
