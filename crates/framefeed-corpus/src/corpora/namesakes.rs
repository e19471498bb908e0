//! Gives each example a key of its own, since all are read.

use std::collections::HashMap;

use framefeed_core::{Error, ErrorKind, Location};
use framefeed_io::Index;

#[derive(Default)]
pub(super) struct Namesakes {
    /// The copies so far, by the first sequence with their key.
    copies: HashMap<usize, usize>,
    count: usize,
    first: Option<(Vec<u8>, Location)>,
}

impl Namesakes {
    /// `KEY#2` and so on, if `index` already has the key.
    pub(super) fn rename(
        &mut self,
        index: &Index,
        key: &[u8],
        at: impl FnOnce() -> Location,
    ) -> Option<Vec<u8>> {
        let copies = self.copies.entry(index.find(key)?).or_insert(1);
        self.count += 1;
        self.first.get_or_insert_with(|| (key.into(), at()));
        loop {
            *copies += 1;
            let renamed = [key, format!("#{copies}").as_bytes()].concat();
            if index.find(&renamed).is_none() {
                return Some(renamed);
            }
        }
    }

    pub(super) fn warning(self) -> Option<Error> {
        let (key, at) = self.first?;
        let message = format!("{} of the utterances have the key of an earlier one", self.count);
        Some(
            Error::new(ErrorKind::Ambiguous, message)
                .note("they are read too, as KEY#2 and so on")
                .at(at)
                .for_key(&key),
        )
    }
}

/// What must stand before the keys of `own`, the index of the corpus `name`, so that `index` has none of them.
pub(super) fn prefix(index: &Index, own: &Index, name: &str) -> Vec<u8> {
    let mut prefix = Vec::new();
    while (0..own.len()).any(|sequence| index.find(&[&prefix, own.key(sequence)].concat()).is_some()) {
        prefix.extend([name.as_bytes(), b"/"].concat());
    }
    prefix
}
