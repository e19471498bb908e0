//! Puts one window's sequences or frames in order.

use std::ops::Range;
use std::sync::OnceLock;

use framefeed_core::{Error, Result};

use crate::bounds::Bounds;
use crate::bucket::{Buckets, halve_to};
use crate::frame_order::{FrameFinder, FrameHolder, FrameOrder};
use crate::lanes::Lanes;
use crate::piece::WindowSequence;
use crate::random::SeedPurpose;
use crate::speakers::group;
use crate::{Batching, Catalog, Mode, Order, Piece, Random, Schedule, WindowId};

/// What a window is a list of. Batches are runs of these *units*.
enum Units {
    Sequences,
    /// Sequences, already cut into batches that end at these places.
    Buckets(Vec<u64>),
    /// Frames, shuffled if there is a generator. Counting batches needs no look-up, so it is lazy.
    Frames(Option<Random>, OnceLock<(Option<FrameOrder>, FrameFinder)>),
}

/// How a window is put in order and cut.
#[derive(Clone, Copy)]
pub(crate) struct Cutting<'a> {
    pub(crate) order: &'a Order,
    pub(crate) batching: &'a Batching,
    pub(crate) size: u64,
    /// Whether its buckets must make whole groups, because another window follows it in the sweep.
    pub(crate) whole_groups: bool,
}

/// Chunks that are shuffled together, in the order that they are delivered.
pub struct Window<D> {
    id: WindowId,
    data: D,
    members: Vec<WindowSequence>,
    /// The members in a unit. There are several if a batch has so many of each speaker.
    in_a_unit: usize,
    /// The sequences that such units have left over.
    spare: Vec<WindowSequence>,
    /// The run's progress before each member or such unit, and at the end that of all of them.
    starts: Vec<u64>,
    /// The same for the samples that they take in a batch, if those differ.
    sizes: Option<Vec<u64>>,
    units: Units,
}

/// The samples before every `count`-th member, and those of all.
fn sums_before(
    members: &[WindowSequence],
    count: usize,
    samples: impl Fn(&WindowSequence) -> u32,
) -> Vec<u64> {
    let mut sums = Vec::with_capacity(members.len() + 1);
    sums.push(0);
    sums.extend(members.iter().scan(0, |end, member| {
        *end += u64::from(samples(member));
        Some(*end)
    }));
    if count > 1 {
        sums = sums.into_iter().step_by(count).collect();
    }
    sums
}

