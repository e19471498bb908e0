//! Divides utterances into rows that are nearly full, and that differ from sweep to sweep.

use framefeed_randomizer::Random;

/// The last utterance of a row is drawn among those that fill it to within this share of the best.
const NEAR_BEST: f64 = 0.04;

/// Some utterances, by their numbers.
pub(crate) struct Packing<'a> {
    /// The length of each, in any unit.
    pub(crate) lengths: &'a [u64],
    /// The room of the row that one leads, and the gap between two utterances there.
    pub(crate) room: &'a dyn Fn(usize) -> [u64; 2],
    /// Whether a row keeps to all other limits.
    pub(crate) admits: &'a dyn Fn(&[usize]) -> bool,
}

impl Packing<'_> {
    /// Rows of neighbours, in listed order. The first of each leads it.
    pub(crate) fn in_order(&self) -> Vec<Vec<usize>> {
        let (mut rows, mut left) = (Vec::<Vec<usize>>::new(), 0_u64);
        for (next, &len) in self.lengths.iter().enumerate() {
            if let Some(row) = rows.last_mut()
                && let Some(rest) = left.checked_sub((self.room)(row[0])[1] + len)
                && self.extend(row, next)
            {
                left = rest;
            } else {
                left = (self.room)(next)[0].saturating_sub(len);
                rows.push(vec![next]);
            }
        }
        rows
    }

    /// Rows at random. The first of each leads it, and the others follow by chance while any would fit.
    pub(crate) fn shuffled(&self, random: &mut Random) -> Vec<Vec<usize>> {
        let mut leaders = Vec::from_iter(0..self.lengths.len());
        random.shuffle(&mut leaders);
        let (mut pool, mut rows) = (Pool::new(self.lengths, &leaders), Vec::new());
        for leader in leaders {
            if !pool.remove(leader) {
                continue;
            }
            let ([room, gap], mut row) = ((self.room)(leader), vec![leader]);
            let mut left = room.saturating_sub(self.lengths[leader]);
            while let Some(next) = left.checked_sub(gap).and_then(|most| pool.draw(most, room, random))
                && self.extend(&mut row, next)
            {
                pool.remove(next);
                left -= gap + self.lengths[next];
            }
            rows.push(row);
        }
        rows
    }

    fn extend(&self, row: &mut Vec<usize>, next: usize) -> bool {
        row.push(next);
        let fits = (self.admits)(row);
        row.pop_if(|_| !fits);
        fits
    }
}

/// The utterances that are in no row yet. A *place* counts from 1 among all of them, in order of length.
struct Pool<'a> {
    lengths: &'a [u64],
    by_length: Vec<usize>,
    places: Vec<usize>,
    /// For each place, itself if it is still there, or else a lower one to look at. Place 0 stands for none.
    below: Vec<usize>,
}

impl<'a> Pool<'a> {
    /// Utterances of equal length stay in the order of `all`.
    fn new(lengths: &'a [u64], all: &[usize]) -> Self {
        let (mut by_length, mut places) = (all.to_vec(), vec![0; all.len()]);
        by_length.sort_by_key(|&own| lengths[own]);
        by_length.iter().zip(1..).for_each(|(&own, place)| places[own] = place);
        Self { lengths, by_length, places, below: (0..=all.len()).collect() }
    }

    /// Tells whether it was still there.
    fn remove(&mut self, utterance: usize) -> bool {
        let place = self.places[utterance];
        let was_there = self.below[place] == place;
        self.below[place] -= usize::from(was_there);
        was_there
    }

    fn last_up_to(&mut self, mut place: usize) -> usize {
        while self.below[place] != place {
            self.below[place] = self.below[self.below[place]];
            place = self.below[place];
        }
        place
    }

    fn count_up_to(&self, len: u64) -> usize {
        self.by_length.partition_point(|&own| self.lengths[own] <= len)
    }

    /// One that is at most `most` long. It is any of them if all fit, and otherwise one of the longest that do.
    fn draw(&mut self, most: u64, room: u64, random: &mut Random) -> Option<usize> {
        let best = Some(self.last_up_to(self.count_up_to(most))).filter(|&place| place > 0)?;
        let too_short = match best == self.last_up_to(self.by_length.len()) {
            true => 0,
            false => {
                let least =
                    self.lengths[self.by_length[best - 1]].checked_sub((room as f64 * NEAR_BEST) as u64 + 1);
                least.map_or(0, |least| self.count_up_to(least))
            }
        };
        let drawn = self.last_up_to(too_short + 1 + random.below(best - too_short));
        Some(self.by_length[if drawn > too_short { drawn } else { best } - 1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packing(lengths: &[u64]) -> Packing<'_> {
        Packing { lengths, room: &|_| [3000, 10], admits: &|_| true }
    }

    #[test]
    fn rows_have_each_utterance_once_and_are_nearly_full() {
        // Most are a little under half a row, as in LibriSpeech, so that rows by chance would often hold one.
        let mut random = Random::new(&[1]);
        let length =
            |_| if random.below(5) > 0 { 1150 + random.below(550) } else { 150 + random.below(1100) } as u64;
        let lengths: Vec<u64> = (0..5000).map(length).chain([3500]).collect();
        let [rows, others] = [2, 3].map(|seed| packing(&lengths).shuffled(&mut Random::new(&[seed])));

        let mut all = rows.concat();
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter(0..lengths.len()));
        let filled = |row: &Vec<usize>| row.iter().map(|&own| lengths[own] + 10).sum::<u64>() - 10;
        assert!(rows.iter().all(|row| filled(row) <= 3000 || *row == [5000]));
        assert!(lengths.iter().sum::<u64>() > 2700 * rows.len() as u64, "{} rows", rows.len());
        assert!(rows.iter().filter(|row| row.len() > 1 && others.contains(row)).count() < 25);
    }

    #[test]
    fn listed_order_is_kept_and_other_limits_end_a_row() {
        assert_eq!(
            packing(&[1000, 1000, 980, 1, 3100, 5]).in_order(),
            [vec![0, 1, 2], vec![3], vec![4], vec![5]]
        );
        let pairs = Packing { admits: &|row| row.len() <= 2, ..packing(&[1; 5]) };
        assert_eq!(pairs.in_order(), [vec![0, 1], vec![2, 3], vec![4]]);
        assert_eq!(Vec::from_iter(pairs.shuffled(&mut Random::new(&[0])).iter().map(Vec::len)), [2, 2, 1]);
    }
}
