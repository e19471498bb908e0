//! Temporal noise shaping: a filter along a block's lines, which shapes its envelope in time.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use super::framing::Framing;
use super::tables::Bands;
use crate::Fault;
use crate::bits::Bits;
use crate::fault::require;

const MOST_TAPS: usize = 20;

#[derive(Clone)]
pub(super) struct Filter {
    lines: Range<usize>,
    runs_down: bool,
    order: usize,
    taps: [f32; MOST_TAPS],
}

/// A block's filters cover its bands from the top down.
pub(super) fn read(
    bits: &mut Bits,
    framing: &Framing,
    table: &Bands,
    filters: &mut Vec<Filter>,
) -> Result<(), Fault> {
    let [count_bits, len_bits, order_bits] = if framing.is_short() { [1, 4, 3] } else { [2, 6, 5] };
    let shaped = framing.bands.min(table.shaped[usize::from(framing.is_short())]);
    for start in (0..super::PACKET).step_by(framing.block_len()) {
        let line = |band: usize| start + usize::from(framing.edges[band.min(shaped)]);
        let (count, mut top) = (bits.unsigned(count_bits), framing.edges.len() - 1);
        let precision = if count > 0 { 3 + bits.unsigned(1) } else { 0 };
        for _ in 0..count {
            let bottom = top.saturating_sub(bits.unsigned(len_bits) as usize);
            let (lines, order) = (line(bottom)..line(top), bits.unsigned(order_bits) as usize);
            require(order <= MOST_TAPS, "a filter is too long")?;
            if order > 0 {
                filters.push(Filter {
                    lines,
                    order,
                    runs_down: bits.flag(),
                    taps: read_taps(bits, order, precision),
                });
            }
            top = bottom;
        }
    }
    Ok(())
}

/// The taps are stored as the angles of their reflection coefficients.
fn read_taps(bits: &mut Bits, order: usize, precision: u32) -> [f32; MOST_TAPS] {
    let (stored_bits, steps, mut taps) =
        (precision - bits.unsigned(1), (1 << (precision - 1)) as f32, [0.0; _]);
    for stage in 0..order {
        let angle = bits.signed(stored_bits) as f32;
        let (reflection, before) = ((FRAC_PI_2 * angle / (steps - 0.5f32.copysign(angle))).sin(), taps);
        (0..stage).for_each(|tap| taps[tap] += reflection * before[stage - 1 - tap]);
        taps[stage] = reflection;
    }
    taps
}

pub(super) fn apply(filters: &[Filter], spectrum: &mut [f32]) {
    for Filter { lines, runs_down, order, taps } in filters {
        let lines = &mut spectrum[lines.clone()];
        if *runs_down {
            lines.reverse();
        }
        for at in 1..lines.len() {
            // The nearest line comes last, since only it has to be waited for.
            let reach = at.min(*order);
            let past = lines[at - reach..at].iter().zip(taps[..reach].iter().rev());
            lines[at] = past.fold(lines[at], |sum, (line, tap)| sum - line * tap);
        }
        if *runs_down {
            lines.reverse();
        }
    }
}
