//! Collects the wanted range and channel from the blocks that a decoder produces.

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Result};

use crate::cancellation::Energies;

/// Which of a recording's channels to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channel {
    /// The mean of all. A stream takes the first instead where they cancel.
    #[default]
    Mix,
    /// All, interleaved.
    All,
    /// This one, counted from 0.
    One(usize),
}

/// The memory that decoded values go to.
pub(crate) enum SampleMemory<'a> {
    /// It grows as they come.
    Growing(&'a mut Vec<f32>),
    /// It has room for exactly those that are wanted.
    Exact(&'a mut [f32]),
}

impl<'a> From<&'a mut Vec<f32>> for SampleMemory<'a> {
    fn from(values: &'a mut Vec<f32>) -> Self {
        Self::Growing(values)
    }
}

impl SampleMemory<'_> {
    pub fn reborrow(&mut self) -> SampleMemory<'_> {
        match self {
            Self::Growing(values) => SampleMemory::Growing(values),
            Self::Exact(values) => SampleMemory::Exact(values),
        }
    }
}

pub(crate) struct SampleSink<'a> {
    wanted: Range<u64>,
    channel: Channel,
    channels: usize,
    memory: SampleMemory<'a>,
    /// The number of values that it has taken.
    written: usize,
    /// The energies of the channels that have been mixed, which show whether they cancel.
    pub energies: Energies,
}

impl<'a> SampleSink<'a> {
    /// The values replace what `memory` holds.
    pub fn new(
        wanted: Range<u64>,
        channel: Channel,
        channels: usize,
        memory: impl Into<SampleMemory<'a>>,
    ) -> Self {
        let mut memory = memory.into();
        if let SampleMemory::Growing(values) = &mut memory {
            values.clear();
        }
        let channel = if channels == 1 { Channel::One(0) } else { channel };
        Self { wanted, channel, channels, memory, written: 0, energies: Energies::default() }
    }

    /// The samples that are still missing.
    pub fn wanted(&self) -> Range<u64> {
        self.wanted.clone()
    }

    pub fn is_full(&self) -> bool {
        self.wanted.is_empty()
    }

    /// From here on, positions count the encoder's `delay` too.
    pub fn delay_by(&mut self, delay: u64) {
        self.wanted = self.wanted.start + delay..self.wanted.end + delay;
    }

    /// Values for each sample.
    pub fn width(&self) -> usize {
        if self.channel == Channel::All { self.channels } else { 1 }
    }

    /// The values that it has taken.
    pub fn values(&self) -> &[f32] {
        match &self.memory {
            SampleMemory::Growing(values) => values,
            SampleMemory::Exact(values) => &values[..self.written],
        }
    }

    /// Where the next values will go, if that is memory of the caller's, which is seldom in the cache.
    pub fn upcoming(&self) -> &[f32] {
        if let SampleMemory::Exact(values) = &self.memory { &values[self.written..] } else { &[] }
    }

    pub fn reserve(&mut self, values: u64) -> Result<()> {
        let SampleMemory::Growing(memory) = &mut self.memory else { return Ok(()) };
        memory
            .try_reserve(usize::try_from(values).unwrap_or(usize::MAX))
            .map_err(|_| Error::new(ErrorKind::Limit, "the decoded samples do not fit in memory"))
    }

    /// Takes what is wanted of a block of `len` samples from `first` on, stored channel by channel.
    #[inline(always)]
    pub fn push_planes<'p, T: Copy + 'p>(
        &mut self,
        first: u64,
        len: usize,
        plane: impl Fn(usize) -> &'p [T],
        convert: impl Fn(T) -> f32 + Copy,
    ) -> Result<()> {
        let part = self.claim(first, len)?;
        if self.channel == Channel::Mix {
            let (plane, start) = (&plane, part.start);
            let value = move |row, channel| convert(plane(channel)[start + row]);
            self.energies.add_block(part.len(), self.channels, value);
        }
        // A loop that reaches `convert` through a reference reloads its scale, and is not vectorized.
        let plane = |channel| plane(channel)[part.clone()].iter().copied().map(convert);
        let channels = self.channels;
        match self.channel {
            Channel::One(channel) => _ = self.append(plane(channel)),
            Channel::Mix => {
                let sums = self.append(plane(0));
                for channel in 1..channels {
                    sums.iter_mut().zip(plane(channel)).for_each(|(sum, value)| *sum += value);
                }
                sums.iter_mut().for_each(|sum| *sum /= channels as f32);
            }
            Channel::All => {
                let values = self.append(std::iter::repeat_n(0.0, part.len() * channels));
                for channel in 0..channels {
                    let rows = values.chunks_exact_mut(channels);
                    rows.zip(plane(channel)).for_each(|(row, value)| row[channel] = value);
                }
            }
        }
        Ok(())
    }

    /// As [`Self::push_planes`], for a block whose channels take turns.
    #[inline(always)]
    pub fn push_interleaved<T: Copy>(
        &mut self,
        first: u64,
        block: &[T],
        convert: impl Fn(T) -> f32 + Copy,
    ) -> Result<()> {
        let channels = self.channels;
        let part = self.claim(first, block.len() / channels)?;
        let block = &block[part.start * channels..part.end * channels];
        if self.channel == Channel::Mix {
            self.energies
                .add_block(part.len(), channels, |row, channel| convert(block[row * channels + channel]));
        }
        let rows = block.chunks_exact(channels);
        let mean = |row: &[T]| row.iter().map(|&value| convert(value)).sum::<f32>() / channels as f32;
        match self.channel {
            Channel::One(channel) if channels > 1 => self.append(rows.map(|row| convert(row[channel]))),
            Channel::Mix if channels == 2 => {
                let pairs = block.as_chunks::<2>().0.iter();
                self.append(pairs.map(move |&[left, right]| (convert(left) + convert(right)) / 2.0))
            }
            Channel::Mix => self.append(rows.map(mean)),
            Channel::One(_) | Channel::All => self.append(block.iter().copied().map(convert)),
        };
        Ok(())
    }

    /// Takes `new` values, and gives them back in their place.
    #[inline(always)]
    fn append(&mut self, new: impl ExactSizeIterator<Item = f32>) -> &mut [f32] {
        let place = self.written..self.written + new.len();
        self.written = place.end;
        match &mut self.memory {
            SampleMemory::Growing(values) => {
                values.extend(new);
                &mut values[place]
            }
            SampleMemory::Exact(values) => {
                let values = &mut values[place];
                values.iter_mut().zip(new).for_each(|(out, value)| *out = value);
                values
            }
        }
    }

    /// The wanted part of a block. One that would leave a gap has none, and so the output stays unfilled.
    fn claim(&mut self, first: u64, len: usize) -> Result<Range<usize>> {
        let end = self.wanted.end.min(first + len as u64);
        if !(first..end).contains(&self.wanted.start) {
            return Ok(0..0);
        }
        let part = (self.wanted.start - first) as usize..(end - first) as usize;
        self.reserve((part.len() * self.width()) as u64)?;
        self.wanted.start = end;
        Ok(part)
    }
}
