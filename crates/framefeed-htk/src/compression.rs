//! `_C`: each column is scaled and shifted into 16-bit integers.

use std::ops::Range;

use framefeed_core::{ByteOrder, Bytes, Decoder, Error, ErrorKind, Result, simd};

const LARGEST: f32 = 32767.0;

/// For each column, `stored = value * scale - offset`.
pub(crate) struct Scaling {
    pub(crate) scales: Vec<f32>,
    pub(crate) offsets: Vec<f32>,
}

impl Scaling {
    /// Reads the tables at the start of a compressed file.
    pub(crate) fn parse(tables: &[u8], order: ByteOrder) -> Result<Self> {
        let mut scales = vec![0.0; tables.len() / 4];
        simd::load_f32(tables, order, &mut scales);
        let offsets = scales.split_off(scales.len() / 2);
        let usable =
            |column: &usize| scales[*column] != 0.0 && (scales[*column] + offsets[*column]).is_finite();
        if let Some(column) = (0..scales.len()).find(|column| !usable(column)) {
            let (scale, offset) = (scales[column], offsets[column]);
            let message =
                format!("column {column} is compressed with a scale of {scale} and an offset of {offset}");
            return Err(Error::new(
                ErrorKind::NotFinite,
                message + ", expected finite numbers and no scale of 0",
            ));
        }
        Ok(Self { scales, offsets })
    }

    /// The fixed scaling of `IREFC` files.
    pub(crate) fn reflection(dim: usize) -> Self {
        Self { scales: vec![LARGEST; dim], offsets: vec![0.0; dim] }
    }

    /// The scaling that spreads each column of `values` over the whole range.
    pub(crate) fn fit(values: &[f32], dim: usize) -> Result<Self> {
        if let Some(at) = values.iter().position(|value| !value.is_finite()) {
            let message = format!("frame {} holds {}, which cannot be compressed", at / dim, values[at]);
            return Err(Error::new(ErrorKind::NotFinite, message));
        }
        let column = |column: usize| {
            let values = || values.iter().skip(column).step_by(dim).map(|&value| f64::from(value));
            let (min, max) =
                (values().reduce(f64::min).unwrap_or(0.0), values().reduce(f64::max).unwrap_or(0.0));
            let scale = (2.0 * f64::from(LARGEST) / (max - min)) as f32;
            let offset = ((max + min) * f64::from(LARGEST) / (max - min)) as f32;
            if scale.is_finite() { (scale, offset) } else { (1.0, max as f32) }
        };
        let (scales, offsets) = (0..dim).map(column).unzip();
        Ok(Self { scales, offsets })
    }

    pub(crate) fn compress(&self, values: &[f32]) -> impl Iterator<Item = i16> {
        let columns = self.scales.iter().zip(&self.offsets).cycle();
        values.iter().zip(columns).map(|(value, (scale, offset))| (value * scale - offset).round() as i16)
    }
}

/// Frames of 16-bit integers.
pub(crate) struct ScaledFrames {
    pub(crate) scaling: Scaling,
    pub(crate) bytes: Bytes,
    pub(crate) order: ByteOrder,
}

impl Decoder for ScaledFrames {
    fn decode(&self, rows: Range<usize>, out: &mut [f32]) {
        let Scaling { scales, offsets } = &self.scaling;
        let frames = self.bytes(rows).as_chunks().0.chunks_exact(scales.len());
        simd::vectorized(
            #[inline(always)]
            || {
                for (out, frame) in out.chunks_exact_mut(scales.len()).zip(frames) {
                    for ((out, &stored), (scale, offset)) in
                        out.iter_mut().zip(frame).zip(scales.iter().zip(offsets))
                    {
                        // A division in f32, as in HTK: a reciprocal or f64 would change the last bits.
                        *out = (f32::from(i16::from_ne_bytes(self.order.to_native(stored))) + offset) / scale;
                    }
                }
            },
        );
    }

    fn bytes(&self, rows: Range<usize>) -> &[u8] {
        let frame_size = self.scaling.scales.len() * 2;
        &self.bytes[rows.start * frame_size..rows.end * frame_size]
    }
}
