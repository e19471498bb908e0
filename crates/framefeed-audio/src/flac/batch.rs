//! The fast path for FLAC of up to 16 bits: gathers frames until every lane has a subframe.

use framefeed_codecs::bits::Bits;
use framefeed_core::Result;

use super::crc::is_intact;
use super::frame::{Frame, Stereo};
use super::lanes::{Instructions, LANES};
use super::stream::{FlacSignal, FlacStream};
use super::subframe::{self, Predictor};
use crate::output::SampleSink;

const MOST_BITS: u32 = 16;
/// Keeps lanes of a power of two from sharing one set of the cache.
const LANE_PADDING: usize = 16;

pub(super) struct FrameBatch {
    signal: FlacSignal,
    instructions: Instructions,
    frames: Vec<Frame>,
    predictors: [Predictor; LANES],
    /// Folded residuals, and then samples; lane after lane.
    values: Vec<i32>,
    stride: usize,
}

impl FrameBatch {
    pub fn new(stream: &FlacStream) -> Self {
        let stride = stream.longest_block.next_multiple_of(LANES) + LANE_PADDING;
        Self {
            signal: stream.signal,
            instructions: Instructions::best(),
            frames: Vec::with_capacity(LANES),
            predictors: Default::default(),
            values: vec![0; if stream.signal.bits <= MOST_BITS { LANES * stride } else { 0 }],
            stride,
        }
    }

    pub fn is_full(&self) -> bool {
        (self.frames.len() + 1) * self.signal.channels > LANES
    }

    /// Takes the frame that `bytes` starts with and returns its size, unless it is unusual or damaged.
    pub fn push(&mut self, frame: Frame, bytes: &[u8]) -> Option<usize> {
        if self.signal.bits > MOST_BITS {
            return None;
        }
        let size = self.instructions.run(
            #[inline(always)]
            || {
                let mut bits = Bits::new(bytes, 8 * frame.header_bytes);
                for channel in 0..self.signal.channels {
                    let is_side = matches!(
                        (frame.stereo, channel),
                        (Stereo::SideRight, 0) | (Stereo::LeftSide | Stereo::MidSide, 1)
                    );
                    let lane = self.frames.len() * self.signal.channels + channel;
                    let codes = &mut self.values[lane * self.stride..][..frame.len];
                    let sample_bits = self.signal.bits + u32::from(is_side);
                    self.predictors[lane] = subframe::read(&mut bits, sample_bits, codes)?;
                }
                let size = bits.position.div_ceil(8) + size_of::<u16>();
                is_intact(bytes.get(..size)?).then_some(size)
            },
        )?;
        self.frames.push(frame);
        Some(size)
    }

    /// Hands over the samples of the frames that were gathered.
    pub fn flush(&mut self, output: &mut SampleSink) -> Result<()> {
        let Some(longest) = self.frames.iter().map(|frame| frame.len).max() else { return Ok(()) };
        let (stride, channels) = (self.stride, self.signal.channels);
        let mut lanes = self.values.chunks_exact_mut(stride);
        let lanes = std::array::from_fn(|_| {
            &mut lanes.next().expect("there are values for every lane").as_chunks_mut().0
                [..longest.div_ceil(LANES)]
        });
        self.instructions.restore(lanes, &self.predictors[..self.frames.len() * channels], output.upcoming());

        let scale = 1.0 / (1 << (self.signal.bits - 1)) as f32;
        let blocks = self.values.chunks_exact_mut(stride * channels).zip(self.predictors.chunks(channels));
        for (frame, (block, predictors)) in self.frames.drain(..).zip(blocks) {
            self.instructions.run(
                #[inline(always)]
                || {
                    for (lane, predictor) in block.chunks_exact_mut(stride).zip(predictors) {
                        if predictor.wasted_bits > 0 {
                            lane[..frame.len].iter_mut().for_each(|sample| *sample <<= predictor.wasted_bits);
                        }
                    }
                    let (first, second) = block.split_at_mut(stride);
                    to_left_and_right(frame.stereo, &mut first[..frame.len], second);
                    let plane = |channel: usize| &block[channel * stride..];
                    output.push_planes(frame.first, frame.len, plane, move |sample| sample as f32 * scale)
                },
            )?;
        }
        Ok(())
    }
}

#[inline(always)]
fn to_left_and_right(stereo: Stereo, first: &mut [i32], second: &mut [i32]) {
    let pairs = first.iter_mut().zip(second);
    match stereo {
        Stereo::Independent => {}
        Stereo::LeftSide => pairs.for_each(|(left, side)| *side = left.wrapping_sub(*side)),
        Stereo::SideRight => pairs.for_each(|(side, right)| *side = side.wrapping_add(*right)),
        Stereo::MidSide => pairs.for_each(|(mid, side)| {
            let right = mid.wrapping_sub(*side >> 1);
            (*mid, *side) = (right.wrapping_add(*side), right);
        }),
    }
}
