//! The setup header, which holds all that a stream's packets refer to.

use super::bits::{LowBits, bits_of};
use super::codebook::{Codebook, Totals};
use super::filter_floor::FilterFloor;
use super::line_floor::LineFloor;
use super::residue::Residue;
use crate::Fault;
use crate::fault::require;

pub(super) enum Floor {
    Filter(FilterFloor),
    Lines(LineFloor),
}

/// Some channels that share a floor and a residue.
pub(super) struct Submap {
    pub channels: Vec<usize>,
    pub floor: usize,
    pub residue: usize,
}

pub(super) struct Mapping {
    /// Each pair of channels that holds a magnitude and an angle.
    pub couplings: Vec<[usize; 2]>,
    /// The submap of each channel.
    pub submap_of: Vec<usize>,
    pub submaps: Vec<Submap>,
}

pub(super) struct Mode {
    pub is_long: bool,
    pub mapping: usize,
}

/// A stream's codebooks and the ways in which it uses them. It takes long to build, and many files share one.
pub struct VorbisSetup {
    pub(super) channels: usize,
    /// The lines of a short block and of a long one.
    pub(super) lines: [usize; 2],
    pub(super) books: Vec<Codebook>,
    pub(super) floors: Vec<Floor>,
    pub(super) residues: Vec<Residue>,
    pub(super) mappings: Vec<Mapping>,
    pub(super) modes: Vec<Mode>,
}

impl VorbisSetup {
    /// Reads a setup `header` without its signature. The first header gives the `channels` and the two block `sizes`.
    pub fn read(header: &[u8], channels: usize, sizes: [u16; 2]) -> Result<Self, Fault> {
        let is_size = |size: &u16| size.is_power_of_two() && (64..=8192).contains(size);
        require(sizes.iter().all(is_size) && sizes.is_sorted(), "its blocks have impossible sizes")?;
        require((1..=super::MOST_CHANNELS).contains(&channels), "it has too many channels, or none")?;
        let (bits, mut totals) = (&mut LowBits::new(header), Totals::default());
        let books = bits.list(8, |bits| Codebook::read(bits, &mut totals))?;
        bits.list(6, |bits| require(bits.number(16) == 0, "it has a transform of no known kind"))?;
        let floors = bits.list(6, |bits| match bits.number(16) {
            0 => FilterFloor::read(bits, &books).map(Floor::Filter),
            1 => LineFloor::read(bits, &books).map(Floor::Lines),
            _ => Err(Fault::Damaged("a floor is of no known kind")),
        })?;
        let residues = bits.list(6, |bits| Residue::read(bits, &books))?;
        let mappings = bits.list(6, |bits| Mapping::read(bits, channels, floors.len(), residues.len()))?;
        let modes = bits.list(6, |bits| {
            let (is_long, reserved, mapping) = (bits.flag(), bits.number(32), bits.number(8));
            require(reserved == 0 && mapping < mappings.len(), "a mode has no mapping")?;
            Ok(Mode { is_long, mapping })
        })?;
        require(bits.flag(), "it lacks its end")?;
        let lines = sizes.map(|size| usize::from(size) / 2);
        Ok(Self { channels, lines, books, floors, residues, mappings, modes })
    }

    /// For each mode, whether its blocks are long.
    pub fn long_modes(&self) -> impl Iterator<Item = bool> {
        self.modes.iter().map(|mode| mode.is_long)
    }
}

impl Mapping {
    fn read(bits: &mut LowBits, channels: usize, floors: usize, residues: usize) -> Result<Self, Fault> {
        require(bits.number(16) == 0, "a mapping is of no known kind")?;
        let count = if bits.flag() { bits.count(4) } else { 1 };
        let coupling = |bits: &mut LowBits| {
            let pair @ [one, other] = [(); 2].map(|()| bits.number(bits_of(channels - 1)));
            require(one != other && one.max(other) < channels, "it couples impossible channels")
                .map(|()| pair)
        };
        let couplings = if bits.flag() { bits.list(8, coupling)? } else { Vec::new() };
        let reserved = bits.number(2);
        let submap_of: Vec<_> = (0..channels).map(|_| if count > 1 { bits.number(4) } else { 0 }).collect();
        let submap = |number| {
            let [_, floor, residue] = [(); 3].map(|()| bits.number(8));
            Submap { channels: (0..channels).filter(|&at| submap_of[at] == number).collect(), floor, residue }
        };
        let submaps: Vec<_> = (0..count).map(submap).collect();
        let are_there = submaps.iter().all(|submap| submap.floor < floors && submap.residue < residues);
        let is_sound = reserved == 0 && are_there && submap_of.iter().all(|&number| number < count);
        require(is_sound, "a mapping names what is missing").map(|()| Self { couplings, submap_of, submaps })
    }
}
