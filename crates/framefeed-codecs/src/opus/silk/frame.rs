//! Reads one channel's frame of 10 or 20 ms, which has two or four subframes of 5 ms.

use super::envelope::Frequencies;
use super::tables::{self, EnvelopeBook};
use super::{MOST_SAMPLES, pulses};
use crate::opus::range::RangeDecoder;

pub(super) const MOST_SUBFRAMES: usize = 4;

/// The rate and the length of frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    /// It is 8, 12 or 16.
    pub khz: usize,
    pub subframes: usize,
}

impl Shape {
    #[inline(always)]
    pub fn subframe_len(self) -> usize {
        5 * self.khz
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.subframes * self.subframe_len()
    }

    #[inline(always)]
    pub fn book(self) -> &'static EnvelopeBook {
        if self.khz == 16 { &tables::WIDE_BAND } else { &tables::NARROW_BAND }
    }

    pub fn longest_lag(self) -> usize {
        18 * self.khz
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Signal {
    #[default]
    Inactive,
    Unvoiced,
    Voiced,
}

/// How much a frame leans on the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dependence {
    /// It starts a packet, and may scale down what it takes from earlier pitch periods.
    None,
    /// It is a side channel that has paused within a packet.
    Resumed,
    /// Its first gain and its lag are differences.
    Full,
}

/// The pitch of a voiced frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Pitch {
    pub lags: [usize; MOST_SUBFRAMES],
    /// The weights of the five samples around each lag, from the latest on, with 14 bits after the point.
    pub filters: [[i32; 5]; MOST_SUBFRAMES],
    /// What the samples before the frame are scaled by, with 14 bits after the point.
    pub scale: i32,
}

pub(super) struct Frame {
    pub signal: Signal,
    /// Whether the excitation has the larger of two offsets.
    pub is_raised: bool,
    /// The first gain's own level, if it has one. Its change is then unused.
    pub first_level: Option<i32>,
    pub gain_changes: [i32; MOST_SUBFRAMES],
    pub frequencies: Frequencies,
    /// In quarters, how far the envelope of the first two subframes has moved from the last frame's.
    pub progress: i32,
    pub pitch: Pitch,
    pub seed: i32,
    pub pulses: [i16; MOST_SAMPLES],
}

/// What reading a frame needs of the one before.
#[derive(Clone, Copy, Default)]
pub(super) struct FrameReader {
    was_voiced: bool,
    lag: i16,
}

impl FrameReader {
    #[inline(always)]
    pub fn read(
        &mut self,
        range: &mut RangeDecoder,
        shape: Shape,
        is_active: bool,
        dependence: Dependence,
    ) -> Frame {
        let kind = if is_active {
            2 + range.symbol(&tables::ACTIVE_KIND)
        } else {
            range.symbol(&tables::INACTIVE_KIND)
        };
        let signal = [Signal::Inactive, Signal::Unvoiced, Signal::Voiced][kind / 2];
        let (mut first_level, mut gain_changes) = (None, [0; MOST_SUBFRAMES]);
        if dependence != Dependence::Full {
            first_level =
                Some((8 * range.symbol(&tables::GAIN[kind / 2]) + range.symbol(tables::EVEN[8])) as i32);
        }
        for change in &mut gain_changes[usize::from(first_level.is_some())..shape.subframes] {
            *change = range.symbol(&tables::GAIN_CHANGE) as i32 - 4;
        }
        let is_voiced = signal == Signal::Voiced;
        let frequencies = shape.book().read(range, is_voiced);
        let progress = if shape.subframes == 4 { range.symbol(&tables::INTERPOLATION) as i32 } else { 4 };
        let pitch = if is_voiced { self.read_pitch(range, shape, dependence) } else { Pitch::default() };
        self.was_voiced = is_voiced;
        let (seed, is_raised, mut pulses) =
            (range.symbol(tables::EVEN[4]) as i32, kind % 2 == 1, [0; MOST_SAMPLES]);
        pulses::read(range, kind, &mut pulses[..shape.len().next_multiple_of(pulses::BLOCK)]);
        Frame { signal, is_raised, first_level, gain_changes, frequencies, progress, pitch, seed, pulses }
    }

    #[inline(always)]
    fn read_pitch(&mut self, range: &mut RangeDecoder, shape: Shape, dependence: Dependence) -> Pitch {
        let Shape { khz, subframes } = shape;
        let may_differ = dependence == Dependence::Full && self.was_voiced;
        self.lag = match if may_differ { range.symbol(&tables::LAG_CHANGE) } else { 0 } {
            0 => (range.symbol(&tables::LAG) * khz / 2 + range.symbol(tables::EVEN[khz / 2])) as i16,
            change => self.lag.wrapping_add(change as i16 - 9),
        };
        let table = 2 * usize::from(khz > 8) + usize::from(subframes == 4);
        let contour =
            &tables::CONTOURS[table][subframes * range.symbol(tables::CONTOUR[table])..][..subframes];
        let (set, mut pitch) = (range.symbol(&tables::PITCH_SET), Pitch::default());
        for (subframe, &offset) in contour.iter().enumerate() {
            let above_least = (i32::from(self.lag) + i32::from(offset)).max(0) as usize;
            pitch.lags[subframe] = (2 * khz + above_least).min(shape.longest_lag());
            let filter = tables::PITCH_FILTERS[set][range.symbol(tables::PITCH_FILTER[set])];
            pitch.filters[subframe] = filter.map(|tap| i32::from(tap) << 7);
        }
        let scale = if dependence == Dependence::None { range.symbol(&[128, 64, 0]) } else { 0 };
        Pitch { scale: [15_565, 12_288, 8192][scale], ..pitch }
    }
}
