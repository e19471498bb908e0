use std::borrow::BorrowMut;
use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::{Bytes, Error, ErrorKind, Place, Result, limits, quoted};
use framefeed_io::files;
use framefeed_io::files::StampedFile;

use crate::header::BINARY;
use crate::input::ArchiveBytes;
use crate::{Encoding, Header, Kind, Object, text};

/// The keys and objects of one archive, in order. It may be binary, text or both, and gzipped.
///
/// Iteration ends at an object whose size cannot be told, since nothing marks where the next starts.
pub struct Archive {
    walk: Walk<ArchiveBytes>,
    path: PathBuf,
}

impl Archive {
    /// Opens an archive. A file that is something else is refused here.
    pub fn open(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        let path = file.path().to_owned();
        let walk =
            ArchiveBytes::open_stamped(&file).and_then(Walk::new).map_err(|error| error.in_file(&path))?;
        Ok(Self { walk, path })
    }

    /// Reads an archive that is in memory and not gzipped.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self> {
        Ok(Self { walk: Walk::new(ArchiveBytes::from(bytes.into()))?, path: PathBuf::new() })
    }
}

impl Iterator for Archive {
    type Item = Result<(Vec<u8>, Object)>;

    fn next(&mut self) -> Option<Self::Item> {
        let Record { key, offset, header } = self.walk.next()?;
        let object = header.and_then(|header| {
            let bytes = self.walk.input.whole()?.slice(offset as usize..(offset + header.size) as usize);
            Ok(Object { header, bytes })
        });
        Some(match (key, object.map_err(|error| error.at_offset(&self.path, offset))) {
            (Some(key), Err(error)) => Err(error.for_key(&key)),
            (key, object) => object.map(|object| (key.unwrap_or_default(), object)),
        })
    }
}

/// An entry of an archive, without its values.
pub(crate) struct Record {
    /// `None` if the key itself cannot be read.
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) offset: u64,
    pub(crate) header: Result<Header>,
}

/// Steps from each header of an archive to the next.
pub(crate) struct Walk<I> {
    pub(crate) input: I,
    offset: u64,
    /// Whether the last entry was a line of integers, so that the next starts on the next line.
    by_lines: bool,
}

impl<I: BorrowMut<ArchiveBytes>> Walk<I> {
    pub(crate) fn new(input: I) -> Result<Self> {
        let mut walk = Self { input, offset: 0, by_lines: false };
        walk.check_start()?;
        (walk.offset, walk.by_lines) = (0, false);
        Ok(walk)
    }

    fn check_start(&mut self) -> Result<()> {
        let wrong_kind = |found: &str| {
            Error::new(ErrorKind::WrongKind, format!("expected a Kaldi archive, but this is {found}"))
        };
        let start = self.input.borrow_mut().peek(0)?;
        if is_single_object(start) {
            let found =
                self.input.borrow_mut().header(0).map_or("an object".into(), |header| header.to_string());
            return Err(wrong_kind(&format!("a single object with no key: {found}"))
                .note("list it in a script, as `key file`"));
        }
        let known = files::recognize(start).filter(|name| !name.contains("Kaldi"));
        match self.next() {
            // A key may happen to start as another format's files do.
            Some(Record { header: Ok(header), .. }) if !header.is_empty() || known.is_none() => Ok(()),
            _ if let Some(found) = known => Err(wrong_kind(found)),
            Some(Record { key: None, header: Err(error), .. }) if error.kind() != ErrorKind::Truncated => {
                Err(wrong_kind("other data, such as HTK features").note(error.message()))
            }
            Some(Record { header: Err(error), offset, .. }) if error.kind() == ErrorKind::Malformed => {
                let start = self.input.borrow_mut().peek(offset)?.trim_ascii_start();
                if start.starts_with(BINARY) || start.starts_with(b"[") {
                    return Ok(());
                }
                Err(wrong_kind(&format!("text with {} after its first key", quoted(text::first_word(start))))
                    .note("if it is a script, name it .scp or put `scp:` before its path")
                    .note("a transcript is format = \"text\", with a `tokenizer`")
                    .at_place(Place::Offset(offset)))
            }
            _ => Ok(()),
        }
    }

    /// The next key, after which `offset` is that of its object. `None` at the file's end.
    fn key(&mut self) -> Result<Option<Vec<u8>>> {
        let mut bytes = self.input.borrow_mut().peek(self.offset)?;
        if key_span(bytes).end == bytes.len() {
            bytes = self.input.borrow_mut().rest(self.offset)?;
        }
        let span = key_span(bytes);
        let key = &bytes[span.clone()];
        limits::check("the key's length", key.len() as u64, limits::MAX_LINE as u64)?;
        let separator = match bytes.get(span.end) {
            None if key.is_empty() => return Ok(None),
            None => {
                let message = format!("the file is cut short: it ends in the key {}", quoted(key));
                return Err(Error::new(ErrorKind::Truncated, message));
            }
            Some(b' ' | b'\t') if !key.is_empty() => 1,
            Some(b'\n' | b'\r') if !key.is_empty() => 0,
            Some(_) => {
                let found = quoted(&bytes[span.start..bytes.len().min(span.start + 16)]);
                return Err(Error::malformed(format!("found {found}, expected a key and a space")));
            }
        };
        self.offset += (span.end + separator) as u64;
        Ok(Some(key.to_owned()))
    }

    /// Moves past an entry that cannot be read: to the next line if that is safe, or else to the end.
    fn give_up(&mut self, error: Error) -> Error {
        let left = self.input.borrow().size - self.offset;
        if self.by_lines
            && let Ok(rest) = self.input.borrow_mut().rest(self.offset)
        {
            self.offset += text::line_end(rest) as u64;
            return error;
        }
        self.offset = self.input.borrow().size;
        match error.kind() {
            ErrorKind::Truncated => error,
            _ => error.note(format_args!("the {left} bytes from here on cannot be read")),
        }
    }
}

impl<I: BorrowMut<ArchiveBytes>> Iterator for Walk<I> {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let key = self.key().transpose()?;
        let offset = self.offset;
        self.by_lines &= key.is_ok();
        let header = key.as_ref().map_err(Error::clone).and_then(|_| self.input.borrow_mut().header(offset));
        if let Ok(header) = &header {
            self.offset += header.size;
            self.by_lines = (header.kind, header.encoding) == (Kind::Integers, Encoding::Text);
        }
        Some(Record { key: key.ok(), offset, header: header.map_err(|error| self.give_up(error)) })
    }
}

pub(crate) fn is_single_object(start: &[u8]) -> bool {
    start.starts_with(BINARY) || text::first_word(start.strip_prefix(files::BOM).unwrap_or(start)) == b"["
}

/// Where the key stands, after any white space and byte order mark.
fn key_span(bytes: &[u8]) -> Range<usize> {
    let rest = bytes.trim_ascii_start();
    let rest = rest.strip_prefix(files::BOM).unwrap_or(rest).trim_ascii_start();
    let start = bytes.len() - rest.len();
    start..start + rest.iter().take(limits::MAX_LINE + 1).take_while(|&&byte| is_key_byte(byte)).count()
}

pub(crate) fn is_key_byte(byte: u8) -> bool {
    byte > b' ' && byte != 0x7F
}
