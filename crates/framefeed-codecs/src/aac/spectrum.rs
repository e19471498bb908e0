//! Reads the lines of a band, two or four to a word.

use std::sync::LazyLock;

use super::tables::SPECTRUM;
use crate::bits::Bits;
use crate::fault::require;
use crate::{Fault, PrefixCode, power_law};

/// The codebook in which a magnitude of [`ESCAPE`] stands for a larger one that follows.
const WITH_ESCAPES: u8 = 11;
const ESCAPE: u32 = 16;
/// Each line takes so many bits of a code's value: twice its magnitude, plus one if it is negative.
const FIELD: u32 = 6;

/// The signs that follow some codebooks' words are made part of them.
static CODES: LazyLock<[PrefixCode; 11]> = LazyLock::new(|| {
    std::array::from_fn(|book| {
        let (lines, base) = (if book < 4 { 4 } else { 2 }, [3u32, 3, 9, 8, 13, 17][book / 2]);
        let is_signed = matches!(book / 2, 0 | 2);
        SPECTRUM[book].code(|symbol| {
            let digit = move |line: u32| (symbol / base.pow(lines - 1 - line) % base) as i32;
            let values =
                (0..lines).map(move |line| digit(line) - if is_signed { base as i32 / 2 } else { 0 });
            let count = if is_signed { 0 } else { values.clone().filter(|&value| value != 0).count() };
            (0..1u32 << count).map(move |signs| {
                let mut signs = (0..count).rev().map(|rank| signs >> rank & 1);
                let mut sign =
                    |value| if value == 0 { 0 } else { signs.next().unwrap_or((value < 0).into()) };
                let fields = values.clone().map(|value| 2 * value.unsigned_abs() + sign(value));
                fields.zip(0..).map(|(field, line)| field << (FIELD * line)).sum()
            })
        })
    })
});

pub(super) struct BandReader<'a> {
    pub bits: Bits<'a>,
    /// The start of the next word.
    early: u64,
    codes: &'static [PrefixCode; 11],
    values: &'static [f32],
}

impl<'a> BandReader<'a> {
    #[inline(always)]
    pub fn new(bits: Bits<'a>) -> Self {
        Self { bits, early: bits.peek(), codes: &CODES, values: &power_law::VALUES }
    }

    #[inline(always)]
    pub fn read(&mut self, book: u8, gain: f32, lines: &mut [f32]) -> Result<(), Fault> {
        let code = &self.codes[usize::from(book) - 1];
        match book {
            ..5 => self.read_small::<4>(code, gain, lines),
            WITH_ESCAPES => {
                for pair in lines.as_chunks_mut::<2>().0 {
                    let fields = self.word(code);
                    let mut places = [fields & ((1 << FIELD) - 1), fields >> FIELD];
                    if (places[0] | places[1]) >= 2 * ESCAPE {
                        places = [self.extended(places[0])?, self.extended(places[1])?];
                        self.early = self.bits.peek();
                    }
                    *pair = [self.values[places[0] as usize] * gain, self.values[places[1] as usize] * gain];
                }
            }
            _ => self.read_small::<2>(code, gain, lines),
        }
        Ok(())
    }

    #[inline(always)]
    fn word(&mut self, code: &PrefixCode) -> u32 {
        let bits = self.bits.peek();
        let (fields, len) = code.high_first(self.early, bits);
        (self.early, self.bits.position) = (bits << len, self.bits.position + len as usize);
        fields
    }

    #[inline(always)]
    fn read_small<const N: usize>(&mut self, code: &PrefixCode, gain: f32, lines: &mut [f32]) {
        let values = &self.values[..1 << FIELD];
        for group in lines.as_chunks_mut::<N>().0 {
            let fields = self.word(code) as usize;
            for (at, line) in group.iter_mut().enumerate() {
                *line = values[(fields >> (FIELD as usize * at)) % (1 << FIELD)] * gain;
            }
        }
    }

    /// An escape is a run of ones, a zero, and four more bits than that run.
    #[inline(always)]
    fn extended(&mut self, field: u32) -> Result<u32, Fault> {
        if field < 2 * ESCAPE {
            return Ok(field);
        }
        let run = self.bits.peek().leading_ones();
        require(run <= 8, "a line is too large")?;
        self.bits.position += run as usize + 1;
        Ok(2 * ((ESCAPE << run) + self.bits.unsigned(run + 4)) + field % 2)
    }
}
