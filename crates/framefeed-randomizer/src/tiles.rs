//! Buckets by two lengths at once, such as a duration and a number of tokens.
//!
//! The sequences are divided into *bands* of similar duration, and each band into batches of similar tokens. A wide
//! band pads the audio and a narrow one the tokens, so each is made as wide as costs least, and then just wide
//! enough to fill its last batch. Where that still pads too much, the worst batches are cut in two.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::Random;
use crate::bounds::{Bounds, Load};

/// The padding that is aimed at, as a share of the sequences' own samples and of those of a bounded stream.
const GOAL: f64 = 0.048;
const GOAL_OF_A_STREAM: f64 = 0.096;
/// Lengths are stretched by up to these shares before sorting, so that neighbours change from sweep to sweep.
const JITTER: f64 = 0.015;
const JITTER_OF_A_STREAM: f64 = 0.03;
/// If the goals would take more than this many times the batches, there are too few sequences to meet them.
const MOST_GROWTH: f64 = 2.0;

/// The numbers of a batch's sequences.
type Tile = Vec<usize>;

/// Divides sequences into batches, and gives the numbers of those in each. `rows` has one for each.
pub(crate) fn tile(bounds: &Bounds, rows: &[u32], mut random: Option<&mut Random>) -> Vec<Tile> {
    let mut stretch = |share: f64| 1.0 + share * random.as_mut().map_or(0.0, |random| random.fraction());
    let (mut by_length, mut loads) = (Vec::new(), Vec::new());
    let mut allowed = vec![0.0; bounds.width()];
    for (number, row) in rows.chunks_exact(bounds.width()).enumerate() {
        let shares = row[1..].iter().zip(&bounds.streams).map(|(&len, &most)| f64::from(len) / most as f64);
        // The bits of positive numbers are in the same order as those.
        by_length.push((Reverse((f64::from(row[0]) * stretch(JITTER)).to_bits()), number));
        loads.push((shares.sum::<f64>() * stretch(JITTER_OF_A_STREAM)).to_bits());
        allowed.iter_mut().zip(row).for_each(|(sum, &len)| *sum += f64::from(len));
    }
    by_length.sort_unstable();
    let goals = [GOAL].into_iter().chain(std::iter::repeat(GOAL_OF_A_STREAM));
    allowed.iter_mut().zip(goals).for_each(|(sum, goal)| *sum = sum.max(1.0) * goal);

    let tiler = Tiler { bounds, rows, loads, allowed };
    let by_length: Vec<_> = by_length.into_iter().map(|(_, number)| number).collect();
    let (mut rest, mut tiles, mut fewest) = (&by_length[..], Vec::new(), 0);
    while !rest.is_empty() {
        let (band, batches) = tiler.first_band(rest, fewest);
        // Neighbouring bands are about equally wide.
        fewest = batches.len() / 2;
        tiles.extend(batches.into_iter().map(|batch| band[batch].to_vec()));
        rest = &rest[band.len()..];
    }
    tiler.within_goals(tiles.clone()).unwrap_or(tiles)
}

struct Tiler<'a> {
    bounds: &'a Bounds,
    rows: &'a [u32],
    /// What orders the sequences of a band.
    loads: Vec<u64>,
    /// The padding that the goals allow, for each length of a row.
    allowed: Vec<f64>,
}

