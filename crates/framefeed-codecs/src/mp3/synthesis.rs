//! Turns the spectra of one channel into samples, with a granule in each lane.

use framefeed_dsp::InstructionSet;
use framefeed_dsp::simd::{AlignedBuffer, MAX_LANES, Vectors, dispatch, lanes_to_rows, rows_to_lanes};

use super::filter_bank::FilterBank;
use super::granule::{Granule, LINES, Window};
use super::hybrid::{BlockKind, Hybrid, SLOTS};

pub(super) struct Synthesis {
    /// The spectrum of each granule, and later its samples.
    rows: Vec<[f32; LINES]>,
    /// That of each row that is still a spectrum.
    kinds: Vec<BlockKind>,
    hybrid: Hybrid,
    filter_bank: FilterBank,
}

impl Synthesis {
    pub fn new() -> Self {
        let (rows, kinds) = (Vec::with_capacity(MAX_LANES), Vec::with_capacity(MAX_LANES));
        Self { rows, kinds, hybrid: Hybrid::new(), filter_bank: FilterBank::new() }
    }

    /// Adds a granule, and gives its spectrum, which is all zeros.
    pub fn push(&mut self) -> &mut [f32; LINES] {
        self.rows.truncate(self.kinds.len());
        self.rows.push([0.0; LINES]);
        self.newest()
    }

    pub fn newest(&mut self) -> &mut [f32; LINES] {
        self.rows.last_mut().expect("a granule has been added")
    }

    /// Tells how to transform the newest spectrum, which is now complete.
    pub fn describe(&mut self, granule: &Granule) {
        let mut extent = granule.extent;
        if granule.window == Window::Short {
            extent = interleave_windows(granule, self.newest());
        }
        self.kinds.push(BlockKind { window: granule.window, is_mixed: granule.is_mixed, extent });
    }

    pub fn is_full(&self) -> bool {
        self.kinds.len() >= MAX_LANES
    }

    pub fn run(&mut self, instructions: InstructionSet, scratch: &mut AlignedBuffer) {
        self.rows.truncate(self.kinds.len());
        for first in (0..self.kinds.len()).step_by(instructions.lanes()) {
            dispatch!(instructions, simd => self.run_lanes(simd, first, scratch));
        }
        self.kinds.clear();
    }

    fn run_lanes<S: Vectors>(&mut self, simd: S, first: usize, scratch: &mut AlignedBuffer) {
        let granules = first..self.kinds.len().min(first + S::LANES);
        let (rows, kinds) = (&mut self.rows[granules.clone()], &self.kinds[granules]);
        let [lines, samples] = scratch.first::<S::f32s>(2 * LINES).as_chunks_mut::<LINES>().0 else {
            unreachable!("two blocks were asked for")
        };
        // Undoing the aliases reaches one subband further.
        let subbands = kinds.iter().fold(0, |most, kind| (kind.extent.div_ceil(SLOTS) + 1).max(most));
        let filled = (subbands * SLOTS).next_multiple_of(4).min(LINES);
        rows_to_lanes(simd, |lane| &rows[lane.min(rows.len() - 1)], &mut lines[..filled]);
        self.hybrid.run(simd, kinds, filled / SLOTS, lines);
        self.filter_bank.run(simd, kinds.len(), lines, samples);
        lanes_to_rows(simd, samples, rows.iter_mut().map(|row| &mut row[..]));
    }

    pub fn finished(&self) -> &[f32] {
        self.rows.as_flattened()
    }
}

/// A short band is stored window by window, and is transformed line by line. Returns the new extent.
fn interleave_windows(granule: &Granule, spectrum: &mut [f32; LINES]) -> usize {
    let (stored, mut start) = (*spectrum, 0);
    for band in granule.bands() {
        if let Some(window) = band.short {
            if window == 0 && start >= granule.extent {
                break;
            }
            let places = spectrum[start - window * band.width + window..].iter_mut().step_by(3);
            places.zip(&stored[start..][..band.width]).for_each(|(place, &line)| *place = line);
        }
        start += band.width;
    }
    start
}
