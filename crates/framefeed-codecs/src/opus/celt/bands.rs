//! Reads the shapes of all the bands. Each gets the bits that those before it have left, and may be filled from them.

use framefeed_dsp::InstructionSet;
use framefeed_dsp::simd::{Vectors, dispatch};

use super::allocation::{Allocation, BIT};
use super::header::Header;
use super::pulses::WIDEST;
use super::shape::{ShapeReader, Task};
use super::{BANDS, Shapes, lines_of};
use crate::noise::Noise;
use crate::opus::range::RangeDecoder;

/// For each band and channel, a bit for each block that is not empty.
pub(super) type Filled = [[u32; 2]; BANDS];

/// Writes the `shapes` for a decoder of so many `channels`. `sources` gets the lines that later bands are filled from.
pub(super) fn read(
    instructions: InstructionSet,
    range: &mut RangeDecoder,
    (header, allocation): (&Header, &Allocation),
    channels: usize,
    noise: &mut Noise,
    (shapes, sources): (&mut Shapes, &mut Shapes),
) -> Filled {
    dispatch!(instructions, simd => {
        let mut reader = ShapeReader {
            simd,
            range: *range,
            noise: *noise,
            band: 0,
            resolution: 0,
            left: 0,
            doublings: header.doublings as i32,
            frame_blocks: if header.is_transient { 1 << header.doublings } else { 1 },
            spread: header.spread,
            may_invert: channels == 2,
        };
        let filled = read_all(&mut reader, header, allocation, shapes, sources);
        (*range, *noise) = (reader.range, reader.noise);
        filled
    })
}

fn read_all<S: Vectors>(
    reader: &mut ShapeReader<S>,
    header: &Header,
    allocation: &Allocation,
    [left, right]: &mut Shapes,
    sources: &mut Shapes,
) -> Filled {
    let (coverage, lines_of) = (header.coverage, |band| lines_of(band, header.doublings));
    let total = 8 * BIT * reader.range.bytes.len() as i32 - BIT * i32::from(allocation.may_fill_gaps);
    let (first_line, mut balance) = (lines_of(coverage.start).start, allocation.balance);
    let (mut filled, mut last_had_bits) = ([[0; 2]; BANDS], true);
    // Bands are filled from the lines just below this one.
    let mut source_end = None;
    let mut copies = [[0.0; WIDEST]; 2];
    for band in coverage.bands() {
        let (lines, start) = (lines_of(band), reader.range.used_eighths());
        (reader.band, reader.resolution, reader.left) = (band, header.resolutions[band], total - start - 1);
        let bits = match allocation.coded_end.saturating_sub(band).min(3) as i32 {
            0 => 0,
            sharing => (allocation.shape_bits[band] + balance / sharing).min(total - start).clamp(0, 16_383),
        };
        let is_second = band == coverage.start + 1;
        if (is_second || lines.start >= first_line + lines.len()) && (last_had_bits || source_end.is_none()) {
            source_end = Some(lines.start);
        }
        if is_second {
            // Above SILK, the first band is narrower than the second, so its end is repeated.
            let lacking = lines.len() - (lines.start - first_line);
            sources
                .iter_mut()
                .for_each(|own| own.copy_within(lines.start - lacking..lines.start, lines.start));
        }
        let is_dual = allocation.is_dual && band < allocation.intensity_start;
        if allocation.is_dual && band == allocation.intensity_start {
            (first_line..lines.start)
                .for_each(|line| sources[0][line] = 0.5 * (sources[0][line] + sources[1][line]));
        }
        let prefers_noise = header.spread == 3 && reader.frame_blocks == 1 && reader.resolution >= 0;
        let source =
            source_end.filter(|_| !prefers_noise).map(|end| end.saturating_sub(lines.len()).max(first_line));
        let source = source.map(|start| start..start + lines.len());
        let fillable = source.as_ref().map_or([(1 << reader.frame_blocks) - 1; 2], |source| {
            let overlaps =
                |&lower: &usize| lines_of(lower).end > source.start && lines_of(lower).start < source.end;
            let lower = (coverage.start..band).filter(overlaps).map(|lower| filled[lower]);
            lower.fold([0; 2], |all, own| [all[0] | own[0], all[1] | own[1]])
        });

        // A source is copied, since it may reach into the lines that its band is about to write.
        let mut tasks = [Task { bits, length: 1.0, source: None, fillable: fillable[0] | fillable[1] }; 2];
        for (channel, (task, copy)) in
            tasks.iter_mut().zip(&mut copies).enumerate().take(1 + usize::from(is_dual))
        {
            if let Some(source) = source.clone() {
                copy[..lines.len()].copy_from_slice(&sources[channel][source]);
                task.source = Some(&copy[..lines.len()]);
            }
            if is_dual {
                (task.bits, task.fillable) = (bits / 2, fillable[channel]);
            }
        }
        let (left, right) = (&mut left[lines.clone()], &mut right[lines.clone()]);
        let [first, second] = sources.each_mut().map(|own| &mut own[lines.clone()]);
        filled[band] = match coverage.channels {
            1 => [reader.mono(left, tasks[0], first); 2],
            _ if is_dual => [reader.mono(left, tasks[0], first), reader.mono(right, tasks[1], second)],
            _ => [reader.stereo([left, right], tasks[0], band >= allocation.intensity_start, first); 2],
        };
        balance += allocation.shape_bits[band] - (reader.range.used_eighths() - start);
        last_had_bits = bits > BIT * lines.len() as i32;
    }
    filled
}
