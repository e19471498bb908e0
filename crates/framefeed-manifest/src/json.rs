//! JSON objects as records, which are parsed one at a time and copy nothing.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use framefeed_core::value::{Value, not_utf8};
use framefeed_core::{Bytes, Error, Result};
use framefeed_io::files::{self, Line, Lines};
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use smallvec::SmallVec;

use crate::excerpt::Excerpt;
use crate::names::is_usual;
use crate::rows::{Rows, after_comments, is_comment, offset_in};

/// A string that is borrowed unless it has escapes.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

/// The members of an object, in their order.
pub(crate) struct Members<'a, K = Text<'a>>(pub(crate) SmallVec<[(K, &'a RawValue); 8]>);

impl<'de: 'a, 'a, K: Deserialize<'de>> Deserialize<'de> for Members<'a, K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect<'a, K>(PhantomData<Members<'a, K>>);

        impl<'de: 'a, 'a, K: Deserialize<'de>> Visitor<'de> for Collect<'a, K> {
            type Value = Members<'a, K>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Members)
            }
        }

        deserializer.deserialize_map(Collect(PhantomData))
    }
}

impl<'a> Members<'a> {
    /// The last whose name `is_wanted`, as in Python, unless it is null.
    pub(crate) fn find(&self, is_wanted: impl Fn(&str) -> bool) -> Option<&'a RawValue> {
        self.0
            .iter()
            .rfind(|(name, _)| is_wanted(&name.0))
            .map(|&(_, raw)| raw)
            .filter(|raw| raw.get() != "null")
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.find(|own| own == name)
    }

    pub(crate) fn value(&self, name: &str) -> Result<Option<Value<'a>>> {
        self.get(name).map(value).transpose()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(name, _)| name.0.to_string())
    }
}

/// A string's characters, and anything else as it is written.
pub(crate) fn value(raw: &RawValue) -> Result<Value<'_>> {
    Ok(match raw.get().as_bytes() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Value::string(inner),
        written @ [b'"', ..] => Value::string(parse::<String>(written)?.into_bytes()),
        written => Value::plain(written),
    })
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(row: &'a [u8]) -> Result<T> {
    serde_json::from_str(as_text(row)?)
        .map_err(|error| bad_json(row, &error.to_string().replace(" at line 1 column ", " at column ")))
}

fn bad_json(text: &[u8], message: &str) -> Error {
    let cause = if text.contains(&0) { "; it has a NUL, which is a zero byte" } else { "" };
    Error::malformed(format!("bad JSON: {message}{cause}"))
}

fn as_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| not_utf8(&bytes[error.valid_up_to().saturating_sub(20)..]))
}

/// Whether a file is JSON, after any comments.
pub(crate) fn is_json_file(text: &[u8]) -> bool {
    is_json(after_comments(text))
}

pub(crate) fn is_json(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b']', ..]),
        [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [b'"' | b'\'' | b'}', ..]),
        _ => false,
    }
}

/// A record's members, and its key if it is a member of an object itself, as SpeechBrain writes them.
pub(crate) fn object(row: &[u8]) -> Result<(Option<Text<'_>>, Members<'_>)> {
    let mut strings = serde_json::Deserializer::from_slice(row).into_iter::<Text<'_>>();
    match row.starts_with(b"\"").then(|| strings.next()?.ok()).flatten() {
        Some(key) if let [b':', members @ ..] = row[strings.byte_offset()..].trim_ascii_start() => {
            Ok((Some(key), parse(members)?))
        }
        _ => Ok((None, parse(row)?)),
    }
}

/// The file with `null` for `NaN` and `Infinity`. They are no JSON, but Python writes them, often for a value that
/// is missing.
pub(crate) fn without_nan(file: Rows) -> Result<Rows> {
    Ok(match with_null_for_nan(&file.text).map_err(|error| error.in_file(file.path()))? {
        Some(text) => {
            let mut rows = Rows::of_text(file.file, text);
            rows.excerpt = file.excerpt.map(Excerpt::rewritten);
            rows
        }
        None => file,
    })
}

