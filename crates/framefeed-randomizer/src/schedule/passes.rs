//! One corpus as an endless run of passes.
//!
//! Its sequences are divided into *lots*, one for each chunk. A pass shuffles the lots, and the sequences of a lot
//! where a window ends in it. So finding a place takes time for each lot, not for each sequence.

use std::ops::Range;

use super::ruler::Ruler;
use crate::Random;
use crate::random::SeedPurpose;

#[derive(Clone, Copy, Default)]
pub(super) struct Delivered {
    pub(super) samples: u128,
    pub(super) sequences: u128,
}

impl Delivered {
    pub(super) fn plus(self, other: Self) -> Self {
        let samples = self.samples.saturating_add(other.samples);
        Self { samples, sequences: self.sequences.saturating_add(other.sequences) }
    }
}

#[derive(Debug)]
pub(super) struct Passes {
    number: u64,
    chunks: Range<usize>,
    shuffles: bool,
    /// Whether a lot is every n-th sequence of the corpus, rather than a chunk.
    is_scattered: bool,
    /// The nominal samples of each lot.
    nominal: Vec<u64>,
    /// For each pass until the variants repeat, the samples that each lot delivers.
    delivered: Vec<Vec<u64>>,
    /// The nominal samples of a pass.
    pub(super) size: u64,
    pub(super) longest: u32,
}

impl Passes {
    pub(super) fn new(
        ruler: &Ruler,
        number: u64,
        chunks: Range<usize>,
        shuffles: bool,
        is_scattered: bool,
    ) -> Self {
        let (nominal, delivered) = Default::default();
        let mut passes =
            Self { number, chunks, shuffles, is_scattered, nominal, delivered, size: 0, longest: 0 };
        let nominal = passes.sums(ruler, |sequence| ruler.nominal(sequence));
        let delivered = match ruler.variety {
            Some(_) => (0..ruler.variants() as u64)
                .map(|pass| passes.sums(ruler, |own| ruler.delivered(own, pass)))
                .collect(),
            None => vec![nominal.clone()],
        };
        passes.longest =
            ruler.lengths.all()[passes.sequences(ruler)].iter().max().map_or(0, |&len| ruler.cropped(len));
        Self { size: nominal.iter().sum(), nominal, delivered, ..passes }
    }

    /// The samples of each lot. It goes through the sequences in their order, since there may be very many.
    fn sums(&self, ruler: &Ruler, length: impl Fn(usize) -> u32) -> Vec<u64> {
        let (lots, length) = (self.chunks.len(), |sequence| u64::from(length(sequence)));
        if !self.is_scattered || lots == 0 {
            return (0..lots).map(|lot| self.lot(ruler, lot).map(length).sum()).collect();
        }
        let (all, mut sums) = (self.sequences(ruler), vec![0; lots]);
        for first in all.clone().step_by(lots) {
            sums.iter_mut().zip(first..all.end).for_each(|(sum, sequence)| *sum += length(sequence));
        }
        sums
    }

    /// The most that a pass delivers for each nominal sample.
    pub(super) fn growth(&self) -> f64 {
        self.delivered.iter().map(|lots| lots.iter().sum::<u64>()).max().unwrap_or(0) as f64
            / self.size.max(1) as f64
    }

    fn sequences(&self, ruler: &Ruler) -> Range<usize> {
        ruler.lengths.chunk_start(self.chunks.start)..ruler.lengths.chunk_start(self.chunks.end)
    }

    fn lot(&self, ruler: &Ruler, lot: usize) -> std::iter::StepBy<Range<usize>> {
        let (all, chunk) = (self.sequences(ruler), self.chunks.start + lot);
        match self.is_scattered {
            true => (all.start + lot..all.end).step_by(self.chunks.len()),
            false => (ruler.lengths.chunk_start(chunk)..ruler.lengths.chunk_start(chunk + 1)).step_by(1),
        }
    }

    fn shuffled(&self, items: impl Iterator<Item = usize>, words: &[u64]) -> Vec<usize> {
        let mut items: Vec<_> = items.collect();
        if self.shuffles {
            Random::new(words).shuffle(&mut items);
        }
        items
    }

    /// Goes through the sequences of a pass that start within `stretch`, in nominal samples. It tells of a lot as a
    /// whole, with no sequence, if all of it does.
    fn walk(
        &self,
        ruler: &Ruler,
        pass: u64,
        stretch: Range<u64>,
        mut visit: impl FnMut(usize, Option<usize>),
    ) {
        let mut start = 0;
        for lot in
            self.shuffled(0..self.chunks.len(), &[SeedPurpose::Lots as u64, ruler.seed, self.number, pass])
        {
            let end = start + self.nominal[lot];
            if stretch.start <= start && end <= stretch.end {
                visit(lot, None);
            } else if stretch.start < end && start < stretch.end {
                let mut at = start;
                for sequence in self.shuffled(
                    self.lot(ruler, lot),
                    &[SeedPurpose::Lot as u64, ruler.seed, self.number, pass, lot as u64],
                ) {
                    if stretch.contains(&at) {
                        visit(lot, Some(sequence));
                    }
                    at += u64::from(ruler.nominal(sequence));
                }
            }
            start = end;
        }
    }

    /// Calls `visit` with each pass, and those of its sequences that start within a stretch of the run.
    pub(super) fn visit(&self, ruler: &Ruler, stretch: Range<u128>, mut visit: impl FnMut(u64, Vec<usize>)) {
        let size = u128::from(self.size);
        if stretch.is_empty() {
            return;
        }
        for pass in stretch.start / size..stretch.end.div_ceil(size) {
            let within = |offset: u128| offset.saturating_sub(pass * size).min(size) as u64;
            let mut sequences = Vec::new();
            self.walk(ruler, pass as u64, within(stretch.start)..within(stretch.end), |lot, one| match one {
                Some(sequence) => sequences.push(sequence),
                None => sequences.extend(self.lot(ruler, lot)),
            });
            visit(pass as u64, sequences);
        }
    }

    /// What the sequences deliver that start before `offset`.
    pub(super) fn before(&self, ruler: &Ruler, offset: u128) -> Delivered {
        let Some(pass) = offset.checked_div(self.size.into()) else { return Delivered::default() };
        let (variants, total) =
            (self.delivered.len() as u128, |lots: &Vec<u64>| u128::from(lots.iter().sum::<u64>()));
        let rounds = (pass / variants).saturating_mul(self.delivered.iter().map(total).sum());
        let (earlier, later) = self.delivered.split_at((pass % variants) as usize);
        let mut tally = Delivered {
            samples: rounds.saturating_add(earlier.iter().map(total).sum()),
            sequences: pass.saturating_mul(self.sequences(ruler).len() as u128),
        };
        self.walk(ruler, pass as u64, 0..(offset % u128::from(self.size)) as u64, |lot, one| {
            let (samples, sequences) = match one {
                Some(sequence) => (ruler.delivered(sequence, pass as u64).into(), 1),
                None => (later[0][lot].into(), self.lot(ruler, lot).len() as u128),
            };
            tally = tally.plus(Delivered { samples, sequences });
        });
        tally
    }
}
