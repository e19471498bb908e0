//! How many of a corpus's utterances have a field, and why the others do not.

use framefeed_core::{Error, ErrorKind, Result};
use rayon::prelude::*;

use crate::listing::Listing;
use crate::manifest::Manifest;
use crate::names::same_name;

/// What all the utterances that can be parsed hold in one field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Coverage {
    /// The number that have a value.
    pub present: usize,
    /// The number that have none, or none of their own, as a cut with two speakers has no one speaker.
    pub absent: usize,
    /// The number whose value cannot be read.
    pub faulty: usize,
    /// Why the first of those cannot.
    pub first_fault: Option<Error>,
}

impl Coverage {
    fn of_row(listing: &dyn Listing, row: usize, field: &str) -> Self {
        let none = Self::default();
        let Some(record) = listing.record(row).ok().filter(|record| !record.is_left_out()) else {
            return none;
        };
        match record.value(field).and_then(|value| value.map(|value| value.text().map(drop)).transpose()) {
            Ok(Some(())) => Self { present: 1, ..none },
            Err(fault) if fault.kind() != ErrorKind::Ambiguous => {
                Self { faulty: 1, first_fault: Some(fault.at(listing.locate(row))), ..none }
            }
            _ => Self { absent: 1, ..none },
        }
    }

    fn and(self, later: Self) -> Self {
        Self {
            present: self.present + later.present,
            absent: self.absent + later.absent,
            faulty: self.faulty + later.faulty,
            first_fault: self.first_fault.or(later.first_fault),
        }
    }
}

impl Manifest {
    /// Looks at a field in every utterance. It is an error if the corpus has a source for it that gives no value.
    pub fn coverage(&self, field: &str) -> Result<Coverage> {
        if self.options.tags.get(field).is_some() {
            return Ok(Coverage { present: self.len(), ..Coverage::default() });
        }
        let of_listing = |listing: &dyn Listing| {
            let rows = (0..listing.len()).into_par_iter();
            rows.map(|row| Coverage::of_row(listing, row, field)).reduce(Coverage::default, Coverage::and)
        };
        let all = self.listings.iter().map(|own| of_listing(&**own)).fold(Coverage::default(), Coverage::and);
        let is_listed = || self.fields().iter().any(|own| same_name(own, field));
        match &all.first_fault {
            _ if all.present > 0 => Ok(all),
            Some(fault) if all.faulty > all.absent || is_listed() => Err(fault.clone()),
            // A column may be empty on purpose, as in a test set. A file whose keys fit nothing is a mistake.
            None if self.listings[0].has_a_file_for_each_field() && is_listed() => {
                let error =
                    Error::new(ErrorKind::MissingKey, format!("no utterance has a line for `{field}`"));
                let causes = self.warnings().into_iter().filter(|own| own.kind() == ErrorKind::MissingKey);
                Err(causes.fold(error.in_file(self.path()), Error::note))
            }
            _ => Ok(all),
        }
    }
}
