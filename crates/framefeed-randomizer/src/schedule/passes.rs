//! One corpus as an endless run of passes.
//!
//! Its sequences are divided into *lots*, one for each chunk. A pass shuffles the lots, and the sequences of a lot
//! where a window ends in it. So finding a place takes time for each lot, not for each sequence.

use std::ops::Range;

use super::place::{SharedLots, SharedPass};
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

/// A damaged state must not ask for more lots, or for longer ones.
const MOST_SHARED: usize = 1 << 24;

/// A pass that began in a shared order. It has what had come by then, then the window that was under way, and then
/// the rest in the corpus's own order.
#[derive(Clone, Debug)]
struct BegunPass {
    pass: u64,
    /// The offsets between which that window lies, and its sequences.
    window: ([u64; 2], Vec<usize>),
    /// Whether each of the corpus's sequences is of the rest.
    is_left: Vec<bool>,
    /// The nominal samples of the rest in each lot.
    nominal: Vec<u64>,
}

#[derive(Clone, Debug)]
pub(super) struct Passes {
    number: u64,
    chunks: Range<usize>,
    pub(super) shuffles: bool,
    /// Whether a lot is every n-th sequence of the corpus, rather than a chunk.
    pub(super) is_scattered: bool,
    /// The nominal samples of each lot.
    nominal: Vec<u64>,
    /// For each pass until the variants repeat, the samples that each lot delivers.
    delivered: Vec<Vec<u64>>,
    /// The nominal samples of a pass.
    pub(super) size: u64,
    pub(super) longest: u32,
    begun: Option<BegunPass>,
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
        let mut passes = Self {
            number,
            chunks,
            shuffles,
            is_scattered,
            nominal,
            delivered,
            size: 0,
            longest: 0,
            begun: None,
        };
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

    /// The same corpus in other orders.
    pub(super) fn reordered(&self, ruler: &Ruler, number: u64, is_scattered: bool) -> Self {
        match is_scattered == self.is_scattered {
            true => Self { number, ..self.clone() },
            false => Self::new(ruler, number, self.chunks.clone(), self.shuffles, is_scattered),
        }
    }

    /// Makes one pass finish a shared one. Gives the offsets in it of the window that was under way, or `None` if
    /// that cannot have been a pass with this corpus.
    pub(super) fn finish(&mut self, ruler: &Ruler, shared: &SharedPass) -> Option<[u64; 2]> {
        let &SharedPass { pass, lots, chunks: [first_chunk, chunks], sequences: [first, all], window } =
            shared;
        let own = self.sequences(ruler);
        let is_sound = first_chunk.checked_add(self.chunks.len())? <= chunks
            && first.checked_add(own.len())? <= all
            && chunks.max(all.checked_div(chunks)?) <= MOST_SHARED
            && window[0] <= window[1];
        if !is_sound || window[1] == [0, 0] {
            return is_sound.then_some([0, 0]);
        }
        let order = match lots {
            SharedLots::Chunks => self.shuffled(0..chunks, &[SeedPurpose::Chunks as u64, ruler.seed, pass]),
            _ => self.shuffled(0..chunks, &[SeedPurpose::Lots as u64, ruler.seed, 0, pass]),
        };
        let (mut is_left, mut under_way, mut samples) = (vec![true; own.len()], Vec::new(), [0; 2]);
        for (ordinal, lot) in order.into_iter().enumerate().take_while(|&(at, _)| [at, 0] < window[1]) {
            // The sequences are numbered as they were among all the corpora.
            let is_split = window.iter().any(|&[at, within]| at == ordinal && within > 0);
            let sequences = match lot.checked_sub(first_chunk).filter(|&own| own < self.chunks.len()) {
                _ if lots == SharedLots::Scattered && is_split => (lot..all).step_by(chunks),
                _ if lots == SharedLots::Scattered => {
                    (first + (lot + chunks - first % chunks) % chunks..first + own.len()).step_by(chunks)
                }
                Some(chunk) => {
                    let start =
                        |chunk| ruler.lengths.chunk_start(self.chunks.start + chunk) - own.start + first;
                    (start(chunk)..start(chunk + 1)).step_by(1)
                }
                None => continue,
            };
            let words = [SeedPurpose::Lot as u64, ruler.seed, 0, pass, lot as u64];
            let sequences = if is_split { self.shuffled(sequences, &words) } else { sequences.collect() };
            for (at, sequence) in
                sequences.into_iter().enumerate().filter(|&(at, _)| [ordinal, at] < window[1])
            {
                let Some(sequence) = sequence.checked_sub(first).filter(|&at| at < own.len()) else {
                    continue;
                };
                let is_under_way = [ordinal, at] >= window[0];
                is_left[sequence] = false;
                samples[usize::from(is_under_way)] += u64::from(ruler.nominal(own.start + sequence));
                under_way.extend(is_under_way.then_some(own.start + sequence));
            }
        }
        let nominal = self.sums(ruler, |at| if is_left[at - own.start] { ruler.nominal(at) } else { 0 });
        let offsets = [samples[0], samples[0] + samples[1]];
        self.begun = Some(BegunPass { pass, window: (offsets, under_way), is_left, nominal });
        Some(offsets)
    }

    /// The whole lots of a pass before an offset in it, and the sequences of the next that start before it.
    pub(super) fn count_before(&self, ruler: &Ruler, pass: u64, offset: u64) -> [usize; 2] {
        let mut counts = [0, 0];
        self.walk(ruler, pass, 0..offset, |_, one| counts[usize::from(one.is_some())] += 1);
        counts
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
        let (begun, first) =
            (self.begun.as_ref().filter(|own| own.pass == pass), self.sequences(ruler).start);
        let mut start = begun.map_or(0, |own| own.window.0[0]);
        for &sequence in begun.iter().flat_map(|own| &own.window.1) {
            if stretch.contains(&start) {
                visit(0, Some(sequence));
            }
            start += u64::from(ruler.nominal(sequence));
        }
        for lot in
            self.shuffled(0..self.chunks.len(), &[SeedPurpose::Lots as u64, ruler.seed, self.number, pass])
        {
            let end = start + begun.map_or(&self.nominal, |own| &own.nominal)[lot];
            if begun.is_none() && stretch.start <= start && end <= stretch.end {
                visit(lot, None);
            } else if stretch.start < end && start < stretch.end {
                let mut at = start;
                for sequence in self.shuffled(
                    self.lot(ruler, lot).filter(|at| begun.is_none_or(|own| own.is_left[at - first])),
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
