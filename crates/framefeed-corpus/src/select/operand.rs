//! The values that an expression compares. A field is text until the other side tells what it is meant as.

use std::cmp::Ordering;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::value::Value;
use framefeed_core::{Error, Result, quoted};

const TRUE: [&str; 6] = ["true", "t", "yes", "y", "1", "1.0"];
const FALSE: [&str; 6] = ["false", "f", "no", "n", "0", "0.0"];

/// Whole numbers are kept apart, since a float would take long ids for their neighbours.
#[derive(Clone, Copy)]
pub(super) enum Number {
    Whole(i64),
    Real(f64),
}

impl Number {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        text.parse().map(Self::Whole).ok().or_else(|| text.parse().map(Self::Real).ok())
    }

    pub(super) fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Whole(one), Self::Whole(other)) => Some(one.cmp(&other)),
            _ => self.real().partial_cmp(&other.real()),
        }
    }
}

pub(super) enum Operand<'a> {
    /// `null`, or a field that is absent or blank.
    Missing,
    /// A field's value, with the field's name.
    Field(&'a str, Value<'a>),
    Text(&'a [u8]),
    Number(Number),
    Flag(bool),
}

impl Operand<'_> {
    /// What is missing is the empty text, so that `text != ""` leaves out both.
    pub(super) fn text(&self) -> Option<&[u8]> {
        match self {
            Self::Missing => Some(b""),
            Self::Field(_, value) => Some(value.bytes.trim_with(char::is_whitespace)),
            Self::Text(text) => Some(text),
            Self::Number(_) | Self::Flag(_) => None,
        }
    }

    pub(super) fn as_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Field(_, value) => Number::parse(self.text()?)
                .or_else(|| value.bytes.contains(&b',').then(|| value.number().ok())?.map(Number::Real)),
            _ => None,
        }
    }

    /// What stands for nothing is NaN, which is neither less nor more than any number.
    pub(super) fn number(&self) -> Result<Number> {
        match (self.as_number(), self) {
            (Some(number), _) => Ok(number),
            (None, Self::Field(name, value)) if !value.stands_for_nothing() => {
                value.number().map(Number::Real).map_err(|error| error.context(format_args!("`{name}`")))
            }
            (None, _) => Ok(Number::Real(f64::NAN)),
        }
    }

    fn as_flag(&self) -> Option<bool> {
        let is_among = |words: &[&str]| {
            self.text()
                .is_some_and(|text| words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text)))
        };
        match self {
            Self::Flag(flag) => Some(*flag),
            _ if is_among(&TRUE) => Some(true),
            _ => is_among(&FALSE).then_some(false),
        }
    }

    /// Whether it holds, as a condition by itself.
    pub(super) fn is_true(&self) -> Result<bool> {
        match (self.as_flag(), self) {
            (None, Self::Field(name, value)) if !value.stands_for_nothing() => {
                Err(Error::malformed(format!("`{name}` is {}, expected true or false", quoted(&value.bytes))))
            }
            (flag, _) => Ok(flag == Some(true)),
        }
    }

    fn numbers(&self, other: &Self) -> Option<(Number, Number)> {
        Some((self.as_number()?, other.as_number()?))
    }

    pub(super) fn equals(&self, other: &Self) -> bool {
        let is_same_number =
            || self.numbers(other).is_some_and(|(one, other)| one.compare(other) == Some(Ordering::Equal));
        match (self, other) {
            (Self::Flag(_), _) | (_, Self::Flag(_)) => self.as_flag() == other.as_flag(),
            (Self::Number(_), _) | (_, Self::Number(_)) => is_same_number(),
            (Self::Field(..), Self::Field(..)) => self.text() == other.text() || is_same_number(),
            _ => self.text() == other.text(),
        }
    }

    /// `None` if either is missing. It is an error if a number meets a text that spells none.
    pub(super) fn order(&self, other: &Self) -> Result<Option<Ordering>> {
        Ok(match (self, other) {
            (Self::Missing, _) | (_, Self::Missing) => None,
            (Self::Number(_), _) | (_, Self::Number(_)) => self.number()?.compare(other.number()?),
            (Self::Field(..), Self::Field(..)) if self.as_number().or(other.as_number()).is_some() => {
                self.number()?.compare(other.number()?)
            }
            _ => Some(self.text().cmp(&other.text())),
        })
    }
}
