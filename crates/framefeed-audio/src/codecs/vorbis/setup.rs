//! Walks through the setup header, to tell whether its codebooks are of a sane size and which library can decode them.

use framefeed_core::{Error, Result, limits};

/// A few bits can declare a codebook of any size, and a decoder keeps all entries and their vectors' values in memory.
/// An encoder's are far fewer than this.
const MOST_ENTRIES: u64 = 1 << 19;
const MOST_VECTOR_VALUES: u64 = 1 << 23;

pub(super) fn damaged() -> Error {
    Error::malformed("the Vorbis header is damaged")
}

/// Whether Symphonia 0.6 decodes the stream rightly. The `setup` lacks its signature.
///
/// It has three faults. It undoes the couplings of channels in the wrong order, which matters if there are several.
/// Where channels are not interleaved in a residue, the last partition classes of one overwrite the next's. And it takes
/// a codebook's root in single precision, after which it would read other codebooks than those that were checked here.
pub(super) fn suits_symphonia(setup: &[u8], channels: usize) -> Result<bool> {
    let mut header = SetupBits { bytes: setup, position: 0 };
    let (mut entries, mut values, mut has_easy_roots) = (0, 0, true);
    for _ in 0..header.count(8).ok_or_else(damaged)? {
        let book = header.codebook().ok_or_else(damaged)?;
        (entries, values) = (entries + book.entries, values + book.values);
        limits::check("the number of entries in the Vorbis codebooks", entries, MOST_ENTRIES)?;
        limits::check("the number of values in the Vorbis codebooks", values, MOST_VECTOR_VALUES)?;
        has_easy_roots &= book.has_easy_root;
    }
    Ok(has_easy_roots && (channels == 1 || channels == 2 && is_plain_stereo(header).ok_or_else(damaged)?))
}

struct Codebook {
    entries: u64,
    /// The values of all its vectors.
    values: u64,
    has_easy_root: bool,
}

/// Reads on from the end of the codebooks.
fn is_plain_stereo(mut header: SetupBits) -> Option<bool> {
    let time_transforms = header.count(6)?;
    header.skip(16 * time_transforms)?;
    (0..header.count(6)?).try_for_each(|_| header.floor())?;
    let mut is_plain = true;
    for _ in 0..header.count(6)? {
        is_plain &= header.residue_is_interleaved()?;
    }
    for _ in 0..header.count(6)? {
        is_plain &= header.couplings_of_stereo()? <= 1;
    }
    Some(is_plain)
}

/// Vorbis packs its bits from the least significant on, unlike the other codecs.
struct SetupBits<'a> {
    bytes: &'a [u8],
    /// The bits that have been read.
    position: u64,
}

impl SetupBits<'_> {
    fn skip(&mut self, bits: u64) -> Option<()> {
        self.position += bits;
        (self.position <= 8 * self.bytes.len() as u64).then_some(())
    }

    fn number(&mut self, bits: u64) -> Option<u64> {
        let start = self.position;
        self.skip(bits)?;
        let bit = |at: u64| u64::from(self.bytes[(at / 8) as usize] >> (at % 8) & 1);
        Some((start..self.position).rev().fold(0, |number, at| number << 1 | bit(at)))
    }

    fn flag(&mut self) -> Option<bool> {
        self.number(1).map(|bit| bit == 1)
    }

    /// A number that is stored less one.
    fn count(&mut self, bits: u64) -> Option<u64> {
        self.number(bits).map(|number| number + 1)
    }

    fn codebook(&mut self) -> Option<Codebook> {
        self.skip(24)?;
        let (dimensions, entries) = (self.number(16)?, self.number(24)?);
        self.codeword_lengths(entries)?;
        let mut book = Codebook { entries, values: 0, has_easy_root: true };
        let stored = match self.number(4)? {
            0 => return Some(book),
            1 if dimensions > 0 => {
                let fits = |side: &u64| side.checked_pow(dimensions as u32).is_some_and(|all| all <= entries);
                let near = (entries as f64).powf(1.0 / dimensions as f64) as u64;
                let root = (0..=near + 1).rev().find(fits)?;
                book.has_easy_root = root == (entries as f32).powf(1.0 / dimensions as f32) as u64;
                root
            }
            2 => entries * dimensions,
            _ => return None,
        };
        self.skip(64)?;
        let value_bits = self.count(4)?;
        self.skip(1 + stored * value_bits).map(|()| Codebook { values: entries * dimensions, ..book })
    }

    fn codeword_lengths(&mut self, entries: u64) -> Option<()> {
        let is_ordered = self.flag()?;
        if is_ordered {
            self.skip(5)?;
            let mut left = entries;
            while left > 0 {
                left = left.checked_sub(self.number(u64::from(left.ilog2()) + 1)?)?;
            }
            return Some(());
        }
        let is_sparse = self.flag()?;
        (0..entries).try_for_each(|_| if is_sparse && !self.flag()? { Some(()) } else { self.skip(5) })
    }

    fn floor(&mut self) -> Option<()> {
        if self.number(16)? == 0 {
            self.skip(54)?;
            let books = self.count(4)?;
            return self.skip(8 * books);
        }
        let partitions: Vec<_> = (0..self.number(5)?).map(|_| self.number(4)).collect::<Option<_>>()?;
        let mut class_sizes = Vec::new();
        for _ in 0..partitions.iter().max().map_or(0, |last| last + 1) {
            class_sizes.push(self.count(3)?);
            let subclass_bits = self.number(2)?;
            self.skip(8 * (u64::from(subclass_bits > 0) + (1 << subclass_bits)))?;
        }
        self.skip(2)?;
        let point_bits = self.number(4)?;
        self.skip(partitions.iter().map(|&class| class_sizes[class as usize] * point_bits).sum())
    }

    fn residue_is_interleaved(&mut self) -> Option<bool> {
        let kind = self.number(16)?;
        self.skip(72)?;
        let classes = self.count(6)?;
        self.skip(8)?;
        let mut books = 0;
        for _ in 0..classes {
            books += self.number(3)?.count_ones();
            if self.flag()? {
                books += self.number(5)?.count_ones();
            }
        }
        self.skip(8 * u64::from(books)).map(|()| kind == 2)
    }

    /// Reads a mapping of two channels.
    fn couplings_of_stereo(&mut self) -> Option<u64> {
        self.skip(16)?;
        let submaps = if self.flag()? { self.count(4)? } else { 1 };
        let couplings = if self.flag()? { self.count(8)? } else { 0 };
        self.skip(2 * couplings + 2 + if submaps > 1 { 8 } else { 0 } + 24 * submaps).map(|()| couplings)
    }
}
