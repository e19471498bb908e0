//! Gives each row of a corpus its entry, and notes the names that are left over on either side.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::Clip;
use framefeed_corpus::Notices;
use framefeed_io::files::remote;
use framefeed_io::{MappedVec, Records};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::claim::{Claim, Claimant};
use super::directory::{Directory, Fit, is_alike};
use super::entries::{Entries, TimedRole};
use super::placement::{Basis, Heard, Placement};
use super::rows::CorpusRows;

/// What the rows of one recording get.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Outcome {
    Entry {
        place: usize,
        basis: Basis,
        heard: Option<Heard>,
    },
    /// Nothing, since they name no file of timed text, though other rows do.
    Unnamed,
    Missing,
    /// Nothing, since these two entries fit equally well.
    Several([usize; 2]),
    /// Nothing, since other audio fits this entry as well.
    Contested(usize),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Matches {
    /// The number of rows before each listing.
    starts: Vec<usize>,
    /// For each row, the place of its outcome.
    rows: MappedVec<u32>,
    outcomes: Records<Outcome>,
    /// What is wrong with names.
    pub(super) warnings: Vec<Error>,
    /// The turns that lie outside their recordings.
    pub(super) outside: Vec<Error>,
    /// The audio whose headers were read.
    #[serde(skip)]
    surveyed: Vec<PathBuf>,
}

/// The rows of a corpus by their recordings, each with its audio.
type Claimants = IndexMap<Claimant, Option<Clip>>;

impl Matches {
    /// With `by_file`, each row names its own file.
    pub(super) fn open(
        rows: &CorpusRows<'_>,
        entries: &Entries,
        role: TimedRole,
        by_file: bool,
    ) -> Result<Self> {
        let identity =
            ("timed rows", role, by_file, &entries.files, &entries.tiers, rows.audio, &rows.identity);
        rows.io.get_or_scan(&identity, || Self::new(rows, entries, role, by_file), |own| own.surveyed.clone())
    }

    pub(super) fn of_row(&self, listing: usize, row: usize) -> Outcome {
        let place = self.rows[self.starts[listing] + row] as usize;
        if place < self.outcomes.len() { self.outcomes.get(place) } else { Outcome::Missing }
    }

    /// The number of rows that have an entry, and the seconds of the longest of their recordings.
    pub(super) fn coverage(&self) -> (usize, f64) {
        let outcomes =
            self.rows.iter().filter(|&&own| own != u32::MAX).map(|&own| self.outcomes.get(own as usize));
        outcomes.fold((0, 0.0), |(count, longest), outcome| match outcome {
            Outcome::Entry { heard, .. } => {
                (count + 1, heard.map_or(longest, |own| own.seconds.max(longest)))
            }
            _ => (count, longest),
        })
    }

    fn new(rows: &CorpusRows<'_>, entries: &Entries, role: TimedRole, by_file: bool) -> Result<Self> {
        let directory = Directory::new(entries, by_file);
        let files: HashMap<_, _> =
            entries.files.iter().filter(|_| by_file).map(|own| own.path()).zip(0..).collect();
        let add = |before: &mut usize, len| Some(std::mem::replace(before, *before + len));
        let starts = rows.listings.iter().map(|(own, _)| own.len()).scan(0, add).collect();
        let (mut matches, mut claimants) = (Self { starts, ..Self::default() }, Claimants::new());
        rows.for_each(
            |row| {
                let named = if by_file { row.file_in(role.field())? } else { None };
                Claimant::of(&row, named.and_then(|path| files.get(&*path).copied()), &directory)
            },
            |own| {
                matches
                    .rows
                    .push(own.map_or(u32::MAX, |(own, clip)| claimants.insert_full(own, clip).0 as u32))
            },
        )?;

        let claim = |(own, clip): (&Claimant, &Option<Clip>)| own.claim(clip.as_ref(), &directory);
        let claims: Vec<_> = Vec::from_iter(&claimants).into_par_iter().map(claim).collect();
        let (mut outcomes, used) = decide(&claimants, &claims, &directory, entries, by_file);
        matches.warnings = leftovers(&claimants, &used, entries, role)?;
        matches.survey(rows, &claimants, &mut outcomes)?;
        matches.outside = outside(&claimants, &outcomes, entries, role);
        outcomes.into_iter().for_each(|own| matches.outcomes.push(own));
        Ok(matches)
    }

