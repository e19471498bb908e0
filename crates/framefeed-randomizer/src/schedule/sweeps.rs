//! What each window holds in a run that never changes its corpora.

use std::sync::Arc;

use framefeed_core::{Error, Result};

use super::mix::WeightHistory;
use super::passes::{Delivered, Passes};
use super::recipe::{Amount, MixPart, Recipe};
use super::ruler::Ruler;
use super::stairs::{Stair, stairs};
use crate::piece::WindowSequence;
use crate::{Batching, ChunkShare, Lengths, Order, Random, Split, WindowId};

/// What each window of each sweep holds. Like a plan, it is a pure function of lengths and options.
#[derive(Debug)]
pub struct Schedule {
    pub(super) ruler: Ruler,
    pub(super) corpora: Vec<Passes>,
    /// Whether each corpus is to come exactly once in a sweep.
    pub(super) comes_once: Vec<bool>,
    /// There is only one, unless the weights follow the steps.
    stairs: Vec<Stair>,
    follows_steps: bool,
    /// Whether the config asks for the mix. Otherwise its run has only become one.
    has_shares: bool,
    /// The weights at the start of a run.
    mix: Arc<WeightHistory>,
    is_mix: bool,
    is_scattered: bool,
}

impl Schedule {
    /// `None` if every sweep is just the corpus's own sequences, in runs. `batching` must be in samples, as
    /// [`Batching::at_rate`] leaves it.
    pub fn new(recipe: &Recipe, order: &Order, batching: &Batching) -> Result<Option<Self>> {
        order.validate()?;
        batching.validate()?;
        let (lengths, is_mix) = (&recipe.lengths, recipe.is_mix(order)?);
        let causes = [
            ("a mix", is_mix),
            ("augment.speed", recipe.variety.is_some()),
            ("a crop", batching.crop.is_some()),
            ("order.scatter", recipe.scatters(order, is_mix)),
        ];
        let Some((cause, _)) = causes.into_iter().find(|(_, applies)| *applies && !lengths.all().is_empty())
        else {
            return Ok(None);
        };
        if order.split == Split::Chunks {
            return Err(Error::config(format!("{cause} cannot be used with order.split = \"chunks\"")));
        }
        Self::of_kind(recipe, order, batching, is_mix).map(Some)
    }

    /// One in which each corpus has passes of its own, even if none has a weight.
    pub(super) fn of_mix(recipe: &Recipe, order: &Order, batching: &Batching) -> Result<Self> {
        Self::of_kind(recipe, order, batching, true)
    }

    fn of_kind(recipe: &Recipe, order: &Order, batching: &Batching, is_mix: bool) -> Result<Self> {
        let (lengths, is_scattered) = (&recipe.lengths, recipe.scatters(order, is_mix));
        let crop = batching.crop.map(|crop| (crop as u32, batching.repeat_short));
        let ruler =
            Ruler { lengths: lengths.clone(), variety: recipe.variety.clone(), crop, seed: order.seed };
        let chunks = if is_mix {
            recipe.chunks_of_parts()
        } else {
            std::iter::once(0..lengths.num_chunks()).collect()
        };
        let passes = |(chunks, number)| Passes::new(&ruler, number, chunks, order.shuffle, is_scattered);
        let corpora: Vec<_> = chunks.into_iter().zip(0..).map(passes).collect();
        let sizes: Vec<_> = corpora.iter().map(|corpus| corpus.size).collect();
        let stairs = match is_mix {
            true => stairs(recipe, &sizes, order.temperature)?,
            false => vec![Stair { first_step: 0, amounts: sizes.clone() }],
        };
        let amounts = stairs[0].amounts.clone();
        if corpora.iter().zip(&amounts).all(|(corpus, &amount)| amount < u64::from(corpus.longest.max(1))) {
            return Err(Error::config("with these values of `repeat`, a sweep may hold no sequence"));
        }

        let in_a_window = batching.window_in(order).unwrap_or(1);
        let [sweep, all] =
            [&amounts, &sizes].map(|samples| samples.iter().map(|&own| u128::from(own)).sum::<u128>());
        let windows = (sweep * lengths.num_chunks() as u128).div_ceil(all * in_a_window as u128).max(1);
        let mix = Arc::new(WeightHistory::new(windows as usize, amounts));
        let is_once = |part: &MixPart| {
            matches!(part.amount, Amount::Once | Amount::Repeat(1.0)) && order.temperature.is_none()
        };
        let (comes_once, follows_steps) =
            (recipe.parts.iter().map(is_once).collect(), recipe.follows_steps());
        let has_shares = recipe.is_mix(order)?;
        Ok(Self { ruler, corpora, comes_once, stairs, follows_steps, has_shares, mix, is_mix, is_scattered })
    }

