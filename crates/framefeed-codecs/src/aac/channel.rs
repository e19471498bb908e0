//! Reads one channel of a packet.

use std::iter::once;
use std::sync::LazyLock;

use framefeed_dsp::InstructionSet;

use super::PACKET;
use super::framing::{Framing, MOST_BANDS};
use super::noise_shaping::{self, Filter};
use super::spectrum::BandReader;
use super::tables::{Bands, SCALE_FACTORS};
use crate::bits::Bits;
use crate::fault::require;
use crate::noise::Noise;
use crate::{Fault, PrefixCode, accelerated, power_law};

// These numbers of codebooks stand for bands whose lines are not coded.
const SILENT: u8 = 0;
const RESERVED: u8 = 12;
pub(super) const NOISE: u8 = 13;
pub(super) const OPPOSITE_INTENSITY: u8 = 14;
pub(super) const INTENSITY: u8 = 15;

static FACTOR_CODE: LazyLock<PrefixCode> = LazyLock::new(|| SCALE_FACTORS.code(once));

#[derive(Clone)]
pub(super) struct Channel {
    pub framing: Framing,
    /// The codebook and the gain of each band, group by group.
    pub books: [u8; MOST_BANDS],
    pub gains: [f32; MOST_BANDS],
    pub filters: Vec<Filter>,
    pub spectrum: [f32; PACKET],
}

impl Channel {
    pub fn new() -> Self {
        let (books, gains) = ([SILENT; MOST_BANDS], [0.0; MOST_BANDS]);
        Self { framing: Framing::default(), books, gains, filters: Vec::new(), spectrum: [0.0; PACKET] }
    }

    /// The two channels of a pair may have a `common` framing.
    pub fn read(
        &mut self,
        bits: &mut Bits,
        table: &Bands,
        common: Option<Framing>,
        noise: &mut Noise,
        instructions: InstructionSet,
    ) -> Result<(), Fault> {
        let gain = bits.unsigned(8) as i32;
        self.framing = common.map_or_else(|| Framing::read(bits, table), Ok)?;
        self.read_books(bits)?;
        self.read_gains(bits, gain)?;
        let pulses = if bits.flag() { self.read_pulses(bits)? } else { Vec::new() };
        self.filters.clear();
        if bits.flag() {
            noise_shaping::read(bits, &self.framing, table, &mut self.filters)?;
        }
        require(!bits.flag(), "it uses a control of gain that AAC-LC does not have")?;
        let (own, start) = (&mut *self, *bits);
        *bits = accelerated!(instructions, own.read_spectrum(start, noise))?;
        pulses.into_iter().for_each(|(line, height)| self.add_pulse(line, height));
        Ok(())
    }

    fn read_books(&mut self, bits: &mut Bits) -> Result<(), Fault> {
        let (Framing { bands, groups, .. }, len_bits) =
            (self.framing, if self.framing.is_short() { 3 } else { 5 });
        for group in 0..groups {
            let mut rest = &mut self.books[group * bands..][..bands];
            while !rest.is_empty() {
                let (book, goes_on) = (bits.unsigned(4) as u8, (1 << len_bits) - 1);
                let (mut len, mut step) = (0, goes_on);
                while step == goes_on {
                    step = bits.unsigned(len_bits) as usize;
                    len += step;
                }
                require(book != RESERVED && !bits.is_overrun(), "a band has no codebook")?;
                rest.split_off_mut(..len).ok_or(Fault::Damaged("a section has too many bands"))?.fill(book);
            }
        }
        Ok(())
    }

    /// Coded bands, noise and intensity stereo each have their own series of differences.
    fn read_gains(&mut self, bits: &mut Bits, gain: i32) -> Result<(), Fault> {
        // The transform is not normalised, and full scale is 2¹⁵.
        let scale = -4 * (15 + self.framing.block_len().ilog2() as i32);
        let (code, count) = (&*FACTOR_CODE, self.framing.groups * self.framing.bands);
        let (mut coded, mut noise, mut direction) = (gain, None, 0);
        let change = |bits: &mut Bits| {
            let (symbol, len) = code.high_first(bits.peek(), bits.peek());
            bits.position += len as usize;
            symbol as i32 - 60
        };
        for (&book, own) in self.books[..count].iter().zip(&mut self.gains) {
            *own = power_law::gain(match book {
                SILENT => continue,
                INTENSITY | OPPOSITE_INTENSITY => {
                    direction += change(bits);
                    -direction.clamp(-155, 100)
                }
                NOISE => {
                    let level = match noise {
                        Some(last) => last + change(bits),
                        None => gain - 90 + bits.unsigned(9) as i32 - 256,
                    };
                    (*noise.insert(level)).clamp(-100, 155) + scale
                }
                _ => {
                    coded += change(bits);
                    require((0..256).contains(&coded), "a scale factor is out of range")?;
                    coded - 100 + scale
                }
            });
        }
        Ok(())
    }

    /// Gives the line and the height of each.
    fn read_pulses(&self, bits: &mut Bits) -> Result<Vec<(usize, u32)>, Fault> {
        let count = bits.unsigned(2) + 1;
        let first = self.framing.edges.get(bits.unsigned(6) as usize).filter(|_| !self.framing.is_short());
        let mut line = usize::from(*first.ok_or(Fault::Damaged("it has pulses where there can be none"))?);
        let pulse = |_| {
            line += bits.unsigned(5) as usize;
            (line, bits.unsigned(4))
        };
        Ok((0..count).map(pulse).collect())
    }

    /// Pulses are rare, so the line's magnitude is worked out again from its value.
    fn add_pulse(&mut self, line: usize, height: u32) {
        let band = self.framing.edges.partition_point(|&edge| usize::from(edge) <= line) - 1;
        if band < self.framing.bands && (1..RESERVED).contains(&self.books[band]) {
            let (value, gain) = (self.spectrum[line], self.gains[band]);
            let magnitude = (value.abs() / gain).powf(0.75).round() + height as f32;
            self.spectrum[line] = magnitude * magnitude.cbrt() * if value > 0.0 { gain } else { -gain };
        }
    }

    /// The bits come and go by value, which keeps them in registers.
    #[inline(always)]
    fn read_spectrum<'a>(&mut self, bits: Bits<'a>, noise: &mut Noise) -> Result<Bits<'a>, Fault> {
        let (framing, mut reader) = (&self.framing, BandReader::new(bits));
        self.spectrum.fill(0.0);
        for group in 0..framing.groups {
            for band in 0..framing.bands {
                let (book, gain) =
                    (self.books[group * framing.bands + band], self.gains[group * framing.bands + band]);
                for block in framing.blocks(group) {
                    let lines = &mut self.spectrum[framing.lines(block, band)];
                    match book {
                        SILENT | INTENSITY | OPPOSITE_INTENSITY => {}
                        NOISE => noise.fill(lines, 0, gain),
                        _ => reader.read(book, gain, lines)?,
                    }
                }
            }
        }
        Ok(reader.bits)
    }
}
