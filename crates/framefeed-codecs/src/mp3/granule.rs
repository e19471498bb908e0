//! What one channel of a granule tells before its spectrum: its side information and its scale factors.

use super::header::FrameHeader;
use super::tables::{LONG_BANDS, RATES, SHORT_BANDS};
use crate::Fault;
use crate::bits::Bits;
use crate::fault::require;

pub(super) const LINES: usize = 576;
/// A block of short windows has 13 bands in each of three.
const MOST_BANDS: usize = 39;
/// What is added to the scale factors of the upper long bands, if a granule asks for it.
const EMPHASIS: [u8; 22] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 3, 2, 0];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Window {
    #[default]
    Long,
    Start,
    Short,
    Stop,
}

/// Some lines that share a scale factor.
#[derive(Clone, Copy)]
pub(super) struct Band {
    pub width: usize,
    /// Which of the three short windows it is in.
    pub short: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Granule {
    /// The size of its scale factors and its spectrum.
    pub bits: usize,
    pub window: Window,
    /// Whether the two lowest subbands have the long window, whatever the others have.
    pub is_mixed: bool,
    /// The end and the table of each of three regions that code their lines in pairs.
    pub regions: [(usize, usize); 3],
    pub quad_table: usize,
    /// From this line on, its spectrum is zeros.
    pub extent: usize,
    /// In MPEG-2, whether each step of a direction of intensity stereo is 3 dB, not 1.5.
    pub has_wide_directions: bool,
    /// The row of the tables of bands.
    rate: usize,
    is_mpeg1: bool,
    /// Gains are in quarters of an octave.
    gain: i32,
    window_gains: [i32; 3],
    factor_step: i32,
    has_emphasis: bool,
    /// The scale factors come in four groups, each with a count and the bits of one.
    groups: [(usize, u32); 4],
    /// The groups that keep the factors of the frame's first granule, with the first in the highest of 4 bits.
    kept_groups: u32,
}

impl Granule {
    /// Reads the side information that starts at this bit of the `frame`, for a granule's `number` and a `channel`.
    pub fn read(
        header: &FrameHeader,
        frame: &[u8],
        start: usize,
        (number, channel): (usize, usize),
    ) -> Result<Self, Fault> {
        let (mut bits, is_mpeg1) = (Bits::new(frame, start), header.granules() == 2);
        let rate = RATES.iter().position(|&own| own == header.rate).unwrap_or(RATES.len() - 1);
        let mut granule = Self { bits: bits.unsigned(12) as usize, rate, is_mpeg1, ..Self::default() };
        let paired = 2 * bits.unsigned(9) as usize;
        require(paired <= LINES, "a granule has more than 576 lines")?;
        granule.gain = bits.unsigned(8) as i32 - 210;
        let coding = bits.unsigned(if is_mpeg1 { 4 } else { 9 });
        granule.read_regions(&mut bits, paired)?;
        if granule.is_mixed && header.rate == 8000 {
            return Err(Fault::Unsupported("MP3 with mixed blocks at 8 kHz, on which decoders disagree,"));
        }
        granule.has_emphasis = is_mpeg1 && bits.flag();
        granule.factor_step = 2 << bits.unsigned(1);
        granule.quad_table = bits.unsigned(1) as usize;
        if !is_mpeg1 {
            granule.group_as_mpeg2(coding, channel == 1 && header.joint_stereo()[1]);
            return Ok(granule);
        }
        granule.group_as_mpeg1(coding);
        if number == 1 && granule.window != Window::Short {
            let first_part = header.parts().next().expect("a frame has a granule");
            granule.kept_groups =
                Bits::new(frame, first_part - 4 * (header.channels() - channel)).unsigned(4);
        }
        Ok(granule)
    }

    fn read_regions(&mut self, bits: &mut Bits, paired: usize) -> Result<(), Fault> {
        let lines = |bands: &[u8], count| bands.iter().take(count).map(|&width| usize::from(width)).sum();
        let (tables, ends): ([u32; 3], [usize; 3]);
        if bits.flag() {
            self.window =
                [Window::Long, Window::Start, Window::Short, Window::Stop][bits.unsigned(2) as usize];
            require(self.window != Window::Long, "a granule switches to no window")?;
            self.is_mixed = bits.flag();
            tables = [bits.unsigned(5), bits.unsigned(5), 0];
            self.window_gains = [(); 3].map(|()| -8 * bits.unsigned(3) as i32);
            let first_end = match self.window {
                Window::Short => 3 * lines(&SHORT_BANDS[self.rate], 3),
                _ => lines(&LONG_BANDS[self.rate], 8),
            };
            ends = [first_end, LINES, LINES];
        } else {
            tables = [(); 3].map(|()| bits.unsigned(5));
            let (first, second) = (bits.unsigned(4) as usize + 1, bits.unsigned(3) as usize + 1);
            ends =
                [lines(&LONG_BANDS[self.rate], first), lines(&LONG_BANDS[self.rate], first + second), LINES];
        }
        self.regions = std::array::from_fn(|region| (ends[region].min(paired), tables[region] as usize));
        Ok(())
    }

