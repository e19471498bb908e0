//! The count of the sequences that cannot be used, and their commonest cause.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use framefeed_core::{Error, ErrorKind};

use super::max_errors::MaxErrors;

/// The sequences that are left out of one batch, by chunk and place in it.
pub(crate) type LeftOut = BTreeMap<(u32, u32), Error>;

/// Each sequence counts once, however many batches, sweeps and readers meet it.
#[derive(Default)]
pub(crate) struct Losses {
    pub(crate) allowed: MaxErrors,
    /// The sequences of each part of the corpus, those that were skipped at open included.
    pub(super) sizes: Vec<usize>,
    pub(super) counted: Mutex<LossCounts>,
}

#[derive(Default)]
pub(super) struct LossCounts {
    pub(super) while_reading: LeftOut,
    /// All the losses of each part.
    pub(super) by_part: Vec<usize>,
}

/// What errors of one cause have in common: their words up to the first that names a value or a file.
fn cause_of(error: &Error) -> (ErrorKind, &str) {
    let is_particular = |char: char| char.is_ascii_digit() || matches!(char, '"' | '/');
    (error.kind(), error.message().split(is_particular).next().unwrap_or_default())
}

/// The first error of the commonest cause, with how common that is. Panics if there is no error.
pub(crate) fn commonest<'a>(errors: impl Iterator<Item = &'a Error>) -> Error {
    let (mut causes, mut all) = (HashMap::new(), 0);
    for error in errors {
        causes.entry(cause_of(error)).or_insert((0, std::cmp::Reverse(all), error)).0 += 1;
        all += 1;
    }
    let (count, _, first) =
        causes.into_values().max_by_key(|&(count, place, _)| (count, place)).expect("there is an error");
    match all {
        1 => first.clone(),
        _ => first.clone().note(format_args!("the commonest cause, with {count} of {all} losses")),
    }
}
