//! Texts with the names of fields in braces.

use std::borrow::Cow;
use std::ops::Range;
use std::str::FromStr;

use framefeed_core::{Error, Result, quoted};
use serde::Deserialize;

/// A text with fields, such as `"{task}: {text}"`. `{{` and `}}` stand for braces.
///
/// A field's value is only ever text. The one exception is a field within `<|` and `|>`, which together name a token.
///
/// ```
/// # use framefeed_text::Template;
/// let template: Template = "<|{language}|>{{{text}}}".parse()?;
/// assert_eq!(Vec::from_iter(template.fields()), ["language", "text"]);
/// assert_eq!(template.fill(|field, _| Ok(field[..2].to_owned().into()))?.text, "<|la|>{te}");
/// # Ok::<(), framefeed_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Stretch>);

/// A part of a template that is either text or the name of one token.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Stretch {
    pieces: Vec<Piece>,
    is_token: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Piece {
    Literal(String),
    Field(String),
}

/// Where a field stands in a [`Template`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// In the text.
    Text,
    /// In the name of a token.
    Token,
}

/// A text in which only the marked stretches are special tokens, whatever the rest may spell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MarkedText {
    /// The text.
    pub text: String,
    /// The bytes of each token's name, in order.
    pub(crate) tokens: Vec<Range<usize>>,
}

impl MarkedText {
    /// Adds another after it.
    pub fn append(&mut self, other: &Self) {
        let shift = self.text.len();
        self.tokens.extend(other.tokens.iter().map(|own| own.start + shift..own.end + shift));
        self.text += &other.text;
    }
}

impl From<String> for MarkedText {
    fn from(text: String) -> Self {
        Self { text, tokens: Vec::new() }
    }
}

impl Template {
    /// A template that is all the name of one token.
    pub(crate) fn of_token(name: &str) -> Result<Self> {
        Ok(Self(vec![Stretch { pieces: pieces_of(name)?, is_token: true }]))
    }

    /// The names of its fields, in order and with any repeats.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.slots().map(|(field, _)| field)
    }

    /// The same, each with where it stands.
    pub fn slots(&self) -> impl Iterator<Item = (&str, Slot)> {
        self.0.iter().flat_map(|stretch| {
            stretch.pieces.iter().filter_map(|piece| match piece {
                Piece::Field(field) => Some((&**field, stretch.slot())),
                Piece::Literal(_) => None,
            })
        })
    }

    /// What stands between its fields.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|stretch| &stretch.pieces).filter_map(Piece::literal)
    }

    /// The text with each field's `value` in its place.
    pub fn fill<'a>(&self, mut value: impl FnMut(&str, Slot) -> Result<Cow<'a, str>>) -> Result<MarkedText> {
        let mut filled = MarkedText::default();
        for stretch in &self.0 {
            let start = filled.text.len();
            for piece in &stretch.pieces {
                match piece {
                    Piece::Literal(text) => filled.text += text,
                    Piece::Field(field) => filled.text += &value(field, stretch.slot())?,
                }
            }
            filled.tokens.extend(stretch.is_token.then_some(start..filled.text.len()));
        }
        Ok(filled)
    }

    /// Whether some values could make this text of it, as far as its two ends tell.
    pub(crate) fn may_give(&self, text: &str) -> bool {
        let mut pieces = self.0.iter().flat_map(|stretch| &stretch.pieces).map(Piece::literal);
        let [start, end] = [pieces.next(), pieces.next_back()].map(|own| own.flatten().unwrap_or_default());
        text.starts_with(start) && text.ends_with(end)
    }

    /// The same, with each token marked that its literal text spells. `find` gives the first such in a text.
    pub(crate) fn with_tokens(&self, find: impl Fn(&str) -> Option<Range<usize>>) -> Self {
        let mut marked = Self(Vec::new());
        for stretch in &self.0 {
            if stretch.is_token {
                marked.0.push(stretch.clone());
                continue;
            }
            for piece in &stretch.pieces {
                let Some(mut rest) = piece.literal() else {
                    marked.push(vec![piece.clone()], false);
                    continue;
                };
                while let Some(name) = find(rest) {
                    marked.push(vec![Piece::Literal(rest[..name.start].into())], false);
                    marked.push(vec![Piece::Literal(rest[name.clone()].into())], true);
                    rest = &rest[name.end..];
                }
                marked.push(vec![Piece::Literal(rest.into())], false);
            }
        }
        marked
    }

    fn push(&mut self, pieces: Vec<Piece>, is_token: bool) {
        self.0.push(Stretch { pieces, is_token });
    }
}

