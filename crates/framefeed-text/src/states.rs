//! The lists that give the names of classes their ids.

use std::path::{Path, PathBuf};

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{ClassNames, Error, ErrorKind, Place, Result, quoted};
use framefeed_io::Io;
use framefeed_io::files::{Line, Lines, StampedFile};
use framefeed_io::keys::{KeyMap, Keys};

use crate::quoting::{self, spelling};

/// Where the names of the classes are. Any path converts into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum States {
    /// They are in a file, which is a [`StateList`].
    File(PathBuf),
    /// Here, in the order of their ids. Each is taken as it stands.
    Names(Vec<String>),
}

impl<P: Into<PathBuf>> From<P> for States {
    fn from(path: P) -> Self {
        Self::File(path.into())
    }
}

impl States {
    /// The list's file, if it has one. A relative path starts at `base`.
    pub fn file(&self, base: &Path) -> Option<PathBuf> {
        if let Self::File(path) = self { Some(base.join(path)) } else { None }
    }

    /// What tells this list from any other in an index cache.
    pub fn identity(&self, io: &Io, base: &Path) -> (Option<StampedFile>, &[String]) {
        (self.file(base).map(|path| io.stamp(path)), if let Self::Names(names) = self { names } else { &[] })
    }

    /// Reads the list.
    pub fn open(&self, io: &Io, base: &Path) -> Result<StateList> {
        match self {
            Self::File(path) => StateList::open(io.stamp(base.join(path))),
            Self::Names(names) if names.iter().any(String::is_empty) => {
                Err(Error::config("`states` has an empty name"))
            }
            Self::Names(names) => {
                let lines: Vec<_> = names.iter().map(|name| spelling(name.as_bytes())).collect();
                StateList::parse(&lines.join(&b'\n'))
                    .map_err(|error| Error::config(error.message()).context("`states`"))
            }
        }
    }
}

/// The names of the classes: one a line, numbered from 0, or on every line a name and its id, as in Kaldi's
/// `phones.txt`. Blank lines do not count.
#[derive(Clone, Debug, Default)]
pub struct StateList {
    /// The names as written, in the order of their classes, and then other ways to spell them.
    spellings: Keys,
    by_spelling: KeyMap,
    /// The class of each spelling.
    classes: Vec<u32>,
    /// How many of the spellings are names as written.
    names: usize,
    /// The spellings of up to 16 bytes, padded with zeros, which no name holds. Finding one takes
    /// no second look into memory and no call to compare it.
    short: foldhash::HashMap<(u64, u64), u32>,
    /// Why a list whose lines look like a table's is none.
    no_table: Option<String>,
    file: Option<PathBuf>,
}

/// A line's name and class.
type Row<'a> = (Line<'a>, u32);

