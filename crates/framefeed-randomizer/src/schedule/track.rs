//! One corpus's run of passes from a saved place on.
//!
//! The sequences that an interrupted window still owed are laid end to end, up to that window's end. So they come
//! before all others, and the corpus's place is again one offset.

use std::ops::Range;

use super::passes::Passes;
use super::place::{CorpusPlace, OwnRun};
use super::ruler::Ruler;
use crate::Random;
use crate::random::SeedPurpose;

/// No offset of a real run comes near this, so sums of them do not overflow.
pub(super) const FAR: i64 = 1 << 61;

/// A pass, and a sequence that is counted from the first of all.
pub(crate) type Occurrence = (u64, usize);

#[derive(Debug)]
pub(crate) struct Track {
    pub(super) passes: Passes,
    ruler: Ruler,
    pub(super) run: OwnRun,
    /// The sequences that are owed, each after its offset.
    owed: Vec<(i64, Occurrence)>,
}

/// The order of a corpus's passes in a run that it has joined late. It goes by the name, which the others cannot shift.
pub(super) fn new_run(name: &str, scatter: bool) -> OwnRun {
    let number = Random::new(&Vec::from_iter(name.bytes().map(u64::from))).bits() as u32;
    OwnRun { number, scatter, ..OwnRun::default() }
}

impl Track {
    /// `usual` are the corpus's passes under today's config. `None` if `place` is none of theirs.
    pub(super) fn new(usual: &Passes, ruler: &Ruler, place: &CorpusPlace) -> Option<Self> {
        let mut run = place.own.unwrap_or_else(|| new_run(&place.name, usual.is_scattered));
        let (mut passes, size) = (usual.reordered(ruler, run.number.into(), run.scatter), usual.size as i64);
        if let Some(shared) = &place.shared {
            let start = i64::try_from(shared.pass).ok()?.checked_mul(size).filter(|&own| own < FAR)?;
            let window = passes.finish(ruler, shared)?.map(|own| start + own as i64);
            if place.own.is_none() {
                (run.window, run.end) = (window, start + size);
            }
        }
        let ([from, to], count) = (run.window, place.pending.capacity());
        let is_sound = 0 <= from && from <= to && to < FAR && (size > 0 || to == 0);
        let mut track = is_sound.then(|| Self { passes, ruler: ruler.clone(), run, owed: Vec::new() })?;
        if count > 0 {
            // Each sequence has a flag, which bounds the work that a damaged state can ask for.
            ((to - from) / i64::from(usual.longest.max(1)) <= count as i64 + 1).then_some(())?;
            let all = track.unpassed(from..to);
            let pending = place.pending.list(all.len())?;
            let mut owed: Vec<_> =
                all.into_iter().zip(pending).filter(|own| own.1).map(|own| own.0).collect();
            if usual.shuffles {
                let mut random = Random::new(&[SeedPurpose::Owed as u64, ruler.seed, to as u64]);
                owed.chunk_by_mut(|one, other| one.0 == other.0).for_each(|pass| random.shuffle(pass));
            }
            let mut offset = to;
            track.owed.extend(owed.into_iter().rev().map(|own| {
                offset -= i64::from(ruler.nominal(own.1));
                (offset, own)
            }));
            track.owed.reverse();
        }
        Some(track)
    }

    /// The offset of the first sequence that is yet to come.
    pub(super) fn start(&self) -> i64 {
        self.owed.first().map_or(self.run.window[1], |own| own.0)
    }

    /// The sequences that start within a stretch of the passes themselves, in the order of their flags.
    pub(crate) fn unpassed(&self, stretch: Range<i64>) -> Vec<Occurrence> {
        let mut all = Vec::new();
        self.passes.visit(
            &self.ruler,
            stretch.start as u128..stretch.end.max(0) as u128,
            |pass, sequences| {
                all.extend(sequences.into_iter().map(|sequence| (pass, sequence)));
            },
        );
        all.sort_unstable();
        all
    }

    /// The owed sequences that start within a stretch.
    pub(crate) fn owed(&self, stretch: Range<i64>) -> impl Iterator<Item = Occurrence> {
        let [from, to] = [stretch.start, stretch.end].map(|at| self.owed.partition_point(|own| own.0 < at));
        self.owed[from..to].iter().map(|own| own.1)
    }

    /// All the sequences that start within a stretch, by pass and then by number.
    pub(super) fn sequences(&self, stretch: Range<i64>) -> Vec<Occurrence> {
        let mut all = self.unpassed(stretch.start.max(self.run.window[1])..stretch.end);
        all.extend(self.owed(stretch));
        all.sort();
        all
    }

    /// The run of a later place, whose window has this stretch. If that has owed sequences, it takes in theirs.
    pub(crate) fn run_at(&self, stretch: Range<i64>, end: i64) -> OwnRun {
        let [from, to] = self.run.window;
        let window =
            if stretch.start < to { [from, to.max(stretch.end)] } else { [stretch.start, stretch.end] };
        OwnRun { window, end, ..self.run }
    }

    /// Where the pass that is under way ends. If nothing is left of it and `may_begin`, where the next does.
    pub(super) fn end_of_pass(&self, may_begin: bool) -> i64 {
        let (size, reached) = (self.passes.size as i64, self.run.window[1]);
        let end = (reached as u64).next_multiple_of(self.passes.size.max(1)) as i64;
        let is_near = end - reached <= i64::from(self.passes.longest);
        let is_done = self.owed.is_empty() && is_near && self.unpassed(reached..end).is_empty();
        if is_done && (may_begin || self.run.end > end) { end + size } else { end }
    }

    /// The samples that the passes deliver before an offset. Only differences within whole passes tell anything.
    pub(super) fn samples_before(&self, offset: i64) -> u128 {
        self.passes.before(&self.ruler, offset.max(0) as u128).samples
    }
}
