//! Decodes the frames of one stream, and smooths the changes between SILK and CELT.

use framefeed_dsp::InstructionSet;

use super::celt::{BANDS, Celt, Coverage};
use super::packet::{Form, Mode};
use super::range::RangeDecoder;
use super::silk::Silk;
use super::{SHORTEST, USUAL};
use crate::lapped::vorbis_slope;

/// The first band of CELT above those of SILK.
const HYBRID_START: usize = 17;
/// A frame of CELT that says that it is silent.
const SILENCE: [u8; 2] = [0xFF; 2];

type Planes = Vec<Vec<f32>>;

/// Five more milliseconds of CELT, which an encoder adds to the frame of SILK at a change.
struct Bridge<'a> {
    bytes: &'a [u8],
    /// Whether the change is at the frame's start, and so from CELT.
    leads: bool,
}

pub(super) struct Stream {
    /// The samples of each channel. They lack those of the frames that CELT still holds.
    pub planes: Planes,
    silk: Silk,
    celt: Celt,
    /// Where the frames that CELT holds start.
    celt_start: usize,
    /// What CELT covered in the last frame that was not lost.
    coverage: Coverage,
    last_mode: Option<Mode>,
    /// Whether the last frame ended with a bridge to CELT.
    has_bridged: bool,
}

impl Stream {
    pub fn new(channels: usize, instructions: InstructionSet) -> Self {
        Self {
            planes: vec![Vec::new(); channels],
            silk: Silk::new(instructions),
            celt: Celt::new(channels, instructions),
            celt_start: 0,
            coverage: Coverage { start: 0, end: BANDS, channels },
            last_mode: None,
            has_bridged: false,
        }
    }

    pub fn clear(&mut self) {
        self.planes.iter_mut().for_each(Vec::clear);
    }

    /// Completes the [`planes`](Self::planes).
    pub fn finish(&mut self, gain: f32) {
        self.settle();
        if gain != 1.0 {
            self.planes.iter_mut().flatten().for_each(|sample| *sample *= gain);
        }
    }

    pub fn decode(&mut self, form: Form, frame: &[u8]) {
        // An encoder leaves out frames of silence in the same way as a network loses them.
        if frame.len() <= 1 {
            return (0..form.len).step_by(USUAL).for_each(|_| self.conceal(form.len.min(USUAL)));
        }
        let (Form { mode, len, channels, .. }, last_mode) = (form, self.last_mode);
        let was_celt = last_mode == Some(Mode::Celt);
        let (start, range) = (self.planes[0].len(), &mut RangeDecoder::new(frame));
        let mut bridge = None;
        self.extend(len);
        if mode != Mode::Celt {
            if was_celt {
                self.silk.reset();
            }
            self.silk.decode(range, form, &mut self.planes);
            bridge = read_bridge(range, mode);
        }
        let is_abrupt = match mode {
            Mode::Celt => last_mode.is_some() && !was_celt && !self.has_bridged,
            _ => was_celt && bridge.is_none(),
        };
        let mut before = is_abrupt.then(|| self.aside(|own| own.conceal(len.min(2 * SHORTEST))));

        let whole = Coverage { start: 0, end: [13, 17, 17, 19, BANDS][form.bandwidth], channels };
        let leading =
            bridge.as_ref().filter(|bridge| bridge.leads).map(|bridge| self.decode_bridge(bridge, whole));
        let is_bridged_twice = leading.is_some() && self.has_bridged;
        // A bridge goes on from CELT's state, so it is of no use if the last frame had none.
        before = leading.filter(|_| last_mode != Some(Mode::Silk) || self.has_bridged).or(before);
        self.coverage = Coverage { start: if mode == Mode::Celt { 0 } else { HYBRID_START }, ..whole };
        if mode != Mode::Silk {
            if last_mode.is_some_and(|last| last != mode) && !self.has_bridged {
                self.reset_celt();
            }
            self.decode_celt(start, range, self.coverage, len);
        } else if last_mode == Some(Mode::Hybrid) && !is_bridged_twice {
            // This lets the high band's last block fade out.
            self.decode_celt(start, &mut RangeDecoder::new(&SILENCE), whole, SHORTEST);
        }

        let trailing = bridge.filter(|bridge| !bridge.leads);
        if let Some(bridge) = &trailing {
            self.reset_celt();
            for (after, own) in self.decode_bridge(bridge, whole).iter().zip(&mut self.planes) {
                blend(&mut own[start + len - SHORTEST..], &after[SHORTEST..], |rising| rising);
            }
        }
        if let Some(before) = before {
            self.settle();
            for (before, own) in before.iter().zip(&mut self.planes) {
                let kept = before.len() - SHORTEST;
                own[start..][..kept].copy_from_slice(&before[..kept]);
                blend(&mut own[start + kept..], &before[kept..], |rising| 1.0 - rising);
            }
        }
        (self.last_mode, self.has_bridged) = (Some(mode), trailing.is_some());
    }

