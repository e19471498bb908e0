//! The streams that bound a batch by their own samples.

use framefeed_core::{Error, ErrorKind, Result};

use super::Corpus;

impl Corpus {
    /// The name and the `max_in_batch` of each stream that has one.
    pub(crate) fn stream_bounds(&self) -> Vec<(String, u64)> {
        let bounds = self.streams.iter().filter_map(|own| Some((own.name(), own.options.max_in_batch?)));
        bounds.map(|(name, most)| (name.to_owned(), most.into())).collect()
    }

    /// Refuses a bound that the plan could not keep, and warns of the sequences that pass one by themselves.
    pub(super) fn check_stream_bounds(&mut self) -> Result<()> {
        for (number, stream) in self.streams.iter().enumerate() {
            let (name, Some(most)) = (stream.name(), stream.options.max_in_batch) else { continue };
            let Some(lengths) = self.lengths().filter(|_| self.knows_lengths_of(number)) else {
                return Err(Error::config(format!(
                    "max_in_batch needs an index with the lengths of `{name}`"
                )));
            };
            let slowest = self.speeds().iter().copied().reduce(f64::min).unwrap_or(1.0);
            let all = (0..lengths.num_chunks())
                .flat_map(|chunk| (0..lengths.chunk(chunk).len()).map(move |own| (chunk, own)));
            let length = |(chunk, own)| {
                let (measure, lengths) = self.measure(chunk, own, slowest)?;
                Some((stream.padded.unwrap_or(measure.delivered(stream, lengths[number])), chunk, own))
            };
            // What a crop or a window leaves is known only as it is read.
            let is_whole = !(stream.is_cropped(self.rules.is_cropped) && stream.pace.is_some());
            let above: Vec<_> = all.filter_map(length).filter(|own| is_whole && own.0 > most).collect();
            if let Some(&(len, chunk, own)) = above.iter().max() {
                let message = format!(
                    "`{name}` has {len} samples, above its max_in_batch of {most}; sequences that are therefore a \
                     batch by themselves: {}",
                    above.len()
                );
                let warning = Error::new(ErrorKind::Range, message)
                    .note(format_args!("max_length = {most} leaves them out"))
                    .for_key(&self.key(chunk, own));
                self.report.warnings.push(warning);
            }
        }
        Ok(())
    }
}