    /// Reads the header of each recording that has an entry.
    fn survey(
        &mut self,
        rows: &CorpusRows<'_>,
        claimants: &Claimants,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let wanted = claimants.values().zip(outcomes).filter_map(|(clip, outcome)| match outcome {
            Outcome::Entry { heard, .. } => Some((clip.as_ref()?, heard)),
            _ => None,
        });
        let wanted: Vec<_> = wanted.collect();
        self.surveyed =
            wanted.iter().filter(|own| own.0.member.is_none()).map(|own| own.0.path.clone()).collect();
        self.surveyed.dedup();
        let survey = |(clip, heard): (&Clip, &mut Option<Heard>)| match clip.survey(rows.io) {
            Err(error) if error.is_fatal() => Err(error),
            // Audio that cannot be read is told of when it is wanted.
            found => {
                *heard = found.ok().map(Heard::from);
                Ok(())
            }
        };
        remote::with_threads_for(self.surveyed.first().map(|own| &**own), || {
            wanted.into_par_iter().try_for_each(survey)
        })
    }
}

/// What each claimant gets, and for each entry that any may mean, how well the best claim fits it.
fn decide(
    claimants: &Claimants,
    claims: &[Option<Claim>],
    directory: &Directory<'_>,
    entries: &Entries,
    by_file: bool,
) -> (Vec<Outcome>, HashMap<usize, Fit>) {
    // Entries that say the same, as one talk's SRT and WebVTT do, count as one.
    let mut lists = HashMap::new();
    for key in claims.iter().flatten().map(|own| own.candidates.key) {
        lists.entry(key).or_insert_with(|| {
            let list = directory.list(key).iter().map(|&own| own as usize);
            let first = directory.list(key)[0] as usize;
            let says = |place: usize| (entries.all.get(place).digest, entries.faults.contains_key(&place));
            (first, list.skip(1).find(|&other| says(other) != says(first)))
        });
    }
    let claimant = |number: usize| claimants.get_index(number).expect("each has a claim").0;
    // For each entry, the best claim to it, and whether other audio has as good a one.
    let mut owners = HashMap::<usize, (usize, Claim, bool)>::new();
    for (number, claim) in claims.iter().enumerate().filter_map(|(number, own)| Some((number, (*own)?))) {
        if let (place, None) = lists[&claim.candidates.key] {
            let best = owners.entry(place).or_insert((number, claim, false));
            match claim.rank.cmp(&best.1.rank) {
                std::cmp::Ordering::Less => *best = (number, claim, false),
                std::cmp::Ordering::Equal => best.2 |= !claimant(number).is_akin_to(claimant(best.0)),
                std::cmp::Ordering::Greater => {}
            }
        }
    }
    let is_taken = |key: u64| directory.list(key).iter().all(|&own| owners.contains_key(&(own as usize)));
    let taken: HashSet<_> = lists.keys().copied().filter(|&key| is_taken(key)).collect();
    let outcome = |(number, claim): (usize, &Option<Claim>)| {
        let Some(Claim { candidates, basis, rank, .. }) = *claim else {
            return if by_file && claimant(number).named.is_none() {
                Outcome::Unnamed
            } else {
                Outcome::Missing
            };
        };
        match lists[&candidates.key] {
            (_, Some(_)) if taken.contains(&candidates.key) => Outcome::Missing,
            (one, Some(other)) => Outcome::Several([one, other]),
            (place, None) => match owners[&place] {
                // Several microphones may each name the same file.
                (_, best, _) if by_file && rank == best.rank => Outcome::Entry { place, basis, heard: None },
                (_, best, true) if rank == best.rank => Outcome::Contested(place),
                (owner, _, false) if claimant(number).is_akin_to(claimant(owner)) => {
                    Outcome::Entry { place, basis, heard: None }
                }
                _ => Outcome::Missing,
            },
        }
    };
    let all = lists.keys().flat_map(|&key| directory.list(key)).map(|&own| own as usize);
    let fit = |place: usize| (place, owners.get(&place).map_or(Fit::Exact, |own| own.1.fit));
    (claims.iter().enumerate().map(outcome).collect(), all.map(fit).collect())
}

