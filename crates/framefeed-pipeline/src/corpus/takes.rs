//! What an example is made of in one pass, and how long it then is. No audio is read to tell.

use framefeed_core::{Error, Result};
use framefeed_corpus::{Composition, ConcatenateConfig, Corpora, Draw, OverlapConfig, Take, TakePart};
use framefeed_randomizer::{Amount, Batching, Mode, Order, Random, Split};
use smallvec::SmallVec;

use super::Corpus;
use super::pass::Pass;
use super::placeholders::with_placeholders;
use super::rendition::Rendition;
use super::shared_time::example_clock;
use super::stream::CorpusStream;
use crate::compose::talkers::Talkers;

/// The mixtures that are drawn before the talkers start together, which makes the shortest.
const TRIES_WITH_DELAYS: usize = 16;
const TRIES: usize = 32;
/// The tries to find a talker in the leader's own chunk, which spares unpacking another piece of a shard.
const TRIES_NEARBY: usize = 8;

/// A sequence of a chunk, in a pass.
#[derive(Clone, Copy)]
pub(crate) struct Leader {
    pub(crate) chunk: usize,
    pub(crate) sequence: usize,
    pub(crate) pass: Pass,
}

impl Corpus {
    /// The number of the source whose sequences are examples that may be composed, and its corpora.
    pub(crate) fn composer(&self) -> Option<(usize, &Corpora)> {
        self.sources
            .iter()
            .enumerate()
            .find_map(|(number, source)| Some((number, source.composer.as_deref()?)))
    }

    /// How its utterances become examples, if not one each.
    pub fn composition(&self) -> Option<&Composition> {
        self.composer()?.1.composition()
    }

    /// Whether an example's length may differ from its leader's in the index.
    pub(crate) fn composes_lengths(&self) -> bool {
        self.composer().is_some_and(|(_, corpora)| corpora.composition().is_some() && corpora.varies())
    }

    /// Whether an example is made of several sequences.
    pub(crate) fn joins_utterances(&self) -> bool {
        matches!(self.composition(), Some(Composition::Concatenate(_) | Composition::Overlap(_)))
    }

    /// A sequence's number in the index of the composing source.
    pub(crate) fn number_of(&self, chunk: usize, sequence: usize) -> Option<usize> {
        Some(self.table.as_ref()?.row(chunk, sequence)[self.composer()?.0] as usize)
    }

    /// The chunk of a sequence of a take, given its number in the index, and its place there.
    pub(crate) fn place_in_table(&self, number: usize) -> (usize, usize) {
        let chunk = self.index(0).chunk_of(number);
        let mut places = 0..self.lengths().map_or(0, |all| all.chunk(chunk).len());
        (
            chunk,
            places
                .find(|&own| self.number_of(chunk, own) == Some(number))
                .expect("a take's sequences are usable"),
        )
    }

    /// The speed of the streams that keep an example's time.
    pub(crate) fn example_speed(&self, pass: Pass) -> f64 {
        let clock = example_clock(&self.streams).map(|(clock, _)| &self.streams[clock]);
        pass.speed.filter(|_| clock.is_some_and(|own| own.changes_speed())).unwrap_or(1.0)
    }

    /// The example that a sequence leads, unless it is always just that sequence. `row` are the sequences that are
    /// concatenated, and `lost` those that have proved unreadable; both are numbers in the index.
    pub(crate) fn take(&self, leader: Leader, row: &[usize], lost: &[usize]) -> Option<Take> {
        let (_, corpora) = self.composer().filter(|(_, corpora)| corpora.varies())?;
        let (own, random) = (
            self.number_of(leader.chunk, leader.sequence)?,
            self.random_context(leader.chunk, leader.sequence, leader.pass),
        );
        let mut random = random.for_take();
        let draw = Draw {
            speed: self.example_speed(leader.pass),
            random: Some(random.bits()).filter(|_| self.augments),
            start: None,
        };
        let parts = match corpora.composition() {
            Some(Composition::Concatenate(config)) => {
                in_a_row(corpora, config, row.iter().copied().filter(|own| !lost.contains(own)), draw.speed)
            }
            _ if lost.contains(&own) => Vec::new(),
            Some(Composition::Overlap(config)) => {
                let is_sound = |take: &Take| {
                    take.parts.iter().all(|part| !lost.contains(&part.sequence)) && self.admits(leader, take)
                };
                let mut tries = (0..TRIES).map(|number| {
                    let speed = if number < TRIES_WITH_DELAYS { draw.speed } else { 0.0 };
                    Take::new(self.overlap(corpora, config, leader.chunk, own, speed, &mut random), draw)
                });
                tries.find(is_sound).map_or_else(|| vec![TakePart::new(own, 0.0)], |take| take.parts)
            }
            _ => vec![TakePart::new(own, 0.0)],
        };
        Some(Take { others: self.draw_others(leader, &parts, lost), parts, draw })
    }

