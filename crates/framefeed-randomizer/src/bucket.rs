//! Groups a window's sequences into batches of similar length.

use std::collections::HashMap;
use std::ops::Range;

use crate::bounds::Bounds;
use crate::piece::WindowSequence;
use crate::tiles::tile;
use crate::{ChunkShare, Random};

/// Lengths are stretched by up to 1/50 before sorting, so that neighbours change from sweep to
/// sweep. It costs under 1% of padding.
const JITTER: u64 = 50;

/// How batches are cut and grouped.
pub(crate) struct Buckets<'a> {
    pub(crate) bounds: Bounds,
    /// How many batches in a row are of similar length.
    pub(crate) group: usize,
    /// Appends a sequence's row of lengths.
    pub(crate) measure: &'a dyn Fn(&WindowSequence, &mut Vec<u32>),
    /// The corpus of each of the window's chunks, if a batch may have only one.
    pub(crate) corpora: Option<Vec<usize>>,
}

impl Buckets<'_> {
    /// Reorders `members` so that each batch is a run of them, and returns where each batch ends.
    ///
    /// With `random`, batches come in groups that are of similar length, and the groups are shuffled: so ranks
    /// get similar lengths at each step, though the order knows no world size. With `whole_groups` no group is
    /// short, which keeps the next window's groups in line with the steps.
    pub(crate) fn arrange(
        &self,
        members: &mut Vec<WindowSequence>,
        shares: &[ChunkShare],
        whole_groups: bool,
        mut random: Option<Random>,
    ) -> Vec<u64> {
        let mut stages = self.stages(std::mem::take(members), shares).into_iter().peekable();
        let mut ends = Vec::new();
        while let Some(mut stage) = stages.next() {
            let mut batches = self.divide(&mut stage, true, random.as_mut());
            if let Some(random) = &mut random {
                // A short stage is not filled up to whole groups, since that would halve most of its batches.
                if stages.peek().map_or(whole_groups, |_| batches.len() >= 4 * self.group) {
                    let whole = batches.len().next_multiple_of(self.group);
                    halve_to(&mut batches, whole);
                }
                batches = shuffle_in_groups(batches, self.group, random);
            }
            for batch in batches {
                members.extend(&stage[batch]);
                ends.push(members.len() as u64);
            }
        }
        ends
    }

    /// Divides a window into stages that are bucketed one after the other, so that no stage has two passes over
    /// one corpus. Sorting would otherwise put a sequence and its repeat into one batch. A stage is at least a
    /// batch, so a corpus that comes round faster than that is only spread evenly.
    fn stages(&self, members: Vec<WindowSequence>, shares: &[ChunkShare]) -> Vec<Vec<WindowSequence>> {
        let mut counted: Vec<_> = shares.iter().map(|share| (share, 0)).collect();
        members.iter().filter(|_| !shares.is_empty()).for_each(|member| counted[member.slot as usize].1 += 1);
        let parts: Vec<Vec<usize>> = counted
            .chunk_by(|one, other| one.0.part == other.0.part)
            .map(|own| {
                let passes = own.chunk_by(|one, other| one.0.pass == other.0.pass);
                passes.map(|pass| pass.iter().map(|(_, count)| count).sum()).collect()
            })
            .collect();
        let most_passes = parts.iter().map(Vec::len).max().unwrap_or(0);
        if most_passes < 2 {
            return vec![members];
        }
        let samples: u64 = members.iter().map(|member| u64::from(member.len)).sum();
        let batches = (samples / self.bounds.size).max(members.len() as u64 / self.bounds.most);
        let mut stages = vec![Vec::new(); (2 * most_passes).min(batches.max(1) as usize)];
        let numbers = shares.chunk_by(|one, other| one.part == other.part).map(|own| own[0].part);
        let mut ahead: HashMap<_, _> = numbers
            .zip(&parts)
            .map(|(part, passes)| (part, stages_of(passes, stages.len()).into_iter()))
            .collect();
        for member in members {
            let stage = ahead.get_mut(&shares[member.slot as usize].part).and_then(Iterator::next);
            stages[stage.expect("one for each member")].push(member);
        }
        stages.retain(|stage| !stage.is_empty());
        stages
    }

    /// Reorders `members` so that each batch is a run of them, and gives those runs. With `sorts`, a batch has
    /// sequences of similar length, and the batches go from the shortest to the longest. Otherwise the sequences
    /// move no more than they must.
    pub(crate) fn divide(
        &self,
        members: &mut Vec<WindowSequence>,
        sorts: bool,
        mut random: Option<&mut Random>,
    ) -> Vec<Range<usize>> {
        let is_tiled = sorts && !self.bounds.streams.is_empty();
        if sorts && !is_tiled {
            let mut jitter = || random.as_mut().map_or(0, |random| random.below(1 << 16) as u64);
            members.sort_by_cached_key(|member| u64::from(member.len) * ((JITTER << 16) + jitter()));
        }
        if !is_tiled && self.corpora.is_none() {
            return self.cut(members);
        }

        let corpus = |place: &usize| self.corpora.as_ref().map(|all| all[members[*place].slot as usize]);
        let (mut places, mut batches) = (Vec::from_iter(0..members.len()), Vec::<Vec<usize>>::new());
        places.sort_by_key(corpus);
        for places in places.chunk_by(|one, other| corpus(one) == corpus(other)) {
            let own: Vec<_> = places.iter().map(|&place| members[place]).collect();
            if is_tiled {
                let tiles = tile(&self.bounds, &self.rows(&own), random.as_deref_mut());
                batches.extend(tiles.iter().map(|tile| tile.iter().map(|&own| places[own]).collect()));
            } else {
                batches.extend(self.cut(&own).into_iter().map(|batch| places[batch].to_vec()));
            }
        }
        batches.sort_by_cached_key(|batch| match sorts {
            true => batch.iter().map(|&place| members[place].len as usize).max(),
            false => batch.first().copied(),
        });
        *members = batches.iter().flatten().map(|&place| members[place]).collect();
        let run =
            |end: &mut usize, batch: &Vec<usize>| Some(std::mem::replace(end, *end + batch.len())..*end);
        batches.iter().scan(0, run).collect()
    }

    pub(crate) fn rows(&self, members: &[WindowSequence]) -> Vec<u32> {
        let mut rows = Vec::with_capacity(members.len() * self.bounds.width());
        members.iter().for_each(|member| (self.measure)(member, &mut rows));
        rows
    }

    fn cut(&self, members: &[WindowSequence]) -> Vec<Range<usize>> {
        match self.bounds.width() {
            1 => self.bounds.cut(members.iter().map(|member| std::slice::from_ref(&member.len))),
            width => self.bounds.cut(self.rows(members).chunks_exact(width)),
        }
    }
}

