//! The fields that hold stored arrays.

use framefeed_core::{ErrorKind, Result, StoredArray};
use framefeed_corpus::{ArrayOptions, ArrayReader, Clip};
use indexmap::IndexSet;

use super::Manifest;

impl Manifest {
    /// The fields that hold stored arrays in a sample of the utterances, be they readable or not.
    pub fn array_fields(&self) -> Vec<String> {
        let listings = self.sampled_listings().filter(|listing| listing.may_have_arrays());
        let records = Self::records(listings, |listing| listing.sample().into_iter()).flatten();
        IndexSet::<_>::from_iter(records.flat_map(|(record, _)| record.array_fields())).into_iter().collect()
    }

    /// The arrays that a sample of the utterances have in a field. It is an error if there are only faults.
    pub(crate) fn sample_arrays(&self, field: &str) -> Result<Vec<StoredArray<Clip>>> {
        let (mut arrays, mut first_fault) = (Vec::new(), None);
        for listing in self.sampled_listings() {
            let paths = self.audio_paths(listing, field);
            for row in listing.sample() {
                match listing.record(row).and_then(|record| record.array(field, &paths)) {
                    Ok(array) => arrays.extend(array),
                    Err(fault) => _ = first_fault.get_or_insert(fault.at(listing.locate(row))),
                }
            }
        }
        first_fault.filter(|_| arrays.is_empty()).map_or(Ok(arrays), Err)
    }

    /// A reader for the arrays of a field.
    pub fn array_reader(&self, field: &str, options: &ArrayOptions) -> Result<ArrayReader> {
        let options = ArrayOptions { io: self.io().clone(), ..options.clone() };
        ArrayReader::new(&self.sample_arrays(field)?, &options).map_err(|error| match error.kind() {
            ErrorKind::Io => self.explain(error, field, "the arrays are"),
            _ => error,
        })
    }
}