/// The same for a text. `None` if it needs no change.
pub(crate) fn with_null_for_nan(text: &[u8]) -> Result<Option<Bytes>> {
    const WORDS: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
    // A block stays in the cache for both searches. It reaches into the next by the length of a word.
    const BLOCK: usize = 1 << 18;
    let has_word = |start: usize| {
        let block = &text[start..text.len().min(start + BLOCK + WORDS[1].len())];
        WORDS[..2].iter().any(|word| memchr::memmem::find(block, word).is_some())
    };
    if !(0..text.len()).into_par_iter().step_by(BLOCK).any(has_word) {
        return Ok(None);
    }
    let text = files::spill(|out| {
        let (mut copied, mut at, mut in_string) = (0, 0, false);
        while let Some(&byte) = text.get(at) {
            at += match (byte, in_string) {
                (b'\\', true) => 2,
                (b'"' | b'\n', _) => {
                    in_string = byte == b'"' && !in_string;
                    1
                }
                (_, false) if let Some(word) = WORDS.iter().find(|word| text[at..].starts_with(word)) => {
                    out.write_all(&text[copied..at]).and_then(|()| out.write_all(b"null"))?;
                    copied = at + word.len();
                    word.len()
                }
                _ => 1,
            };
        }
        Ok(out.write_all(&text[copied..])?)
    });
    text.map(Some)
}

/// The members of the first record, as far as the start of a text shows them.
pub(crate) fn first_names(text: &[u8]) -> Vec<String> {
    fn members_at(text: &[u8], start: usize) -> Option<Members<'_>> {
        serde_json::Deserializer::from_slice(&text[start..]).into_iter().next()?.ok()
    }

    let text = after_comments(text);
    let is_faulty = memchr::memchr(b'{', text).is_some_and(|start| members_at(text, start).is_none());
    let mended = is_faulty.then(|| with_null_for_nan(text).ok()?).flatten();
    let text = mended.as_deref().unwrap_or(text);
    let on_first_level = |&at: &usize| matches!(text[..at].trim_ascii_end().last(), None | Some(b'[' | b'}'));
    let starts =
        memchr::memchr_iter(b'{', text).take(1000).filter(|at| on_first_level(at) || text[at - 1] == b'\n');
    starts.take(10).find_map(|start| members_at(text, start)).iter().flat_map(Members::names).collect()
}

/// Whether a text without leading comments is JSON Lines. Its first lines tell.
pub(crate) fn has_a_record_a_line(text: &[u8]) -> bool {
    let is_record = |line: Line<'_>| line.text.starts_with(b"{") && parse::<IgnoredAny>(line.text).is_ok();
    let is_array = text.trim_ascii_start().starts_with(b"[");
    let several_lines = Lines::new(text).nth(1).is_some();
    let opens_object = Lines::new(text).next().is_some_and(|first| matches!(first.text, [.., b'{' | b'[']));
    !is_array && !opens_object && several_lines && Lines::new(text).take(10).any(is_record)
}

/// Makes a row of each record: of JSON Lines, of an array, or of an object of objects.
pub(crate) fn records(rows: Rows) -> Result<Rows> {
    let whole = rows.text.clone();
    let text = after_comments(&whole);
    if has_a_record_a_line(text) {
        return rows.with_lines_except(is_comment);
    }
    let parts = split_document(text).map_err(|error| error.in_file(rows.path()))?;
    let (mut number, mut counted) = (1, 0);
    rows.with(parts.into_iter().map(|part| {
        let start = offset_in(&whole, part);
        number += memchr::memchr_iter(b'\n', &whole[std::mem::replace(&mut counted, start)..start]).count();
        Line { number: number as u64, text: part }
    }))
}

fn split_document(text: &[u8]) -> Result<Vec<&[u8]>> {
    fn items(array: &[u8]) -> Result<Vec<&[u8]>> {
        Ok(parse::<Vec<&RawValue>>(array)?.into_iter().map(|item| item.get().as_bytes()).collect())
    }

    if text.trim_ascii_start().starts_with(b"[") {
        return items(text);
    }
    let values = serde_json::Deserializer::from_str(as_text(text)?).into_iter::<&RawValue>();
    let values: Vec<_> = values
        .map(|value| value.map(|value| value.get().as_bytes()))
        .collect::<Result<_, _>>()
        .map_err(|error| bad_json(text, &error.to_string()))?;
    let [only] = values[..] else { return Ok(values) };
    let Members::<&RawValue>(members) = parse(only)?;
    let with_key = |(key, object): &(&RawValue, &RawValue)| {
        let [start, last] = [key, object].map(|part| offset_in(text, part.get().as_bytes()));
        &text[start..last + object.get().len()]
    };
    let lists: Vec<_> = members
        .iter()
        .map(|(_, member)| member.get().as_bytes())
        .filter(|own| is_json(own) && own[0] == b'[')
        .collect();
    let is_record = members.iter().any(|(name, _)| is_usual(name.get().trim_matches('"')));
    match &members[..] {
        _ if let ([list], false) = (&lists[..], is_record) => items(list),
        all if all.iter().all(|(_, member)| member.get().starts_with('{')) => {
            Ok(all.iter().map(with_key).collect())
        }
        _ => Ok(values),
    }
}
