//! A FLAC encoder that chooses at random among all that the format allows.

use crate::bit_writer::{BitWriter, crc};
use crate::checks::Random;

pub struct Flac {
    pub bytes: Vec<u8>,
    /// Interleaved.
    pub samples: Vec<f32>,
}

/// With `variable`, each of the `frames` has its own size, up to `block`.
pub fn encode(seed: u64, bits: u32, channels: usize, frames: usize, block: usize, variable: bool) -> Flac {
    let (mut random, mut body, mut samples) = (Random(seed), Vec::new(), Vec::new());
    for index in 0..frames {
        let len = if variable { 32 + random.below(block - 31) } else { block };
        let planes: Vec<Vec<i64>> = (0..channels).map(|_| signal(&mut random, bits, len)).collect();
        let number = if variable { samples.len() / channels } else { index };
        body.push(frame(&mut random, &planes, bits, number, variable));
        let values = (0..len * channels).map(|at| planes[at % channels][at / channels]);
        samples.extend(values.map(|value| value as f32 / (1 << (bits - 1)) as f32));
    }
    let mut header = BitWriter::default();
    let least = if variable { 32 } else { block };
    let largest = body.iter().map(Vec::len).max().unwrap();
    let sizes = [(0x8000_0022, 32), (least, 16), (block, 16), (largest, 48), (16000, 20), (channels - 1, 3)];
    for (value, len) in sizes.into_iter().chain([(bits as usize - 1, 5), (samples.len() / channels, 36)]) {
        header.put(value as i64, len);
    }
    Flac { bytes: [b"fLaC".to_vec(), header.bytes, vec![0; 16], body.concat()].concat(), samples }
}

/// Constant, faint or as loud as can be, and at times with wasted bits.
fn signal(random: &mut Random, bits: u32, len: usize) -> Vec<i64> {
    let wasted = random.below(3) as u32 * random.below(2) as u32;
    let loudness = [0, 2, bits / 2, bits - wasted, bits - wasted][random.below(5)];
    let level = if loudness == 0 { random.signed(bits - wasted) } else { 0 };
    (0..len).map(|_| i64::from(level + random.signed(loudness)) << wasted).collect()
}

fn frame(random: &mut Random, planes: &[Vec<i64>], bits: u32, number: usize, variable: bool) -> Vec<u8> {
    let layout = if planes.len() == 2 { [1, 8, 9, 10][random.below(4)] } else { planes.len() as u8 - 1 };
    let mut header = vec![0xFF, 0xF8 | u8::from(variable), 0x70, layout << 4];
    header.extend(char::from_u32(number as u32).unwrap().to_string().bytes());
    header.extend((planes[0].len() as u16 - 1).to_be_bytes());
    header.push(crc(&header, 0x07, 8) as u8);

    let combined =
        |f: fn(i64, i64) -> i64| planes[0].iter().zip(&planes[1]).map(|(&l, &r)| f(l, r)).collect();
    let side = || (combined(|left, right| left - right), bits + 1);
    let subframes: Vec<(Vec<i64>, u32)> = match layout {
        8 => vec![(planes[0].clone(), bits), side()],
        9 => vec![side(), (planes[1].clone(), bits)],
        10 => vec![(combined(|left, right| (left + right) >> 1), bits), side()],
        _ => planes.iter().map(|plane| (plane.clone(), bits)).collect(),
    };
    let mut out = BitWriter::default();
    subframes.iter().for_each(|(values, bits)| subframe(random, &mut out, values, *bits));
    let frame = [header, out.bytes].concat();
    [frame.clone(), (crc(&frame, 0x8005, 16) as u16).to_be_bytes().to_vec()].concat()
}

fn subframe(random: &mut Random, out: &mut BitWriter, values: &[i64], bits: u32) {
    let wasted = values.iter().map(|value| value.trailing_zeros()).min().unwrap().min(2);
    let (values, bits): (Vec<i64>, _) = (values.iter().map(|value| value >> wasted).collect(), bits - wasted);
    let is_constant = values.iter().all(|&value| value == values[0]);
    let kind = match random.below(6) {
        _ if is_constant && random.below(2) == 0 => 0,
        0 => 1,
        1 => 8 + random.below(5),
        choice => 32 + random.below([8, 8, 12, 32][choice - 2]),
    };
    out.put(kind as i64, 7);
    out.put((wasted > 0).into(), 1);
    out.put(1, wasted);
    let plain = match kind {
        0 => 1,
        1 => values.len(),
        8..=12 => kind - 8,
        _ => kind - 31,
    };
    values[..plain].iter().for_each(|&value| out.put(value, bits));
    let (coefficients, shift) = match kind {
        0 | 1 => return,
        8..=12 => ([&[][..], &[1], &[2, -1], &[3, -3, 1], &[4, -6, 4, -1]][plain].to_vec(), 0),
        _ => {
            let shift = random.below(16) as u32;
            let precision = (shift + 1).min(15);
            let coefficients: Vec<i64> = (0..plain).map(|_| random.signed(precision).into()).collect();
            out.put((precision - 1).into(), 4);
            out.put(shift.into(), 5);
            coefficients.iter().for_each(|&coefficient| out.put(coefficient, precision));
            (coefficients, shift)
        }
    };
    let prediction =
        |at: usize| values[..at].iter().rev().zip(&coefficients).map(|(a, b)| a * b).sum::<i64>();
    let residuals: Vec<i64> = (0..values.len()).map(|at| values[at] - (prediction(at) >> shift)).collect();
    write_residuals(random, out, &residuals, plain);
}

fn write_residuals(random: &mut Random, out: &mut BitWriter, residuals: &[i64], warm_up: usize) {
    let order = (random.below(3) as u32).min(residuals.len().trailing_zeros());
    let order = if residuals.len() >> order < warm_up { 0 } else { order };
    let width =
        |values: &[i64]| values.iter().map(|value| 64 - (2 * value.abs()).leading_zeros()).max().unwrap_or(0);
    let parameter_bits = if width(residuals) > 14 { 5 } else { 4 + random.below(2) as u32 };
    out.put((parameter_bits - 4).into(), 2);
    out.put(order.into(), 4);
    for (index, partition) in residuals.chunks(residuals.len() >> order).enumerate() {
        let partition = &partition[if index == 0 { warm_up } else { 0 }..];
        if random.below(8) == 0 {
            out.put(-1, parameter_bits);
            out.put(width(partition).into(), 5);
            partition.iter().for_each(|&value| out.put(value, width(partition)));
        } else {
            // At times far too small, which makes long runs of zeros.
            let parameter = width(partition).saturating_sub([1, 2, 2, 3, 3, 7][random.below(6)]);
            out.put(parameter.into(), parameter_bits);
            partition.iter().for_each(|&value| out.signed_rice(value, parameter));
        }
    }
}