    /// A sequence of a chunk as it is in validation, by itself and uncropped.
    pub fn plain_rendition(&self, chunk: usize, sequence: usize) -> Rendition {
        let pass = Pass { is_plain: true, ..Pass::default() };
        let take = self.corpora_with_others().and_then(|_| self.number_of(chunk, sequence)).map(|number| {
            let parts = vec![TakePart::new(number, 0.0)];
            let others = self.draw_others(Leader { chunk, sequence, pass }, &parts, &[]);
            Take { parts, draw: Draw::default(), others }
        });
        Rendition { chunk, sequence, pass, take }
    }

    /// Draws the talkers over the sequence `first` of a chunk. The delays are multiplied by `speed`.
    fn overlap(
        &self,
        corpora: &Corpora,
        config: &OverlapConfig,
        chunk: usize,
        first: usize,
        speed: f64,
        random: &mut Random,
    ) -> Vec<TakePart> {
        let ([fewest, most], speaker) = (config.talkers, |own: u32| corpora.kin(own as usize));
        let (mut parts, mut taken) = (vec![TakePart::new(first, 0.0)], vec![corpora.kin(first)]);
        let (talkers, is_packed) = self.talkers();
        let nearby = self.lengths().filter(|_| *is_packed).map_or(0, |all| all.chunk(chunk).len());
        for _ in 1..fewest + random.below(most - fewest + 1) {
            let mut near =
                (0..TRIES_NEARBY.min(nearby)).filter_map(|_| self.number_of(chunk, random.below(nearby)));
            let near = near.find(|&own| !taken.contains(&corpora.kin(own)));
            let anywhere =
                || talkers[self.part_of(chunk as u32)].other(&taken, speaker, random).map(|own| own as usize);
            let Some(sequence) = near.or_else(anywhere) else { break };
            let delay =
                (random.between(config.delay_seconds) * speed * corpora.hertz()).round() / corpora.hertz();
            let (offset, snr_db) =
                (parts[parts.len() - 1].offset + delay, Some(random.between(config.snr_db)));
            parts.push(TakePart { sequence, offset, snr_db });
            taken.push(corpora.kin(sequence));
        }
        parts
    }

    /// The talkers of each corpus, and whether any lie in pieces that are unpacked whole.
    fn talkers(&self) -> &(Vec<Talkers>, bool) {
        self.talkers.get_or_init(|| match self.composer() {
            Some((_, corpora)) => (self.by_kin(|_| true, |own| corpora.kin(own as usize)), self.has_pieces()),
            None => (Vec::new(), false),
        })
    }

    /// For each corpus, the numbers of its usable sequences that are `wanted`, in order of their `kin`.
    pub(super) fn by_kin(
        &self,
        wanted: impl Fn(usize) -> bool,
        kin: impl Fn(u32) -> u64 + Sync,
    ) -> Vec<Talkers> {
        let Some(lengths) = self.lengths() else { return Vec::new() };
        let mut parts = vec![Vec::new(); self.sources[0].parts.len().max(1)];
        for chunk in 0..lengths.num_chunks() {
            let numbers = (0..lengths.chunk(chunk).len()).filter_map(|own| self.number_of(chunk, own));
            parts[self.part_of(chunk as u32)]
                .extend(numbers.filter(|&own| wanted(own)).map(|own| own as u32));
        }
        parts.into_iter().map(|own| Talkers::new(own, &kin)).collect()
    }

    /// Each stream's length in a take, as its deserializer gives it. That of a text is only about right.
    pub(crate) fn lengths_in(&self, leader: Leader, take: Option<&Take>) -> Option<SmallVec<[u32; 4]>> {
        let mut lengths: SmallVec<_> = self.read_lengths(leader.chunk, leader.sequence)?.collect();
        if let Some((corpora, take)) = self.corpora_with_others().zip(take) {
            for (stream, len) in lengths.iter_mut().enumerate() {
                let other = corpora.other_of(stream).and_then(|field| *take.others.get(field)?);
                *len = other.map_or(*len, |other| self.index(0).lengths(other)[stream]);
            }
        }
        let Some(((_, corpora), take)) = self.composer().zip(take).filter(|_| self.composes_lengths()) else {
            return Some(lengths);
        };
        let seconds = corpora.seconds_of(take);
        for (number, (stream, len)) in self.streams.iter().zip(&mut lengths).enumerate() {
            if let Some(rate) = stream.read.rate().filter(|_| corpora.keeps_time(number)) {
                *len = (seconds * rate.hertz()).round() as u32;
            } else if stream.options.is_transcript && !stream.is_of_other && take.parts.len() > 1 {
                // Each may be followed by a separator.
                let each = take
                    .parts
                    .iter()
                    .map(|part| self.index(0).lengths(part.sequence)[number].saturating_add(1));
                *len = each.fold(0, u32::saturating_add) - 1;
            }
        }
        Some(lengths)
    }

    /// Whether any stream has a limit that an example of several utterances could pass.
    pub(crate) fn has_length_limits(&self) -> bool {
        self.streams.iter().any(|stream| stream.options.max_length.is_some())
            || self.composer().is_some_and(|(_, corpora)| corpora.limits_tokens())
    }

