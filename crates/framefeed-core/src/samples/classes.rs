//! Samples that are one class id each.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Shared, limits, simd};

/// A run of samples of one class. It starts where the one before it ends, or at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Segment {
    /// The sample after the segment's last.
    pub end: u32,
    /// The class id.
    pub class: u32,
}

#[derive(Clone, Debug)]
enum ClassEncoding {
    Ids(Shared<u32>),
    /// Half the memory, and so half the cache misses, where the ids allow it.
    ShortIds(Shared<u16>),
    Segments(Shared<Segment>),
}

/// One class id for each sample, stored one by one or as segments.
#[derive(Clone, Debug)]
pub struct ClassSamples {
    form: ClassEncoding,
    len: u32,
    prompt: u32,
    marks_starts: bool,
}

impl ClassSamples {
    /// One id for each sample.
    pub fn from_ids(ids: impl Into<Shared<u32>>) -> Result<Self> {
        let ids = ids.into();
        Ok(Self {
            len: limits::sequence_length(ids.len() as u64)?,
            form: ClassEncoding::Ids(ids),
            prompt: 0,
            marks_starts: false,
        })
    }

    /// Makes the first `len` samples a prompt, which takes no loss. A minibatch has the stream's `pad` in place of
    /// their ids, and 0 as their one-hot value.
    pub fn with_prompt(self, len: u32) -> Self {
        Self { prompt: len, ..self }
    }

    /// The number of samples at the start that are [a prompt](Self::with_prompt).
    #[inline]
    pub fn prompt_len(&self) -> usize {
        self.prompt.min(self.len) as usize
    }

    /// Segments, none of them empty. With `mark_starts`, the one-hot value of each segment's first
    /// sample is 2 in place of 1.
    pub fn from_segments(segments: impl Into<Shared<Segment>>, mark_starts: bool) -> Result<Self> {
        let segments = segments.into();
        prefetch_start(&segments);
        let (rising, len) =
            segments.iter().fold((true, 0), |(rising, end), next| (rising & (end < next.end), next.end));
        if !rising {
            return Err(Error::malformed("each segment must end after the one before it"));
        }
        let len = limits::sequence_length(len.into())?;
        Ok(Self { form: ClassEncoding::Segments(segments), len, prompt: 0, marks_starts: mark_starts })
    }

    /// The number of samples.
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The id of one sample. Panics if there is none.
    #[inline(always)]
    pub fn id(&self, sample: usize) -> u32 {
        match &self.form {
            ClassEncoding::Ids(ids) => ids[sample],
            ClassEncoding::ShortIds(ids) => ids[sample].into(),
            ClassEncoding::Segments(segments) => segments[holding(segments, sample)].class,
        }
    }

    /// All the ids, if [`for_random_access`](Self::for_random_access) has given each two bytes.
    #[inline]
    pub fn short_ids(&self) -> Option<&[u16]> {
        if let ClassEncoding::ShortIds(ids) = &self.form { Some(ids) } else { None }
    }

    /// Brings into the cache what [`id`](Self::id) will read.
    #[inline]
    pub fn prefetch(&self, sample: usize) {
        match &self.form {
            ClassEncoding::Ids(ids) => ids.get(sample).into_iter().for_each(simd::prefetch_value),
            ClassEncoding::ShortIds(ids) => ids.get(sample).into_iter().for_each(simd::prefetch_value),
            ClassEncoding::Segments(segments) => {
                segments.get(guess(segments, sample, self.len)).into_iter().for_each(simd::prefetch_value)
            }
        }
    }

    /// The segments as stored, or else the runs of equal ids.
    pub fn to_segments(&self) -> Vec<Segment> {
        if let ClassEncoding::Segments(segments) = &self.form {
            return segments.to_vec();
        }
        let mut end = 0;
        let segment = |run: &[u32]| {
            end += run.len() as u32;
            Segment { end, class: run[0] }
        };
        self.to_vec().chunk_by(|a, b| a == b).map(segment).collect()
    }

    /// The ids, one for each sample.
    pub fn to_vec(&self) -> Vec<u32> {
        let mut ids = vec![0; self.len()];
        self.read(0, &mut ids);
        ids
    }

    /// The largest id.
    pub fn max_class(&self) -> Option<u32> {
        match &self.form {
            ClassEncoding::Ids(ids) => ids.iter().copied().max(),
            ClassEncoding::ShortIds(ids) => ids.iter().copied().max().map(u32::from),
            ClassEncoding::Segments(segments) => segments.iter().map(|segment| segment.class).max(),
        }
    }

    /// These samples, followed by samples of `class` up to a length of `len`.
    pub fn extended(self, len: u32, class: u32) -> Self {
        if len <= self.len {
            return self;
        }
        let mut segments = self.to_segments();
        segments.push(Segment { end: len, class });
        Self { form: ClassEncoding::Segments(segments.into()), len, ..self }
    }

    /// These samples cut to a length of `len`, or with their last segment drawn out to it.
    pub fn ending_at(self, len: u32) -> Self {
        if len == self.len || self.is_empty() {
            return self;
        }
        let mut segments = self.to_segments();
        segments.truncate(segments.partition_point(|segment| segment.end < len) + usize::from(len > 0));
        segments.last_mut().into_iter().for_each(|last| last.end = len);
        Self { form: ClassEncoding::Segments(segments.into()), len, ..self }
    }

