//! An expression once it has been compiled, and how it is worked out for an utterance. That allocates nothing.

use std::cmp::Ordering;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::value::Value;
use framefeed_core::{ErrorKind, Result};

use super::operand::{Number, Operand};

/// What has a value.
pub(super) enum Term {
    /// A field, by its place among those that the expression names.
    Field(usize),
    Key,
    Duration,
    Null,
    Flag(bool),
    Number(Number),
    Text(String),
    /// The number of a text's characters.
    Size(Box<Term>),
    Arithmetic(fn(f64, f64) -> f64, Box<[Term; 2]>),
}

/// What holds or does not.
pub(super) enum Condition {
    Is(Term),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Equal([Term; 2]),
    Ordered(fn(Ordering) -> bool, [Term; 2]),
    /// A test of two texts, such as whether the first contains the second.
    Texts(fn(&[u8], &[u8]) -> bool, [Term; 2]),
    /// Whether a term is one of these texts or numbers. Both lists are sorted.
    Among(Term, Vec<String>, Vec<Number>),
}

/// The value of the field with this number, if the utterance has one, and the field's name.
pub(super) type FieldLookup<'a> = dyn Fn(usize) -> Result<Option<(&'a str, Value<'a>)>> + 'a;

/// One utterance as an expression sees it. Nothing is fetched until it is needed.
pub(super) struct Evaluation<'a, 'b> {
    pub(super) key: &'a [u8],
    pub(super) field: &'b FieldLookup<'a>,
    pub(super) seconds: &'b mut dyn FnMut() -> Result<f64>,
}

impl<'a> Evaluation<'a, '_> {
    fn value(&mut self, term: &'a Term) -> Result<Operand<'a>> {
        Ok(match term {
            Term::Field(number) => match (self.field)(*number)? {
                Some((name, value)) if !value.is_blank() => Operand::Field(name, value),
                _ => Operand::Missing,
            },
            Term::Key => Operand::Field("key", Value::string(self.key)),
            Term::Duration => Operand::Number(Number::Real((self.seconds)()?)),
            Term::Null => Operand::Missing,
            Term::Flag(flag) => Operand::Flag(*flag),
            Term::Number(number) => Operand::Number(*number),
            Term::Text(text) => Operand::Text(text.as_bytes()),
            Term::Size(text) => {
                let size = self.value(text)?.text().map_or(0, |text| text.chars().count());
                Operand::Number(Number::Whole(size as i64))
            }
            Term::Arithmetic(operator, terms) => {
                let (one, other) = self.values(terms)?;
                Operand::Number(Number::Real(operator(one.number()?.real(), other.number()?.real())))
            }
        })
    }

    fn values(&mut self, [one, other]: &'a [Term; 2]) -> Result<(Operand<'a>, Operand<'a>)> {
        Ok((self.value(one)?, self.value(other)?))
    }

    pub(super) fn holds(&mut self, condition: &'a Condition) -> Result<bool> {
        match condition {
            Condition::Is(term) => self.value(term)?.is_true(),
            Condition::Not(inner) => self.holds(inner).map(|holds| !holds),
            Condition::All(all) => self.any_is(false, all).map(|fails| !fails),
            Condition::Any(all) => self.any_is(true, all),
            Condition::Equal(terms) => self.values(terms).map(|(one, other)| one.equals(&other)),
            Condition::Ordered(is_wanted, terms) => {
                let (one, other) = self.values(terms)?;
                Ok(one.order(&other)?.is_some_and(is_wanted))
            }
            Condition::Texts(test, terms) => {
                let (one, other) = self.values(terms)?;
                Ok(one.text().zip(other.text()).is_some_and(|(one, other)| test(one, other)))
            }
            Condition::Among(term, texts, numbers) => {
                let value = self.value(term)?;
                let has_text = |text: &[u8]| texts.binary_search_by(|own| own.as_bytes().cmp(text)).is_ok();
                let has_number = |number: Number| {
                    numbers.binary_search_by(|own| own.compare(number).unwrap_or(Ordering::Less)).is_ok()
                };
                Ok(value.text().is_some_and(has_text)
                    || (!numbers.is_empty() && value.as_number().is_some_and(has_number)))
            }
        }
    }

    /// A fault in one of the conditions counts only if the others do not decide without it.
    fn any_is(&mut self, deciding: bool, conditions: &'a [Condition]) -> Result<bool> {
        let mut outcome = Ok(false);
        for condition in conditions {
            match self.holds(condition) {
                Ok(holds) if holds == deciding => return Ok(true),
                Ok(_) => {}
                Err(error) if error.is_fatal() || error.kind() == ErrorKind::Config => return Err(error),
                Err(fault) => outcome = outcome.and(Err(fault)),
            }
        }
        outcome
    }
}
