//! Divides the sequences of one shuffle window into the rows that `[concatenate]` makes examples of.

use std::collections::{BTreeMap, HashMap};

use framefeed_corpus::Composition;
use framefeed_randomizer::Random;

use crate::compose::packing::Packing;
use crate::corpus::Corpus;
use crate::corpus::takes::{Leader, room_in_row};

/// A sequence's slot in its window, and its place in that chunk.
pub(super) type Member = (u32, u32);

/// An example's sequences in the order in which they are heard, each with its number in the index.
pub(super) type Row = Vec<(Member, usize)>;

/// The rows by their leaders. Without `random` they are of neighbours. `None` unless the corpus concatenates.
pub(super) fn rows_of(
    corpus: &Corpus,
    members: impl Iterator<Item = (Member, Leader)>,
    mut random: Option<Random>,
) -> Option<HashMap<Member, Row>> {
    let ((_, corpora), Composition::Concatenate(config)) = corpus.composer().zip(corpus.composition())?
    else {
        return None;
    };
    // A row has no utterance twice, and stays within one piece of a shard.
    let (mut pools, is_packed) = (BTreeMap::<_, Vec<_>>::new(), corpus.has_pieces());
    for (member, leader) in members {
        let number = corpus.number_of(leader.chunk, leader.sequence)?;
        let pool = (
            corpus.part_of(leader.chunk as u32),
            leader.pass.number,
            corpora.kin(number),
            is_packed.then_some(member.0),
        );
        pools.entry(pool).or_default().push((member, number, leader));
    }

    let (mut rows, has_limits) = (HashMap::new(), corpus.has_length_limits());
    for pool in pools.into_values() {
        let lengths: Vec<_> = pool.iter().map(|&(_, number, _)| corpora.samples_of(number).into()).collect();
        let room = |leader: usize| room_in_row(corpora, config, corpus.example_speed(pool[leader].2.pass));
        let is_within_limits = |row: &[usize]| {
            let (leader, numbers) = (pool[row[0]].2, Vec::from_iter(row.iter().map(|&own| pool[own].1)));
            corpus.take(leader, &numbers, &[]).is_some_and(|take| corpus.admits(leader, &take))
        };
        let packing =
            Packing { lengths: &lengths, room: &room, admits: &|row| !has_limits || is_within_limits(row) };
        for mut row in random.as_mut().map_or_else(|| packing.in_order(), |random| packing.shuffled(random)) {
            let leader = pool[row[0]].0;
            // Otherwise the shortest would always come last.
            random.iter_mut().for_each(|random| random.shuffle(&mut row));
            rows.insert(leader, row.into_iter().map(|own| (pool[own].0, pool[own].1)).collect());
        }
    }
    Some(rows)
}
