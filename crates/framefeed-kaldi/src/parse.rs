//! Finds an object's [`Header`] without reading its values.

use framefeed_core::{Error, ErrorKind, Result, quoted};

use crate::header::{BINARY, Encoding, Header, INTEGER_SIZE, Kind, pairs, posteriors};
use crate::text;

impl Header {
    /// Parses the object at the start of `bytes`, which is `available` bytes from the file's end.
    ///
    /// For a binary matrix or vector `MAX_HEADER` bytes are enough; others need all the rest.
    pub(crate) fn parse(bytes: &[u8], available: u64) -> Result<Self> {
        let header = match bytes.strip_prefix(BINARY) {
            Some(rest) => HeaderCursor { whole: bytes, rest }.header()?,
            None if BINARY.starts_with(bytes) => return Err(cut_short()),
            None => text::header(bytes)?,
        };
        if header.size > available {
            let message = format!(
                "the file is cut short: {header} takes {} bytes, but {available} are left",
                header.size
            );
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        Ok(header)
    }
}

fn cut_short() -> Error {
    Error::new(ErrorKind::Truncated, "the file is cut short: it ends before the object's header does")
}

struct HeaderCursor<'a> {
    whole: &'a [u8],
    rest: &'a [u8],
}

impl HeaderCursor<'_> {
    fn header(mut self) -> Result<Header> {
        if self.rest.first() == Some(&4) {
            return self.integers();
        }
        let (kind, encoding) = self.token()?;
        let (rows, columns) = match (kind, encoding) {
            (Kind::Vector, _) => (1, self.sized_count("length")?),
            (_, Encoding::F32 | Encoding::F64) => {
                (self.sized_count("row count")?, self.sized_count("column count")?)
            }
            _ => {
                self.take::<8>()?;
                (self.count("row count")?, self.count("column count")?)
            }
        };
        let header = Header::new(kind, encoding, rows, columns)?;
        let stored = match encoding {
            Encoding::F64 => 8 * rows * columns,
            Encoding::F32 => 4 * rows * columns,
            Encoding::TwoBytes => 2 * rows * columns,
            // Kaldi writes an empty one with four more bytes than it reads back.
            Encoding::Percentiles if columns == 0 && self.rest.starts_with(&[0; 4]) => 4,
            Encoding::Percentiles => (8 + rows) * columns,
            _ => rows * columns,
        };
        Ok(self.followed_by(header, stored))
    }

    fn integers(mut self) -> Result<Header> {
        let len = self.sized_count("length")?;
        let stored = len * INTEGER_SIZE as u64;
        let header = Header::new(Kind::Integers, Encoding::I32, len, 1)?;
        // Pairs and posteriors start alike, but go on where the next key would stand.
        let goes_on = |after: u64| self.rest.get(after as usize) == Some(&4);
        if goes_on(stored) {
            let twice_as_long = len > 0 && goes_on(2 * stored - INTEGER_SIZE as u64) && !goes_on(2 * stored);
            return Err(if twice_as_long { pairs() } else { posteriors() });
        }
        Ok(self.followed_by(header, stored))
    }

    fn followed_by(&self, header: Header, stored: u64) -> Header {
        let values = (self.whole.len() - self.rest.len()) as u64;
        Header { values, size: values + stored, ..header }
    }

    fn token(&mut self) -> Result<(Kind, Encoding)> {
        const TOKENS: [(&[u8], Kind, Encoding); 7] = [
            (b"FM ", Kind::Matrix, Encoding::F32),
            (b"DM ", Kind::Matrix, Encoding::F64),
            (b"FV ", Kind::Vector, Encoding::F32),
            (b"DV ", Kind::Vector, Encoding::F64),
            (b"CM ", Kind::Matrix, Encoding::Percentiles),
            (b"CM2 ", Kind::Matrix, Encoding::TwoBytes),
            (b"CM3 ", Kind::Matrix, Encoding::OneByte),
        ];
        if let Some(&(token, kind, encoding)) = TOKENS.iter().find(|(token, ..)| self.rest.starts_with(token))
        {
            self.rest = &self.rest[token.len()..];
            return Ok((kind, encoding));
        }
        if TOKENS.iter().any(|(token, ..)| token.starts_with(self.rest)) {
            return Err(cut_short());
        }
        let found = quoted(text::first_word(self.rest));
        let message = format!("found the token {found}, expected FM, DM, FV, DV, CM, CM2, CM3 or integers");
        Err(Error::new(ErrorKind::WrongKind, message))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (&taken, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(taken)
    }

    fn count(&mut self, what: &str) -> Result<u64> {
        let count = i32::from_le_bytes(self.take()?);
        u64::try_from(count)
            .map_err(|_| Error::malformed(format!("the {what} is {count}, expected 0 or more")))
    }

    fn sized_count(&mut self, what: &str) -> Result<u64> {
        match self.take()? {
            [4] => self.count(what),
            [size] => Err(Error::malformed(format!("the {what} is said to take {size} bytes, expected 4"))),
        }
    }
}
