//! Shares out a frame's bits among its bands, exactly as the encoder has. All amounts are in eighths of a bit.

use super::header::Header;
use super::tables::{CAPS, CHOICE_BITS, EDGES, LOG_WIDTHS, QUALITIES};
use super::{BANDS, Coverage};
use crate::opus::range::RangeDecoder;

pub(super) const MOST_FINE_BITS: i32 = 8;
pub(super) const BIT: i32 = 8;

type Amounts = [i32; BANDS];

#[derive(Default)]
pub(super) struct Allocation {
    /// What each band's shape is meant to take.
    pub shape_bits: Amounts,
    /// The whole bits of each level after the point.
    pub fine_bits: Amounts,
    /// Whether a level has been rounded up, so that others get spare bits first.
    pub can_wait: [bool; BANDS],
    /// From this band on, the shapes get no bits.
    pub coded_end: usize,
    /// From this band on, both channels have the same shape.
    pub intensity_start: usize,
    /// Whether the bands below that code left and right, not middle and side.
    pub is_dual: bool,
    /// What no band could use.
    pub balance: i32,
    /// Whether a bit is kept for the flag that fills the gaps of a transient.
    pub may_fill_gaps: bool,
}

/// The limits on each band's share.
struct Bounds {
    coverage: Coverage,
    doublings: usize,
    caps: Amounts,
    /// A band that would get less than this gets only a bit for each level.
    thresholds: Amounts,
    boosts: Amounts,
}

#[inline(always)]
fn width(band: usize) -> i32 {
    (EDGES[band + 1] - EDGES[band]) as i32
}

/// Takes an `amount` out of a `total` that has it, and returns what it has taken.
fn reserve(total: &mut i32, amount: i32) -> i32 {
    let taken = if *total >= amount { amount } else { 0 };
    *total -= taken;
    taken
}

impl Allocation {
    #[inline(always)]
    pub fn read(range: &mut RangeDecoder, header: &Header) -> Self {
        let (Coverage { start, end, channels }, doublings) = (header.coverage, header.doublings);
        let (bounds, tilt) = Bounds::read(range, header);
        let mut total = 8 * BIT * range.bytes.len() as i32 - range.used_eighths() - 1;
        let may_fill_gaps = header.is_transient && doublings >= 2 && total >= (doublings as i32 + 2) * BIT;
        total = (total - BIT * i32::from(may_fill_gaps)).max(0);
        let for_skipping = reserve(&mut total, BIT);
        let mut for_intensity =
            if channels == 2 { reserve(&mut total, CHOICE_BITS[end - start].into()) } else { 0 };
        let for_dual = if for_intensity > 0 { reserve(&mut total, BIT) } else { 0 };

        let mut bits = bounds.most_within(total, tilt);
        let (mut spent, least) = (bits.iter().sum::<i32>(), BIT * channels as i32);
        // The encoder may give up the highest bands one by one, but none that it has boosted.
        let last_kept = (start..end).rfind(|&band| bounds.boosts[band] > 0).unwrap_or(start);
        let mut last = end - 1;
        while last > last_kept {
            let mut own = bits[last] + spare_share(total - spent, start..last + 1, last);
            if own >= bounds.thresholds[last].max(least + BIT) {
                if range.flag(1) {
                    break;
                }
                (spent, own) = (spent + BIT, own - BIT);
            }
            spent -= bits[last] + for_intensity;
            for_intensity = if for_intensity > 0 { CHOICE_BITS[last - start].into() } else { 0 };
            bits[last] = if own >= least { least } else { 0 };
            (spent, last) = (spent + bits[last] + for_intensity, last - 1);
        }
        total += if last == last_kept { for_skipping } else { 0 };

        let mut own = Self { coded_end: last + 1, may_fill_gaps, ..Self::default() };
        if for_intensity > 0 {
            own.intensity_start = start + range.below((last + 2 - start) as u32) as usize;
        }
        match own.intensity_start > start {
            true => own.is_dual = for_dual > 0 && range.flag(1),
            false => total += for_dual,
        }
        for (band, &bits) in (start..end).zip(&bits[start..]) {
            match band <= last {
                true => own.divide(&bounds, band, bits + spare_share(total - spent, start..last + 1, band)),
                false => (own.fine_bits[band], own.can_wait[band]) = (bits / least, bits < least),
            }
        }
        own
    }

    /// Divides a band's bits between its levels and its shape. What it cannot use goes to the next.
    fn divide(&mut self, bounds: &Bounds, band: usize, bits: i32) {
        let (channels, lines) = (bounds.coverage.channels as i32, width(band) << bounds.doublings);
        let (offered, least) = (bits + self.balance, BIT * channels);
        let usable = offered.min(if lines > 1 { bounds.caps[band] } else { least });
        let (mut fine, mut can_wait) = (0, true);
        if lines > 1 {
            let has_angle = channels == 2 && lines > 2 && !self.is_dual && band < self.intensity_start;
            let freedom = channels * lines + i32::from(has_angle);
            let log_term = freedom * (LOG_WIDTHS[band] + BIT * bounds.doublings as i32);
            let mut biased =
                usable + (log_term >> 1) - 21 * freedom + if lines == 2 { 2 * freedom } else { 0 };
            if biased < 3 * BIT * freedom {
                biased += log_term >> if biased < 2 * BIT * freedom { 2 } else { 3 };
            }
            fine = ((biased + 4 * freedom).max(0) / (BIT * freedom)).min(usable / least).min(MOST_FINE_BITS);
            can_wait = fine * BIT * freedom >= biased;
        }
        self.shape_bits[band] = usable - fine * least;
        let excess = offered - usable;
        let more = (excess / least).min(MOST_FINE_BITS - fine);
        self.can_wait[band] = if excess > 0 { more * least >= excess - self.balance } else { can_wait };
        (self.fine_bits[band], self.balance) = (fine + more, excess - more * least);
    }
}