    pub(crate) fn follows_steps(&self) -> bool {
        self.follows_steps
    }

    /// The stair that has a step, and the first step of the next.
    pub(super) fn stair_at(&self, step: u64) -> (&Stair, Option<u64>) {
        let next = self.stairs.partition_point(|stair| stair.first_step <= step);
        (&self.stairs[next - 1], self.stairs.get(next).map(|stair| stair.first_step))
    }

    /// What a saved course must have had in order to go on as it is.
    pub(super) fn hash_of_weights(&self) -> String {
        let stairs =
            self.stairs.iter().flat_map(|stair| stair.amounts.iter().copied().chain([stair.first_step]));
        let words: Vec<_> =
            stairs.chain(self.comes_once.iter().chain([&self.has_shares]).map(|&flag| flag.into())).collect();
        format!("{:016x}", Random::new(&words).bits())
    }

    /// The nominal samples of a sweep.
    pub(super) fn in_a_sweep(&self) -> u64 {
        self.mix.amounts().iter().sum()
    }

    pub(super) fn in_a_window(&self) -> u64 {
        // The shares of later stairs are rounded otherwise, which must not cost a sweep another window.
        (self.in_a_sweep() + self.corpora.len() as u64).div_ceil(self.mix.windows() as u64)
    }

    /// More than any corpus of a sound course has left to give to a sweep, besides what it owes.
    pub(super) fn most_in_a_sweep(&self) -> i64 {
        2 * (self.in_a_sweep() + self.corpora.iter().map(|corpus| corpus.size).sum::<u64>()) as i64
    }

    /// Whether its windows are drawn from the whole of each corpus.
    pub fn is_scattered(&self) -> bool {
        self.is_scattered
    }

    /// Which of the [`Variety`](crate::Variety)'s lengths a sequence has in a pass, if there is one. The sequence is counted from
    /// the first of all.
    pub fn variant(&self, sequence: usize, pass: u64) -> Option<usize> {
        self.ruler.variant(sequence, pass)
    }

    /// For a mix, each corpus's samples, and those that it gives to a sweep. Both count crops, and no speeds.
    pub fn amounts(&self) -> Option<Vec<[u64; 2]>> {
        let pairs =
            self.corpora.iter().zip(self.mix.amounts()).map(|(corpus, &amount)| [corpus.size, amount]);
        self.is_mix.then(|| pairs.collect())
    }

    /// About the most samples that `count` windows in a row have.
    pub fn samples_in_windows(&self, count: f64) -> u64 {
        let most = |(corpus, &amount): (&Passes, &u64)| {
            let samples = amount as f64 / self.mix.windows() as f64 * count + f64::from(corpus.longest);
            (samples * corpus.growth()) as u64
        };
        self.corpora.iter().zip(self.mix.amounts()).filter(|(_, amount)| **amount > 0).map(most).sum()
    }

    pub(crate) fn own_lengths(&self) -> &Arc<Lengths> {
        &self.ruler.lengths
    }

    /// The weights at the start of a run.
    pub(crate) fn first_mix(&self) -> &Arc<WeightHistory> {
        &self.mix
    }

    pub(crate) fn is_mix(&self) -> bool {
        self.is_mix
    }

    /// The name of the speeds, which a restored position must have too.
    pub(crate) fn variety_name(&self) -> Option<Arc<str>> {
        self.ruler.variety.as_ref().map(|variety| variety.name.clone())
    }

    /// Whether a mix from a saved state can be one of these corpora.
    pub(crate) fn admits(&self, mix: &WeightHistory) -> bool {
        mix.is_sound(&self.mix, self.corpora.iter().map(|corpus| corpus.size))
    }

