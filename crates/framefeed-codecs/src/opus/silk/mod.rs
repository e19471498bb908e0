//! SILK, which codes speech at 8, 12 or 16 kHz as an excitation and the filters that shape it.

mod channel;
mod comfort;
mod envelope;
mod filters;
mod fixed;
mod frame;
mod loss;
mod pulses;
mod stereo;
mod tables;
mod upsample;

use channel::Channel;
use frame::{Dependence, Frame, Shape};
use framefeed_dsp::InstructionSet;
use framefeed_dsp::simd::{dispatch, vectorized};
use stereo::{LEAD, Weights};
use upsample::Upsampler;

use super::USUAL;
use super::packet::Form;
use super::range::RangeDecoder;
use crate::accelerated;

/// The samples in 20 ms at 16 kHz.
const MOST_SAMPLES: usize = 320;
/// The samples of 48 kHz in a subframe.
const SUBFRAME: usize = USUAL / 4;

/// A frame of the middle and of the side channel, each after its [`LEAD`].
type Signals = [[i16; LEAD + MOST_SAMPLES]; 2];

pub(super) struct Silk {
    /// The middle channel, and in stereo the side. There is none before the first frame.
    channels: Vec<Channel>,
    khz: usize,
    weights: Weights,
    lacked_side: bool,
    leads: [[i16; LEAD]; 2],
    upsamplers: [Upsampler; 2],
    instructions: InstructionSet,
}

