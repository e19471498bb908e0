//! Keeps the finished parts of a job beside its output, and merges them.
//!
//! A part is a folder, which gets its name in one step once it holds its files and its marker. So a part is either
//! whole or missing, and of two workers that have done the same one, the first stays.

use std::cell::OnceCell;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use framefeed::{Corpus, Error, ErrorKind, Fingerprint, JobPart, Result};
use framefeed_io::files::write_atomically;
use serde::{Deserialize, Serialize};

use crate::job::{COUNT, Job, Progress, Staged, Summary, Work};
use crate::product::{JobResult, check_targets, publish};
use crate::staging::{Staging, refuse_stores};

const FORMAT: &str = "framefeed-part 1";
const MARKER: &str = "part.json";
/// This file tells that some files may have left their parts already.
const MERGING: &str = "merging";
/// Without a number from the user, a part has about so many sequences, within these bounds on the parts.
const USUAL_SEQUENCES: usize = 10_000;
const USUAL_COUNTS: (usize, usize) = (8, 10_000);

/// What a part is a part of.
#[derive(Serialize, Deserialize)]
struct Identity {
    job: String,
    /// The digest of the config and the options.
    settings: String,
    corpus: Fingerprint,
    part: JobPart,
}

#[derive(Serialize, Deserialize)]
struct Marker {
    format: String,
    identity: Identity,
    summary: Summary,
}

impl Identity {
    /// In what this part is not of the same job as the `other`.
    fn difference(&self, other: &Self) -> Option<String> {
        if self.job != other.job {
            Some(format!("is of `{}`, not of `{}`", self.job, other.job))
        } else if self.part.count() != other.part.count() {
            Some(format!("is one of {} parts, not of {}", self.part.count(), other.part.count()))
        } else if self.settings != other.settings {
            Some("was made with another config, other options or another release".into())
        } else {
            (self.corpus != other.corpus).then(|| "was made of another corpus".into())
        }
    }
}

/// The parts of the job that writes one output.
pub struct Parts {
    output: PathBuf,
    folder: PathBuf,
}

impl Parts {
    /// They lie in a hidden folder beside the `output`, or within it if that is a folder.
    pub fn of(output: &Path) -> Self {
        let mut name = std::ffi::OsString::from(".");
        name.extend([output.file_name().unwrap_or_default(), ".parts".as_ref()]);
        let beside = output.with_file_name(name);
        let folder = if output.is_dir() && !beside.exists() { output.join(".parts") } else { beside };
        Self { output: output.into(), folder }
    }

    fn place(&self, number: usize) -> PathBuf {
        self.folder.join(format!("{number:06}"))
    }

    fn failure(&self, error: std::io::Error) -> Error {
        Error::from(error).in_file(&self.folder)
    }

