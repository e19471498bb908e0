//! The members that hold a recording's supervisions and regions. Each is a JSON list.

use std::ops::Range;

use framefeed_core::{Error, Result, Supervision};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::json;

pub(crate) const SUPERVISIONS_MEMBER: &str = "supervisions.json";
pub(crate) const REGIONS_MEMBER: &str = "regions.json";

/// It is stored data, so it does not follow [`Supervision`]'s own layout.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSupervision {
    start: f64,
    /// `None` stands for the recording's end.
    #[serde(deserialize_with = "Option::deserialize")]
    end: Option<f64>,
    #[serde(default)]
    fields: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    alignment: IndexMap<String, Vec<Self>>,
}

impl StoredSupervision {
    fn of_all(all: &[Supervision]) -> Vec<Self> {
        let stored = |own: &Supervision| Self {
            start: own.start,
            end: own.end.is_finite().then_some(own.end),
            fields: own.fields.iter().cloned().collect(),
            alignment: own
                .alignment
                .iter()
                .map(|(kind, parts)| (kind.clone(), Self::of_all(parts)))
                .collect(),
        };
        all.iter().map(stored).collect()
    }

    fn read_all(all: Vec<Self>) -> Result<Vec<Supervision>> {
        let read = |Self { start, end, fields, alignment }| {
            Supervision::new(start, end.unwrap_or(start)).validate()?;
            let alignment = alignment.into_iter().map(|(kind, parts)| Ok((kind, Self::read_all(parts)?)));
            let (fields, alignment) = (fields.into_iter().collect(), alignment.collect::<Result<_>>()?);
            Ok(Supervision { start, end: end.unwrap_or(f64::INFINITY), fields, alignment })
        };
        all.into_iter().map(read).collect()
    }
}

pub(super) fn write_supervisions(all: &[Supervision]) -> Result<Vec<u8>> {
    serde_json::to_vec(&StoredSupervision::of_all(all)).map_err(Error::external)
}

pub(crate) fn read_supervisions(text: &[u8]) -> Result<Vec<Supervision>> {
    let all = json::parse(text).and_then(StoredSupervision::read_all);
    all.map_err(|error| error.context(format_args!("`{SUPERVISIONS_MEMBER}`")))
}

/// An infinite end becomes `null`.
pub(super) fn write_regions(all: &[Range<f64>]) -> Result<Vec<u8>> {
    serde_json::to_vec(&Vec::from_iter(all.iter().map(|own| [own.start, own.end]))).map_err(Error::external)
}

pub(crate) fn read_regions(text: &[u8]) -> Result<Vec<Range<f64>>> {
    let region = |(start, end): (f64, Option<f64>)| match end.unwrap_or(f64::INFINITY) {
        end if start <= end => Ok(start..end),
        end => {
            Err(Error::malformed(format!("a region runs from {start} s to {end} s, expected times in order")))
        }
    };
    let all = json::parse::<Vec<_>>(text).and_then(|all| all.into_iter().map(region).collect());
    all.map_err(|error| error.context(format_args!("`{REGIONS_MEMBER}`")))
}
