//! Files that hold several streams in a row, as one recording.
//!
//! It has the most channels and the highest rate of its parts, so that none of them loses anything.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result, limits};
use framefeed_dsp::{Filter, Resampler};

use crate::faults::no_samples;
use crate::format::{AudioFormat, Opened, Padded};
use crate::info::AudioInfo;
use crate::input::ByteWindow;
use crate::output::{Channel, SampleSink};
use crate::seek_table::SeekTable;

/// The most by which a part is upsampled, so that a false rate cannot turn a few samples into billions.
const MOST_UPSAMPLED: u64 = 64;

#[derive(Clone)]
struct Part {
    /// Where its samples lie in the whole.
    span: Range<u64>,
    info: AudioInfo,
    format: Arc<dyn AudioFormat>,
}

struct Joined {
    /// There are at least two, and none is empty.
    parts: Vec<Part>,
}

/// One recording of all the `parts` that have samples.
pub(crate) fn join(mut parts: Vec<Opened>) -> Result<Opened> {
    parts.retain(|(info, _)| info.len > 0);
    if parts.len() <= 1 {
        return parts.pop().ok_or_else(no_samples);
    }
    let mut whole = AudioInfo { len: 0, ..parts[0].0 };
    for (info, _) in &parts {
        info.check()?;
        (whole.rate, whole.channels) = (whole.rate.max(info.rate), whole.channels.max(info.channels));
    }
    let lowest = parts.iter().fold(whole.rate, |lowest, (info, _)| lowest.min(info.rate));
    limits::check("the ratio of the rates within the file", (whole.rate / lowest).into(), MOST_UPSAMPLED)?;
    let place = |(info, format): Opened| {
        let start = whole.len;
        let len = info.len.saturating_mul(whole.rate.into()).div_ceil(info.rate.into());
        whole.len = start.saturating_add(len);
        Part { span: start..whole.len, info, format: format.into() }
    };
    let parts = parts.into_iter().map(place).collect();
    Ok((whole, Box::new(Joined { parts })))
}

impl Joined {
    /// The parts that have some of the `wanted` samples, each with those samples, counted from its first.
    fn reached(&self, wanted: Range<u64>) -> impl Iterator<Item = (&Part, Range<u64>)> {
        let from = self.parts.partition_point(|part| part.span.end <= wanted.start);
        self.parts[from..].iter().take_while(move |part| part.span.start < wanted.end).map(move |part| {
            let Range { start, end } = part.span;
            (part, wanted.start.max(start) - start..wanted.end.min(end) - start)
        })
    }
}

fn resampler(rates @ [from, to]: [u32; 2]) -> Result<Rc<Resampler>> {
    thread_local! {
        /// The last one and its rates, since designing the filter costs as much as decoding a segment.
        static LAST: Cell<Option<([u32; 2], Rc<Resampler>)>> = const { Cell::new(None) };
    }
    let resampler = match LAST.take().filter(|(last, _)| *last == rates) {
        Some((_, last)) => last,
        None => Resampler::new(from, to, Filter::Sharp)
            .map_err(|error| Error::new(ErrorKind::Limit, error.to_string()))?
            .into(),
    };
    LAST.set(Some((rates, resampler.clone())));
    Ok(resampler)
}

/// How a stretch of a part is brought to a higher rate.
struct Upsampling {
    resampler: Rc<Resampler>,
    /// The samples of the part that it takes.
    input: Range<u64>,
    /// The position, at the higher rate, of the first of them.
    first: u64,
}

impl Part {
    /// `None` if the part has that `rate`.
    fn upsampling(&self, rate: u32, wanted: &Range<u64>) -> Result<Option<Upsampling>> {
        if rate == self.info.rate {
            return Ok(None);
        }
        let resampler = resampler([self.info.rate, rate])?;
        let (from, to, reach) = (u64::from(self.info.rate), u64::from(rate), resampler.reach() as u64);
        // The samples of any two rates coincide at each whole second.
        let second = (wanted.start * from / to).saturating_sub(reach) / from;
        let end = self.info.len.min((wanted.end * from).div_ceil(to) + reach);
        Ok(Some(Upsampling { resampler, input: second * from..end, first: second * to }))
    }

    /// Hands over its `wanted` samples in the form of the `whole`.
    fn read(
        &self,
        whole: &AudioInfo,
        wanted: Range<u64>,
        window: &mut ByteWindow,
        output: &mut SampleSink,
    ) -> Result<()> {
        let upsampling = self.upsampling(whole.rate, &wanted)?;
        let input = upsampling.as_ref().map_or(&wanted, |upsampling| &upsampling.input).clone();
        let (channels, mut values) = (self.info.channels, Vec::new());
        let mut own = SampleSink::new(input, Channel::All, channels, &mut values);
        self.format.read(&self.info, window, &mut own)?;
        if !own.is_full() {
            return Ok(());
        }
        let first = upsampling.as_ref().map_or(wanted.start, |upsampling| upsampling.first);
        if upsampling.is_none() && channels == whole.channels {
            return output.push_interleaved(self.span.start + first, &values, |value| value);
        }
        let len = (wanted.end - first) as usize;
        let plane = |channel: usize| {
            let stored: Vec<f32> = values.iter().skip(channel).step_by(channels).copied().collect();
            let Some(Upsampling { resampler, .. }) = &upsampling else { return stored };
            let mut plane = vec![0.0; len];
            resampler.resample(&stored, &mut plane);
            plane
        };
        // Mono is heard on every channel. Any other part is silent on those that it lacks.
        let planes: Vec<_> = (0..channels).map(plane).chain((channels > 1).then(|| vec![0.0; len])).collect();
        let plane = |channel: usize| &*planes[channel.min(planes.len() - 1)];
        output.push_planes(self.span.start + first, len, plane, |value| value)
    }
}

impl AudioFormat for Joined {
    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        self.reached(output.wanted()).try_for_each(|(part, wanted)| part.read(info, wanted, window, output))
    }

    fn extent(&self, info: &AudioInfo, window: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        let mut all: Option<Range<u64>> = None;
        for (part, wanted) in self.reached(samples) {
            let input = part.upsampling(info.rate, &wanted)?.map_or(wanted, |upsampling| upsampling.input);
            let bytes = part.format.extent(&part.info, window, input)?;
            all = Some(all.map_or(bytes.clone(), |all| all.start..all.end.max(bytes.end)));
        }
        Ok(all.unwrap_or_default())
    }

    fn heap_bytes(&self) -> usize {
        let own = |part: &Part| size_of_val(&*part.format) + part.format.heap_bytes();
        size_of_val(&*self.parts) + self.parts.iter().map(own).sum::<usize>()
    }

    fn thinned(&self, step: usize) -> Option<Box<dyn AudioFormat>> {
        let thin = |part: &Part| Part {
            format: part.format.thinned(step).map_or_else(|| part.format.clone(), Arc::from),
            ..part.clone()
        };
        let thinned = Self { parts: self.parts.iter().map(thin).collect() };
        (thinned.heap_bytes() < self.heap_bytes()).then(|| Box::new(thinned) as _)
    }

    fn save(&self, _: u64, table: &mut SeekTable) -> bool {
        self.parts.iter().all(|part| part.format.save(part.info.len, table))
    }

    fn in_sox(&self) -> Option<Padded> {
        self.parts[0].format.in_sox()
    }

    fn opus_rate(&self) -> Option<u32> {
        self.parts.iter().filter_map(|part| part.format.opus_rate()).max()
    }

    fn may_be_cut(&self) -> bool {
        self.parts.last().is_some_and(|part| part.format.may_be_cut())
    }
}
