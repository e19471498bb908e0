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

/// One word of a [`PrefixCode`].
#[derive(Clone, Copy, Debug)]
pub struct Codeword {
    /// Its bits as a number, in which the first that is read is the most significant.
    pub bits: u32,
    /// How many bits it has, from 1 to 32.
    pub len: u32,
    /// What it stands for, below 2²⁴.
    pub value: u32,
}

/// A code in which no word starts with another.
#[derive(Clone)]
pub struct PrefixCode {
    entries: Vec<u32>,
    first_bits: u32,
}

impl PrefixCode {
    /// Words of up to `first_bits` bits take one step to find.
    pub fn new(words: impl IntoIterator<Item = Codeword>, first_bits: u32, order: BitOrder) -> Self {
        let aligned = |word: Codeword| Codeword { bits: word.bits << (32 - word.len), ..word };
        let mut words: Vec<_> = words.into_iter().map(aligned).collect();
        words.sort_unstable_by_key(|word| word.bits);
        let mut code = Self { entries: Vec::new(), first_bits };
        code.add_table(&words, 0, first_bits, order);
        code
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
    #[inline(always)]
    pub fn high_first(&self, bits: u64) -> (u32, u32) {
        self.find(|known, width| (bits << known >> (64 - width)) as usize)
    }

    /// As [`high_first`](Self::high_first), for the word at the bottom of `bits` in a code made with [`BitOrder::LowFirst`].
    #[inline(always)]
    pub fn low_first(&self, bits: u64) -> (u32, u32) {
        self.find(|known, width| (bits >> known & ((1 << width) - 1)) as usize)
    }

    #[inline(always)]
    fn find(&self, index: impl Fn(u32, u32) -> usize) -> (u32, u32) {
        let (mut entry, mut known) = (self.entries[index(0, self.first_bits)], self.first_bits);
        while entry & LINK != 0 {
            let width = entry & (LINK - 1);
            entry = self.entries[(entry >> 8) as usize + index(known, width)];
            known += width;
        }
        (entry >> 8, entry & 0xFF)
    }

    /// The memory that it holds.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.entries)
    }
}
