//! The keys of `augment` that give a range to draw from, or one value in place of several.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use framefeed_core::{Error, Result};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

pub(super) fn always() -> f64 {
    1.0
}

pub(super) fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[f64; 2]>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number, or the lowest and the highest, such as [10, 20]")]
    enum Interval {
        One(f64),
        Two([f64; 2]),
    }

    Ok(Some(match Interval::deserialize(deserializer)? {
        Interval::One(value) => [value; 2],
        Interval::Two(ends) => ends,
    }))
}

pub(super) fn counts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[u32; 2]>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a count, or the lowest and the highest, such as [0, 3]")]
    enum Counts {
        One(u32),
        Two([u32; 2]),
    }

    Ok(Some(match Counts::deserialize(deserializer)? {
        Counts::One(count) => [count; 2],
        Counts::Two(ends) => ends,
    }))
}

/// A list, or one table or name. Unlike an untagged enum, it keeps the message about a mistake within.
pub(super) fn one_or_more<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct OneOrMore<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMore<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("one entry, or a list of them")
        }

        fn visit_str<E: serde::de::Error>(self, name: &str) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(name.into_deserializer())?])
        }

        fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Vec<T>, A::Error> {
            Ok(vec![T::deserialize(MapAccessDeserializer::new(table))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(list))
        }
    }

    deserializer.deserialize_any(OneOrMore(PhantomData))
}

pub(super) fn check<T: PartialOrd + Display>(key: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    let message =
        || format!("augment.{key} is {value}; it must be from {} to {}", range.start(), range.end());
    if range.contains(&value) { Ok(()) } else { Err(Error::config(message())) }
}

pub(super) fn check_interval<T: PartialOrd + Display + Copy>(
    key: &str,
    interval: Option<[T; 2]>,
    range: RangeInclusive<T>,
) -> Result<()> {
    let Some([low, high]) = interval else { return Ok(()) };
    check(key, low, range.clone()).and(check(key, high, range))?;
    if low > high {
        return Err(Error::config(format!("augment.{key} is [{low}, {high}]; the lower must come first")));
    }
    Ok(())
}
