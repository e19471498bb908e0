use derive_setters::Setters;
use framefeed_core::{Error, ErrorKind, Result};
use serde::Serialize;

use super::CbfField;
use crate::fields;

/// A stream to read from a CBF file, which gives its form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct CbfStream {
    /// The name by which a minibatch gives the stream.
    #[setters(skip)]
    pub name: String,
    /// Its name in the file. Default: `name`.
    #[setters(into)]
    pub field: String,
    /// The dimension that the field must have. Default: any.
    pub dim: Option<usize>,
    /// Whether the field must be sparse, or must be dense. Default: either.
    pub sparse: Option<bool>,
}

impl CbfStream {
    /// The field called `name`, as it is.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self { field: name.clone(), name, dim: None, sparse: None }
    }

    /// The number of this stream's field, which must have the form asked for.
    pub(super) fn find_in(&self, stored: &[CbfField]) -> Result<usize> {
        let Some(number) = stored.iter().position(|field| field.name == self.field) else {
            return Err(fields::unknown(&self.field, stored.iter().map(|field| field.name.as_bytes())));
        };
        let CbfField { name, sparse, dim, .. } = &stored[number];
        if self.sparse == Some(!sparse) {
            let (found, expected) = if *sparse { ("sparse", "dense") } else { ("dense", "sparse") };
            let message = format!("the field {name:?} has {found} values, expected {expected} ones");
            return Err(Error::new(ErrorKind::WrongKind, message));
        }
        if let Some(expected) = self.dim.filter(|expected| expected != dim) {
            let message = format!("the field {name:?} has a dimension of {dim}, expected {expected}");
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        Ok(number)
    }
}
