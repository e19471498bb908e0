//! A shorten encoder that writes whichever commands it is told to.

use crate::bit_writer::BitWriter;

pub const DIFF0: i64 = 0;
pub const DIFF1: i64 = 1;
pub const DIFF2: i64 = 2;
pub const DIFF3: i64 = 3;
pub const QLPC: i64 = 7;
pub const ZERO: i64 = 8;
const COEFFICIENTS: [i64; 4] = [40, -13, 3, -1];

pub struct Encoder {
    out: BitWriter,
    version: u8,
    block: usize,
    shift: u32,
    /// For each channel, all its values and the means of its last blocks.
    channels: Vec<(Vec<i64>, Vec<i64>)>,
}

impl Encoder {
    pub fn new(version: u8, kind: i64, channels: usize, means: usize) -> Self {
        let channels = vec![(vec![0; COEFFICIENTS.len()], vec![0; means]); channels];
        let mut encoder = Self { out: BitWriter::default(), version, block: 256, shift: 0, channels };
        b"ajkg".iter().chain(&[version]).for_each(|&byte| encoder.out.put(byte.into(), 8));
        for field in [kind, encoder.channels.len() as i64, 256, COEFFICIENTS.len() as i64, means as i64, 0] {
            encoder.long(field);
        }
        encoder
    }

    fn long(&mut self, value: i64) {
        let len = 64 - value.leading_zeros();
        self.out.rice(len.into(), 2);
        self.out.rice(value, len);
    }

    pub fn verbatim(&mut self, bytes: &[u8]) {
        self.out.rice(9, 2);
        self.out.rice(bytes.len() as i64, 5);
        bytes.iter().for_each(|&byte| self.out.rice(byte.into(), 8));
    }

    /// The next block of the next channel. The `values` lack their `shift` low bits.
    pub fn block(&mut self, command: i64, shift: u32, values: &[i64]) {
        if std::mem::replace(&mut self.block, values.len()) != values.len() {
            self.out.rice(5, 2);
            self.long(values.len() as i64);
        }
        if std::mem::replace(&mut self.shift, shift) != shift {
            self.out.rice(6, 2);
            self.out.rice(shift.into(), 2);
        }
        let is_new = self.version == 2;
        let average = |values: &[i64]| {
            let len = values.len().max(1) as i64;
            (values.iter().sum::<i64>() + if is_new { len / 2 } else { 0 }) / len
        };
        let (scale, (past, means)) = (if is_new { shift } else { 0 }, &mut self.channels[0]);
        let mean = average(means) >> scale;
        self.out.rice(command, 2);
        if command != ZERO {
            self.out.rice(7, 3);
        }
        if command == QLPC {
            self.out.rice(COEFFICIENTS.len() as i64, 2);
            COEFFICIENTS.iter().for_each(|&coefficient| self.out.signed_rice(coefficient, 6));
        }
        for &value in values {
            let [.., c, b, a] = past[..] else { unreachable!() };
            let terms =
                past.iter().rev().zip(COEFFICIENTS).map(|(past, coefficient)| (past - mean) * coefficient);
            let prediction = match command {
                DIFF0 => mean,
                DIFF1 => a,
                DIFF2 => 2 * a - b,
                DIFF3 => 3 * (a - b) + c,
                _ => mean + ((terms.sum::<i64>() + if is_new { 32 } else { 0 }) >> 5),
            };
            if command != ZERO {
                self.out.signed_rice(value - prediction, 8);
            }
            past.push(value);
        }
        means.push(average(values) << scale);
        means.remove(0);
        self.channels.rotate_left(1);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.out.rice(4, 2);
        self.out.bytes
    }
}
