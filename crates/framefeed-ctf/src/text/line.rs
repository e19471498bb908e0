//! The parts of a line: `[id] { "|" field values | "|#" comment }`.

use bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, limits, quoted};
use framefeed_io::files::{self, Lines};

/// Bytes in a line of a CTF file. Anything longer is refused.
const MAX_CTF_LINE: usize = 1 << 28;

/// A line that is not blank, cut at its first `|`.
#[derive(Clone, Copy)]
pub(super) struct CtfLine<'a> {
    head: &'a [u8],
    body: Option<&'a [u8]>,
}

impl<'a> CtfLine<'a> {
    #[inline]
    pub(super) fn new(text: &'a [u8]) -> Self {
        match text.iter().position(|&byte| byte == b'|') {
            Some(bar) => Self { head: text[..bar].trim_ascii_end(), body: Some(&text[bar + 1..]) },
            None => Self { head: text, body: None },
        }
    }

    /// The first word, unless the line starts with `|`. One past the limit is cut to it.
    #[inline]
    pub(super) fn id(&self) -> Option<&'a [u8]> {
        let id = first_word(self.head).0;
        (!id.is_empty()).then(|| &id[..id.len().min(limits::MAX_LINE)])
    }

    /// Each field's name and the text of its values. Comments are passed over.
    #[inline]
    pub(super) fn samples(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let mut rest = self.body;
        let entries = std::iter::from_fn(move || {
            let text = rest?;
            let bar = memchr::memchr(b'|', text);
            rest = bar.map(|bar| &text[bar + 1..]);
            Some(&text[..bar.unwrap_or(text.len())])
        });
        entries.filter(|entry| !entry.starts_with(b"#")).map(first_word)
    }

    /// Whether the line holds comments and nothing else.
    #[inline]
    pub(super) fn is_comment(&self) -> bool {
        self.body.is_some_and(|body| body.starts_with(b"#")) && self.samples().next().is_none()
    }

    /// Refuses a line that is not an id and fields, or is past a limit.
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        match self.body {
            Some(body) if first_word(self.head).1.is_empty() => {
                limits::check("the id's length", self.head.len() as u64, limits::MAX_LINE as u64)?;
                limits::check("the line's length", (self.head.len() + body.len()) as u64, MAX_CTF_LINE as u64)
            }
            _ => Err(Error::malformed(format!(
                "found {}, expected at most an id and then `|` with a field's name",
                quoted(self.head)
            ))),
        }
    }
}

#[inline]
fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()))
}

/// Whether a file has sequence ids, which its first sample tells. Other kinds of file are refused.
pub(super) fn has_ids(text: &[u8]) -> Result<bool> {
    let wrong_kind =
        |found: &str| Error::new(ErrorKind::WrongKind, format!("expected CTF text, but this is {found}"));
    let start = &text[..text.len().min(1024)];
    // An id may begin like a signature, such as `RIFF`.
    let is_text = !start.contains(&0) && start.lines().next().is_some_and(|line| line.contains(&b'|'));
    match files::recognize(start) {
        Some(found) if !is_text => return Err(wrong_kind(found)),
        _ if start.contains(&0) => return Err(wrong_kind("binary data, or UTF-16 with no byte order mark")),
        _ => {}
    }
    let mut lines =
        Lines::new(text).map(|line| CtfLine::new(line.text)).filter(|line| !line.is_comment()).peekable();
    let Some(&first) = lines.peek() else {
        return Err(Error::new(ErrorKind::Empty, "the file has no samples"));
    };
    match lines.find(|line| line.body.is_some()) {
        Some(line) => Ok(line.id().is_some()),
        None => Err(wrong_kind(&format!("text with no `|`, which starts with {}", quoted(first.head)))),
    }
}

/// Tells which lines start a sequence.
pub(super) struct Grouper<'a> {
    by_id: bool,
    current: Option<&'a [u8]>,
}

impl<'a> Grouper<'a> {
    /// Unless `by_id`, every line is a sequence.
    pub(super) fn new(by_id: bool) -> Self {
        Self { by_id, current: None }
    }

    /// Whether `line`, which follows the last one given and is no comment, starts a sequence.
    #[inline]
    pub(super) fn starts(&mut self, line: &CtfLine<'a>) -> bool {
        if !self.by_id {
            return true;
        }
        let id = line.id().or(self.current).unwrap_or_default();
        self.current.replace(id) != Some(id)
    }
}