    /// Makes up `len` samples that go on from the last frame.
    fn conceal(&mut self, len: usize) {
        let start = self.planes[0].len();
        self.extend(len);
        if std::mem::take(&mut self.has_bridged) {
            self.last_mode = Some(Mode::Celt);
        }
        let Some(mode) = self.last_mode else { return };
        if mode != Mode::Celt {
            // SILK has no frames below 10 ms.
            self.extend((USUAL / 2).saturating_sub(len));
            self.silk.conceal(len.max(USUAL / 2), &mut self.planes);
            self.planes.iter_mut().for_each(|plane| plane.truncate(start + len));
        }
        if mode != Mode::Silk {
            let coverage =
                Coverage { start: if mode == Mode::Celt { 0 } else { HYBRID_START }, ..self.coverage };
            self.decode_celt(start, &mut RangeDecoder::new(&[]), coverage, len);
        }
    }

    fn extend(&mut self, len: usize) {
        self.planes.iter_mut().for_each(|plane| plane.resize(plane.len() + len, 0.0));
    }

    fn decode_celt(&mut self, start: usize, range: &mut RangeDecoder, coverage: Coverage, len: usize) {
        let is_lost = range.bytes.len() <= 1;
        if is_lost || start != self.celt_start + self.celt.held() {
            self.settle();
            self.celt_start = start;
        }
        if is_lost { self.celt.conceal(coverage, len) } else { self.celt.decode(range, coverage, len) }
    }

    fn decode_bridge(&mut self, bridge: &Bridge, coverage: Coverage) -> Planes {
        self.aside(|own| {
            let start = own.planes[0].len();
            own.extend(2 * SHORTEST);
            own.decode_celt(start, &mut RangeDecoder::new(bridge.bytes), coverage, 2 * SHORTEST);
        })
    }

    /// Takes the samples that `add` adds out of the stream again.
    fn aside(&mut self, add: impl FnOnce(&mut Self)) -> Planes {
        let start = self.planes[0].len();
        add(self);
        self.settle();
        self.planes.iter_mut().map(|plane| plane.split_off(start)).collect()
    }

    /// Adds the samples of the frames that CELT holds.
    fn settle(&mut self) {
        self.celt_start += self.celt.add_to(&mut self.planes, self.celt_start);
    }

    fn reset_celt(&mut self) {
        self.settle();
        self.celt.reset();
    }
}

/// Cuts the bridge off the end of a frame that has one.
fn read_bridge<'a>(range: &mut RangeDecoder<'a>, mode: Mode) -> Option<Bridge<'a>> {
    let is_hybrid = mode == Mode::Hybrid;
    if range.left() < if is_hybrid { 37 } else { 17 } || is_hybrid && !range.flag(12) {
        return None;
    }
    let leads = range.flag(1);
    let len = if is_hybrid { range.below(256) as i32 + 2 } else { range.left() / 8 };
    if 8 * len > range.left() {
        range.bytes = &[];
        return None;
    }
    Some(Bridge { bytes: range.bytes.split_off(range.bytes.len() - len as usize..)?, leads })
}

/// Mixes 2.5 ms of `other` into `own`. `share` gets a weight that rises from 0 to 1, and gives that of `other`.
fn blend(own: &mut [f32], other: &[f32], share: impl Fn(f32) -> f32) {
    for ((own, other), weight) in own.iter_mut().zip(other).zip(vorbis_slope(SHORTEST)) {
        *own += share(weight * weight) * (other - *own);
    }
}
