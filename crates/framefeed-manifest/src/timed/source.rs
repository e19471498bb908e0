//! The files that give a corpus its supervisions, or its regions.

use framefeed_core::sync::ReadOnce;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::{AudioOptions, Clip, Notices};
use framefeed_io::files::{InputFiles, StampedFile, path_as_bytes};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::entries::{Entries, Entry, StoredTurn, TimedRole};
use super::matches::{Matches, Outcome};
use super::placement::{Basis, Placement, channel_of};
use super::rows::CorpusRows;

pub(crate) struct TimedSource {
    role: TimedRole,
    /// Whether each row names its own file.
    by_file: bool,
    pub(super) entries: Entries,
    matches: ReadOnce<Matches>,
}

/// What one row has in a source.
pub(super) struct RowEntry<'a> {
    entries: &'a Entries,
    entry: Entry,
    /// The only one of the entry's channels that the row has, by its place among them.
    channel: Option<usize>,
    pub(super) placement: Placement,
}

/// A row, as a source is asked for it.
pub(crate) struct RowQuery<'a> {
    pub(crate) listing: usize,
    pub(crate) row: usize,
    pub(crate) clip: Option<&'a Clip>,
    /// How the streams read that clip.
    pub(crate) options: &'a [AudioOptions],
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct NamedPath(#[serde(with = "path_as_bytes")] std::path::PathBuf);

impl TimedSource {
    /// The files that a key of the corpus names.
    pub(crate) fn of_files(given: &InputFiles, role: TimedRole, tiers: &[String]) -> Result<Self> {
        let entries = role.find(given).and_then(|files| Entries::open(&given.io, &files, role, tiers));
        let entries = entries.map_err(|error| error.context(format_args!("`{}`", role.key())))?;
        Ok(Self { role, by_file: false, entries, matches: ReadOnce::default() })
    }

    /// The files that its rows name, if any do.
    pub(crate) fn of_rows(rows: &CorpusRows<'_>, role: TimedRole) -> Result<Option<Self>> {
        let scan = || {
            let mut paths = IndexSet::new();
            rows.for_each(|row| row.file_in(role.field()), |own| paths.extend(own.flatten().map(NamedPath)))?;
            Ok(Vec::from_iter(paths))
        };
        let paths = rows.io.get_or_scan_stamped(&(role.field(), &rows.identity), scan, |_| Vec::new())?;
        let files = rows.io.stamp_all(&Vec::from_iter(paths.into_iter().map(|own| own.0)));
        let entries = (!files.is_empty()).then(|| Entries::open(rows.io, &files, role, &[])).transpose()?;
        Ok(entries.map(|entries| Self { role, by_file: true, entries, matches: ReadOnce::default() }))
    }

    /// Finds the entry of each row, unless that has been done.
    pub(crate) fn join(&self, rows: &CorpusRows<'_>) -> Result<()> {
        self.matches.get_or_read(|| Matches::open(rows, &self.entries, self.role, self.by_file)).map(drop)
    }

    pub(crate) fn files(&self) -> &[StampedFile] {
        &self.entries.files
    }

    /// The fields that some of its supervisions have.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &str> {
        self.entries.fields.iter().map(String::as_str)
    }

    /// Calls `visit` with each supervision's value of a field.
    pub(crate) fn for_each_text(&self, field: &str, mut visit: impl FnMut(&str)) {
        for turn in self.entries.turns.iter().filter(|own| !own.is_excluded) {
            turn.supervision.field(field).into_iter().for_each(&mut visit);
        }
    }

    /// The number of rows that have an entry, and the seconds of the longest of their recordings.
    pub(crate) fn coverage(&self) -> (usize, f64) {
        self.matches().coverage()
    }

    pub(super) fn matches(&self) -> &Matches {
        self.matches.get().expect("the rows are joined before any is read")
    }

    /// `None` if rows may go without, and this one does.
    pub(super) fn of_row(&self, query: &RowQuery<'_>) -> Result<Option<RowEntry<'_>>> {
        let (entries, key) = (&self.entries, self.role.key());
        let at = |place: usize| entries.locate(&entries.all.get(place));
        let (place, basis, heard) = match self.matches().of_row(query.listing, query.row) {
            Outcome::Entry { place, basis, heard } => (place, basis, heard),
            Outcome::Unnamed if self.role == TimedRole::Regions => return Ok(None),
            Outcome::Unnamed => {
                let message = format!("the row has no `{}`, though others have", self.role.field());
                return Err(Error::new(ErrorKind::MissingKey, message));
            }
            Outcome::Missing => return Err(self.missing()),
            Outcome::Several([one, other]) => {
                let message = format!("the recording has {key} in both {} and {}", at(one), at(other));
                return Err(Error::new(ErrorKind::Ambiguous, message)
                    .note(format_args!("a glob in `{key}` picks one kind of file, or one language")));
            }
            Outcome::Contested(place) => {
                let name = quoted(entries.name(&entries.all.get(place)));
                let message = format!("the name {name} in {} fits other audio as well", at(place));
                return Err(Error::new(ErrorKind::Ambiguous, message).note(
                    "put each file beside its audio or in folders of the same names, or write the folder before the name",
                ));
            }
        };
        entries.faults.get(&place).cloned().map_or(Ok(()), Err)?;
        let entry = entries.all.get(place);
        let wanted = query.clip.and_then(|clip| channel_of(clip, heard, query.options));
        let channel = wanted.map(|wanted| own_channel(&entry, basis, wanted)).transpose();
        let channel = channel.map_err(|error| error.at(entries.locate(&entry)))?.flatten();
        Ok(Some(RowEntry { entries, entry, channel, placement: Placement::new(query.clip, basis, heard)? }))
    }

    fn missing(&self) -> Error {
        let (entries, named) =
            (&self.entries, if self.by_file { self.role.field() } else { self.role.key() });
        let error = Error::new(ErrorKind::MissingKey, format!("`{named}` has no entry for this recording"));
        let may_have_it = |&(&place, _): &(&usize, &Error)| {
            let entry = entries.all.get(place);
            entry.name.is_empty() && entries.may_list_several(&entry)
        };
        match (entries.faults.iter().take(Notices::NAMED).find(may_have_it), self.role) {
            (Some((_, fault)), _) => {
                error.note(format_args!("a file that may have it cannot be read: {fault}"))
            }
            (None, TimedRole::Supervisions) => {
                error.note("an empty file with its name says that no one speaks; `select` leaves it out")
            }
            (None, TimedRole::Regions) => error.note("give it a line, or leave it out with `select`"),
        }
    }
}

/// Which of an entry's channels is the `wanted` one. `None` if the entry does not tell channels apart.
fn own_channel(entry: &Entry, basis: Basis, wanted: usize) -> Result<Option<usize>> {
    match &entry.channels[..] {
        [] => Ok(None),
        // An id may be that of one side already. And most files write 1 for want of anything to say.
        [_] if basis != Basis::File => Ok(None),
        [(written, index)]
            if index.is_none() || (!entry.tells_channels && ["0", "1"].contains(&&**written)) =>
        {
            Ok(None)
        }
        all => all.iter().position(|own| own.1 == Some(wanted)).map(Some).ok_or_else(|| {
            let named: Vec<_> = all.iter().take(8).map(|own| quoted(own.0.as_bytes())).collect();
            let message = format!(
                "channel {wanted}, counted from 0, is read, but the lines name only {}",
                named.join(", ")
            );
            Error::new(ErrorKind::MissingKey, message).note("channels are A and B, or numbers from 1")
        }),
    }
}

impl RowEntry<'_> {
    /// The turns of the row's channel that touch a stretch of the entry's seconds.
    pub(super) fn turns(&self, stretch: std::ops::Range<f64>) -> Vec<StoredTurn> {
        let mut all = self.entries.meeting(&self.entry, stretch);
        all.retain(|turn| self.channel.is_none_or(|own| own == turn.channel));
        all
    }

    pub(super) fn locate(&self, turn: &StoredTurn, error: Error) -> Error {
        error.at_line(self.entries.path(&self.entry), turn.line)
    }
}
