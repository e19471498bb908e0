//! CELT, which codes the level of each band of a cosine transform, and then its shape as a vector of length 1.

mod allocation;
mod angle;
mod bands;
mod blocks;
mod collapse;
mod header;
mod levels;
mod output;
mod pulses;
mod repeat;
mod shape;
mod tables;

use std::ops::Range;

use allocation::Allocation;
use framefeed_dsp::InstructionSet;
use header::Header;
use levels::Levels;
use output::{Output, PitchFilter};
pub(super) use tables::BANDS;
use tables::EDGES;

use super::range::RangeDecoder;
use super::{SHORTEST, USUAL};
use crate::accelerated;
use crate::noise::Noise;

/// The lines of a frame's channels, up to 20 kHz.
type Shapes = [[f32; 5 * USUAL / 6]; 2];

/// After so many lost frames, noise takes over from the last pitch period.
const REPEATED_FRAMES: u32 = 5;

/// The bands and the channels that a frame codes.
#[derive(Clone, Copy)]
pub(super) struct Coverage {
    pub start: usize,
    pub end: usize,
    pub channels: usize,
}

impl Coverage {
    #[inline(always)]
    fn bands(self) -> Range<usize> {
        self.start..self.end
    }
}

/// The lines of a band, in a frame that is 2.5 ms with so many `doublings`.
#[inline(always)]
fn lines_of(band: usize, doublings: usize) -> Range<usize> {
    EDGES[band] << doublings..EDGES[band + 1] << doublings
}

pub(super) struct Celt {
    channels: usize,
    levels: Levels,
    /// There are none before the first frame, since many streams have only SILK.
    outputs: Vec<Output>,
    shapes: Box<Shapes>,
    folding: Box<Shapes>,
    noise: Noise,
    /// The samples of the frames that have not been given.
    held: usize,
    /// Whether the last two frames before any that are lost now were sound, so that they show a pitch.
    knows_pitch: bool,
    instructions: InstructionSet,
}

impl Celt {
    pub fn new(channels: usize, instructions: InstructionSet) -> Self {
        let (levels, outputs, noise) = (Levels::new(), Vec::new(), Noise::default());
        let [shapes, folding] = [(); 2].map(|()| Box::new([[0.0; _]; 2]));
        Self { channels, levels, outputs, shapes, folding, noise, held: 0, knows_pitch: false, instructions }
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.channels, self.instructions);
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Unpacks a frame of `len` samples, and holds it.
    pub fn decode(&mut self, range: &mut RangeDecoder, coverage: Coverage, len: usize) {
        let doublings = (len / SHORTEST).ilog2() as usize;
        let header = Header::read(range, coverage, doublings, &mut self.levels);
        let (own, bits) = (&header, &mut *range);
        let allocation = accelerated!(self.instructions, Allocation::read(bits, own));
        self.levels.refine(range, coverage, &allocation);
        let scratch = (&mut *self.shapes, &mut *self.folding);
        let filled = bands::read(
            self.instructions,
            range,
            (&header, &allocation),
            self.channels,
            &mut self.noise,
            scratch,
        );
        let fills_gaps = allocation.may_fill_gaps && range.plain(1) == 1;
        self.levels.use_last_bits(range, coverage, &allocation);
        if fills_gaps {
            collapse::fill_gaps(
                &header,
                &allocation,
                &self.levels,
                &filled,
                &mut self.noise,
                &mut self.shapes,
            );
        }
        if header.is_silent {
            self.levels.silence();
        }
        self.hold(coverage, doublings, header.is_transient, Some(header.pitch_filter));
        self.knows_pitch = self.levels.lost == 0;
        self.levels.end_frame(&header);
        self.noise = Noise(range.range);
    }

    /// Makes up a frame of `len` samples, and holds it. It must hold no other.
    pub fn conceal(&mut self, coverage: Coverage, len: usize) {
        if self.levels.lost < REPEATED_FRAMES && self.knows_pitch && coverage.start == 0 {
            self.outputs.iter_mut().for_each(|output| output.repeat_pitch(len, self.levels.lost == 0));
            self.held = len;
        } else {
            let (coverage, doublings) =
                (Coverage { channels: self.channels, ..coverage }, (len / SHORTEST).ilog2() as usize);
            self.levels.fade(coverage, if self.levels.lost == 0 { 1.5 } else { 0.5 });
            for shape in &mut self.shapes[..self.channels] {
                coverage
                    .bands()
                    .for_each(|band| self.noise.fill(&mut shape[lines_of(band, doublings)], 20, 1.0));
            }
            self.hold(coverage, doublings, false, None);
        }
        self.levels.lost = self.levels.lost.saturating_add(1);
    }

    /// Gives the shapes their levels, and passes them on as spectra.
    fn hold(
        &mut self,
        coverage: Coverage,
        doublings: usize,
        is_transient: bool,
        filter: Option<PitchFilter>,
    ) {
        for (channel, shape) in self.shapes[..coverage.channels].iter_mut().enumerate() {
            for band in coverage.bands() {
                let amplitude = self.levels.amplitude(channel, band);
                shape[lines_of(band, doublings)].iter_mut().for_each(|line| *line *= amplitude);
            }
        }
        let lines = EDGES[coverage.start] << doublings..EDGES[coverage.end] << doublings;
        if coverage.channels > self.channels {
            let [left, right] = &mut *self.shapes;
            lines.clone().for_each(|line| left[line] = 0.5 * (left[line] + right[line]));
        }
        self.outputs.resize_with(self.channels, || Output::new(self.instructions));
        for (channel, output) in self.outputs.iter_mut().enumerate() {
            let spectrum = &self.shapes[channel.min(coverage.channels - 1)];
            output.push(spectrum, lines.clone(), SHORTEST << doublings, is_transient, filter);
        }
        self.held += SHORTEST << doublings;
    }

    /// Adds the samples of the frames that it holds to the `planes` from `start` on, and returns how many they are.
    pub fn add_to(&mut self, planes: &mut [Vec<f32>], start: usize) -> usize {
        for (output, plane) in self.outputs.iter_mut().zip(planes).filter(|_| self.held > 0) {
            output.add_to(&mut plane[start..][..self.held]);
        }
        std::mem::take(&mut self.held)
    }
}
