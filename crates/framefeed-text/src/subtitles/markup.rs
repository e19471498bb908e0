//! The tags and the entities in the text of a cue.

use html_escape::decode_html_entities;

use super::clock;

/// The tags that only style a text. Any other, such as `<unk>`, is a part of it.
const STYLES: [&str; 10] = ["b", "c", "em", "font", "i", "lang", "s", "span", "strong", "u"];
/// A tag is no longer than this, so a text full of `<` is not searched again and again.
const LONGEST_TAG: usize = 256;

/// What one speaker says in a cue.
#[derive(Default, PartialEq)]
pub(super) struct Voice {
    pub(super) speaker: Option<String>,
    pub(super) text: String,
}

enum Mark<'a> {
    Style,
    Space,
    Voice(&'a str),
    /// The start or the end of a ruby text, which tells how the characters before it are read.
    Reading(bool),
}

/// The mark that `text` starts with, and its length.
fn mark(text: &str) -> Option<(Mark<'_>, usize)> {
    let until = |close: u8| text.bytes().take(LONGEST_TAG).position(|byte| byte == close);
    let end = match text.as_bytes() {
        [b'\\', b'N' | b'h', ..] => return Some((Mark::Space, 2)),
        [b'{', b'\\', ..]
        | [b'{', b'b' | b'i' | b'u', b'}', ..]
        | [b'{', b'/', b'b' | b'i' | b'u', b'}', ..] => {
            return Some((Mark::Style, until(b'}')? + 1));
        }
        [b'<', ..] => until(b'>')?,
        _ => return None,
    };
    let (inner, is_end) =
        text[1..end].strip_prefix('/').map_or((&text[1..end], false), |inner| (inner, true));
    let (name, annotation) = inner.split_once(char::is_whitespace).unwrap_or((inner, ""));
    let mark = match &*name.split(['.', '/']).next()?.to_ascii_lowercase() {
        "v" if !is_end => Mark::Voice(annotation),
        "rt" => Mark::Reading(!is_end),
        "ruby" => Mark::Reading(false),
        "br" => Mark::Space,
        name if name == "v" || STYLES.contains(&name) => Mark::Style,
        _ => clock::time(inner).filter(|(_, rest)| rest.is_empty()).map(|_| Mark::Style)?,
    };
    Some((mark, end + 1))
}

/// A text with its entities decoded, one space between its words, and no marks of direction.
fn plain(text: &str) -> String {
    let is_invisible =
        |char: char| matches!(char, '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{FEFF}');
    let text = decode_html_entities(text).replace(is_invisible, "");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The voices that say something in the lines of a cue.
pub(super) fn voices<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Voice> {
    let (mut all, mut voice, mut is_reading) = (Vec::new(), Voice::default(), false);
    for mut rest in lines {
        while let Some(char) = rest.chars().next() {
            let (found, len) = mark(rest).map_or((None, char.len_utf8()), |(own, len)| (Some(own), len));
            match found {
                None if !is_reading => voice.text.push(char),
                None | Some(Mark::Style) => {}
                Some(Mark::Space) => voice.text.push(' '),
                Some(Mark::Reading(starts)) => is_reading = starts,
                Some(Mark::Voice(name)) => {
                    let speaker = Some(plain(name)).filter(|name| !name.is_empty());
                    if speaker != voice.speaker {
                        all.push(std::mem::replace(&mut voice, Voice { speaker, text: String::new() }));
                    }
                }
            }
            rest = &rest[len..];
        }
        voice.text.push(' ');
    }
    let cleaned = all.into_iter().chain([voice]).map(|own| Voice { text: plain(&own.text), ..own });
    cleaned.filter(|own| !own.text.is_empty()).collect()
}
