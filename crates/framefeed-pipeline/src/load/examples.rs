//! The examples that a window's sequences lead: what each is made of, and how it is made again without a bad file.

use std::collections::HashMap;

use framefeed_core::{RawSamples, Result};
use framefeed_corpus::Take;
use framefeed_randomizer::{Random, WindowSequence};

use super::concatenations::{Member, Row, rows_of};
use super::windows::{SequenceInWindow, WindowData};
use crate::corpus::losses::LeftOut;
use crate::transform::prepared::PreparedSequence;

impl WindowData {
    pub(super) fn concatenations(&self) -> Option<&HashMap<Member, Row>> {
        let rows = || {
            let members = (0..self.id.chunks.len()).flat_map(|slot| self.members(slot));
            let members = members.map(|own| ((own.slot as u32, own.sequence as u32), self.leader(own)));
            let words = [
                self.settings.seed,
                self.id.sweep,
                self.id.chunks.first().map_or(0, |&own| own.into()),
                self.id.index as u64,
            ];
            rows_of(&self.corpus, members, self.settings.shuffles.then(|| Random::new(&words)))
        };
        self.concatenations.get_or_init(rows).as_ref()
    }

    /// What the example that a sequence leads is made of, without the sequences that are `lost`.
    pub(crate) fn take(&self, member: SequenceInWindow, lost: &[usize]) -> Option<Take> {
        self.corpus.composer().filter(|(_, corpora)| corpora.varies())?;
        let row =
            self.concatenations().and_then(|rows| rows.get(&(member.slot as u32, member.sequence as u32)));
        let row: Vec<_> = row.into_iter().flatten().map(|&(_, number)| number).collect();
        self.corpus.take(self.leader(member), &row, lost)
    }

    /// Leaves only the sequences that lead an example, each with that example's length.
    pub(super) fn compose(&self, sequences: &mut Vec<WindowSequence>) {
        if let Some(rows) = self.concatenations() {
            let progress: HashMap<_, _> =
                sequences.iter().map(|own| ((own.slot, own.sequence), own.progress)).collect();
            sequences.retain_mut(|own| {
                let row = rows.get(&(own.slot, own.sequence));
                row.map(|row| own.progress = row.iter().map(|(member, _)| progress[member]).sum()).is_some()
            });
        }
        for own in sequences {
            let member = SequenceInWindow { slot: own.slot as usize, sequence: own.sequence as usize };
            // An example that cannot be measured is left out when it is read, with the cause.
            own.len = self.planned_size(member).unwrap_or(own.len);
        }
    }

    /// The samples that the example which a sequence leads takes of a batch's size.
    pub(crate) fn planned_size(&self, member: SequenceInWindow) -> Option<u32> {
        let (measure, _) = self.corpus.measure_in(self.leader(member), self.take(member, &[]).as_ref())?;
        Some(self.settings.crop.map_or(measure.len, |crop| crop.measured(measure.len)))
    }

    /// As [`prepare`](Self::prepare), but what cannot be read goes to `left_out`. An example of several utterances
    /// is made again without those at fault, so that a bad file costs only itself, and counts once.
    pub(crate) fn prepare_usable(
        &self,
        member: SequenceInWindow,
        left_out: &mut LeftOut,
        decode_early: &mut dyn FnMut(&mut [RawSamples]),
    ) -> Result<Option<PreparedSequence>> {
        let mut lost = Vec::new();
        loop {
            let take = self.take(member, &lost);
            if take.as_ref().is_some_and(|take| take.parts.is_empty()) {
                return Ok(None);
            }
            let error = match self.prepare_take(member, take.as_ref(), decode_early) {
                Err(error) if error.is_skippable() => error,
                outcome => return outcome.map(Some),
            };
            let known = lost.len();
            let of_several =
                take.iter().filter(|take| self.corpus.joins_utterances() || !take.others.is_empty());
            for number in of_several.flat_map(Take::sequences) {
                let (chunk, sequence) = self.corpus.place_in_table(number);
                match self.corpus.load_chunk(chunk)?.read_untouched(sequence) {
                    Err(fault) if fault.is_skippable() => {
                        left_out.insert((chunk as u32, sequence as u32), fault);
                        lost.push(number);
                    }
                    outcome => _ = outcome?,
                }
            }
            if lost.len() == known {
                // A row takes all its utterances with it. The others of a mixture each lead one of their own.
                let mut places = vec![(self.id.chunks[member.slot] as usize, member.sequence)];
                let row =
                    take.iter().flat_map(|take| &take.parts).filter(|_| self.concatenations().is_some());
                places.extend(row.map(|part| self.corpus.place_in_table(part.sequence)));
                for (chunk, sequence) in places {
                    left_out.entry((chunk as u32, sequence as u32)).or_insert_with(|| error.clone());
                }
                return Ok(None);
            }
        }
    }
}
