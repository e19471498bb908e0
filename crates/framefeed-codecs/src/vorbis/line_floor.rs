//! The floor of type 1, which every encoder since 2002 writes: an envelope of straight lines in decibels.

use std::sync::LazyLock;

use super::bits::{LowBits, bits_of};
use super::codebook::{self, Codebook};
use crate::Fault;
use crate::fault::require;

const MOST_POINTS: usize = 65;

/// The amplitude of each height, in 256 steps over 140 dB.
static AMPLITUDES: LazyLock<[f32; 256]> =
    LazyLock::new(|| std::array::from_fn(|height| 10f64.powf((height as f64 - 255.0) * 7.0 / 256.0) as f32));

/// How some points in a row are coded. One word chooses a codebook for each.
#[derive(Clone)]
struct Class {
    points: usize,
    choice_bits: u32,
    chooser: usize,
    books: Vec<Option<usize>>,
}

struct Point {
    line: i32,
    /// The nearest points on each side that come before it in a packet.
    neighbours: [usize; 2],
}

pub(super) struct LineFloor {
    partitions: Vec<Class>,
    /// The steps of [`AMPLITUDES`] in a step of a point's height.
    step: i32,
    points: Vec<Point>,
    /// The numbers of the points, by their lines.
    ascending: Vec<usize>,
}

/// The height of each point that a line ends at.
pub(super) struct Heights([Option<u8>; MOST_POINTS]);

impl LineFloor {
    pub fn read(bits: &mut LowBits, books: &[Codebook]) -> Result<Self, Fault> {
        let numbers: Vec<_> = (0..bits.number(5)).map(|_| bits.number(4)).collect();
        let classes = (0..numbers.iter().max().map_or(0, |last| last + 1)).map(|_| Class::read(bits, books));
        let classes = classes.collect::<Result<Vec<_>, _>>()?;
        let partitions: Vec<_> = numbers.into_iter().map(|number| classes[number].clone()).collect();
        let (step, line_bits) = (bits.count(2) as i32, bits.number(4) as u32);
        let inner =
            partitions.iter().flat_map(|class| 0..class.points).map(|_| bits.number(line_bits) as i32);
        let lines: Vec<_> = [0, 1 << line_bits].into_iter().chain(inner).collect();
        let mut ascending = Vec::from_iter(0..lines.len());
        ascending.sort_unstable_by_key(|&point| lines[point]);
        let are_apart = ascending.windows(2).all(|pair| lines[pair[0]] < lines[pair[1]]);
        require(lines.len() <= MOST_POINTS && are_apart, "a floor has too many points, or two at one line")?;
        let point = |(number, &line)| {
            let earlier = ascending.iter().copied().filter(|&other| other < number);
            let sides =
                [earlier.clone().rfind(|&at| lines[at] < line), earlier.clone().find(|&at| lines[at] > line)];
            Point { line, neighbours: sides.map(Option::unwrap_or_default) }
        };
        Ok(Self { partitions, step, points: lines.iter().enumerate().map(point).collect(), ascending })
    }

    /// `None` if the channel is silent.
    pub fn decode(&self, bits: &mut LowBits, books: &[Codebook]) -> Option<Heights> {
        if !bits.flag() {
            return None;
        }
        let range = [256, 128, 86, 64][self.step as usize - 1];
        let (mut heights, mut count) = ([0; MOST_POINTS], 2);
        heights[..2].fill_with(|| bits.number(bits_of(range as usize - 1)) as i32);
        for class in &self.partitions {
            let mut choices = if class.choice_bits > 0 { books[class.chooser].entry(bits)? } else { 0 };
            for height in &mut heights[count..][..class.points] {
                if let Some(book) = class.books[choices % (1 << class.choice_bits)] {
                    *height = books[book].entry(bits)? as i32;
                }
                choices >>= class.choice_bits;
            }
            count += class.points;
        }
        // So far these are differences from the line between a point's neighbours.
        let mut used = 0b11u128;
        for (number, &Point { line, neighbours: [low, high] }) in self.points.iter().enumerate().skip(2) {
            let (start, end) = (self.points[low].line, self.points[high].line);
            let expected = heights[low] + (heights[high] - heights[low]) * (line - start) / (end - start);
            let (code, above) = (heights[number], range - expected);
            used |= if code == 0 { 0 } else { 1 << low | 1 << high | 1 << number };
            let height = match code < 2 * above.min(expected) || code == 0 {
                true => expected + crate::bits::unfold(code),
                false if above > expected => code,
                false => range - 1 - code,
            };
            heights[number] = height.clamp(0, range - 1);
        }
        let height =
            |point: usize| (used >> point & 1 == 1).then_some((heights[point] * self.step).min(255) as u8);
        (!bits.is_overrun()).then(|| Heights(std::array::from_fn(height)))
    }

    /// Multiplies the first `lines` of a spectrum by the envelope.
    pub fn apply(&self, heights: &Heights, mut lines: &mut [f32]) {
        let amplitudes = &*AMPLITUDES;
        let mut ends = self.ascending.iter().filter_map(|&at| Some((self.points[at].line, heights.0[at]?)));
        let (mut start, mut first) = ends.next().expect("the first point is always used");
        for (end, last) in ends {
            let (own, width) = (lines.len().min((end - start) as usize), i64::from(end - start));
            // A height moves by the whole steps of its exact distance from the first. With 32 bits after the point
            // and a slope that is rounded away from zero, that is exact.
            let rise = i64::from(last) - i64::from(first);
            let slope = rise.signum() * (((rise.abs() << 32) + width - 1) / width);
            let mut height = i64::from(first) << 32 | if rise < 0 { 0xFFFF_FFFF } else { 0 };
            for line in lines.split_off_mut(..own).expect("it has that many") {
                *line *= amplitudes[usize::from((height >> 32) as u8)];
                height += slope;
            }
            (start, first) = (end, last);
        }
        lines.iter_mut().for_each(|line| *line *= amplitudes[usize::from(first)]);
    }
}

impl Class {
    fn read(bits: &mut LowBits, books: &[Codebook]) -> Result<Self, Fault> {
        let (points, choice_bits) = (bits.count(3), bits.number(2) as u32);
        let chooser = if choice_bits > 0 { codebook::read_number(bits, books, false)? } else { 0 };
        let own: Vec<_> = (0..1 << choice_bits).map(|_| bits.number(8).checked_sub(1)).collect();
        require(own.iter().flatten().all(|&book| book < books.len()), "a floor names a missing codebook")?;
        Ok(Self { points, choice_bits, chooser, books: own })
    }
}