    /// Of the counts for long, short and mixed blocks, takes its own.
    fn set_groups(&mut self, counts: [[usize; 4]; 3], bits: [u32; 4]) {
        let counts = counts[if self.window == Window::Short { 1 + usize::from(self.is_mixed) } else { 0 }];
        self.groups = std::array::from_fn(|group| (counts[group], bits[group]));
    }

    fn group_as_mpeg1(&mut self, coding: u32) {
        let low = [0, 0, 0, 0, 3, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4][coding as usize];
        let high = [0, 1, 2, 3, 0, 1, 2, 3, 1, 2, 3, 1, 2, 3, 2, 3][coding as usize];
        self.set_groups([[6, 5, 5, 5], [9, 9, 9, 9], [8, 9, 9, 9]], [low, low, high, high]);
    }

    /// The bits of the four groups are the digits of a number, in bases that depend on its range.
    fn group_as_mpeg2(&mut self, coding: u32, holds_directions: bool) {
        self.has_wide_directions = coding & 1 == 1;
        self.has_emphasis = !holds_directions && coding >= 500;
        let coding = coding >> u32::from(holds_directions);
        let (first, [second, third, fourth], counts) = match (holds_directions, coding) {
            (false, ..400) => (0, [5, 4, 4], [[6, 5, 5, 5], [9, 9, 9, 9], [6, 9, 9, 9]]),
            (false, ..500) => (400, [5, 4, 1], [[6, 5, 7, 3], [9, 9, 12, 6], [6, 9, 12, 6]]),
            (false, _) => (500, [3, 1, 1], [[11, 10, 0, 0], [18, 18, 0, 0], [15, 18, 0, 0]]),
            (true, ..180) => (0, [6, 6, 1], [[7, 7, 7, 0], [12, 12, 12, 0], [6, 15, 12, 0]]),
            (true, ..244) => (180, [4, 4, 1], [[6, 6, 6, 3], [12, 9, 9, 6], [6, 12, 9, 6]]),
            (true, _) => (244, [3, 1, 1], [[8, 8, 5, 0], [15, 12, 9, 0], [6, 18, 9, 0]]),
        };
        let number = coding - first;
        let upper = number / fourth / third;
        self.set_groups(counts, [upper / second, upper % second, number / fourth % third, number % fourth]);
    }

    /// Its bands in the order of their lines and their scale factors. A short band comes once for each window.
    #[inline(always)]
    pub fn bands(&self) -> impl DoubleEndedIterator<Item = Band> + ExactSizeIterator + use<> {
        let (long, first_short) = match (self.window, self.is_mixed) {
            (Window::Short, true) => (if self.is_mpeg1 { 8 } else { 6 }, 3),
            (Window::Short, false) => (0, 0),
            _ => (22, 13),
        };
        let rate = self.rate;
        (0..long + 3 * (13 - first_short)).map(move |band: usize| match band.checked_sub(long) {
            None => Band { width: LONG_BANDS[rate][band].into(), short: None },
            Some(at) => Band { width: SHORT_BANDS[rate][first_short + at / 3].into(), short: Some(at % 3) },
        })
    }

    /// The gain of the `band` that has this `number`, in quarters of an octave.
    #[inline(always)]
    pub fn gain_of(&self, number: usize, band: Band, factors: &ScaleFactors) -> i32 {
        let (own, emphasis) = match band.short {
            Some(window) => (self.window_gains[window], 0),
            None => (0, EMPHASIS[number] * u8::from(self.has_emphasis)),
        };
        self.gain + own - self.factor_step * i32::from(factors.values[number] + emphasis)
    }
}

/// One for each of a granule's [bands](Granule::bands). In intensity stereo, those of the right channel are directions.
#[derive(Clone, Copy)]
pub(super) struct ScaleFactors {
    values: [u8; MOST_BANDS],
    /// From this value on, a direction turns intensity stereo off.
    limits: [u8; MOST_BANDS],
}

impl Default for ScaleFactors {
    fn default() -> Self {
        Self { values: [0; MOST_BANDS], limits: [0; MOST_BANDS] }
    }
}

impl ScaleFactors {
    pub fn read(&mut self, granule: &Granule, bits: &mut Bits) {
        let mut start = 0;
        for (group, &(count, len)) in granule.groups.iter().enumerate() {
            if granule.kept_groups & 8 >> group == 0 {
                self.values[start..][..count].fill_with(|| bits.unsigned(len) as u8);
            }
            self.limits[start..][..count].fill(if granule.is_mpeg1 { 7 } else { (1 << len.max(1)) - 1 });
            start += count;
        }
        self.values[start..].fill(0);
    }

    /// The direction of a band, unless it has no intensity stereo.
    pub fn direction(&self, band: usize) -> Option<u8> {
        Some(self.values[band]).filter(|&direction| direction < self.limits[band])
    }
}
