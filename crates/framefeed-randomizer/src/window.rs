//! Puts one window's sequences or frames in order.

use std::ops::Range;
use std::sync::OnceLock;

use framefeed_core::Result;

use crate::bounds::Bounds;
use crate::bucket::Buckets;
use crate::frame_order::{FrameFinder, FrameOrder};
use crate::lanes::Lanes;
use crate::piece::WindowSequence;
use crate::random::SeedPurpose;
use crate::{Batching, Catalog, Mode, Order, Piece, Random, Schedule, WindowId};

/// What a window is a list of. Batches are runs of these *units*.
enum Units {
    Sequences,
    /// Sequences, already cut into batches that end at these places.
    Buckets(Vec<u64>),
    /// Frames, shuffled if there is a generator. Counting batches needs no look-up, so it is lazy.
    Frames(Option<Random>, OnceLock<(Option<FrameOrder>, FrameFinder)>),
}

/// Chunks that are shuffled together, in the order that they are delivered.
pub struct Window<D> {
    id: WindowId,
    data: D,
    members: Vec<WindowSequence>,
    /// The run's progress before each member, and at the end that of all of them.
    starts: Vec<u64>,
    /// The same for the samples that they take in a batch, if those differ.
    sizes: Option<Vec<u64>>,
    units: Units,
}

fn sums_before(members: &[WindowSequence], samples: impl Fn(&WindowSequence) -> u32) -> Vec<u64> {
    let mut sums = Vec::with_capacity(members.len() + 1);
    sums.push(0);
    sums.extend(members.iter().scan(0, |end, member| {
        *end += u64::from(samples(member));
        Some(*end)
    }));
    sums
}

impl<D> Window<D> {
    pub(crate) fn open(
        catalog: &impl Catalog<Data = D>,
        schedule: Option<&Schedule>,
        id: WindowId,
        next: Option<WindowId>,
        order: &Order,
        batching: &Batching,
        size: u64,
    ) -> Result<Self> {
        let ends_sweep = next.as_ref().is_none_or(|next| next.sweep != id.sweep);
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
        let mut shuffle = |random: &mut Random| schedule.is_none().then(|| random.shuffle(&mut members));
        let units = match (random, batching.lanes) {
            (random, _) if batching.mode == Mode::Frames => Units::Frames(random, OnceLock::new()),
            (Some(mut random), Some(count @ 2..)) => {
                shuffle(&mut random);
                let lanes = Lanes { count, batches };
                Units::Buckets(lanes.arrange(&mut members, id.chunks.len(), random))
            }
            (random, _) if batching.is_bucketed() && !batching.keeps_order => {
                Units::Buckets(batches.arrange(&mut members, shares, !ends_sweep, random))
            }
            (mut random, _) => {
                random.as_mut().map(shuffle);
                let cut = batching.is_cut_ahead().then(|| batches.divide(&mut members, false, None));
                cut.map_or(Units::Sequences, |cut| {
                    Units::Buckets(cut.iter().map(|own| own.end as u64).collect())
                })
            }
        };

        let starts = sums_before(&members, |member| member.progress);
        let is_composed = members.iter().any(|member| member.len != member.progress);
        let sizes = is_composed.then(|| sums_before(&members, |member| member.len));
        Ok(Self { id, data, members, starts, sizes, units })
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
            self.members.len() as u64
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
            let members = self.members[units.start as usize..units.end as usize].iter().step_by(stride);
            return pieces.extend(members.map(|member| Piece::of(member, window, 0, member.len)));
        };
        let (order, finder) = look_up.get_or_init(|| {
            (
                random.clone().map(|random| FrameOrder::new(self.num_units(), random)),
                FrameFinder::new(&self.starts),
            )
        });
        let mut frames: Vec<u64> = units.step_by(stride).collect();
        if let Some(order) = order {
            order.look_up(&mut frames);
        }
        // Short loops let the processor overlap the cache misses of many frames.
        let near: Vec<_> = frames.iter().map(|&frame| finder.candidates(frame)).collect();
        let holders: Vec<_> = frames
            .iter()
            .zip(near)
            .map(|(&frame, near)| FrameFinder::find(&self.starts, near, frame))
            .collect();
        pieces.extend(frames.into_iter().zip(holders).map(|(frame, holder)| {
            Piece::of(&self.members[holder], window, (frame - self.starts[holder]) as u32, 1)
        }));
    }
}
