//! Where entries begin and end. The public parser and the deserializer both go by this.

use bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Place, Result, quoted};
use framefeed_io::files::{BOM, Line, Lines};

use crate::doubts::{Doubt, Doubts};
use crate::line::{self, Head};

const HEADER: &[u8] = b"#!MLF!#";

/// A line of an entry's body.
pub(crate) enum BodyLine<'a> {
    Label(Line<'a>),
    /// `///`.
    Alternative,
}

/// Goes through a text entry by entry.
pub(crate) struct Structure<'a> {
    pub(crate) lines: Lines<'a>,
    /// Whether the text is a single label file, whose lines are all labels.
    headless: bool,
    /// Whether the MLF's first pattern is a bare word, so that others may be.
    has_bare_keys: bool,
    /// What has been noted since the reader last took them.
    pub(crate) doubts: Doubts,
}

impl<'a> Structure<'a> {
    pub(crate) fn new(text: &'a [u8], headless: bool) -> Self {
        Self { lines: Lines::new(text), headless, has_bare_keys: false, doubts: Doubts::default() }
    }

    /// Reads a part of an MLF that starts between two entries.
    pub(crate) fn in_mlf(text: &'a [u8], part: std::ops::Range<usize>) -> Self {
        let has_bare_keys =
            Lines::new(text).find(|line| line.text != HEADER).is_some_and(|line| is_bare_word(line.text));
        Self { has_bare_keys, ..Self::new(&text[part], false) }
    }

    fn next_is(&self, test: impl FnOnce(&[u8]) -> bool) -> bool {
        self.lines.clone().next().is_some_and(|line| test(line.text))
    }

    /// The next line, without a header that concatenation has left at its end, and whether it had one.
    fn line(&mut self) -> Result<Option<(Line<'a>, bool)>> {
        let Some(mut line) = self.lines.next() else { return Ok(None) };
        line.check().map_err(|error| at_line(error, line.number))?;
        let before_header = line.text.strip_suffix(HEADER);
        if let Some(text) = before_header {
            line.text = text.strip_suffix(BOM).unwrap_or(text).trim_ascii();
        }
        Ok(Some((line, before_header.is_some())))
    }

    /// The next entry's head and its line number. An error means that the file cannot be used.
    pub(crate) fn head(&mut self) -> Result<Option<(Head<'a>, u64)>> {
        while let Some((line, _)) = self.line()? {
            match line.text {
                b"" => continue,
                b"." => {
                    self.doubts.note(Doubt::SecondDot, line.number);
                    continue;
                }
                text if !is_bare_word(text) => {}
                _ if !self.has_bare_keys => self.doubts.note(Doubt::WordAfterDot, line.number),
                _ if self.next_is(|next| next == b".") => {
                    self.doubts.note(Doubt::WordBetweenDots, line.number)
                }
                _ => {}
            }
            let head = line::head(line.text).ok_or_else(|| {
                let found = quoted(line.text);
                at_line(
                    Error::malformed(format!("found {found}, expected a pattern such as \"*/name.lab\"")),
                    line.number,
                )
            })?;
            return Ok(Some((head, line.number)));
        }
        Ok(None)
    }

    /// The next line of the entry, or `None` at its end: a dot, a header, the next entry's pattern
    /// or the end of the text. An error means that the file cannot be used.
    pub(crate) fn body_line(&mut self) -> Result<Option<BodyLine<'a>>> {
        let before = self.lines.clone();
        let Some((line, has_header)) = self.line()? else {
            if !self.headless {
                self.doubts.note(Doubt::NoLastDot, before.passed());
            } else if before.passed() == 0 && before.rest().is_empty() {
                self.doubts.note(Doubt::EmptyFile, 1);
            }
            return Ok(None);
        };
        Ok(match line.text {
            b"#" if self.next_is(|next| line::fields(next).is_ok_and(|next| next.end.is_some())) => {
                if self.headless {
                    return Err(at_line(esps_labels(), line.number));
                }
                // The MLF's other entries can still be read.
                self.doubts.note(Doubt::EspsEntry, line.number);
                Some(BodyLine::Label(line))
            }
            b"///" => Some(BodyLine::Alternative),
            b"." if self.headless && self.next_is(|_| true) => Some(BodyLine::Label(line)),
            b"" | b"." => None,
            text if !self.headless && !has_header && is_pattern(text) => {
                self.lines = before;
                None
            }
            _ => Some(BodyLine::Label(line)),
        })
    }
}

fn esps_labels() -> Error {
    let message = "expected HTK's `start end name`, but this is an ESPS or Festival label file, whose lines after \
                   the `#` are `end colour name`";
    Error::new(ErrorKind::WrongKind, message).note("convert it, as with Festival's `ch_lab -otype htk`")
}

/// Whether a line that opens an entry could as well be a label: nothing in it tells of a file.
fn is_bare_word(text: &[u8]) -> bool {
    !text.starts_with(b"\"") && text.find_byteset(b"/\\* \t").is_none() && !has_label_extension(text)
}

fn has_label_extension(pattern: &[u8]) -> bool {
    [".lab", ".rec"].iter().any(|extension| pattern.ends_with_str(extension))
}

/// Whether a line can only be the start of another entry, so that the dot before it is missing.
pub(crate) fn is_pattern(text: &[u8]) -> bool {
    let names_label_file = |pattern: &[u8]| pattern.starts_with(b"*/") || has_label_extension(pattern);
    text.starts_with(b"\"")
        && line::head(text).is_some_and(|head| head.redirection.is_some() || names_label_file(&head.pattern))
}

/// Whether `text` is an MLF, as against a single label file.
pub(crate) fn is_mlf(text: &[u8]) -> bool {
    Lines::new(text).next().is_some_and(|line| line.text == HEADER || is_pattern(line.text))
}

/// Refuses a text that is not an MLF.
pub(crate) fn check_header(text: &[u8]) -> Result<()> {
    let Some(first) = Lines::new(text).next() else {
        return Err(Error::new(ErrorKind::Empty, "the file is empty, expected an MLF"));
    };
    first.check().map_err(|error| at_line(error, first.number))?;
    if is_mlf(text) {
        return Ok(());
    }
    let message = format!("found {}, expected an MLF's first line, `#!MLF!#`", quoted(first.text));
    Err(at_line(Error::new(ErrorKind::WrongKind, message), first.number))
}

/// Gives an error a line, in a file that is not yet named.
pub(crate) fn at_line(error: Error, line: u64) -> Error {
    error.at_place(Place::Line(line))
}

/// Cuts `text` into parts of about `size` bytes, each ending with an entry's closing dot.
pub(crate) fn blocks(text: &[u8], size: usize) -> Vec<std::ops::Range<usize>> {
    let mut blocks = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let from = text.len().min(start + size);
        let closes = |dot: usize| {
            let after = text[dot + 1..].iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\r'))?;
            (text[dot + 1 + after] == b'\n').then_some(dot + after + 2)
        };
        let end = text[from..].find_iter(b"\n.").find_map(|at| closes(from + at + 1)).unwrap_or(text.len());
        blocks.push(start..end);
        start = end;
    }
    blocks
}
