//! Finds the window that starts where its key says, among windows that are drawn anew in each sweep.

use framefeed_core::bstr::ByteSlice;
use framefeed_corpus::{Composition, Draw, Take, TakePart};

use super::Corpus;
use super::rendition::Rendition;

/// The recording and the second in a window's key.
pub fn split_window_key(key: &[u8]) -> Option<(&[u8], f64)> {
    let (recording, start) = key.rsplit_once_str("@")?;
    Some((recording, start.to_str().ok()?.parse().ok().filter(|start: &f64| start.is_finite())?))
}

impl Corpus {
    /// The window with a key that a sweep may draw. `near` is the number of the sequence with that key, if one has it.
    pub(crate) fn drawn_window(&self, key: &[u8], near: Option<usize>) -> Option<Rendition> {
        let (_, corpora) = self.composer().filter(|(_, corpora)| corpora.varies())?;
        let (Composition::Windows(_), (recording, start)) = (corpora.composition()?, split_window_key(key)?)
        else {
            return None;
        };
        let (chunk, sequence) = self.place(near.or_else(|| self.last_window_by(recording, start))?)?;
        let draw = Draw { start: Some(start), ..Draw::default() };
        let take = Take::new(vec![TakePart::new(self.number_of(chunk, sequence)?, 0.0)], draw);
        // No window starts outside the regions, or within a turn whose text is read.
        let is_there = corpora.key_of(&take)? == key && corpora.seconds_of(&take) * corpora.hertz() >= 1.0;
        is_there.then(|| Rendition { take: Some(take), ..self.plain_rendition(chunk, sequence) })
    }

    /// The number of the last window of a recording that the index has at or before a second.
    fn last_window_by(&self, recording: &[u8], second: f64) -> Option<usize> {
        let (table, count) = (self.table.as_ref()?, self.num_sequences().ok()?);
        let start_of = |&number: &usize| {
            let key =
                Some(self.index(0).key(table.first_of(number))).filter(|key| key.starts_with(recording))?;
            split_window_key(key).filter(|(own, _)| *own == recording).map(|(_, start)| start)
        };
        let first = self
            .find([recording, b"@0"].concat())
            .or_else(|| (0..count).find(|own| start_of(own).is_some()))?;
        (first..count).take_while(|own| start_of(own).is_some_and(|start| start <= second)).last()
    }
}