/// The warnings about entries that no audio has. It is an error if that is all of them, or if a file of several
/// recordings has a line that may be anyone's.
fn leftovers(
    claimants: &Claimants,
    used: &HashMap<usize, Fit>,
    entries: &Entries,
    role: TimedRole,
) -> Result<Vec<Error>> {
    let mut unmatched = Notices::new(format!("names in `{}` match no audio", role.key()));
    let mut doubtful = Notices::new("files are empty, or name another recording than they are named after");
    for (place, entry) in entries.all.iter().enumerate() {
        let (name, fault) = (entries.name(&entry), entries.faults.get(&place));
        let notice =
            |kind, message: String| Error::new(kind, message).for_key(name).at(entries.locate(&entry));
        match (used.get(&place), fault) {
            (None, Some(fault)) if entries.may_list_several(&entry) || used.is_empty() => {
                return Err(fault.clone());
            }
            (None, _) => unmatched.add(|| {
                notice(
                    ErrorKind::MissingKey,
                    format!("the name {} in `{}` matches no audio", quoted(name), role.key()),
                )
            }),
            (_, None) if entries.files[entry.file].size() == 0 => doubtful.add(|| {
                notice(
                    ErrorKind::Ambiguous,
                    format!("the file is empty, so its recording has no {}", role.key()),
                )
            }),
            (Some(Fit::Loose), None) if entry.is_alone && !is_alike(name, entries.stem(&entry)) => {
                let message =
                    || format!("the name {} matches no audio, so the file's own name counts", quoted(name));
                doubtful.add(|| notice(ErrorKind::MissingKey, message()));
            }
            _ => {}
        }
    }
    if let (true, Some(first), Some(audio)) =
        (used.is_empty(), entries.all.iter().next(), claimants.keys().next())
    {
        let [name, key] = [entries.name(&first), &audio.recording].map(quoted);
        let message = format!(
            "no name in `{}` matches any audio: the first is {name}, and the first recording is {key}",
            role.key()
        );
        let is_empty = entries.files[first.file].size() == 0;
        let error =
            if is_empty { Error::new(ErrorKind::Empty, "the file is empty") } else { Error::config(message) };
        return Err(error.at(entries.locate(&first)));
    }
    Ok(unmatched.finish().chain(doubtful.finish()).collect())
}

/// The warnings about turns that lie outside their recordings. Regions are only cut to them.
fn outside(claimants: &Claimants, outcomes: &[Outcome], entries: &Entries, role: TimedRole) -> Vec<Error> {
    let mut notices = Notices::new("supervisions are outside their recordings");
    let mut seen = HashSet::new();
    for ((claimant, clip), outcome) in
        claimants.iter().zip(outcomes).filter(|_| role == TimedRole::Supervisions)
    {
        let &Outcome::Entry { place, basis, heard } = outcome else { continue };
        let (Ok(placed), true) = (Placement::new(clip.as_ref(), basis, heard), seen.insert(place)) else {
            continue;
        };
        let (entry, all) = (entries.all.get(place), &placed.recording);
        let edges = [f64::NEG_INFINITY..all.start, all.end..f64::INFINITY];
        let mut turns: Vec<_> = edges.into_iter().flat_map(|edge| entries.meeting(&entry, edge)).collect();
        turns.dedup_by(|one, other| one.supervision == other.supervision);
        for turn in turns.iter().filter(|own| !own.is_excluded) {
            if let Err(fault) = turn.supervision.check_within(all.clone()) {
                notices.add(|| fault.for_key(&claimant.recording).at_line(entries.path(&entry), turn.line));
            }
        }
    }
    notices.finish().collect()
}
