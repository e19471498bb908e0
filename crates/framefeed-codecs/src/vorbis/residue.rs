//! The fine structure of a spectrum: vectors that are added to its partitions in up to eight passes.

use framefeed_dsp::InstructionSet;

use super::bits::LowBits;
use super::codebook::{self, Codebook};
use crate::fault::require;
use crate::{Fault, accelerated};

const PASSES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// The values of a vector are spread over its partition.
    Spread,
    /// They follow one another.
    Plain,
    /// They follow one another in one spectrum in which all the channels take turns.
    Interleaved,
}

pub(super) struct Residue {
    pub layout: Layout,
    start: usize,
    end: usize,
    partition: usize,
    /// The digits of its entries are the classes of some partitions in a row.
    class_book: usize,
    /// For each class, the codebook of each pass.
    classes: Vec<[Option<u8>; PASSES]>,
    passes: usize,
}

impl Residue {
    pub fn read(bits: &mut LowBits, books: &[Codebook]) -> Result<Self, Fault> {
        let layout = [Layout::Spread, Layout::Plain, Layout::Interleaved].get(bits.number(16));
        let &layout = layout.ok_or(Fault::Damaged("a residue is of no known kind"))?;
        let (start, end, partition) = (bits.number(24), bits.number(24), bits.count(24));
        let (count, class_book) = (bits.count(6), codebook::read_number(bits, books, false)?);
        require(books[class_book].dimensions > 0, "a residue's classes have no codebook")?;
        let mask = |_| bits.number(3) | if bits.flag() { bits.number(5) << 3 } else { 0 };
        let masks: Vec<_> = (0..count).map(mask).collect();
        let mut classes = vec![[None; PASSES]; count];
        for (class, &mask) in classes.iter_mut().zip(&masks) {
            for pass in (0..PASSES).filter(|pass| mask >> pass & 1 == 1) {
                class[pass] = Some(codebook::read_number(bits, books, true)? as u8);
            }
        }
        let passes = super::bits::bits_of(masks.iter().fold(1, |all, mask| all | mask)) as usize;
        Ok(Self { layout, start, end, partition, class_book, classes, passes })
    }

    /// Adds to `spectra`, which have the same length. Returns the line from which it has left them all as they were.
    pub fn decode(
        &self,
        instructions: InstructionSet,
        bits: &mut LowBits,
        books: &[Codebook],
        spectra: &mut [&mut [f32]],
        classes: &mut Vec<u8>,
    ) -> usize {
        let len = spectra.first().map_or(0, |first| first.len());
        let partitions = self.end.min(len).saturating_sub(self.start) / self.partition;
        classes.clear();
        classes.resize(partitions * spectra.len(), 0);
        let (start, classes) = (*bits, &mut classes[..]);
        let extent;
        (*bits, extent) = accelerated!(instructions, {
            let (mut bits, mut extent) = (start, 0);
            self.add_passes(&mut bits, books, spectra, classes, &mut extent);
            (bits, extent)
        });
        extent
    }

    /// It stops where the packet does.
    #[inline(always)]
    fn add_passes(
        &self,
        bits: &mut LowBits,
        books: &[Codebook],
        spectra: &mut [&mut [f32]],
        classes: &mut [u8],
        extent: &mut usize,
    ) -> Option<()> {
        let (class_book, channels, early) = (&books[self.class_book], spectra.len(), &mut bits.peek());
        let partitions = classes.len().checked_div(channels)?;
        for pass in 0..self.passes {
            let mut classified = if pass == 0 { 0 } else { partitions };
            for partition in 0..partitions {
                if partition == classified {
                    classified += class_book.dimensions;
                    for own in classes.chunks_exact_mut(partitions) {
                        self.unpack_classes(
                            class_book.entry_after(bits, early)?,
                            class_book,
                            &mut own[partition..],
                        );
                    }
                }
                let start = self.start + partition * self.partition;
                for (channel, spectrum) in spectra.iter_mut().enumerate() {
                    let class = usize::from(classes[channel * partitions + partition]);
                    if let Some(book) = self.classes[class][pass] {
                        *extent = (start + self.partition).max(*extent);
                        let lines = &mut spectrum[start..][..self.partition];
                        self.add_vectors(&books[usize::from(book)], bits, early, lines)?;
                    }
                }
            }
        }
        Some(())
    }

    /// The first class is the highest digit of the `entry`.
    #[inline(always)]
    fn unpack_classes(&self, entry: usize, book: &Codebook, classes: &mut [u8]) {
        let (count, base) = (book.dimensions.min(classes.len()), self.classes.len() as u32);
        let beyond = base.checked_pow((book.dimensions - count) as u32);
        let mut digits =
            if count == book.dimensions { entry as u32 } else { beyond.map_or(0, |by| entry as u32 / by) };
        for class in classes[..count].iter_mut().rev() {
            (*class, digits) = ((digits % base) as u8, digits / base);
        }
    }

    #[inline(always)]
    fn add_vectors(
        &self,
        book: &Codebook,
        bits: &mut LowBits,
        early: &mut u64,
        lines: &mut [f32],
    ) -> Option<()> {
        if self.layout == Layout::Spread {
            let step = lines.len() / book.dimensions;
            for first in 0..step {
                let vector = book.vector(book.entry_after(bits, early)?);
                lines[first..].iter_mut().step_by(step).zip(vector).for_each(|(line, value)| *line += value);
            }
            return Some(());
        }
        let rest = match book.dimensions {
            1 => add_whole::<1>(book, bits, early, lines)?,
            2 => add_whole::<2>(book, bits, early, lines)?,
            4 => add_whole::<4>(book, bits, early, lines)?,
            8 => add_whole::<8>(book, bits, early, lines)?,
            _ => lines,
        };
        let mut rest = rest.iter_mut();
        while rest.len() > 0 {
            book.vector(book.entry_after(bits, early)?)
                .iter()
                .zip(&mut rest)
                .for_each(|(value, line)| *line += value);
        }
        Some(())
    }
}

/// Adds vectors of a usual size, and gives the lines that are too few for another.
#[inline(always)]
fn add_whole<'a, const N: usize>(
    book: &Codebook,
    bits: &mut LowBits,
    early: &mut u64,
    lines: &'a mut [f32],
) -> Option<&'a mut [f32]> {
    let (vectors, (groups, rest)) = (book.vectors.as_chunks::<N>().0, lines.as_chunks_mut::<N>());
    for group in groups {
        let vector = vectors[book.entry_after(bits, early)?];
        *group = std::array::from_fn(|at| group[at] + vector[at]);
    }
    Some(rest)
}
