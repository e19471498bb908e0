//! The `map` file: a Kaldi model, which turns transition ids into pdf ids, or lines of `id class`.

use std::path::PathBuf;

use framefeed_core::{Error, ErrorKind, Result, limits, quoted};
use framefeed_io::Index;
use framefeed_io::files::{self, Lines, StampedFile};

use crate::transition_model::{self, MAX_ID};

pub(crate) struct ClassMap {
    classes: Vec<Option<u32>>,
    pub(crate) warning: Option<Error>,
    /// The model that it comes from. A model lists every id that its alignments can have.
    pub(crate) model: Option<PathBuf>,
}

impl ClassMap {
    pub(crate) fn load(file: &StampedFile) -> Result<Self> {
        let path = file.path();
        let text = file.read_text()?;
        if transition_model::is_model(&text) {
            return Self::load_model(file);
        }
        let warning = files::stops_in_a_number(&text).then(|| Index::open_last_line().in_file(path));
        let mut map = Self { classes: Vec::new(), warning, model: None };
        for line in Lines::new(&text) {
            line.check()
                .and_then(|()| map.add(line.text))
                .map_err(|error| error.at_line(path, line.number))?;
        }
        if map.classes.is_empty() {
            return Err(
                Error::new(ErrorKind::Empty, "the map has no lines, expected `id class`").in_file(path)
            );
        }
        Ok(map)
    }

    pub(crate) fn load_model(file: &StampedFile) -> Result<Self> {
        let pdfs = transition_model::pdfs(&file.read_text()?).map_err(|error| error.in_file(file.path()))?;
        let classes = [None].into_iter().chain(pdfs.into_iter().map(Some)).collect();
        Ok(Self { classes, warning: None, model: Some(file.path().into()) })
    }

    fn add(&mut self, line: &[u8]) -> Result<()> {
        let numbers: Vec<Option<u32>> = files::words(line).take(3).map(files::parse_word).collect();
        let [Some(id), Some(class)] = numbers[..] else {
            return Err(Error::malformed(format!(
                "found {}, expected two numbers, `id class`, or a Kaldi model such as final.mdl",
                quoted(line)
            )));
        };
        limits::check("the id", id.into(), MAX_ID)?;
        limits::check("the class", class.into(), limits::MAX_SPARSE_DIM as u64 - 1)?;
        self.classes.resize(self.classes.len().max(id as usize + 1), None);
        match *self.classes[id as usize].get_or_insert(class) {
            first if first == class => Ok(()),
            first => Err(Error::new(
                ErrorKind::RepeatedKey,
                format!("id {id} has class {class} here, but {first} on an earlier line"),
            )),
        }
    }

    pub(crate) fn class(&self, id: u32) -> Option<u32> {
        *self.classes.get(id as usize)?
    }

    pub(crate) fn has_classes_of(&self, other: &Self) -> bool {
        self.classes == other.classes
    }

    pub(crate) fn largest_id(&self) -> usize {
        self.classes.len() - 1
    }

    /// One more than the largest class.
    pub(crate) fn num_classes(&self) -> usize {
        self.classes.iter().flatten().max().map_or(0, |&class| class as usize + 1)
    }
}