impl<D> Window<D> {
    pub(crate) fn open(
        catalog: &impl Catalog<Data = D>,
        schedule: Option<&Schedule>,
        id: WindowId,
        next: Option<WindowId>,
        Cutting { order, batching, size, whole_groups }: Cutting<'_>,
    ) -> Result<Self> {
        let data = catalog.open(&id, next)?;
        // The first chunk tells windows apart, also those of ranks that read their own chunks.
        let words = match schedule {
            Some(_) => [SeedPurpose::ScheduledWindow as u64, order.seed, id.sweep, id.index as u64],
            None => [SeedPurpose::Window as u64, order.seed, id.sweep, id.chunks[0].into()],
        };
        let (mut random, mut members) = (order.shuffle.then(|| Random::new(&words)), Vec::new());
        let shares = id.shares.as_deref().unwrap_or_default();
        if let Some(schedule) = schedule {
            members = schedule.members(&id, shares, random.as_mut());
        }
        for slot in (0..id.chunks.len()).filter(|_| schedule.is_none()) {
            let lengths = (0..).zip(catalog.chunk_lengths(&id, &data, slot)?);
            members.extend(lengths.map(|(sequence, &len)| WindowSequence::new(slot, sequence, len)));
        }
        catalog.compose(&data, &mut members);

        let measure = |member: &WindowSequence, row: &mut Vec<u32>| {
            row.push(member.len.max(batching.padded.unwrap_or(0) as u32));
            row.extend(
                batching.stream_bounds.iter().map(|(name, _)| catalog.stream_length(&data, member, name)),
            );
        };
        let corpora = || id.chunks.iter().map(|&chunk| catalog.corpus_of(chunk)).collect();
        let batches = Buckets {
            bounds: Bounds::new(batching, size),
            group: batching.bucket_group,
            measure: &measure,
            corpora: batching.one_corpus.then(corpora),
        };
        let (mut spare, in_a_unit) = (Vec::new(), batching.per_speaker.unwrap_or(1));
        let mut shuffle = |random: &mut Random| schedule.is_none().then(|| random.shuffle(&mut members));
        let units = match (random, batching.lanes) {
            (random, _) if batching.mode == Mode::Frames => Units::Frames(random, OnceLock::new()),
            (random, _) if batching.per_speaker.is_some() => {
                let kin = |own: &WindowSequence| {
                    let speaker = catalog.speaker_of(id.chunks[own.slot as usize], own.sequence);
                    (speaker, shares.get(own.slot as usize).map_or(0, |share| share.pass))
                };
                let grouped = group(members, in_a_unit, kin, &batches, random);
                (members, spare) = (grouped.members, grouped.spare);
                Units::Buckets(grouped.ends)
            }
            (Some(mut random), Some(count @ 2..)) => {
                shuffle(&mut random);
                let lanes = Lanes { count, batches };
                Units::Buckets(lanes.arrange(&mut members, id.chunks.len(), random))
            }
            (random, _) if batching.is_bucketed() && !batching.keeps_order => {
                Units::Buckets(batches.arrange(&mut members, shares, whole_groups, random))
            }
            (mut random, _) => {
                random.as_mut().map(shuffle);
                let cut = batching.is_cut_ahead().then(|| batches.divide(&mut members, false, None));
                cut.map_or(Units::Sequences, |cut| {
                    Units::Buckets(cut.iter().map(|own| own.end as u64).collect())
                })
            }
        };

        let mut starts = sums_before(&members, in_a_unit, |member| member.progress);
        // The spare sequences move the run on with the others, so that a sweep keeps its length.
        let (passed, count) =
            (spare.iter().map(|own| u128::from(own.progress)).sum::<u128>(), starts.len() - 1);
        if passed > 0 && count > 0 {
            starts
                .iter_mut()
                .zip(0..)
                .for_each(|(start, unit)| *start += (passed * unit / count as u128) as u64);
        }
        let is_composed = passed > 0 || members.iter().any(|member| member.len != member.progress);
        let sizes = is_composed.then(|| sums_before(&members, in_a_unit, |member| member.len));
        Ok(Self { id, data, members, in_a_unit, spare, starts, sizes, units })
    }

    /// Refuses a window of which nothing can be delivered.
    pub(crate) fn unless_all_spare(self) -> Result<Self> {
        if self.members.is_empty() && !self.spare.is_empty() {
            let count = self.in_a_unit;
            return Err(Error::config(format!(
                "batch.per_speaker is {count}, but no speaker has so many utterances in a shuffle window"
            )));
        }
        Ok(self)
    }

    /// Tells the catalog which window follows, if that was not known when this one was opened.
    pub(crate) fn announce(
        &mut self,
        catalog: &impl Catalog<Data = D>,
        next: Option<WindowId>,
    ) -> Result<()> {
        catalog.open(&self.id, next).map(|data| self.data = data)
    }

    /// The units with which its batches end. There are none unless it is cut ahead.
    pub(crate) fn batch_ends(&self) -> &[u64] {
        if let Units::Buckets(ends) = &self.units { ends } else { &[] }
    }

    /// Cuts batches in two until there are `count`, but none twice.
    pub(crate) fn halve_to(&mut self, count: usize) {
        let ends = self.batch_ends().iter().map(|&end| end as usize);
        let mut batches: Vec<_> =
            [0].into_iter().chain(ends.clone()).zip(ends).map(|(from, to)| from..to).collect();
        halve_to(&mut batches, count.max(self.batch_ends().len()));
        self.units = Units::Buckets(batches.iter().map(|batch| batch.end as u64).collect());
    }