impl Silk {
    pub fn new(instructions: InstructionSet) -> Self {
        let (weights, leads, upsamplers) = Default::default();
        Self { channels: Vec::new(), khz: 0, weights, lacked_side: false, leads, upsamplers, instructions }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.instructions);
    }

    /// Writes a frame of Opus, which has up to three of SILK, over the end of the `planes`.
    pub fn decode(&mut self, range: &mut RangeDecoder, form: Form, planes: &mut [Vec<f32>]) {
        let shape = Shape { khz: 8 + 4 * form.bandwidth.min(2), subframes: form.len.min(USUAL) / SUBFRAME };
        let frames = form.len.div_ceil(USUAL);
        let mut has_left_stereo = self.channels.len() > form.channels && self.khz == shape.khz;
        self.take_form(shape, form.channels);
        // Each of these has a bit for each frame.
        let (mut active, mut spare) = ([0; 2], [0; 2]);
        for channel in 0..form.channels {
            active[channel] = (0..frames).map(|frame| usize::from(range.flag(1)) << frame).sum();
            spare[channel] = usize::from(range.flag(1));
        }
        for spare in spare.iter_mut().filter(|spare| **spare > 0 && frames > 1) {
            *spare += range.symbol(tables::SPARE_FRAMES[frames - 2]);
        }
        (0..frames).for_each(|number| self.skip_spare_copy(range, shape, spare, number));

        for number in 0..frames {
            let (mut weights, mut lacks_side, mut signals) = (self.weights, false, [[0; _]; 2]);
            if form.channels == 2 {
                weights = stereo::read_weights(range);
                lacks_side = active[1] >> number & 1 == 0 && stereo::read_lacks_side(range);
            }
            for channel in 0..form.channels - usize::from(lacks_side) {
                let resumes = channel == 1 && self.lacked_side;
                if resumes {
                    self.channels[1].restart();
                }
                let dependence = match (number, resumes) {
                    (0, _) => Dependence::None,
                    (_, true) => Dependence::Resumed,
                    _ => Dependence::Full,
                };
                let frame =
                    &self.read_frame(range, channel, shape, active[channel] >> number & 1 == 1, dependence);
                let (own, out) = (&mut self.channels[channel], &mut signals[channel][LEAD..][..shape.len()]);
                accelerated!(self.instructions, own.decode(frame, shape, out));
            }
            self.lacked_side = lacks_side;
            let start = planes[0].len() - form.len + number * USUAL;
            self.deliver(&mut signals, shape, (weights, std::mem::take(&mut has_left_stereo)), planes, start);
        }
    }

    /// Makes up 10 or 20 ms, which are `len` samples, and writes them over the end of the `planes`.
    pub fn conceal(&mut self, len: usize, planes: &mut [Vec<f32>]) {
        let (shape, mut signals) = (Shape { khz: self.khz, subframes: len / SUBFRAME }, [[0; _]; 2]);
        for (number, (channel, signal)) in self.channels.iter_mut().zip(&mut signals).enumerate() {
            if number == 0 || !self.lacked_side {
                channel.conceal(shape, &mut signal[LEAD..][..shape.len()]);
            }
            channel.forget_level();
        }
        self.deliver(&mut signals, shape, (self.weights, false), planes, planes[0].len() - len);
    }

    fn take_form(&mut self, shape: Shape, channels: usize) {
        if std::mem::replace(&mut self.khz, shape.khz) != shape.khz {
            self.channels.iter_mut().for_each(|channel| channel.change_rate(shape));
            self.upsamplers = Default::default();
        }
        if channels > self.channels.len() {
            (self.weights, self.leads[1], self.upsamplers[1]) =
                ([0; 2], [0; LEAD], self.upsamplers[0].clone());
        }
        self.channels.resize_with(channels, || Channel::new(shape));
    }

    fn read_frame(
        &mut self,
        range: &mut RangeDecoder,
        channel: usize,
        shape: Shape,
        is_active: bool,
        dependence: Dependence,
    ) -> Frame {
        let reader = &mut self.channels[channel].reader;
        accelerated!(self.instructions, {
            // A copy stays in registers.
            let mut own = *range;
            let frame = reader.read(&mut own, shape, is_active, dependence);
            *range = own;
            frame
        })
    }

    /// A packet may start with a coarse copy of the one before, in case that was lost.
    fn skip_spare_copy(&mut self, range: &mut RangeDecoder, shape: Shape, spare: [usize; 2], number: usize) {
        for channel in (0..2).filter(|&channel| spare[channel] >> number & 1 == 1) {
            if channel == 0 && self.channels.len() == 2 {
                stereo::read_weights(range);
                if spare[1] >> number & 1 == 0 {
                    stereo::read_lacks_side(range);
                }
            }
            let follows = spare[channel] << 1 >> number & 1 == 1;
            self.read_frame(
                range,
                channel,
                shape,
                true,
                if follows { Dependence::Full } else { Dependence::None },
            );
        }
    }

    /// The first frame that `has_left_stereo` still goes through the right channel's own filter.
    fn deliver(
        &mut self,
        signals: &mut Signals,
        shape: Shape,
        (weights, has_left_stereo): (Weights, bool),
        planes: &mut [Vec<f32>],
        start: usize,
    ) {
        let (len, is_stereo) = (shape.len(), self.channels.len() == 2 && planes.len() == 2);
        for (signal, lead) in signals.iter_mut().zip(&mut self.leads) {
            signal[..LEAD].copy_from_slice(lead);
            lead.copy_from_slice(&signal[len..][..LEAD]);
        }
        let [middle, side] = signals.each_mut().map(|signal| &mut signal[..LEAD + len]);
        if is_stereo {
            stereo::separate(middle, side, std::mem::replace(&mut self.weights, weights), weights, shape.khz);
        }
        let span = start..start + shape.subframes * SUBFRAME;
        let filtered = if is_stereo || has_left_stereo { planes.len() } else { 1 };
        for (channel, upsampler) in self.upsamplers[..filtered].iter_mut().enumerate() {
            let input = if is_stereo && channel == 1 { &side[1..=len] } else { &middle[1..=len] };
            let out = &mut planes[channel][span.clone()];
            dispatch!(self.instructions, simd => vectorized!(simd, upsampler.run(simd, input, shape.khz, out)));
        }
        if let ([left, right], 1) = (planes, filtered) {
            right[span.clone()].copy_from_slice(&left[span]);
        }
    }
}
