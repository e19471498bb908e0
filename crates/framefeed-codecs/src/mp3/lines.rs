//! Reads a granule's spectrum: large values in pairs, and then values of at most 1 in fours.

use std::iter::once;
use std::sync::{LazyLock, OnceLock};

use framefeed_dsp::InstructionSet;

use super::granule::{Granule, LINES, ScaleFactors};
use super::tables::{EXTENSION_BITS, PAIR_NUMBERS, PAIRS, QUADS};
use crate::bits::Bits;
use crate::{PrefixCode, accelerated, power_law};

/// A value has a byte for the two magnitudes, one for the bits that follow for each, and one for the sum of those.
/// The last of a magnitude's bits is its sign, so adding them to twice the magnitude finds its value.
fn pair_code(number: usize) -> Option<&'static PrefixCode> {
    static KEPT: [OnceLock<PrefixCode>; 32] = [const { OnceLock::new() }; 32];
    let table = PAIR_NUMBERS.iter().rposition(|&first| first == number || (16..=number).contains(&first))?;
    Some(KEPT[number].get_or_init(|| {
        let extension = number.checked_sub(16).map_or(0, |at| EXTENSION_BITS[at]);
        let following = |magnitude| u32::from(magnitude > 0) + if magnitude == 15 { extension } else { 0 };
        PAIRS[table].code(|symbol| {
            let (first, second) = (following(symbol >> 4), following(symbol & 15));
            once(symbol | first << 12 | second << 8 | (first + second) << 16)
        })
    }))
}

/// The signs are part of the words. A value has two bits for each line, which are its magnitude and its sign.
static QUAD_CODES: LazyLock<[PrefixCode; 2]> = LazyLock::new(|| {
    let with_signs = |symbol: u32| {
        (0..1 << symbol.count_ones()).map(move |signs: u32| {
            let set = (0..4).filter(|line| symbol >> line & 1 == 1);
            set.zip(0..).map(|(line, rank)| (2 | signs >> rank & 1) << (2 * line)).sum()
        })
    };
    QUADS.each_ref().map(|table| table.code(with_signs))
});

static QUAD_VALUES: [[f32; 4]; 256] = {
    let (mut quads, mut at) = ([[0.0; 4]; 256], 0);
    while at < 4 * 256 {
        quads[at / 4][at % 4] = [0.0, 0.0, 1.0, -1.0][(at / 4) >> (6 - at % 4 * 2) & 3];
        at += 1;
    }
    quads
};

/// Fills a `spectrum` of zeros from the `bits` after the scale factors, which began at `start`. Returns the line from
/// which it stays zero.
pub(super) fn read(
    instructions: InstructionSet,
    granule: &Granule,
    factors: &ScaleFactors,
    bits: Bits,
    start: usize,
    spectrum: &mut [f32; LINES],
) -> usize {
    let (end, codes) = (start + granule.bits, granule.regions.map(|(_, number)| pair_code(number)));
    let (values, quad_code) = (&power_law::VALUES[..], &QUAD_CODES[granule.quad_table]);
    accelerated!(instructions, {
        let (mut bits, mut line) = (bits, 0);
        for ((region_end, _), code) in granule.regions.into_iter().zip(codes) {
            if let Some(code) = code {
                read_pairs(code, values, &mut bits, end, &mut spectrum[line..region_end]);
            }
            line = region_end;
        }
        let extent = line + read_quads(quad_code, bits, end, &mut spectrum[line..]);
        let mut rest = &mut spectrum[..];
        for (number, band) in granule.bands().enumerate() {
            if LINES - rest.len() >= extent {
                break;
            }
            let (lines, gain);
            ((lines, rest), gain) = (rest.split_at_mut(band.width), granule.gain_of(number, band, factors));
            let gain = power_law::gain(gain);
            lines.iter_mut().for_each(|line| *line *= gain);
        }
        extent
    })
}

#[inline(always)]
fn read_pairs(code: &PrefixCode, values: &[f32], bits: &mut Bits, end: usize, lines: &mut [f32]) {
    let mut early = bits.peek();
    for pair in lines.as_chunks_mut::<2>().0 {
        if bits.position >= end {
            break;
        }
        let word = bits.peek();
        let (entry, len) = code.high_first(early, word);
        let (first_bits, second_bits, used) = (entry >> 12 & 15, entry >> 8 & 15, len + (entry >> 16));
        (early, bits.position) = (word << used, bits.position + used as usize);
        // Every word has at least one bit, so this shift is below 64.
        let following = (word >> (64 - used)) as u32;
        let second = following & ((1 << second_bits) - 1);
        let first = following >> second_bits & ((1 << first_bits) - 1);
        *pair = [values[((entry >> 3 & 30) + first) as usize], values[((entry << 1 & 30) + second) as usize]];
    }
}

/// Returns how many lines it has read.
#[inline(always)]
fn read_quads(code: &PrefixCode, mut bits: Bits, end: usize, lines: &mut [f32]) -> usize {
    let (mut early, mut count) = (bits.peek(), 0);
    for quad in lines.as_chunks_mut::<4>().0 {
        let word = bits.peek();
        let (entry, len) = code.high_first(early, word);
        (early, bits.position) = (word << len, bits.position + len as usize);
        if bits.position > end {
            break;
        }
        (*quad, count) = (QUAD_VALUES[entry as usize & 255], count + 4);
    }
    count
}
