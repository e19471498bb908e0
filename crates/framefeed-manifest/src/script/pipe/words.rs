//! Splits a shell pipeline into commands and words, and refuses what only a shell could work out.

use framefeed_core::{Error, Result};

pub(super) type Word = Vec<u8>;

/// The commands of `text`, which ends with `|`.
pub(super) fn commands(text: &[u8]) -> Result<Vec<Vec<Word>>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), None::<Word>);
    let (mut rest, mut quote) = (text, None);
    while let Some((&byte, after)) = rest.split_first() {
        if quote.is_none()
            && word.is_none()
            && let Some(after) = after_quietening(rest)
        {
            rest = after;
            continue;
        }
        rest = after;
        match (quote, byte) {
            (Some(open), _) if byte == open => quote = None,
            (None, b'"' | b'\'') => (quote, _) = (Some(byte), word.get_or_insert_default()),
            // Any other backslash is kept, as part of a path from Windows.
            (None | Some(b'"'), b'\\') if rest.first().is_some_and(|next| is_escaped(*next, quote)) => {
                word.get_or_insert_default().push(rest[0]);
                rest = &rest[1..];
            }
            (None | Some(b'"'), b'$' | b'`')
            | (None, b';' | b'&' | b'<' | b'>' | b'(' | b')' | b'*' | b'?') => {
                return Err(Error::config(format!("it has a `{}`, which needs a shell", byte as char)));
            }
            (None, b' ' | b'\t') => words.extend(word.take()),
            (None, b'|') => {
                words.extend(word.take());
                commands.push(std::mem::take(&mut words));
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() || word.is_some() || commands.iter().any(Vec::is_empty) {
        return Err(Error::config("it has an open quote or an empty command"));
    }
    Ok(commands)
}

/// Recipes add `2>/dev/null` to quieten a program.
fn after_quietening(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"2>")?.trim_ascii_start().strip_prefix(b"/dev/null")
}

fn is_escaped(byte: u8, quote: Option<u8>) -> bool {
    if quote.is_some() { b"\"$`".contains(&byte) } else { b" \t\"'$`;&<>()*?|".contains(&byte) }
}