fn table_row(line: Line<'_>) -> Option<Row<'_>> {
    let (name, id) = line.text.split_at(line.text.rfind_byteset(b" \t")? + 1);
    let (name, id) = (name.trim_ascii(), id.to_str().ok()?.parse().ok()?);
    let is_one_word = name.find_byteset(b" \t").is_none() || quoting::fields(name).count() == 1;
    is_one_word.then_some((Line { text: name, ..line }, id))
}

impl StateList {
    /// Reads a list from a file.
    pub fn open(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        let path = file.path();
        let list = Self::parse(&file.read_text()?).map_err(|error| error.in_file(path))?;
        Ok(Self { file: Some(path.into()), ..list })
    }

    /// The file that it was read from.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// What a message calls it.
    pub fn title(&self) -> String {
        self.file().map_or("`states`".into(), |path| format!("the state list {}", path.display()))
    }

    /// Reads a list. An empty list, or a name that stands twice, is an error.
    pub fn parse(text: &[u8]) -> Result<Self> {
        Lines::new(text)
            .try_for_each(|line| line.check().map_err(|error| error.at_place(Place::Line(line.number))))?;
        let Some(first) = Lines::new(text).next() else {
            return Err(Error::new(ErrorKind::Empty, "the state list is empty"));
        };
        let mut list = match Self::of_table(text) {
            Ok(table) => table,
            // Names may have spaces and numbers of their own, as `speaker 1` and `speaker 2` do.
            Err(cause) => Self {
                no_table: quoting::fields(first.text).nth(1).map(|_| cause),
                ..Self::of_rows(Lines::new(text).zip(0..))?
            },
        };
        // HTK's tools quote and escape names in lists as they do in label files.
        for place in 0..list.names {
            let written = list.spellings.get(place).to_owned();
            if let Some(whole) = quoting::fields(&written).next().filter(|token| token.raw == written) {
                list.add_alias(&whole.name(), list.classes[place]);
            }
        }
        for (place, &class) in list.classes.iter().enumerate() {
            let spelling = list.spellings.get(place);
            let is_plain = !spelling.contains(&0) && list.meant_class(spelling).is_some();
            let mut padded = [0; 16];
            if let Some(start) = padded.get_mut(..spelling.len()).filter(|_| is_plain) {
                start.copy_from_slice(spelling);
                list.short.insert(halves(u128::from_le_bytes(padded)), class);
            }
        }
        Ok(list)
    }

    /// The list, if `text` is a table; or else why it is none.
    fn of_table(text: &[u8]) -> Result<Self, String> {
        let row = |line: Line<'_>| format!("line {} is {}", line.number, quoted(line.text));
        let rows = Lines::new(text).map(|line| table_row(line).ok_or_else(|| row(line)));
        let mut rows: Vec<_> = rows.collect::<Result<_, _>>()?;
        rows.sort_by_key(|&(_, class)| class);
        let mut list = Self::of_rows(rows.into_iter()).map_err(|error| error.message().to_owned())?;
        // A list of names with their counts looks the same, and only the numbers tell it from a table.
        if list.classes[0] > 0 || list.classes.windows(2).any(|pair| pair[1] - pair[0] > 1) {
            return Err("its numbers may be counts, since they do not run from 0 without a gap".into());
        }
        // A label that is a whole line keeps the class that it has in a plain list.
        for (line, place) in Lines::new(text).zip(0..) {
            if table_row(line).is_some_and(|(_, class)| class == place) {
                list.add_alias(line.text, place);
            }
        }
        Ok(list)
    }

    fn of_rows<'a>(rows: impl Iterator<Item = Row<'a>>) -> Result<Self> {
        let mut list = Self::default();
        for (name, class) in rows {
            list.spellings.push(name.text);
            if let Some(first) = list.by_spelling.insert(&list.spellings, list.names) {
                let (shown, first) = (quoted(name.text), list.classes[first]);
                let message = format!("the state {shown} is listed twice: it is already class {first}");
                return Err(Error::new(ErrorKind::RepeatedKey, message).at_place(Place::Line(name.number)));
            }
            list.classes.push(class);
            list.names += 1;
        }
        Ok(list)
    }

    fn add_alias(&mut self, spelling: &[u8], class: u32) {
        if self.class(spelling).is_none() {
            self.spellings.push(spelling);
            self.by_spelling.insert(&self.spellings, self.classes.len());
            self.classes.push(class);
        }
    }

    /// The error for a label that the list lacks.
    pub fn unknown(&self, name: &[u8]) -> Error {
        let message = format!("the label {} is not in {}", quoted(name), self.title());
        self.explain(Error::new(ErrorKind::UnknownLabel, message))
    }

    /// Adds to the `error` for a missing name why the list was not read as a table, if it looks like one.
    pub fn explain(&self, error: Error) -> Error {
        let form =
            |cause| format!("it must have one name a line, or on every line a name and its id, but {cause}");
        self.no_table.iter().map(form).fold(error, Error::note)
    }

    /// As [`class`](Self::class), for the first `len` bytes of `text`, at least 1 and none of them 0.
    #[inline]
    pub fn class_at(&self, text: &[u8], len: usize) -> Option<u32> {
        match text.first_chunk() {
            Some(&bytes) if len <= 16 => {
                self.short.get(&halves(u128::from_le_bytes(bytes) & u128::MAX >> (128 - 8 * len))).copied()
            }
            _ => self.meant_class(&text[..len]),
        }
    }

    /// As [`class`](Self::class), unless a stray backslash had to be dropped from the list's line.
    pub fn meant_class(&self, name: &[u8]) -> Option<u32> {
        let place = self.by_spelling.get(&self.spellings, name)?;
        let class = self.classes[place];
        let lost_backslash = || {
            let listed = self.name(class).unwrap_or_default();
            quoting::fields(listed).next().is_some_and(|token| token.has_stray_backslash())
        };
        (place < self.names || !lost_backslash()).then_some(class)
    }

    /// The number of classes: the largest id plus one.
    #[inline]
    pub fn len(&self) -> usize {
        self.classes[..self.names].last().map_or(0, |&last| last as usize + 1)
    }

    /// Whether there are no classes.
    pub fn is_empty(&self) -> bool {
        self.names == 0
    }

    /// The class of a name.
    #[inline]
    pub fn class(&self, name: &[u8]) -> Option<u32> {
        self.by_spelling.get(&self.spellings, name).map(|place| self.classes[place])
    }

    /// The name of a class, as written. Of several in a table, this is the first.
    pub fn name(&self, class: u32) -> Option<&[u8]> {
        let classes = &self.classes[..self.names];
        let place = classes.partition_point(|&earlier| earlier < class);
        (classes.get(place) == Some(&class)).then(|| self.spellings.get(place))
    }
}

impl ClassNames for StateList {
    fn name(&self, class: u32) -> Option<String> {
        let written = self.name(class)?;
        let in_quotes =
            quoting::fields(written).next().filter(|token| matches!(token.raw, [b'"', _, .., b'"']));
        let meant =
            in_quotes.filter(|token| token.raw == written).map_or(written.into(), |token| token.name());
        Some(meant.to_str_lossy().into())
    }
}

#[inline]
fn halves(bytes: u128) -> (u64, u64) {
    (bytes as u64, (bytes >> 64) as u64)
}
