//! Draws the other utterance that a stream with `other_of` reads, such as a voice prompt or an enrolment.

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::{Corpora, TakePart, original_name};
use rayon::prelude::*;

use super::Corpus;
use super::takes::Leader;
use crate::compose::talkers::Talkers;

/// The random draws before the utterances are gone through one by one.
const TRIES: usize = 16;
/// The leader's chunk spares unpacking another piece of a shard, if it has at least so many to choose from.
const ENOUGH_NEARBY: usize = 4;

/// The utterances that can be drawn.
#[derive(Default)]
pub(super) struct Others {
    /// For each field that streams are `other_of`, those of each corpus.
    by_field: Vec<Vec<Talkers>>,
    /// Whether any lie in pieces that are unpacked whole.
    is_packed: bool,
}

impl Corpus {
    /// The corpora, if any of their streams is of another utterance. They are the first source.
    pub(crate) fn corpora_with_others(&self) -> Option<&Corpora> {
        self.sources[0].composer.as_deref().filter(|corpora| !corpora.kin_fields().is_empty())
    }

    fn others(&self, corpora: &Corpora) -> &Others {
        self.others.get_or_init(|| {
            // The length filters of such a stream choose what it reads, and leave out no example.
            let may_serve = |field: usize, number: usize| {
                let streams = self.streams.iter().zip(self.index(0).lengths(number)).enumerate();
                streams.filter(|(own, _)| corpora.other_of(*own) == Some(field)).all(|(_, (stream, &len))| {
                    stream.length_after_steps(len, 1.0).is_ok_and(|len| stream.failed_bound(len).is_none())
                })
            };
            let of_field = |field: usize| {
                self.by_kin(|number| may_serve(field, number), |own| corpora.kin_in(field, own as usize))
            };
            let by_field = (0..corpora.kin_fields().len()).map(of_field).collect();
            Others { by_field, is_packed: self.has_pieces() }
        })
    }

    /// The utterances that agree in a field with the one that has this `number` in `chunk`, in the order of the index.
    fn kin_in(&self, corpora: &Corpora, field: usize, chunk: usize, number: usize) -> &[u32] {
        let talkers = &self.others(corpora).by_field[field][self.part_of(chunk as u32)];
        talkers.of(corpora.kin_in(field, number), |own| corpora.kin_in(field, own as usize))
    }

    /// Whether a sequence is the one with this `number`, or a copy of the same audio at another speed or the like.
    fn is_copy_of(&self, number: usize) -> impl Fn(usize) -> bool {
        let original = original_name(self.index(0).key(number));
        move |other| other == number || original_name(self.index(0).key(other)) == original
    }

    /// For each field, the sequence that its streams read this time. It is none of the example's `parts`, and not `lost`.
    ///
    /// An utterance goes through its kin in turn, from a place that its key and the seed choose.
    pub(super) fn draw_others(
        &self,
        leader: Leader,
        parts: &[TakePart],
        lost: &[usize],
    ) -> Vec<Option<usize>> {
        let (Some(corpora), Some(first)) = (self.corpora_with_others(), parts.first()) else {
            return Vec::new();
        };
        let (number, is_copy) = (first.sequence, self.is_copy_of(first.sequence));
        let suits = |&own: &usize| {
            !is_copy(own) && !lost.contains(&own) && parts.iter().all(|part| part.sequence != own)
        };
        let context = self.random_context(leader.chunk, leader.sequence, leader.pass);
        let among = |field: usize, kin: &[u32]| {
            let hole = kin.binary_search(&(number as u32)).ok();
            let count = Some(kin.len() - usize::from(hole.is_some())).filter(|&count| count > 0)?;
            let (turn, mut random) = context.for_other(&corpora.kin_fields()[field], count);
            let places = [turn].into_iter().chain((0..TRIES).map(|_| random.below(count))).chain(0..count);
            places
                .map(|place| kin[place + usize::from(hole.is_some_and(|hole| place >= hole))] as usize)
                .find(suits)
        };
        let of_field = |field: usize| {
            let (kin, chunk) =
                (self.kin_in(corpora, field, leader.chunk, number), self.index(0).chunk(leader.chunk));
            let place = |bound: usize| kin.partition_point(|&own| (own as usize) < bound);
            let nearby = self.others(corpora).is_packed.then(|| &kin[place(chunk.start)..place(chunk.end)]);
            let nearby = nearby.filter(|own| own.len() >= ENOUGH_NEARBY);
            nearby.and_then(|own| among(field, own)).or_else(|| among(field, kin))
        };
        (0..corpora.kin_fields().len()).map(of_field).collect()
    }

    /// Skips each sequence for which a stream has no other utterance to read.
    pub(super) fn skip_lone_sequences(&mut self) -> Result<()> {
        let composer = self.sources[1..].iter().find_map(|source| source.composer.as_ref());
        if composer.is_some_and(|corpora| !corpora.kin_fields().is_empty()) {
            return Err(Error::config(
                "`other_of` needs the first stream to be of the corpora, since it sets the order",
            ));
        }
        // One that is skipped may have been all that another had.
        while let Some((corpora, lengths)) = self.corpora_with_others().zip(self.lengths()) {
            let lone_in = |chunk: usize| {
                let fault = |sequence| Some((sequence, self.loneliness(corpora, chunk, sequence)?));
                Vec::from_iter((0..lengths.chunk(chunk).len()).filter_map(fault))
            };
            // It sorts in parallel, so no worker may wait for it.
            self.others(corpora);
            let faults: Vec<_> = (0..lengths.num_chunks()).into_par_iter().map(lone_in).collect();
            if faults.iter().all(Vec::is_empty) {
                break;
            }
            self.skip_all(faults);
        }
        Ok(())
    }

    fn loneliness(&self, corpora: &Corpora, chunk: usize, sequence: usize) -> Option<Error> {
        let number = self.number_of(chunk, sequence)?;
        let is_copy = self.is_copy_of(number);
        let is_lone = |&field: &usize| {
            self.kin_in(corpora, field, chunk, number).iter().all(|&own| is_copy(own as usize))
        };
        let field = (0..corpora.kin_fields().len()).find(is_lone)?;
        let mut streams = (0..corpora.num_streams()).filter(|&own| corpora.other_of(own) == Some(field));
        let first = streams.clone().next()?;
        let is_bounded = streams.any(|own| {
            let options = &self.streams[own].options;
            options.min_length.or(options.max_length).is_some()
        });
        let message = format!(
            "`{}` needs another utterance of the same `{}`, but {} has no other{}",
            self.streams[first].name(),
            corpora.kin_fields()[field],
            corpora.shown_value(field, number),
            if is_bounded { " within its min_length and max_length" } else { "" }
        );
        let error = Error::new(ErrorKind::MissingKey, message).at(self.locate(chunk, sequence, first));
        Some(error.for_key(&self.key(chunk, sequence)))
    }
}