    /// Whether a take is as short as every stream's limits ask of an utterance.
    pub(crate) fn admits(&self, leader: Leader, take: &Take) -> bool {
        let after_steps = |(number, len): (usize, u32)| {
            let speed = self.speed_of(leader.chunk, leader.sequence, number, leader.pass);
            self.streams[number].length_after_steps(len, speed).ok()
        };
        let lengths = || -> Option<SmallVec<[u32; 4]>> {
            self.lengths_in(leader, Some(take))?.into_iter().enumerate().map(after_steps).collect()
        };
        let fits = |all: &[u32], number: usize, stream: &CorpusStream| {
            with_placeholders(&self.streams, all, number, all[number]).is_some_and(|len| {
                stream.options.max_length.is_none_or(|most| len <= most || stream.is_of_other)
                    && (stream.is_cropped(self.rules.is_cropped)
                        || stream.padded.is_none_or(|room| len <= room))
            })
        };
        self.composer().is_none_or(|(_, corpora)| corpora.has_room_for(take))
            && lengths().is_some_and(|all| {
                self.streams.iter().enumerate().all(|(own, stream)| fits(&all, own, stream))
            })
    }

    /// Refuses a composition that the streams or the corpora cannot serve.
    pub(super) fn check_composition(&self) -> Result<()> {
        let Some((corpora, composition)) = self.composer().map(|own| own.1).zip(self.composition()) else {
            return Ok(());
        };
        if let Composition::Overlap(config) = composition {
            return self.check_talkers(corpora, config.talkers[1]);
        }
        let Some(seconds) = composition.seconds() else { return Ok(()) };
        let key = composition.table().trim_matches(['[', ']']);
        for stream in self
            .streams
            .iter()
            .filter(|stream| !stream.is_cropped(self.rules.is_cropped) && !stream.has_own_time)
        {
            let room = stream.padded.zip(stream.hertz()).map(|(room, hertz)| f64::from(room) / hertz);
            if let Some(room) = room.filter(|&room| seconds > room + 1e-9) {
                return Err(Error::config(format!(
                    "{key}.seconds is {seconds}, but `{}` holds only {room} s",
                    stream.name()
                )));
            }
        }
        Ok(())
    }

    fn check_talkers(&self, corpora: &Corpora, most: usize) -> Result<()> {
        let is_read = |part: usize| {
            let amount = self.sources[0].parts.get(part).map(|part| part.amount).filter(|_| self.augments);
            !matches!(amount, Some(Amount::Weight(0.0) | Amount::SequenceWeight(0.0) | Amount::Repeat(0.0)))
        };
        for (part, talkers) in self.talkers().0.iter().enumerate().filter(|(part, _)| is_read(*part)) {
            let count = talkers.count(most, |own| corpora.kin(own as usize));
            if (1..most).contains(&count) {
                let name = self.in_part(part);
                return Err(Error::config(format!(
                    "overlap.talkers asks for {most} speakers; speakers{name}: {count}"
                ))
                .note("speaker_scope = \"recording\" tells that each recording names its speakers anew"));
            }
        }
        Ok(())
    }

    /// Refuses a way of reading that has no place for examples that vary.
    pub(crate) fn check_reading_of_takes(&self, order: &Order, batch: &Batching) -> Result<()> {
        let Some((_, corpora)) = self.composer().filter(|(_, corpora)| corpora.varies()) else {
            return Ok(());
        };
        let drawn = if corpora.kin_fields().is_empty() { "a target that is drawn" } else { "`other_of`" };
        let cause = corpora.composition().map_or(drawn, Composition::table);
        if batch.mode != Mode::Sequences {
            return Err(Error::config(format!("{cause} needs batch.mode = \"sequences\"")));
        }
        if order.split == Split::Sequences
            && matches!(corpora.composition(), Some(Composition::Concatenate(_)))
        {
            return Err(Error::config(format!("{cause} cannot be used with order.split = \"sequences\"")));
        }
        Ok(())
    }
}

/// The samples that a concatenation has room for at a speed, and those of a gap.
pub(crate) fn room_in_row(corpora: &Corpora, config: &ConcatenateConfig, speed: f64) -> [u64; 2] {
    let [room, gap] = [config.seconds, config.gap_seconds].map(|seconds| seconds * speed * corpora.hertz());
    [(room + 1e-6) as u64, gap.round() as u64]
}

fn in_a_row(
    corpora: &Corpora,
    config: &ConcatenateConfig,
    row: impl Iterator<Item = usize>,
    speed: f64,
) -> Vec<TakePart> {
    let ([_, gap], mut end) = (room_in_row(corpora, config, speed), 0);
    let place = |sequence: usize| {
        let start = end;
        end += u64::from(corpora.samples_of(sequence)) + gap;
        TakePart::new(sequence, start as f64 / corpora.hertz())
    };
    row.map(place).collect()
}
