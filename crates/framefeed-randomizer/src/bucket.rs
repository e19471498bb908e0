//! Groups a window's sequences into batches of similar length.

use std::ops::Range;

use crate::Random;
use crate::window::Member;

/// Lengths are stretched by up to 1/50 before sorting, so that neighbours change from sweep to
/// sweep. It costs under 1% of padding.
const JITTER: u64 = 50;

/// Reorders `members` so that each batch is a run of them, and returns where each batch ends.
///
/// With `random`, batches come in groups of `group` that are of similar length, and the groups are
/// shuffled: so ranks get similar lengths at each step, though the order knows no world size. With
/// `whole_groups` no group is short, which keeps the next window's groups in line with the steps.
pub(crate) fn arrange(
    members: &mut Vec<Member>,
    size: u64,
    group: usize,
    whole_groups: bool,
    mut random: Option<Random>,
) -> Vec<u64> {
    let mut jitter = || random.as_mut().map_or(0, |random| random.below(1 << 16) as u64);
    members.sort_by_cached_key(|member| u64::from(member.len) * ((JITTER << 16) + jitter()));
    let mut batches = cut(members, size);
    if let Some(mut random) = random {
        if whole_groups {
            halve_to_multiple(&mut batches, group);
        }
        batches = shuffle_in_groups(batches, group, &mut random);
        *members = batches.iter().flat_map(|batch| &members[batch.clone()]).copied().collect();
    }
    let ends = batches.iter().scan(0, |end, batch| {
        *end += batch.len() as u64;
        Some(*end)
    });
    ends.collect()
}

fn cut(members: &[Member], size: u64) -> Vec<Range<usize>> {
    let mut batches: Vec<Range<usize>> = Vec::new();
    let mut longest = 0;
    for (at, member) in members.iter().enumerate() {
        longest = member.len.max(longest);
        match batches.last_mut() {
            Some(batch) if (batch.len() as u64 + 1) * u64::from(longest) <= size => batch.end += 1,
            _ => {
                batches.push(at..at + 1);
                longest = member.len;
            }
        }
    }
    batches
}

fn halve_to_multiple(batches: &mut Vec<Range<usize>>, group: usize) {
    let mut missing = batches.len().next_multiple_of(group) - batches.len();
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
