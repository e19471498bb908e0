//! Vorbis I. A channel's spectrum is the product of a *floor*, which is its envelope, and a *residue*.

mod bits;
mod codebook;
mod filter_floor;
mod line_floor;
mod residue;
mod setup;

use std::sync::Arc;

use bits::{LowBits, bits_of};
use filter_floor::{FilterFloor, Response};
use framefeed_dsp::InstructionSet;
use line_floor::{Heights, LineFloor};
use residue::Layout;
pub use setup::VorbisSetup;
use setup::{Floor, Mapping};

use crate::lapped::{Lapped, vorbis_slope};
use crate::{Decoder, Fault, accelerated};

/// The most channels that are decoded. Vorbis gives a meaning to no more.
pub const MOST_CHANNELS: usize = 8;

/// One packet's floor for one channel.
enum Envelope<'a> {
    Filter(&'a FilterFloor, Response),
    Lines(&'a LineFloor, Heights),
}

/// Decodes packets of audio. Each gives the samples from the middle of the block before it to the middle of its own,
/// so the first gives none. The channels are in the stream's order.
pub struct VorbisDecoder {
    setup: Arc<VorbisSetup>,
    channels: Vec<Lapped>,
    /// The lines of the last block, or 0 before the first.
    last_len: usize,
    /// The samples before the middle of the first block, until they have been synthesized, and then while they are held.
    unwanted: [usize; 2],
    interleaved: Vec<f32>,
    classes: Vec<u8>,
    instructions: InstructionSet,
}

impl VorbisDecoder {
    /// A decoder that has seen no packet.
    pub fn new(setup: Arc<VorbisSetup>, instructions: InstructionSet) -> Self {
        let channels = (0..setup.channels).map(|_| Lapped::new(0, setup.lines[1], instructions)).collect();
        let (interleaved, classes) = (Vec::new(), Vec::new());
        Self { setup, channels, last_len: 0, unwanted: [0; 2], interleaved, classes, instructions }
    }
}

impl Decoder for VorbisDecoder {
    fn push(&mut self, packet: &[u8]) -> Result<(), Fault> {
        let (setup, bits, instructions) = (&*self.setup, &mut LowBits::new(packet), self.instructions);
        let is_audio = !bits.flag();
        let mode = setup.modes.get(bits.number(bits_of(setup.modes.len() - 1))).filter(|_| is_audio);
        let mode = mode.ok_or(Fault::Damaged("it is of no mode of audio"))?;
        // A long block tells the sizes of its neighbours, but those speak for themselves.
        bits.position += if mode.is_long { 2 } else { 0 };
        let (mapping, len) = (&setup.mappings[mode.mapping], setup.lines[usize::from(mode.is_long)]);
        let slope = match std::mem::replace(&mut self.last_len, len) {
            0 => {
                self.unwanted[0] = len / 2;
                &[]
            }
            last_len => vorbis_slope(len.min(last_len)),
        };
        let mut spectra: [&mut [f32]; MOST_CHANNELS] = Default::default();
        let mut envelopes = [const { None }; MOST_CHANNELS];
        for (channel, blocks) in self.channels.iter_mut().enumerate() {
            spectra[channel] = blocks.push(len, slope);
            envelopes[channel] = match &setup.floors[mapping.submaps[mapping.submap_of[channel]].floor] {
                Floor::Filter(floor) => {
                    floor.decode(bits, &setup.books).map(|own| Envelope::Filter(floor, own))
                }
                Floor::Lines(floor) => {
                    floor.decode(bits, &setup.books).map(|own| Envelope::Lines(floor, own))
                }
            };
        }
        let mut is_coded = envelopes.each_ref().map(Option::is_some);
        for &[one, other] in &mapping.couplings {
            [is_coded[one], is_coded[other]] = [is_coded[one] || is_coded[other]; 2];
        }
        let scratch = (&mut self.interleaved, &mut self.classes);
        let extent = read_residues(instructions, (setup, mapping), bits, is_coded, &mut spectra, scratch);
        for &pair in mapping.couplings.iter().rev() {
            let [magnitudes, angles] = spectra.get_disjoint_mut(pair).expect("the setup has checked them");
            accelerated!(instructions, uncouple(&mut magnitudes[..extent], angles));
        }
        for (spectrum, envelope) in spectra[..setup.channels].iter_mut().zip(&envelopes) {
            match envelope {
                Some(Envelope::Filter(floor, response)) => {
                    floor.apply(response, &mut spectrum[..extent], len)
                }
                Some(Envelope::Lines(floor, heights)) => floor.apply(heights, &mut spectrum[..extent]),
                None => spectrum[..extent].fill(0.0),
            }
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.channels[0].is_full(self.setup.lines[1])
    }

    fn synthesize(&mut self) -> usize {
        self.channels.iter_mut().for_each(|blocks| blocks.synthesize(self.last_len / 2));
        self.unwanted = [0, self.unwanted[0]];
        self.plane(0).len()
    }

    fn plane(&self, channel: usize) -> &[f32] {
        &self.channels[channel].finished()[self.unwanted[1]..]
    }
}

/// Returns the line from which all the `spectra` are still zeros.
fn read_residues(
    instructions: InstructionSet,
    (setup, mapping): (&VorbisSetup, &Mapping),
    bits: &mut LowBits,
    is_coded: [bool; MOST_CHANNELS],
    spectra: &mut [&mut [f32]; MOST_CHANNELS],
    (interleaved, classes): (&mut Vec<f32>, &mut Vec<u8>),
) -> usize {
    let (len, mut extent) = (spectra[0].len(), 0);
    for submap in mapping.submaps.iter().filter(|submap| submap.channels.iter().any(|&at| is_coded[at])) {
        let residue = &setup.residues[submap.residue];
        let is_interleaved = residue.layout == Layout::Interleaved && submap.channels.len() > 1;
        let is_own =
            |channel: usize| submap.channels.contains(&channel) && (is_interleaved || is_coded[channel]);
        let (mut own, mut count): ([&mut [f32]; MOST_CHANNELS], _) = Default::default();
        for (_, spectrum) in spectra.iter_mut().enumerate().filter(|(channel, _)| is_own(*channel)) {
            (own[count], count) = (&mut **spectrum, count + 1usize);
        }
        let own = &mut own[..count];
        if !is_interleaved {
            extent = residue.decode(instructions, bits, &setup.books, own, classes).max(extent);
            continue;
        }
        interleaved.clear();
        interleaved.resize(count * len, 0.0);
        let rows =
            residue.decode(instructions, bits, &setup.books, &mut [interleaved], classes).div_ceil(count);
        let values = &interleaved[..rows * count];
        accelerated!(instructions, deal(values, own));
        extent = rows.max(extent);
    }
    extent
}

#[inline(always)]
fn deal(interleaved: &[f32], spectra: &mut [&mut [f32]]) {
    if let [left, right] = spectra {
        for ((left, right), pair) in left.iter_mut().zip(right.iter_mut()).zip(interleaved.as_chunks().0) {
            [*left, *right] = *pair;
        }
        return;
    }
    let count = spectra.len();
    for (channel, spectrum) in spectra.iter_mut().enumerate() {
        spectrum.iter_mut().zip(interleaved.chunks_exact(count)).for_each(|(line, row)| *line = row[channel]);
    }
}

/// The magnitude is the larger of two channels. The angle tells which one that is, and the distance to the other.
#[inline(always)]
fn uncouple(magnitudes: &mut [f32], angles: &mut [f32]) {
    for (magnitude, angle) in magnitudes.iter_mut().zip(angles) {
        let distance = if *magnitude > 0.0 { *angle } else { -*angle };
        (*magnitude, *angle) = if *angle > 0.0 {
            (*magnitude, *magnitude - distance)
        } else {
            (*magnitude + distance, *magnitude)
        };
    }
}