/// What a `band` gets if `spare` bits are dealt out line by line among some `bands`.
fn spare_share(spare: i32, bands: std::ops::Range<usize>, band: usize) -> i32 {
    let (all, below) =
        ((EDGES[bands.end] - EDGES[bands.start]) as i32, (EDGES[band] - EDGES[bands.start]) as i32);
    spare / all * width(band) + (spare % all - below).clamp(0, width(band))
}

impl Bounds {
    /// Reads the bands' boosts, and also gives how much the low bands are favoured.
    #[inline(always)]
    fn read(range: &mut RangeDecoder, header: &Header) -> (Self, i32) {
        let (coverage, doublings) = (header.coverage, header.doublings);
        let (channels, caps) = (coverage.channels as i32, &CAPS[2 * doublings + coverage.channels - 1]);
        let mut own = Self {
            coverage,
            doublings,
            caps: std::array::from_fn(|band| {
                ((i32::from(caps[band]) + 64) * channels * (width(band) << doublings)) >> 2
            }),
            thresholds: std::array::from_fn(|band| {
                (BIT * channels).max((3 * (width(band) << doublings)) >> 1)
            }),
            boosts: [0; BANDS],
        };
        let (mut total, mut first_cost) = (8 * BIT * range.bytes.len() as i32, 6);
        for band in coverage.bands() {
            let (lines, boost, mut cost) =
                (channels * (width(band) << doublings), &mut own.boosts[band], first_cost);
            let step = (BIT * lines).min(lines.max(6 * BIT));
            while range.used_eighths() + BIT * cost < total
                && *boost < own.caps[band]
                && range.flag(cost as u32)
            {
                (*boost, total, cost) = (*boost + step, total - step, 1);
            }
            first_cost = (first_cost - i32::from(*boost > 0)).max(2);
        }
        const TILT_ODDS: [u8; 11] = [126, 124, 119, 109, 87, 41, 19, 9, 4, 2, 0];
        let tilt =
            if range.used_eighths() + 6 * BIT <= total { range.symbol_of(&TILT_ODDS, 7) as i32 } else { 5 };
        (own, tilt - 5 - doublings as i32)
    }

    /// The shares at the highest quality that a `total` pays for, which lies between two of the table's.
    #[inline(always)]
    fn most_within(&self, total: i32, tilt: i32) -> Amounts {
        let (Coverage { end, channels, .. }, doublings) = (self.coverage, self.doublings);
        let lines: Amounts = std::array::from_fn(|band| channels as i32 * (width(band) << doublings));
        let tilts: Amounts = std::array::from_fn(|band| {
            let is_single = lines[band] == channels as i32;
            ((lines[band] * tilt * (end as i32 - band as i32 - 1)) >> 3)
                - if is_single { BIT * lines[band] } else { 0 }
        });
        let at_quality = |quality: usize| -> Amounts {
            let row = QUALITIES.get(quality);
            std::array::from_fn(|band| {
                let plain = row.map_or(self.caps[band], |row| (lines[band] * i32::from(row[band])) >> 2);
                let tilted = if plain > 0 { (plain + tilts[band]).max(0) } else { 0 };
                tilted + if quality > 0 { self.boosts[band] } else { 0 }
            })
        };
        let fits = |wanted: Amounts| self.granted(wanted).iter().sum::<i32>() <= total;
        let (mut low, mut high) = (1, QUALITIES.len() - 1);
        while low <= high {
            let middle = (low + high) / 2;
            if fits(at_quality(middle)) { low = middle + 1 } else { high = middle - 1 }
        }
        let (below, above) = (at_quality(low - 1), at_quality(low));
        let between = |part: i32| {
            std::array::from_fn(|band| below[band] + ((part * (above[band] - below[band]).max(0)) >> 6))
        };
        let part = (0..6)
            .rev()
            .fold(0, |part, bit| if fits(between(part | 1 << bit)) { part | 1 << bit } else { part });
        self.granted(between(part))
    }

    /// Above the highest band that reaches its threshold, only the levels get bits.
    #[inline(always)]
    fn granted(&self, wanted: Amounts) -> Amounts {
        let Coverage { start, end, channels } = self.coverage;
        let full_end =
            (start..end).rfind(|&band| wanted[band] >= self.thresholds[band]).map_or(0, |last| last + 1);
        let least = BIT * channels as i32;
        std::array::from_fn(|band| {
            let own = if band < full_end {
                wanted[band].min(self.caps[band])
            } else {
                least * i32::from(wanted[band] >= least)
            };
            own * i32::from((start..end).contains(&band))
        })
    }
}