/// The stage of each sequence of one corpus, in their order, given how many each of its passes has.
fn stages_of(passes: &[usize], stages: usize) -> Vec<usize> {
    let all: usize = passes.iter().sum();
    if passes.len() > stages {
        return (0..all).map(|at| at * stages / all).collect();
    }
    let (mut found, mut first) = (Vec::with_capacity(all), 0);
    for (&count, later) in passes.iter().zip((0..passes.len()).rev()) {
        let end = (((found.len() + count) * stages + all / 2) / all).clamp(first + 1, stages - later);
        found.extend((0..count).map(|at| first + at * (end - first) / count));
        first = end;
    }
    found
}

/// Halves batches until there are `count`, but none twice.
pub(crate) fn halve_to(batches: &mut Vec<Range<usize>>, count: usize) {
    let mut missing = count - batches.len();
    for batch in std::mem::take(batches) {
        if missing > 0 && batch.len() > 1 {
            let middle = batch.start.midpoint(batch.end);
            batches.extend([batch.start..middle, middle..batch.end]);
            missing -= 1;
        } else {
            batches.push(batch);
        }
    }
}

fn shuffle_in_groups(mut batches: Vec<Range<usize>>, group: usize, random: &mut Random) -> Vec<Range<usize>> {
    // The short group comes last; taking it from anywhere keeps a sweep from ending on the longest.
    let short_start = random.below(batches.len() / group + 1) * group;
    let mut short: Vec<_> = batches.drain(short_start..short_start + batches.len() % group).collect();
    let mut groups: Vec<&mut [Range<usize>]> = batches.chunks_mut(group).collect();
    random.shuffle(&mut groups);
    groups.push(&mut short);
    groups.iter_mut().for_each(|group| random.shuffle(group));
    groups.iter().flat_map(|group| group.iter().cloned()).collect()
}