    pub(crate) fn window(&self, mix: &WeightHistory, sweep: u64, index: usize) -> WindowId {
        let number = mix.number_of(sweep, index);
        self.window_of(sweep, index, |part, add| {
            self.corpora[part].visit(
                &self.ruler,
                mix.offset(part, number)..mix.offset(part, number + 1),
                add,
            );
        })
    }

    /// A window with what `list` adds of each corpus, pass by pass.
    pub(super) fn window_of(
        &self,
        sweep: u64,
        index: usize,
        list: impl Fn(usize, &mut dyn FnMut(u64, Vec<usize>)),
    ) -> WindowId {
        let (mut chunks, mut shares, lengths) = (Vec::new(), Vec::new(), &self.ruler.lengths);
        for part in 0..self.corpora.len() {
            list(part, &mut |pass, mut sequences| {
                sequences.sort_unstable();
                let mut rest = &sequences[..];
                while let Some(&first) = rest.first() {
                    let chunk = lengths.chunk_of(first);
                    let (start, end) = (lengths.chunk_start(chunk), lengths.chunk_start(chunk + 1));
                    let own = rest.split_off(..rest.partition_point(|&own| own < end)).expect("it is within");
                    chunks.push(chunk as u32);
                    let sequences = own.iter().map(|own| (own - start) as u32).collect();
                    shares.push(ChunkShare { part: part as u32, pass, sequences });
                }
            });
        }
        WindowId { sweep, index, chunks, shares: Some(shares.into()) }
    }

    /// The samples and the sequences before the window with this number, which counts from the start of the run.
    pub(crate) fn before(&self, mix: &WeightHistory, number: u128) -> [u64; 2] {
        let of_part = |(part, corpus): (usize, &Passes)| corpus.before(&self.ruler, mix.offset(part, number));
        let Delivered { samples, sequences } =
            self.corpora.iter().enumerate().map(of_part).fold(Delivered::default(), Delivered::plus);
        [samples, sequences].map(|count| count.min(1 << 62) as u64)
    }

    /// A window's sequences. Each corpus's are spread over all of it, and come pass by pass.
    pub(crate) fn members(
        &self,
        id: &WindowId,
        shares: &[ChunkShare],
        random: Option<&mut Random>,
    ) -> Vec<WindowSequence> {
        let mut members = Vec::with_capacity(shares.iter().map(|share| share.sequences.len()).sum());
        for (slot, (share, &chunk)) in shares.iter().zip(&id.chunks).enumerate() {
            let start = self.ruler.lengths.chunk_start(chunk as usize);
            let len = |sequence: u32| self.ruler.delivered(start + sequence as usize, share.pass);
            members.extend(share.sequences.iter().map(|&own| WindowSequence::new(slot, own, len(own))));
        }
        let share = |member: &WindowSequence| &shares[member.slot as usize];
        match random {
            Some(random) if self.is_mix => {
                // Each corpus draws as many places as it has sequences, and fills them in the order of its passes.
                let mut places: Vec<_> = members.iter().map(|member| share(member).part).collect();
                random.shuffle(&mut places);
                let same_pass = |one: &WindowSequence, other: &WindowSequence| {
                    (share(one).part, share(one).pass) == (share(other).part, share(other).pass)
                };
                members.chunk_by_mut(same_pass).for_each(|pass| random.shuffle(pass));
                let first_of = |part| members.partition_point(|member| share(member).part < part);
                let mut next: Vec<_> = (0..self.corpora.len() as u32).map(first_of).collect();
                let mut take = |part: u32| {
                    next[part as usize] += 1;
                    members[next[part as usize] - 1]
                };
                places.into_iter().map(&mut take).collect()
            }
            Some(random) => {
                random.shuffle(&mut members);
                members
            }
            None => {
                let mut timed = Vec::with_capacity(members.len());
                for own in members.chunk_by(|one, other| share(one).part == share(other).part) {
                    timed.extend(
                        own.iter()
                            .zip(0..)
                            .map(|(&member, at)| ((f64::from(at) + 0.5) / own.len() as f64, member)),
                    );
                }
                timed.sort_by(|one, other| one.0.total_cmp(&other.0));
                timed.into_iter().map(|(_, member)| member).collect()
            }
        }
    }
}
