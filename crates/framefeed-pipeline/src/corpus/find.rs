//! Finds a usable sequence by its key.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::Composition;
use framefeed_io::keys::{KeyMap, basename};
use framefeed_randomizer::needs_index;

use super::Corpus;
use super::source::KeyMatch;

impl Corpus {
    /// The number of usable sequences. It needs an index.
    pub fn num_sequences(&self) -> Result<usize> {
        Ok(self.lengths().ok_or_else(|| needs_index("counting the sequences"))?.all().len())
    }

    /// The chunk of the usable sequence with this number, and its place in that chunk.
    pub fn place(&self, number: usize) -> Option<(usize, usize)> {
        let lengths = self.lengths().filter(|lengths| number < lengths.all().len())?;
        let chunk = lengths.chunk_of(number);
        Some((chunk, number - lengths.chunk_start(chunk)))
    }

    /// The number of the usable sequence with this key, in the corpus's own order. It reads no file.
    pub fn find(&self, key: impl AsRef<[u8]>) -> Option<usize> {
        let (key, table) = (key.as_ref(), self.table.as_ref()?);
        let index = self.index(0);
        if self.sources[0].key == KeyMatch::Basename {
            let key_at = |number| basename(index.key(table.first_of(number)));
            let by_basename = self.by_basename.get_or_init(|| {
                let mut map = KeyMap::default();
                (0..table.lengths.all().len()).for_each(|number| _ = map.insert_with(key_at, number));
                map
            });
            return by_basename.get_with(key_at, key);
        }
        table.number_with_first(index.find(key)?)
    }

    /// As [`find`](Self::find), with an error that tells why there is no such sequence.
    pub fn number(&self, key: impl AsRef<[u8]>) -> Result<usize> {
        let (key, count) = (key.as_ref(), self.num_sequences()?);
        if let Some(number) = self.find(key) {
            return Ok(number);
        }
        let error = Error::new(ErrorKind::MissingKey, "the corpus has no such example").for_key(key);
        if let Some(cause) = self.report.skipped.iter().find(|own| own.key().is_some_and(|own| own == key)) {
            return Err(error.note(format_args!("it was skipped: {}", cause.message())));
        }
        let first = self.place(0).filter(|_| count > 0).map(|(chunk, sequence)| self.key(chunk, sequence));
        Err(match self.composition() {
            Some(Composition::Concatenate(_) | Composition::Overlap(_)) if key.contains_str("+") => {
                error.note("look up each of the keys that `+` joins")
            }
            _ if self.index(0).find(key).is_some() => error.note("a filter has left it out"),
            _ => {
                // `select` leaves no trace of a key, since that would cost memory for each.
                let left_out =
                    (self.report.filtered > 0).then(|| format!("left out: {}", self.report.filtered_by));
                let first = first.map(|key| format!("its first key is {}", quoted(&key)));
                first.into_iter().chain(left_out).fold(error, Error::note)
            }
        })
    }
}
