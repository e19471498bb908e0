//! What a frame tells before its bits are shared out among the bands. Each part is left out if too few bits are left.

use super::levels::Levels;
use super::output::PitchFilter;
use super::tables::RESOLUTIONS;
use super::{BANDS, Coverage};
use crate::opus::range::RangeDecoder;

pub(super) struct Header {
    pub coverage: Coverage,
    /// The frame is 2.5 ms, doubled so many times.
    pub doublings: usize,
    pub is_silent: bool,
    pub pitch_filter: PitchFilter,
    /// Whether it has blocks of 2.5 ms, whose lines take turns, in place of one long block.
    pub is_transient: bool,
    /// How many times each band doubles its resolution in frequency, or in time if that is below zero.
    pub resolutions: [i8; BANDS],
    /// From 0 to 3, how widely a pulse is spread over its neighbours.
    pub spread: usize,
}

impl Header {
    /// The coarse `levels` stand in its middle.
    pub fn read(range: &mut RangeDecoder, coverage: Coverage, doublings: usize, levels: &mut Levels) -> Self {
        let is_silent = range.left() <= 0 || range.used() == 1 && range.flag(15);
        if is_silent {
            range.use_up();
        }
        let has_filter = coverage.start == 0 && range.left() >= 16 && range.flag(1);
        let pitch_filter = if has_filter { read_pitch_filter(range) } else { PitchFilter::NONE };
        let is_transient = doublings > 0 && range.left() >= 3 && range.flag(3);
        levels.read_coarse(range, coverage, doublings);
        let resolutions = read_resolutions(range, coverage, doublings, is_transient);
        let spread = if range.left() >= 4 { range.symbol_of(&[25, 23, 2, 0], 5) } else { 2 };
        Self { coverage, doublings, is_silent, pitch_filter, is_transient, resolutions, spread }
    }
}

fn read_pitch_filter(range: &mut RangeDecoder) -> PitchFilter {
    const SHAPES: [[f32; 3]; 3] =
        [[10_048.0, 7112.0, 4248.0], [15_200.0, 8784.0, 0.0], [26_208.0, 3280.0, 0.0]];
    let octave = range.below(6);
    let period = ((16 << octave) + range.plain(4 + octave) - 1) as usize;
    let gain = (range.plain(3) + 1) as f32 * 3.0 / 32.0;
    let shape = if range.left() >= 2 { range.symbol_of(&[2, 1, 0], 2) } else { 0 };
    PitchFilter { period, taps: SHAPES[shape].map(|tap| gain * tap / 32_768.0) }
}

/// Each band has one of two resolutions, and a last flag may choose another two.
fn read_resolutions(
    range: &mut RangeDecoder,
    coverage: Coverage,
    doublings: usize,
    is_transient: bool,
) -> [i8; BANDS] {
    let (mut bits, later_bits) = if is_transient { (2, 4) } else { (4, 5) };
    let may_choose = doublings > 0 && range.left() > bits;
    let (mut is_second, mut are_second) = (false, [false; BANDS]);
    for band in coverage.bands() {
        is_second ^= range.left() - i32::from(may_choose) >= bits && range.flag(bits as u32);
        (are_second[band], bits) = (is_second, later_bits);
    }
    let (pairs, used) =
        (&RESOLUTIONS[doublings][4 * usize::from(is_transient)..], usize::from(are_second.contains(&true)));
    let chosen = may_choose && pairs[used] != pairs[2 + used] && range.flag(1);
    are_second.map(|is_second| pairs[2 * usize::from(chosen) + usize::from(is_second)])
}
