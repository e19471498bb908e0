use std::str::FromStr;

use framefeed_core::{ByteOrder, Bytes, DenseSamples, Error, ErrorKind, Result};
use framefeed_io::files::StampedFile;

use crate::header::INTEGER_SIZE;
use crate::input::ArchiveBytes;
use crate::part::ObjectPart;
use crate::percentiles::PercentileMatrix;
use crate::row_major::RowMajor;
use crate::{Encoding, Header, Kind, text};

/// A matrix, a vector or a list of integers. Its values are decoded only when asked for.
#[derive(Clone)]
pub struct Object {
    pub(crate) header: Header,
    /// Exactly `header.size` bytes.
    pub(crate) bytes: Bytes,
}

impl Object {
    /// Opens a file that holds one object and no key, such as global CMVN statistics.
    pub fn open(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        let open = || Self::parse(ArchiveBytes::open_stamped(&file)?.whole()?.clone());
        open().map_err(|error| error.in_file(file.path()))
    }

    /// The object at the start of `bytes`.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self> {
        let mut bytes = bytes.into();
        if bytes.starts_with(framefeed_io::files::BOM) {
            bytes = bytes.slice(framefeed_io::files::BOM.len()..);
        }
        let header = Header::parse(&bytes, bytes.len() as u64)?;
        Ok(Self { header, bytes: bytes.slice(..header.size as usize) })
    }

    /// Its form and size.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The rows of a matrix, or a vector as one row. Text is rounded to `f32`.
    pub fn samples(&self) -> Result<DenseSamples> {
        self.part(&ObjectPart::all(&self.header), false)
    }

    /// As [`samples`](Self::samples), but text is rounded to `f64`.
    pub fn samples_f64(&self) -> Result<DenseSamples> {
        self.part(&ObjectPart::all(&self.header), true)
    }

    /// The values of a list of integers. In text they may stand in brackets, as kaldiio writes them.
    pub fn integers(&self) -> Result<Vec<i32>> {
        match (self.header.kind, self.header.encoding) {
            (Kind::Integers | Kind::Vector, Encoding::Text) => text::integer_values(self.text()),
            (Kind::Integers, _) => {
                let stored = self.bytes[self.header.values as usize..].as_chunks::<INTEGER_SIZE>().0;
                if let Some(frame) = stored.iter().position(|integer| integer[0] != 4) {
                    let size = stored[frame][0];
                    return Err(Error::malformed(format!(
                        "the integer of frame {frame} is said to take {size} bytes, expected 4"
                    )));
                }
                Ok(stored.iter().map(|&[_, bytes @ ..]| i32::from_le_bytes(bytes)).collect())
            }
            _ => Err(self.header.wrong_kind("integers")),
        }
    }

    /// `part` must lie within the header's shape.
    pub(crate) fn part(&self, part: &ObjectPart, text_as_f64: bool) -> Result<DenseSamples> {
        let Header { kind, encoding, columns, .. } = self.header;
        if kind == Kind::Integers {
            return Err(self.header.wrong_kind("a matrix or a vector"));
        }
        if self.header.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "the object has no values"));
        }
        let (width, len, dim) = (columns as usize, part.rows.len(), part.columns.len());
        let values = self.bytes.slice(self.header.values as usize..);
        let rows =
            |size: usize| values.slice(part.rows().start * width * size..part.rows().end * width * size);
        match encoding {
            Encoding::F32 if dim == width => DenseSamples::from_f32_bytes(rows(4), ByteOrder::Little, dim),
            Encoding::F64 if dim == width => DenseSamples::from_f64_bytes(rows(8), ByteOrder::Little, dim),
            Encoding::F32 => RowMajor::samples(rows(4), width, part, f32::from_le_bytes),
            Encoding::F64 => {
                let kept = part.of(values.as_chunks::<8>().0, width).into_flattened();
                DenseSamples::from_f64_bytes(kept.into(), ByteOrder::Little, dim)
            }
            Encoding::TwoBytes => {
                let (min, step) = self.even_steps(u16::MAX.into())?;
                let expand = move |stored| min + f32::from(u16::from_le_bytes(stored)) * step;
                RowMajor::samples(rows(2), width, part, expand)
            }
            Encoding::OneByte => {
                let (min, step) = self.even_steps(u8::MAX.into())?;
                RowMajor::samples(rows(1), width, part, move |[stored]| min + f32::from(stored) * step)
            }
            Encoding::Percentiles => {
                let matrix = PercentileMatrix::new(&self.header, self.min_and_range()?, &values, part);
                DenseSamples::from_decoder(matrix, len, dim)
            }
            _ if text_as_f64 => DenseSamples::from_f64(self.text_part::<f64>(part)?, dim),
            _ => DenseSamples::from_f32(self.text_part::<f32>(part)?, dim),
        }
    }

    fn text(&self) -> &[u8] {
        text::body(&self.header, &self.bytes)
    }

    fn text_part<T: FromStr + Copy>(&self, part: &ObjectPart) -> Result<Vec<T>> {
        let (rows, width) = (self.header.rows as usize, self.header.columns as usize);
        let values = text::floats(self.text(), width)?;
        if values.len() != rows * width {
            return Err(Error::new(ErrorKind::Truncated, "the file has changed since it was opened"));
        }
        Ok(if values.len() == part.rows.len() * part.columns.len() {
            values
        } else {
            part.of(&values, width)
        })
    }

    fn min_and_range(&self) -> Result<(f32, f32)> {
        let numbers = self.bytes[self.header.values as usize - 16..].as_chunks().0;
        let (min, range) = (f32::from_le_bytes(numbers[0]), f32::from_le_bytes(numbers[1]));
        if !(min + range).is_finite() {
            let message =
                format!("the matrix has a minimum of {min} and a range of {range}, expected finite ones");
            return Err(Error::new(ErrorKind::NotFinite, message));
        }
        Ok((min, range))
    }

    /// The step goes through `f64`, as in Kaldi: a division would change the last bits.
    fn even_steps(&self, steps: f64) -> Result<(f32, f32)> {
        self.min_and_range().map(|(min, range)| (min, (f64::from(range) * (1.0 / steps)) as f32))
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Object({})", self.header)
    }
}