    /// The sequences of some units, unless those are frames.
    pub(crate) fn members_of(&self, units: Range<u64>) -> &[WindowSequence] {
        &self.members[units.start as usize * self.in_a_unit..units.end as usize * self.in_a_unit]
    }

    /// Each of its sequences, after the unit with which it is delivered. A spare one is delivered with none.
    pub(crate) fn members_by_unit(&self) -> impl Iterator<Item = (u64, &WindowSequence)> {
        let members = self.members.iter().enumerate().map(|(at, own)| ((at / self.in_a_unit) as u64, own));
        members.chain(self.spare.iter().map(|own| (u64::MAX, own)))
    }

    /// The window's sweep, number and chunks.
    pub fn id(&self) -> &WindowId {
        &self.id
    }

    /// What the [`Catalog`] attached to the window.
    pub fn data(&self) -> &D {
        &self.data
    }

    pub(crate) fn member(&self, unit: u64) -> WindowSequence {
        self.members[unit as usize]
    }

    pub(crate) fn num_units(&self) -> u64 {
        if let Units::Frames(..) = self.units {
            self.starts[self.members.len()]
        } else {
            self.starts.len() as u64 - 1
        }
    }

    pub(crate) fn samples_before(&self, unit: u64) -> u64 {
        if let Units::Frames(..) = self.units { unit } else { self.starts[unit as usize] }
    }

    /// The samples that some units take in a batch.
    pub(crate) fn size_of(&self, units: Range<u64>) -> u64 {
        let before = |unit: u64| {
            self.sizes.as_ref().map_or_else(|| self.samples_before(unit), |all| all[unit as usize])
        };
        before(units.end) - before(units.start)
    }

    /// The first unit that starts at or after `sample`.
    pub(crate) fn unit_at(&self, sample: u64) -> u64 {
        let unit = match self.units {
            Units::Frames(..) => sample,
            _ => self.starts.partition_point(|&start| start < sample) as u64,
        };
        unit.min(self.num_units())
    }

    /// The end of the run of units from `from` that fits in `room` samples, or of its bucket.
    pub(crate) fn fit(&self, from: u64, room: u64) -> u64 {
        match &self.units {
            Units::Frames(..) => self.num_units().min(from + room),
            Units::Buckets(ends) => ends[ends.partition_point(|&end| end <= from)],
            Units::Sequences => {
                let starts = &self.sizes.as_ref().unwrap_or(&self.starts)[from as usize..];
                // Every sequence has a sample, so no more than `room` of them fit.
                let ends = &starts[1..starts.len().min(room as usize + 1)];
                from + ends.partition_point(|&end| end <= starts[0] + room) as u64
            }
        }
    }

    /// Appends the pieces of every `stride`-th of `units`; `window` is this one's number in their batch.
    pub(crate) fn pieces(&self, units: Range<u64>, stride: usize, window: u32, pieces: &mut Vec<Piece>) {
        let Units::Frames(random, look_up) = &self.units else {
            let members = self.members_of(units).iter().step_by(stride);
            return pieces.extend(members.map(|member| Piece::of(member, window, 0, member.len)));
        };
        let (order, finder) = look_up.get_or_init(|| {
            (
                random.clone().map(|random| FrameOrder::new(self.num_units(), random)),
                FrameFinder::new(&self.members, &self.starts),
            )
        });
        let mut frames: Vec<u64> = units.step_by(stride).collect();
        if let Some(order) = order {
            order.look_up(&mut frames);
        }
        // Short loops let the processor overlap the cache misses of many frames.
        let near: Vec<_> = frames.iter().map(|&frame| finder.candidates(frame)).collect();
        pieces.extend(frames.into_iter().zip(near).map(|(frame, near)| {
            let FrameHolder { start, slot, sequence } = finder.find(near, frame);
            Piece { window, slot, sequence, first: (frame - start) as u32, len: 1 }
        }));
    }
}
