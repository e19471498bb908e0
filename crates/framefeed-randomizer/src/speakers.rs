//! Makes batches that have equally many sequences of each of their speakers.
//!
//! A speaker's sequences are divided into *groups* of that many, which are spread evenly over the window. A batch
//! takes the groups that are due, but never two of one speaker.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Random;
use crate::bounds::Load;
use crate::bucket::Buckets;
use crate::piece::WindowSequence;

/// A window's sequences, in groups.
#[derive(Default)]
pub(crate) struct Grouped {
    /// The sequences of the groups, in order.
    pub(crate) members: Vec<WindowSequence>,
    /// The number of groups up to the end of each batch.
    pub(crate) ends: Vec<u64>,
    /// The sequences that no group or batch had room for.
    pub(crate) spare: Vec<WindowSequence>,
}

/// A group: when it is due as a share of the window, and its sequences.
type Group<'a> = (u64, &'a [WindowSequence]);

/// `kin` gives a sequence's speaker, and then its pass. A group has one pass, and so no sequence twice.
pub(crate) fn group(
    mut members: Vec<WindowSequence>,
    count: usize,
    kin: impl Fn(&WindowSequence) -> (u64, u64),
    batches: &Buckets<'_>,
    mut random: Option<Random>,
) -> Grouped {
    random.iter_mut().for_each(|random| random.shuffle(&mut members));
    let corpus = |own: &WindowSequence| batches.corpora.as_ref().map(|all| all[own.slot as usize]);
    let speaker = |own: &WindowSequence| (corpus(own), kin(own).0);
    members.sort_by_cached_key(|own| (corpus(own), kin(own)));
    let (mut grouped, mut all) = (Grouped::default(), Vec::new());
    for own in members.chunk_by(|one, other| corpus(one) == corpus(other)) {
        let mut speakers = Vec::new();
        for own in own.chunk_by(|one, other| speaker(one) == speaker(other)) {
            let passes =
                own.chunk_by(|one, other| kin(one) == kin(other)).map(|pass| pass.chunks_exact(count));
            let groups: Vec<_> =
                passes.inspect(|pass| grouped.spare.extend(pass.remainder())).flatten().collect();
            let mut offset = || random.as_mut().map_or(0.5, Random::fraction);
            // The bits of positive numbers are in the same order as those.
            let due = |(&group, at)| (((f64::from(at) + offset()) / groups.len() as f64).to_bits(), group);
            speakers.extend((!groups.is_empty()).then(|| groups.iter().zip(0_u32..).map(due).collect()));
        }
        all.extend(fill(&speakers, batches, &mut grouped.spare));
    }
    all.sort_by_key(|batch| batch[0].0);
    for batch in all {
        grouped.members.extend(batch.iter().flat_map(|group| group.1));
        grouped.ends.push((grouped.members.len() / count) as u64);
    }
    grouped
}

/// Deals the groups of some speakers into batches.
fn fill<'a>(
    speakers: &[Vec<Group<'a>>],
    batches: &Buckets<'_>,
    spare: &mut Vec<WindowSequence>,
) -> Vec<Vec<Group<'a>>> {
    let due = |speaker: usize, at: usize| Some(Reverse((speakers[speaker].get(at)?.0, speaker, at)));
    let mut waiting: BinaryHeap<_> = (0..speakers.len()).filter_map(|own| due(own, 0)).collect();
    let (bounds, mut all) = (&batches.bounds, Vec::new());
    while let Some(&Reverse((_, speaker, at))) = waiting.peek() {
        // What is left of the most talkative speaker would make batches with nobody to tell apart.
        if waiting.len() == 1 && speakers.len() > 1 {
            spare.extend(speakers[speaker][at..].iter().flat_map(|group| group.1));
            break;
        }
        let (mut taken, mut load) = (Vec::new(), Load::default());
        while let Some(&Reverse((_, speaker, at))) = waiting.peek() {
            let rows = batches.rows(speakers[speaker][at].1);
            let fits = rows.chunks_exact(bounds.width()).all(|row| bounds.add(&mut load, row));
            if fits || taken.is_empty() {
                waiting.pop();
                taken.push((speaker, at));
            }
            if !fits {
                break;
            }
        }
        waiting.extend(taken.iter().filter_map(|&(speaker, at)| due(speaker, at + 1)));
        all.push(taken.into_iter().map(|(speaker, at)| speakers[speaker][at]).collect());
    }
    all
}
