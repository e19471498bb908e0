//! Cuts a window into batches so that each rank needs only some of its chunks.
//!
//! The chunks are dealt into *lanes*, and the batches come from the lanes in turn. Ranks take batches in turn too,
//! so in a world whose size divides the number of lanes each rank has lanes of its own. Yet the order knows no
//! world size. A lane goes through its chunks a few at a time, so that few are unpacked at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Random;
use crate::bucket::{Buckets, halve_to};
use crate::piece::WindowSequence;

/// The least that is shuffled together in a lane. With fewer batches, making the lanes equally long would cost much.
const CHUNKS_IN_A_STAGE: u64 = 2;
const BATCHES_IN_A_STAGE: u64 = 64;
/// A window with fewer batches than this for each lane has only one.
const BATCHES_IN_A_LANE: u64 = 4;

pub(crate) struct Lanes<'a> {
    pub(crate) count: usize,
    pub(crate) batches: Buckets<'a>,
}

fn samples(members: &[WindowSequence]) -> u64 {
    members.iter().map(|member| u64::from(member.len)).sum()
}

impl Lanes<'_> {
    /// Reorders `members`, which are shuffled and are of `slots` chunks, so that each batch is a run of them. Returns
    /// where each batch ends.
    pub(crate) fn arrange(
        &self,
        members: &mut Vec<WindowSequence>,
        slots: usize,
        mut random: Random,
    ) -> Vec<u64> {
        let bounds = &self.batches.bounds;
        let batches = (samples(members) / bounds.size).max(members.len() as u64 / bounds.most);
        let count = if batches < BATCHES_IN_A_LANE * self.count as u64 { 1 } else { self.count as u64 };
        let stages = ((slots as u64 / CHUNKS_IN_A_STAGE).min(batches / BATCHES_IN_A_STAGE) / count).max(1);
        let lanes = deal(std::mem::take(members), slots, count);
        let mut cells: Vec<_> = lanes.iter().map(|lane| equal_parts(lane, stages).into_iter()).collect();
        let mut ends = Vec::new();
        for _ in 0..stages {
            let mut stage: Vec<_> = cells.iter_mut().filter_map(Iterator::next).collect();
            let cut = |cell: &mut Vec<WindowSequence>| {
                if !bounds.pads {
                    random.shuffle(cell);
                }
                self.batches.divide(cell, bounds.pads, Some(&mut random))
            };
            let mut cuts: Vec<_> = stage.iter_mut().map(cut).collect();
            let most = cuts.iter().map(Vec::len).max().unwrap_or(0);
            cuts.iter_mut().for_each(|batches| halve_to(batches, most));
            // One order for all the lanes, so that bucketed ranks get similar lengths at each step.
            let mut turns: Vec<_> = (0..most).collect();
            random.shuffle(&mut turns);
            for turn in turns {
                for (cell, batch) in
                    stage.iter().zip(&cuts).filter_map(|(cell, own)| Some((cell, own.get(turn)?)))
                {
                    members.extend(&cell[batch.clone()]);
                    ends.push(members.len() as u64);
                }
            }
        }
        ends
    }
}

/// Gives each chunk, as it first turns up, to the lane that has least. A lane that is full passes the rest on.
fn deal(mut members: Vec<WindowSequence>, slots: usize, count: u64) -> Vec<Vec<WindowSequence>> {
    let mut first_places = vec![usize::MAX; slots];
    members.iter().enumerate().rev().for_each(|(place, member)| first_places[member.slot as usize] = place);
    members.sort_by_key(|member| first_places[member.slot as usize]);

    let full = samples(&members).div_ceil(count);
    let mut lanes = vec![Vec::new(); count as usize];
    let mut by_load: BinaryHeap<_> = (0..lanes.len()).map(|lane| Reverse((0, lane))).collect();
    for chunk in members.chunk_by(|one, other| one.slot == other.slot) {
        let mut rest = chunk.iter().peekable();
        while rest.peek().is_some() {
            let Reverse((mut load, lane)) = by_load.pop().expect("there is a lane");
            while let Some(&member) = rest.next_if(|_| load < full) {
                load += u64::from(member.len);
                lanes[lane].push(member);
            }
            by_load.push(Reverse((load, lane)));
        }
    }
    lanes
}

/// Runs with about equally many samples.
fn equal_parts(members: &[WindowSequence], count: u64) -> Vec<Vec<WindowSequence>> {
    let (mut parts, size, mut before) =
        (vec![Vec::new(); count as usize], samples(members).div_ceil(count), 0);
    for &member in members {
        parts[(before / size) as usize].push(member);
        before += u64::from(member.len);
    }
    parts
}
