use std::path::Path;

use framefeed_core::files::{self, Lines};
use framefeed_core::keys::{KeyMap, Keys};
use framefeed_core::{Error, ErrorKind, Result, quoted};

use crate::line;
use crate::structure::at_line;

/// The names of the classes: one a line, numbered from 0. Blank lines do not count.
#[derive(Clone, Debug, Default)]
pub struct StateList {
    /// The names as written, and then those that are quoted or escaped, as they read.
    spellings: Keys,
    by_spelling: KeyMap,
    /// The class of each spelling past the names.
    aliases: Vec<u32>,
    /// The spellings of up to 16 bytes, padded with zeros, which no name holds. Finding one takes
    /// no second look into memory and no call to compare it.
    short: foldhash::HashMap<(u64, u64), u32>,
}

impl StateList {
    /// Reads a list from a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&files::read_text(path.as_ref())?).map_err(|error| error.in_file(path))
    }

    /// Reads a list. An empty list, or a name that stands twice, is an error.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut list = Self::default();
        for line in Lines::new(text) {
            line.check().map_err(|error| at_line(error, line.number))?;
            list.spellings.push(line.text);
            if let Some(first) = list.by_spelling.insert(&list.spellings, list.spellings.len() - 1) {
                let message =
                    format!("the state {} is listed twice: it is already class {first}", quoted(line.text));
                return Err(at_line(Error::new(ErrorKind::RepeatedKey, message), line.number));
            }
        }
        if list.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "the state list is empty"));
        }
        // HTK's tools quote and escape names in lists as they do in label files.
        for (line, class) in Lines::new(text).zip(0..) {
            let whole = line::tokens(line.text).next().filter(|token| token.raw == line.text);
            if let Some(name) = whole.map(|token| token.name()).filter(|name| list.class(name).is_none()) {
                list.spellings.push(&name);
                list.by_spelling.insert(&list.spellings, list.spellings.len() - 1);
                list.aliases.push(class);
            }
        }
        for spelling in (0..list.spellings.len()).map(|place| list.spellings.get(place)) {
            let class = list.class(spelling).expect("it is listed");
            let is_plain = !spelling.contains(&0) && list.is_meant(class, spelling);
            let mut padded = [0; 16];
            if let Some(start) = padded.get_mut(..spelling.len()).filter(|_| is_plain) {
                start.copy_from_slice(spelling);
                list.short.insert(halves(u128::from_le_bytes(padded)), class);
            }
        }
        Ok(list)
    }

    /// As [`class`](Self::class), for the first `len` bytes of `text`, at least 1 and none of them 0.
    #[inline]
    pub(crate) fn class_at(&self, text: &[u8], len: usize) -> Option<u32> {
        match text.first_chunk() {
            Some(&bytes) if len <= 16 => {
                self.short.get(&halves(u128::from_le_bytes(bytes) & u128::MAX >> (128 - 8 * len))).copied()
            }
            _ => self.class(&text[..len]).filter(|&class| self.is_meant(class, &text[..len])),
        }
    }

    /// Whether `spelling` is the name of `class` without a stray backslash being dropped from the list's line.
    pub(crate) fn is_meant(&self, class: u32, spelling: &[u8]) -> bool {
        let listed = self.spellings.get(class as usize);
        listed == spelling || !line::tokens(listed).next().is_some_and(|token| token.has_stray_backslash())
    }

    /// The number of classes.
    #[inline]
    pub fn len(&self) -> usize {
        self.spellings.len() - self.aliases.len()
    }

    /// Whether there are no classes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The class of a name.
    #[inline]
    pub fn class(&self, name: &[u8]) -> Option<u32> {
        let place = self.by_spelling.get(&self.spellings, name)?;
        Some(place.checked_sub(self.len()).map_or(place as u32, |alias| self.aliases[alias]))
    }

    /// The name of a class, as written.
    pub fn name(&self, class: u32) -> Option<&[u8]> {
        ((class as usize) < self.len()).then(|| self.spellings.get(class as usize))
    }
}

#[inline]
fn halves(bytes: u128) -> (u64, u64) {
    (bytes as u64, (bytes >> 64) as u64)
}
