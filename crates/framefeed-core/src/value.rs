//! The value of a field, as text or as numbers.

use std::borrow::Cow;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result, quoted};

/// What the file tells of a value besides its characters.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Spelling {
    /// Nothing.
    Plain,
    /// It is a string, as in JSON.
    String,
    /// Its table writes decimal commas.
    DecimalComma,
}

/// The value of a field, as its file spells it.
#[derive(Clone)]
pub struct Value<'a> {
    /// Its characters.
    pub bytes: Cow<'a, [u8]>,
    /// How they are meant.
    pub spelling: Spelling,
}

impl<'a> Value<'a> {
    /// A value that may be text or numbers.
    pub fn plain(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { bytes: bytes.into(), spelling: Spelling::Plain }
    }

    /// A value that its file marks as text.
    pub fn string(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self { bytes: bytes.into(), spelling: Spelling::String }
    }

    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Value<'static> {
        Value { bytes: self.bytes.into_owned().into(), spelling: self.spelling }
    }

    /// The whole text of a file, with the same line ends wherever it was saved.
    pub fn of_file(text: &[u8]) -> Self {
        Self::string(unix_line_ends(text))
    }

    /// Its text, without the space around it.
    pub fn text(&self) -> Result<&str> {
        if self.bytes.find_byte(0).is_some() {
            let error =
                Error::malformed(format!("the text {} has a NUL, which is a zero byte", quoted(&self.bytes)));
            return Err(error.note("it may be binary data, or UTF-16 with no byte order mark"));
        }
        str::from_utf8(&self.bytes).map(str::trim).map_err(|_| not_utf8(&self.bytes))
    }

    /// Whether it has nothing but space.
    pub fn is_blank(&self) -> bool {
        self.bytes.trim_with(char::is_whitespace).is_empty()
    }

    /// Whether it is blank, or is what people and their programs write for a number that they do not have.
    pub fn stands_for_nothing(&self) -> bool {
        const WORDS: [&str; 18] = [
            "", "n/a", "#n/a", "na", "n.a.", "<na>", "nan", "-nan", "nat", "inf", "null", "none", "nil",
            "\\n", "unknown", "-", "--", "?",
        ];
        let word = self.bytes.trim_with(char::is_whitespace);
        !word.last().is_some_and(u8::is_ascii_digit)
            && WORDS.iter().any(|own| own.as_bytes().eq_ignore_ascii_case(word))
    }

    /// Its [`number`](Self::number), unless it [stands for nothing](Self::stands_for_nothing).
    pub fn number_if_given(&self) -> Result<Option<f64>> {
        self.number().map(Some).or_else(|error| if self.stands_for_nothing() { Ok(None) } else { Err(error) })
    }

    /// The one finite number that it spells.
    pub fn number(&self) -> Result<f64> {
        self.parse(self.text()?)
    }

    /// `None` unless it is a number that can be a sample rate in Hz.
    pub fn as_rate(&self) -> Option<u32> {
        self.number().ok().filter(|&rate| rate >= 1000.0).map(|rate| rate as u32)
    }

    /// A number, several with spaces between them, or a list in brackets.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let text = self.text()?;
        let list = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let words =
            list.unwrap_or(text).split(|char: char| char.is_whitespace() || (char == ',' && list.is_some()));
        words.filter(|word| !word.is_empty()).map(|word| self.parse(word)).collect()
    }

    /// How many numbers it is, if no one would take it for text. `007` is text, and so is `1 2 3`.
    pub fn count_of_numbers(&self) -> Option<usize> {
        let text = self.text().ok().filter(|_| self.spelling != Spelling::String)?;
        let count = self.numbers().ok()?.len();
        let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]);
        // So many digits are an id, and an `f32` would change them.
        let is_id = text.parse::<u64>().is_ok_and(|whole| whole > 1 << 24);
        (text.starts_with('[') || (count == 1 && !is_padded && !is_id)).then_some(count)
    }

    fn parse(&self, word: &str) -> Result<f64> {
        let shown = || quoted(word.as_bytes());
        let parsed = match word.contains(',') {
            false => word.parse(),
            true if self.spelling != Spelling::DecimalComma && may_group_thousands(word.as_bytes()) => {
                let message = format!("the comma in {} may mark decimals or thousands", shown());
                return Err(Error::new(ErrorKind::Ambiguous, message).note("write a decimal point"));
            }
            true => word.replace(',', ".").parse(),
        };
        let finite = parsed.ok().filter(|number: &f64| number.is_finite());
        finite.ok_or_else(|| Error::malformed(format!("found {}, expected a number", shown())))
    }
}

fn may_group_thousands(word: &[u8]) -> bool {
    let parts = word.strip_prefix(b"-").unwrap_or(word).split_once_str(",");
    parts.is_some_and(|(whole, rest)| whole.len() <= 3 && !whole.starts_with(b"0") && rest.len() == 3)
}

/// Whether this can only be a number with a decimal comma.
pub fn shows_decimal_comma(word: &[u8]) -> bool {
    let is_digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    word.split_once_str(",").is_some_and(|(whole, rest)| is_digits(whole) && is_digits(rest))
        && !may_group_thousands(word)
}

/// The text with `\n` at the end of each line.
pub fn unix_line_ends(text: &[u8]) -> Vec<u8> {
    text.replace("\r\n", "\n").replace("\r", "\n")
}

/// The error for text in another encoding.
pub fn not_utf8(bytes: &[u8]) -> Error {
    Error::malformed(format!("the text {} is not UTF-8", quoted(bytes))).note("save the file as UTF-8")
}