impl Stretch {
    fn slot(&self) -> Slot {
        if self.is_token { Slot::Token } else { Slot::Text }
    }
}

impl Piece {
    fn literal(&self) -> Option<&str> {
        if let Self::Literal(text) = self { Some(text) } else { None }
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut template, mut done) = (Self(Vec::new()), 0);
        let mut starts = text.match_indices("<|").map(|(start, _)| start).peekable();
        while let Some(start) = starts.next() {
            let before_next = &text[start..starts.peek().copied().unwrap_or(text.len())];
            let Some(name) = before_next.find("|>").map(|end| &before_next[..end + 2]) else { continue };
            let is_name = |pieces: &Vec<Piece>| {
                pieces.len() > 1 && !pieces.iter().filter_map(Piece::literal).any(|own| own.contains(' '))
            };
            if let Some(pieces) = pieces_of(name).ok().filter(is_name) {
                template.push(pieces_of(&text[done..start])?, false);
                template.push(pieces, true);
                done = start + name.len();
            }
        }
        template.push(pieces_of(&text[done..])?, false);
        Ok(template)
    }
}

impl TryFrom<String> for Template {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

fn pieces_of(text: &str) -> Result<Vec<Piece>> {
    let refusal = |fault: &str| {
        Error::config(format!("{} has {fault}", quoted(text.as_bytes())))
            .note("a field is written as {name}, and a brace by itself as {{ or }}")
    };
    let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), text);
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, after) = rest[at..].split_at(1);
        literal += &rest[..at];
        if let Some(after) = after.strip_prefix(brace) {
            literal += brace;
            rest = after;
            continue;
        }
        let name;
        (name, rest) = match after.split_once('}') {
            _ if brace == "}" => return Err(refusal("a } that closes nothing")),
            Some((name, rest)) if !name.contains('{') => (name.trim(), rest),
            _ => return Err(refusal("a { that is not closed")),
        };
        if name.is_empty() || name.contains(char::is_control) {
            return Err(refusal("braces without the name of a field"));
        }
        pieces.extend((!literal.is_empty()).then(|| Piece::Literal(std::mem::take(&mut literal))));
        pieces.push(Piece::Field(name.into()));
    }
    literal += rest;
    pieces.extend((!literal.is_empty()).then_some(Piece::Literal(literal)));
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_not_expanded_and_only_bars_make_a_token() {
        for (source, expected, tokens) in [
            ("", "", &[][..]),
            ("{a}: { b }", "{a}: {b}", &[]),
            ("{{{a}}} {{a}}", "{{a}} {a}", &[]),
            ("é<|x|><|{a}|> <|to_{b}|>", "é<|x|><|{a}|> <|to_{b}|>", &["<|{a}|>", "<|to_{b}|>"]),
            ("<|x {a}|> <|{a}<|>|>", "<|x {a}|> <|{a}<|>|>", &[]),
        ] {
            let template: Template = source.parse().unwrap();
            let filled = template.fill(|field, _| Ok(format!("{{{field}}}").into())).unwrap();
            let names = Vec::from_iter(filled.tokens.iter().map(|own| &filled.text[own.clone()]));
            assert_eq!((&*filled.text, &*names), (expected, tokens));
        }
    }

    #[test]
    fn a_stray_brace_is_named() {
        for (source, fault) in [
            ("{a", "not closed"),
            ("{a{b}}", "not closed"),
            ("<|{a|>", "not closed"),
            ("a}", "closes nothing"),
            ("{ }", "without the name"),
            ("{\0a}", "without the name"),
        ] {
            assert!(source.parse::<Template>().unwrap_err().to_string().contains(fault), "{source}");
        }
    }
}
