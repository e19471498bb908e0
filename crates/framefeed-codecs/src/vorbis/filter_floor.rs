//! The floor of type 0, which the first encoders wrote: the response of a filter, on the Bark scale.

use std::f64::consts::{LN_10, PI};

use super::bits::{LowBits, bits_of};
use super::codebook::{self, Codebook};
use crate::Fault;
use crate::fault::require;

pub(super) struct FilterFloor {
    order: usize,
    rate: f64,
    /// The points at which the response is worked out.
    steps: f64,
    level_bits: u32,
    /// The decibels between the lowest level and the highest.
    range: f64,
    books: Vec<usize>,
}

pub(super) struct Response {
    /// From 0 to 1.
    level: f64,
    /// The cosines of the filter's line spectral pairs.
    cosines: Vec<f64>,
}

impl FilterFloor {
    pub fn read(bits: &mut LowBits, books: &[Codebook]) -> Result<Self, Fault> {
        let (order, rate, steps) = (bits.number(8), bits.number(16) as f64, bits.number(16) as f64);
        let (level_bits, range) = (bits.number(6) as u32, bits.number(8) as f64);
        require(order > 0 && rate > 0.0 && steps > 0.0 && level_bits <= 32, "a floor has no filter")?;
        let books = bits.list(4, |bits| codebook::read_number(bits, books, true))?;
        Ok(Self { order, rate, steps, level_bits, range, books })
    }

    /// `None` if the channel is silent.
    pub fn decode(&self, bits: &mut LowBits, books: &[Codebook]) -> Option<Response> {
        let level = Some(bits.number(self.level_bits)).filter(|&level| level > 0)?;
        let book = &books[*self.books.get(bits.number(bits_of(self.books.len())))?];
        let mut angles = Vec::new();
        while angles.len() < self.order {
            let (last, wanted) = (angles.last().copied().unwrap_or(0.0), self.order - angles.len());
            angles.extend(book.vector(book.entry(bits)?).iter().take(wanted).map(|value| value + last));
        }
        let cosines = angles.into_iter().map(|angle: f32| f64::from(angle).cos()).collect();
        Some(Response { level: level as f64 / ((1u64 << self.level_bits) - 1) as f64, cosines })
    }

    /// Multiplies the first `lines` of a spectrum that has `len` by the response.
    pub fn apply(&self, response: &Response, lines: &mut [f32], len: usize) {
        let bark = |hz: f64| 13.1 * (0.00074 * hz).atan() + 2.24 * (1.85e-8 * hz * hz).atan() + 1e-4 * hz;
        let (per_bark, mut last) = (self.steps / bark(self.rate / 2.0), (-1.0, 0.0));
        for (number, line) in lines.iter_mut().enumerate() {
            let step =
                (bark(self.rate * number as f64 / (2 * len) as f64) * per_bark).floor().min(self.steps - 1.0);
            if step != last.0 {
                last = (step, self.amplitude(response, (PI * step / self.steps).cos()));
            }
            *line *= last.1;
        }
    }

    fn amplitude(&self, response: &Response, cosine: f64) -> f32 {
        let mut products = match self.order % 2 {
            0 => [(1.0 + cosine) / 2.0, (1.0 - cosine) / 2.0],
            _ => [0.25, 1.0 - cosine * cosine],
        };
        for (number, own) in response.cosines.iter().enumerate() {
            products[number % 2] *= 4.0 * (own - cosine).powi(2);
        }
        let decibels = self.range * (response.level / (products[0] + products[1]).sqrt() - 1.0);
        (decibels * LN_10 / 20.0).exp() as f32
    }
}
