//! The order of a window's frames.
//!
//! A window holds some ten million frames, of which one rank of many needs a few. So the order is
//! a function, not a table: it takes no memory, and any place in it is reached at once.

use crate::Random;
use crate::piece::WindowSequence;

/// Up to this many frames are shuffled in a table: a Feistel network mixes small ranges poorly.
const TABLE_FRAMES: u64 = 1 << 16;
const ROUNDS: usize = 6;

pub(crate) enum FrameOrder {
    Table(Vec<u32>),
    Network(Network),
}

impl FrameOrder {
    pub(crate) fn new(frames: u64, mut random: Random) -> Self {
        if frames <= TABLE_FRAMES {
            let mut table: Vec<u32> = (0..frames as u32).collect();
            random.shuffle(&mut table);
            return Self::Table(table);
        }
        let columns = frames.isqrt();
        let keys = std::array::from_fn(|_| random.bits() as u32);
        Self::Network(Network {
            frames,
            rows: frames.div_ceil(columns) as u32,
            columns: columns as u32,
            keys,
        })
    }

    /// Replaces each of `places`, which must be consecutive, with the frame that stands there.
    pub(crate) fn look_up(&self, places: &mut [u64]) {
        match self {
            Self::Table(table) => places.iter_mut().for_each(|place| *place = table[*place as usize].into()),
            Self::Network(network) => framefeed_core::simd::vectorized(
                #[inline(always)]
                || places.chunks_mut(LANES).for_each(|places| network.look_up(places)),
            ),
        }
    }
}

const LANES: usize = 32;

/// A Feistel network on a grid of `rows × columns`, which exceeds `frames` by less than one row.
pub(crate) struct Network {
    frames: u64,
    rows: u32,
    columns: u32,
    keys: [u32; ROUNDS],
}

impl Network {
    #[inline(always)]
    fn look_up(&self, places: &mut [u64]) {
        let width = u64::from(self.columns);
        let (first_row, first_column) = ((places[0] / width) as u32, (places[0] % width) as u32);
        // A row is longer than `LANES`, so the places wrap at most once.
        let wrapped = |lane: usize| u32::from(first_column + lane as u32 >= self.columns);
        let mut rows: [u32; LANES] = std::array::from_fn(|lane| first_row + wrapped(lane));
        let mut columns =
            std::array::from_fn(|lane| first_column + lane as u32 - wrapped(lane) * self.columns);
        self.permute(&mut rows, &mut columns);
        for (place, (row, column)) in places.iter_mut().zip(rows.into_iter().zip(columns)) {
            let (mut row, mut column) = ([row], [column]);
            // Following the cycle out of the grid's spare cells keeps this a permutation of the frames.
            while u64::from(row[0]) * width + u64::from(column[0]) >= self.frames {
                self.permute(&mut row, &mut column);
            }
            *place = u64::from(row[0]) * width + u64::from(column[0]);
        }
    }

    #[inline(always)]
    fn permute<const N: usize>(&self, rows: &mut [u32; N], columns: &mut [u32; N]) {
        for &[row_key, column_key] in self.keys.as_chunks().0 {
            shift(rows, self.rows, columns, row_key);
            shift(columns, self.columns, rows, column_key);
        }
    }
}

/// Adds a hash of the other coordinate to each of `values`, modulo `size`.
#[inline(always)]
fn shift<const N: usize>(values: &mut [u32; N], size: u32, others: &[u32; N], key: u32) {
    for (value, other) in values.iter_mut().zip(others) {
        let mut hash = (other ^ key).wrapping_mul(0x9E37_79B1);
        hash = (hash ^ (hash >> 15)).wrapping_mul(0x85EB_CA6B);
        hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
        let sum = *value + ((u64::from(hash) * u64::from(size)) >> 32) as u32;
        *value = sum.min(sum.wrapping_sub(size));
    }
}

/// A sequence, with all that finding a frame needs of it. Each list that is looked up costs a wait for memory.
#[derive(Clone, Copy)]
pub(crate) struct FrameHolder {
    /// Its first frame among the window's.
    pub(crate) start: u64,
    pub(crate) slot: u32,
    pub(crate) sequence: u32,
}

/// Finds the sequence that holds a frame, in a step or two where a binary search takes fifteen.
pub(crate) struct FrameFinder {
    shift: u32,
    /// The sequence that holds frame `i << shift`.
    firsts: Vec<u32>,
    /// The sequences, and then [`NEAR`] that start after every frame.
    holders: Vec<FrameHolder>,
}

/// So many sequences after a block's first are compared with no branch.
const NEAR: usize = 2;

impl FrameFinder {
    /// `starts` has the first frame of each of `members`, and at the end the number of frames.
    pub(crate) fn new(members: &[WindowSequence], starts: &[u64]) -> Self {
        let (sequences, frames) = (starts.len() - 1, starts[starts.len() - 1]);
        let shift = (frames / sequences as u64 / 2).max(1).ilog2();
        let mut holder = 0;
        let firsts = (0..=(frames >> shift) + 1).map(|block| {
            while holder + 1 < sequences && starts[holder + 1] <= block << shift {
                holder += 1;
            }
            holder as u32
        });
        let holders = members.iter().zip(starts);
        let holders =
            holders.map(|(own, &start)| FrameHolder { start, slot: own.slot, sequence: own.sequence });
        let ends = [FrameHolder { start: u64::MAX, slot: 0, sequence: 0 }; NEAR];
        Self { shift, firsts: firsts.collect(), holders: holders.chain(ends).collect() }
    }

    /// The first and the last sequence that may hold `frame`.
    #[inline]
    pub(crate) fn candidates(&self, frame: u64) -> [u32; 2] {
        let block = (frame >> self.shift) as usize;
        [self.firsts[block], self.firsts[block + 1]]
    }

    #[inline]
    pub(crate) fn find(&self, candidates: [u32; 2], frame: u64) -> FrameHolder {
        let [first, last] = candidates.map(|sequence| sequence as usize);
        let has_started = |holder: &FrameHolder| holder.start <= frame;
        let later = match last - first {
            0..=NEAR => self.holders[first + 1..][..NEAR].iter().filter(|own| has_started(own)).count(),
            _ => self.holders[first + 1..=last].partition_point(has_started),
        };
        self.holders[first + later]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_frame_is_found_however_many_sequences_start_near_it() {
        for short_ones in 0..8 {
            let lengths = [vec![500], vec![1; short_ones], vec![300, 64, 2], vec![1; short_ones]].concat();
            let members = (0..).zip(&lengths).map(|(sequence, &len)| WindowSequence::new(0, sequence, len));
            let starts =
                Vec::from_iter((0..=lengths.len()).map(|at| lengths[..at].iter().sum::<u32>().into()));
            let finder = FrameFinder::new(&Vec::from_iter(members), &starts);
            for (sequence, frames) in (0..).zip(starts.windows(2)) {
                for frame in frames[0]..frames[1] {
                    let holder = finder.find(finder.candidates(frame), frame);
                    assert_eq!((holder.sequence, holder.start), (sequence, frames[0]));
                }
            }
        }
    }
}