impl Tiler<'_> {
    fn row(&self, number: usize) -> &[u32] {
        &self.rows[number * self.allowed.len()..][..self.allowed.len()]
    }

    fn padding(&self, tile: &[usize], column: usize) -> u64 {
        let lengths = tile.iter().map(|&number| u64::from(self.row(number)[column]));
        let (longest, sum) = lengths.fold((0, 0), |(longest, sum), len| (len.max(longest), sum + len));
        longest * tile.len() as u64 - sum
    }

    /// The places among `sequences`, from that with the most tokens down.
    fn by_load(&self, sequences: &[usize]) -> Vec<usize> {
        let mut places: Vec<_> = sequences.iter().map(|&own| Reverse(self.loads[own])).zip(0..).collect();
        places.sort_unstable();
        places.into_iter().map(|(_, place)| place).collect()
    }

    /// The first `count` of `sequences` in the order of `places`, and their batches.
    fn band(&self, sequences: &[usize], places: &[usize], count: usize) -> (Vec<usize>, Vec<Range<usize>>) {
        let band: Vec<_> = places.iter().filter(|&&own| own < count).map(|&own| sequences[own]).collect();
        let batches = self.bounds.cut(band.iter().map(|&own| self.row(own)));
        (band, batches)
    }

    /// The band that starts with the longest of `rest`, and its batches. Only bands of more than `fewest` are tried.
    fn first_band(&self, rest: &[usize], fewest: usize) -> (Vec<usize>, Vec<Range<usize>>) {
        let mut load = Load::default();
        let in_a_batch =
            rest.iter().take_while(|&&own| self.bounds.add(&mut load, self.row(own))).count().max(1);
        // These are the cost of a sequence in the best band so far, its sequences and its batches.
        let (mut best, mut count) = ((f64::MAX, 0, 0), fewest * in_a_batch);
        while best.1 == 0 || (count < rest.len() && count < best.1 * 3 / 2 + in_a_batch) {
            count = (count + in_a_batch * (count / in_a_batch / 3).max(1)).min(rest.len());
            let (band, batches) = self.band(rest, &self.by_load(&rest[..count]), count);
            let of_column = |(column, allowed): (usize, &f64)| {
                batches.iter().map(|own| self.padding(&band[own.clone()], column)).sum::<u64>() as f64
                    / allowed
            };
            let cost = self.allowed.iter().enumerate().map(of_column).sum::<f64>() / count as f64;
            if cost <= best.0 {
                best = (cost, count, batches.len());
            }
        }
        let (_, mut fitting, batches) = best;
        let mut too_many = (fitting + 4 * in_a_batch).min(rest.len()) + 1;
        let places = self.by_load(&rest[..too_many - 1]);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            let fits = self.band(rest, &places, middle).1.len() <= batches;
            *(if fits { &mut fitting } else { &mut too_many }) = middle;
        }
        self.band(rest, &places, fitting)
    }

    /// Cuts the tiles that pad most in two, until the goals are met. `None` if that makes too many.
    fn within_goals(&self, mut tiles: Vec<Tile>) -> Option<Vec<Tile>> {
        let most = (tiles.len() as f64 * MOST_GROWTH) as usize;
        for (column, &allowed) in self.allowed.iter().enumerate() {
            let mut padding: u64 = tiles.iter().map(|tile| self.padding(tile, column)).sum();
            if padding as f64 <= allowed {
                continue;
            }
            let cuts = tiles.iter_mut().zip(0..).map(|(tile, number)| (self.best_cut(tile, column), number));
            let mut cuts: BinaryHeap<_> = cuts.collect();
            while padding as f64 > allowed {
                let ((saved, at), number) = cuts.pop().filter(|(cut, _)| cut.0 > 0 && tiles.len() < most)?;
                let longer = tiles[number].split_off(at);
                tiles.push(longer);
                padding -= saved;
                cuts.extend(
                    [number, tiles.len() - 1].map(|own| (self.best_cut(&mut tiles[own], column), own)),
                );
            }
        }
        Some(tiles)
    }

    /// Sorts a tile by one length. Gives the most padding that a cut near its middle saves, and the place of that.
    fn best_cut(&self, tile: &mut Tile, column: usize) -> (u64, usize) {
        tile.sort_by_key(|&own| self.row(own)[column]);
        let (len, margin) = (|at: usize| u64::from(self.row(tile[at])[column]), tile.len().div_ceil(3));
        let saved = |at: usize| (at as u64 * (len(tile.len() - 1) - len(at - 1)), at);
        (margin..=tile.len() - margin).map(saved).max().unwrap_or_default()
    }
}
