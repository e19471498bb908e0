//! The protocol buffer that holds a model: dictionaries of typed values.

use std::ops::RangeInclusive;

use framefeed_core::{Bytes, Error, Result};
use prost::{Message, Oneof};

use crate::refusal::unsupported;

#[derive(Message)]
pub struct Dictionary {
    #[prost(message, repeated, tag = "2")]
    entries: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: Value,
}

#[derive(Message)]
pub struct Value {
    #[prost(oneof = "Content", tags = "3, 4, 5, 7, 8, 9, 10, 11, 12, 13")]
    content: Option<Content>,
}

#[derive(Oneof)]
enum Content {
    #[prost(bool, tag = "3")]
    Bool(bool),
    #[prost(int32, tag = "4")]
    Int(i32),
    #[prost(uint64, tag = "5")]
    Size(u64),
    #[prost(double, tag = "7")]
    Double(f64),
    #[prost(string, tag = "8")]
    String(String),
    #[prost(message, tag = "9")]
    Shape(Shape),
    #[prost(message, tag = "10")]
    Axis(Axis),
    #[prost(message, tag = "11")]
    Vector(Vector),
    #[prost(message, tag = "12")]
    Dictionary(Dictionary),
    #[prost(message, boxed, tag = "13")]
    Tensor(Box<Tensor>),
}

#[derive(Message)]
pub struct Vector {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Value>,
}

#[derive(Message, PartialEq)]
pub struct Shape {
    /// A negative dimension is one that CNTK infers, or leaves free.
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
}

#[derive(Message)]
pub struct Axis {
    #[prost(int32, tag = "1")]
    pub index: i32,
    #[prost(bool, tag = "3")]
    pub is_ordered: bool,
}

#[derive(Message)]
pub struct Tensor {
    #[prost(int32, tag = "2")]
    storage: i32,
    #[prost(message, required, tag = "3")]
    pub shape: Shape,
    #[prost(message, optional, tag = "4")]
    floats: Option<Packed>,
    #[prost(message, optional, tag = "5")]
    doubles: Option<Packed>,
    #[prost(int32, tag = "1")]
    element: i32,
}

/// Packed numbers are their little-endian bytes, and are much quicker to decode as such.
#[derive(Message)]
struct Packed {
    #[prost(bytes = "bytes", tag = "1")]
    bytes: Bytes,
}

impl Tensor {
    /// Its `count` values, as floats in little-endian bytes. Doubles are rounded.
    pub fn values(&self, count: usize) -> Result<Bytes> {
        let rounded = |&bytes| (f64::from_le_bytes(bytes) as f32).to_le_bytes();
        match (self.storage, self.element, &self.floats, &self.doubles) {
            (0, 1, Some(floats), None) => floats.values::<4>(count).map(|_| floats.bytes.clone()),
            (0, 2, None, Some(doubles)) => Ok(doubles.values(count)?.iter().flat_map(rounded).collect()),
            (1 | 2, ..) => Err(unsupported("a sparse parameter")),
            (_, 4.., ..) => Err(unsupported("a parameter that is neither float nor double")),
            _ => Err(Error::malformed("its values are missing, or not of its type")),
        }
    }
}

impl Packed {
    fn values<const N: usize>(&self, count: usize) -> Result<&[[u8; N]]> {
        match self.bytes.as_chunks() {
            (values, []) if values.len() == count => Ok(values),
            (values, _) => Err(Error::malformed(format!("it has {} values, not {count}", values.len()))),
        }
    }
}

impl Dictionary {
    /// The value of `key`, if it has one. A value of another type is an error.
    pub fn optional<'a, T: FromValue<'a>>(&'a self, key: &str) -> Result<Option<T>> {
        let entry = self.entries.iter().find(|entry| entry.key == key);
        let wrong_type = || Error::malformed(format!("the value of {key:?} has the wrong type"));
        entry.map(|entry| T::from_value(&entry.value).ok_or_else(wrong_type)).transpose()
    }

    pub fn get<'a, T: FromValue<'a>>(&'a self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| Error::malformed(format!("the key {key:?} is missing")))
    }

    /// The list under `keyVec`, or else the one value under `key`: CNTK writes either.
    pub fn one_or_more<'a, T: FromValue<'a>>(&'a self, key: &str) -> Result<Vec<T>> {
        self.optional(&format!("{key}Vec"))?.map_or_else(|| Ok(vec![self.get(key)?]), Ok)
    }
}

/// A type that a [`Value`] may hold.
pub trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value) -> Option<Self>;
}

macro_rules! from_value {
    ($($type:ty: $variant:ident($inner:ident) => $result:expr,)*) => {$(
        impl<'a> FromValue<'a> for $type {
            fn from_value(value: &'a Value) -> Option<Self> {
                let Some(Content::$variant($inner)) = &value.content else { return None };
                Some($result)
            }
        }
    )*};
}

from_value! {
    bool: Bool(flag) => *flag,
    i32: Int(number) => *number,
    u64: Size(number) => *number,
    f64: Double(number) => *number,
    &'a str: String(text) => text,
    &'a Shape: Shape(shape) => shape,
    &'a Axis: Axis(axis) => axis,
    &'a Dictionary: Dictionary(dictionary) => dictionary,
    &'a Tensor: Tensor(tensor) => tensor,
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    fn from_value(value: &'a Value) -> Option<Self> {
        let Some(Content::Vector(vector)) = &value.content else { return None };
        vector.values.iter().map(T::from_value).collect()
    }
}

pub fn bounded(attributes: &Dictionary, key: &str, bounds: RangeInclusive<usize>) -> Result<usize> {
    let value: u64 = attributes.get(key)?;
    let within = usize::try_from(value).ok().filter(|value| bounds.contains(value));
    within.ok_or_else(|| unsupported(format!("{key} {value}")).note(format!("the range is {bounds:?}")))
}