    /// See [`Samples::stretched`](crate::Samples::stretched).
    pub(super) fn stretched(self, factor: u32, len: u32) -> Self {
        let once = self.ending_at(len.div_ceil(factor));
        if factor == 1 {
            return once;
        }
        let mut segments = once.to_segments();
        segments.iter_mut().for_each(|segment| segment.end = segment.end.saturating_mul(factor).min(len));
        Self { form: ClassEncoding::Segments(segments.into()), len, ..once }
    }

    /// These `runs` of samples, `len` in all.
    pub(super) fn excerpt(self, runs: impl Iterator<Item = Range<usize>>, len: u32) -> Self {
        let (all, mut kept, mut before) = (self.to_segments(), Vec::new(), 0);
        for run in runs {
            let (start, end) = (run.start as u32, run.end as u32);
            let within =
                all.partition_point(|own| own.end <= start)..=all.partition_point(|own| own.end < end);
            kept.extend(
                all[within].iter().map(|own| Segment { end: before + own.end.min(end) - start, ..*own }),
            );
            before += end - start;
        }
        Self { form: ClassEncoding::Segments(kept.into()), len, prompt: 0, ..self }
    }

    /// The same segments in `len` samples, as when their audio is played at another speed. One that is left
    /// without a sample is dropped.
    pub fn rescaled(self, len: u32) -> Self {
        if len == self.len || self.is_empty() {
            return self;
        }
        let (mut segments, (old, new)) = (self.to_segments(), (u64::from(self.len), u64::from(len)));
        segments.iter_mut().for_each(|own| own.end = ((u64::from(own.end) * new + old / 2) / old) as u32);
        segments.dedup_by_key(|own| own.end);
        segments.retain(|own| own.end > 0);
        Self { form: ClassEncoding::Segments(segments.into()), len, ..self }
    }

    /// The same samples, in the form that is quickest to read one at a time.
    pub fn for_random_access(self) -> Self {
        // Long segments are not expanded, or one line of an MLF could ask for 256 MiB.
        const LONGEST_MEAN_SEGMENT: usize = 4096;
        let dense_enough = |segments: &[Segment]| self.len() <= segments.len() * LONGEST_MEAN_SEGMENT;
        if self.marks_starts
            || !matches!(&self.form, ClassEncoding::Segments(segments) if dense_enough(segments))
        {
            return self;
        }
        let ids = self.to_vec();
        let form = match self.max_class().map(u16::try_from) {
            Some(Ok(_)) => {
                ClassEncoding::ShortIds(ids.iter().map(|&id| id as u16).collect::<Vec<_>>().into())
            }
            _ => ClassEncoding::Ids(ids.into()),
        };
        Self { form, ..self }
    }

    /// Fills `out` with the ids from sample `first` on. Panics if there are too few.
    #[inline]
    pub fn read(&self, first: usize, out: &mut [u32]) {
        assert!(first + out.len() <= self.len());
        match &self.form {
            ClassEncoding::Ids(ids) => out.copy_from_slice(&ids[first..first + out.len()]),
            ClassEncoding::ShortIds(ids) => {
                out.iter_mut().zip(&ids[first..]).for_each(|(out, &id)| *out = id.into())
            }
            ClassEncoding::Segments(segments) if first == 0 => {
                prefetch_start(segments);
                expand(segments, 0, out);
            }
            ClassEncoding::Segments(segments) => expand(&segments[holding(segments, first)..], first, out),
        }
    }

    /// The samples among `rows` whose one-hot value is 2.
    pub fn marked(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let (at_zero, ends): (bool, &[Segment]) = match &self.form {
            ClassEncoding::Segments(segments) if self.marks_starts => {
                (rows.start == 0, &segments[holding(segments, rows.start.saturating_sub(1))..])
            }
            _ => (false, &[]),
        };
        let starts = at_zero.then_some(0).into_iter().chain(ends.iter().map(|segment| segment.end as usize));
        starts.take_while(move |&start| start < rows.end)
    }

    /// Whether any one-hot value may be 2.
    #[inline]
    pub fn marks_starts(&self) -> bool {
        self.marks_starts
    }
}

/// The segment that would hold `sample` if all were equally long.
fn guess(segments: &[Segment], sample: usize, len: u32) -> usize {
    (sample as u64 * segments.len() as u64 / u64::from(len.max(1))) as usize
}

/// An utterance's segments have mostly left the cache, and are too few for the hardware to fetch them ahead.
fn prefetch_start(segments: &[Segment]) {
    const MOST: usize = 256;
    simd::prefetch(bytemuck::cast_slice(&segments[..segments.len().min(MOST)]));
}

#[inline(never)]
fn holding(segments: &[Segment], sample: usize) -> usize {
    segments.partition_point(|segment| segment.end as usize <= sample)
}

fn expand(segments: &[Segment], first: usize, out: &mut [u32]) {
    // Most segments are a few frames long. Writing a fixed number, and letting the next segment
    // overwrite the excess, avoids a branch on each length that no predictor can learn.
    const BURST: usize = 16;
    let mut start = 0;
    for segment in segments {
        let end = (segment.end as usize - first).min(out.len());
        match out.get_mut(start..start + BURST) {
            Some(burst) if end - start <= BURST => burst.fill(segment.class),
            _ => out[start..end].fill(segment.class),
        }
        if end == out.len() {
            return;
        }
        start = end;
    }
}
