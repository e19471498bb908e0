//! How text from files and configs appears in messages: short, and harmless to a terminal.

use std::borrow::Cow;
use std::fmt::Write;

use bstr::ByteSlice;

use crate::urls::without_secrets;

/// Shows text from a file in a message: quoted, escaped, cut to a readable length, and without the secrets of URLs.
pub fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 200;
    let text = &*without_secrets(text);
    let more = if text.len() > SHOWN { "…" } else { "" };
    format!("{:?}{more}", text[..text.len().min(SHOWN)].as_bstr())
}

/// A number and its noun, such as `1 frame` or `1,200 frames`.
pub fn counted(count: usize, noun: &str) -> String {
    let digits = count.to_string();
    let groups = Vec::from_iter(digits.as_bytes().rchunks(3).rev()).join(&b',');
    format!("{} {noun}{}", groups.as_bstr(), if count == 1 { "" } else { "s" })
}

/// `text` with nothing in it that a terminal would act on, but for line ends and tabs.
///
/// Such characters are written as `\u001b`, so JSON stays valid and keeps its meaning.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        let turns_direction = matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        (c.is_control() && !matches!(c, '\n' | '\t')) || turns_direction
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if acts(c) { _ = write!(escaped, "\\u{:04x}", u32::from(c)) } else { escaped.push(c) }
    }
    escaped.into()
}

/// `text` as a [`printable`] message. A long one loses its middle, since its end says what was expected.
pub(crate) fn as_message(text: &str) -> String {
    const EACH_END: usize = 1000;
    let text = without_secrets(text.as_bytes());
    let text = &*text.to_str_lossy();
    if text.len() <= 2 * EACH_END + 10 {
        return printable(text).into();
    }
    let (start, end) = (text.floor_char_boundary(EACH_END), text.ceil_char_boundary(text.len() - EACH_END));
    format!("{} … {}", printable(&text[..start]), printable(&text[end..]))
}