    /// The numbers of the finished parts, in their order.
    fn finished(&self) -> Result<Vec<usize>> {
        let entries = match self.folder.read_dir() {
            Err(error) if error.kind() == NotFound => return Ok(Vec::new()),
            entries => entries
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .map_err(|error| self.failure(error))?,
        };
        let mut numbers: Vec<usize> =
            entries.iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn marker(&self, number: usize) -> Result<Marker> {
        let path = self.place(number).join(MARKER);
        let bytes = std::fs::read(&path).map_err(|error| Error::from(error).in_file(&path))?;
        let marker = serde_json::from_slice::<Marker>(&bytes).ok();
        marker.filter(|own| own.format == FORMAT && own.identity.part.number() == number).ok_or_else(|| {
            Error::malformed(format!("this is not the marker of part {number} in the format `{FORMAT}`"))
                .note("remove its folder, and run the part again")
                .in_file(&path)
        })
    }

    fn refuse_other(&self, earlier: &Identity, own: &Identity) -> Result<()> {
        let Some(difference) = earlier.difference(own) else { return Ok(()) };
        let error = Error::config(format!("part {} {difference}", earlier.part.number()));
        Err(error.note("to start the job afresh, remove this folder").in_file(&self.folder))
    }

    /// How many parts the job has, if one of them has started.
    pub fn count(&self) -> Option<usize> {
        match self.finished().ok()?.first() {
            Some(&first) if let Ok(marker) = self.marker(first) => Some(marker.identity.part.count()),
            _ => std::fs::read_to_string(self.folder.join(COUNT)).ok()?.parse().ok(),
        }
    }

    /// Opens the corpus, and checks the job against its output and against the parts that are there.
    fn try_out(&self, job: &dyn Job, count: usize) -> Result<Summary> {
        Ok(self.stage(job, JobPart::empty(JobPart::new(0, count)?.count()), &())?.1.summary)
    }

    fn stage(&self, job: &dyn Job, part: JobPart, progress: &dyn Progress) -> Result<(Identity, Staged)> {
        refuse_stores(&self.output)?;
        let identity = OnceCell::new();
        let admit = |corpus: &Corpus| {
            let (settings, corpus) = (job.config().digest(job)?, corpus.fingerprint().clone());
            let own = identity.get_or_init(|| Identity { job: job.name().into(), settings, corpus, part });
            self.finished()?
                .first()
                .map_or(Ok(()), |&first| self.refuse_other(&self.marker(first)?.identity, own))
        };
        let staged =
            job.run(&Work { part, place: Some(self.place(part.number())), progress, admit: &admit })?;
        Ok((identity.into_inner().expect("every job opens its corpus"), staged))
    }

    /// Checks a job before its parts are handed out, and gives their count and the numbers of those that are missing.
    /// Without a `count`, it is that of an earlier run, or else goes by the size of the corpus.
    pub fn plan(&self, job: &dyn Job, count: Option<usize>) -> Result<(usize, Vec<usize>)> {
        let count = count.or(self.count());
        if let Some(count) = count.filter(|_| self.is_merging()) {
            return Ok((count, Vec::new()));
        }
        let sequences = self.try_out(job, count.unwrap_or(USUAL_COUNTS.0))?.skips.sequences();
        let usual = (sequences / USUAL_SEQUENCES).clamp(USUAL_COUNTS.0, USUAL_COUNTS.1).min(sequences.max(1));
        let count = count.unwrap_or(usual);
        Ok((count, self.missing(count)?))
    }

    fn missing(&self, count: usize) -> Result<Vec<usize>> {
        let finished = self.finished()?;
        Ok((0..count).filter(|number| finished.binary_search(number).is_err()).collect())
    }

    fn is_merging(&self) -> bool {
        self.folder.join(MERGING).exists()
    }

    /// Does one part, and returns false if it had been done before.
    pub fn run(&self, job: &dyn Job, part: JobPart, progress: &dyn Progress) -> Result<bool> {
        let place = self.place(part.number());
        if place.exists() {
            return self.try_out(job, part.count()).map(|_| false);
        }
        let (identity, Staged { staging, summary }) = self.stage(job, part, progress)?;
        let staging = staging.expect("every part has a folder");
        let marker = serde_json::to_vec(&Marker { format: FORMAT.into(), identity, summary });
        let marker = marker.map_err(|error| Error::config(format!("a part cannot be recorded: {error}")))?;
        write_atomically(staging.folder().join(MARKER), &marker)?;
        match std::fs::rename(staging.folder(), &place) {
            Err(error) if !place.exists() => Err(self.failure(error)),
            renamed => Ok(renamed.is_ok()),
        }
    }

    /// Does the parts that are missing of `count`, one after another, and merges them all.
    pub fn complete(&self, job: &dyn Job, count: usize, progress: &dyn Progress) -> Result<JobResult> {
        if self.is_merging() {
            return self.merge();
        }
        let (own, missing) = (self.try_out(job, count)?, self.missing(count)?);
        progress.start(Some(missing.len() as u64), "parts");
        for number in missing {
            self.run(job, JobPart::new(number, count)?, &())?;
            progress.advance(1);
        }
        self.merge_as(Some(&own))
    }

    /// Gives the files of all the parts their names, and removes the rest.
    pub fn merge(&self) -> Result<JobResult> {
        self.merge_as(None)
    }

    /// If the job has been run again, its `max_errors` counts.
    fn merge_as(&self, rerun: Option<&Summary>) -> Result<JobResult> {
        let markers: Vec<_> =
            self.finished()?.into_iter().map(|number| self.marker(number)).collect::<Result<_>>()?;
        let Some((first, others)) = markers.split_first() else {
            let error = Error::config("this output has no finished parts to merge");
            return Err(error.note("name what the parts had as --output").in_file(&self.output));
        };
        others.iter().try_for_each(|other| self.refuse_other(&other.identity, &first.identity))?;
        self.refuse_missing(first.identity.part.count())?;
        if !self.is_merging() {
            let skips =
                others.iter().fold(first.summary.skips.clone(), |all, other| all.with(&other.summary.skips));
            let skips = skips.allowing_as(&rerun.unwrap_or(&first.summary).skips);
            if let count @ 1.. = skips.checked_count().map_err(|error| error.in_file(&self.output))? {
                log::warn!("sequences that the parts have skipped: {count}");
            }
            markers.iter().try_for_each(|marker| check_targets(&marker.summary.product))?;
            write_atomically(self.folder.join(MERGING), b"")?;
        }
        let places: Vec<_> = (0..markers.len()).map(|number| self.place(number)).collect();
        let products = markers.iter().map(|marker| &marker.summary.product);
        let result = publish(&Vec::from_iter(places.iter().map(PathBuf::as_path).zip(products)))?;
        self.remove().map(|()| result)
    }

    fn refuse_missing(&self, count: usize) -> Result<()> {
        const SHOWN: usize = 20;
        let missing = self.missing(count)?;
        if missing.is_empty() {
            return Ok(());
        }
        let shown = Vec::from_iter(missing.iter().take(SHOWN).map(usize::to_string)).join(",");
        let more = if missing.len() > SHOWN { " and more" } else { "" };
        let message = format!("{} of {count} parts are missing: {shown}{more}", missing.len());
        let error = Error::new(ErrorKind::Truncated, message)
            .note("run them again, or the same command without --part");
        Err(error.in_file(&self.output))
    }

    /// The folder loses its name first, so that a rerun never finds only some of the parts.
    fn remove(&self) -> Result<()> {
        let bin = Staging::beside(&self.folder, &self.output)?;
        std::fs::rename(&self.folder, bin.folder().join("merged")).map_err(|error| self.failure(error))
    }
}
