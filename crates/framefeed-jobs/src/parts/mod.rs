//! Runs a job part by part, so that many machines can share it, and a rerun does only what is missing.

mod agreement;
mod attempt;
mod division;
mod marker;
mod merge;
mod records;
mod shelf;
mod size;

use std::cell::{Cell, RefCell};

use framefeed::{Error, ErrorKind, JobPart, PartSkips, Result};

use self::attempt::Attempt;
use self::division::Division;
use self::marker::Identity;
pub use self::marker::Invocation;
pub use self::merge::{Merged, WaitingParts};
use self::records::{AUDIO, LISTS};
use self::shelf::Shelf;
use self::size::{FEWEST_ON_AN_ENGINE, LongRun, Size};
use crate::job::{Dividing, Job, Progress};
use crate::product::JobResult;
use crate::targets::is_in_store;
use crate::work::Work;

/// A merge can ask for some parts again: for a file that has changed, to learn what is right, and to put the rest right.
const MERGES: usize = 4;

/// The parts of a job.
pub struct Parts<'a> {
    job: &'a dyn Job,
    shelf: Shelf,
    /// Without one, the parts go by hours.
    division: Option<Division>,
    settings: String,
    is_unseen: bool,
    invocation: Option<Invocation>,
    /// That of the corpus which was opened last.
    size: Cell<Size>,
    /// Those of the trial, which tell this run's `max_errors`.
    skips: RefCell<Option<PartSkips>>,
}

fn shelf_of(job: &dyn Job) -> Option<Shelf> {
    Some(Shelf::of(&job.output()?, job.manner().fills_folder, job.config().config.io_for_writing()))
}

impl<'a> Parts<'a> {
    /// With the job's `invocation`, a merge in another process can go on with it.
    pub fn of(job: &'a dyn Job, invocation: Option<Invocation>) -> Result<Self> {
        let shelf = shelf_of(job).ok_or_else(|| Error::config("a job in parts needs --output"))?;
        let config = &job.config().config;
        let division = match job.manner().dividing {
            Dividing::AsIndexed if config.index_cache.is_some() => None,
            Dividing::AsIndexed | Dividing::ByBytes => Division::of(config)?,
            Dividing::ByHours => None,
        };
        let (settings, is_unseen) = (
            job.config().digest(&job.options())?,
            job.manner().divides_unseen && shelf.start()?.is_some_and(|own| own.is_unseen),
        );
        Ok(Self {
            job,
            shelf,
            division,
            settings,
            is_unseen,
            invocation,
            size: Cell::default(),
            skips: None.into(),
        })
    }

    /// Does all of a job in this process. It goes in `count` parts if that is given, and also if it has been begun in
    /// parts, is long, or writes much to a store.
    pub fn run_here(
        job: &'a dyn Job,
        invocation: Option<Invocation>,
        count: Option<usize>,
        progress: &dyn Progress,
    ) -> Result<JobResult> {
        let (shelf, manner) = (shelf_of(job), job.manner());
        let goes_by_parts = |shelf: &Shelf| {
            Ok::<_, Error>(
                (manner.writes_bulk && is_in_store(&shelf.output))
                    || shelf.start()?.is_some()
                    || shelf.is_merging()?,
            )
        };
        if count.is_some() || shelf.as_ref().map_or(Ok(false), goes_by_parts)? {
            let parts = Self::of(job, invocation.clone())?;
            match parts.plan_at_least(count, 1) {
                // Nobody has asked for these parts, so those of another run are only in the way.
                Err(error) if parts.is_unseen && count.is_none() && parts.shelf.is_refusal(&error) => {
                    parts.shelf.remove()?
                }
                planned => {
                    return planned
                        .and_then(|(count, missing)| parts.run_and_merge(count, missing, progress));
                }
            }
        }
        if !manner.divides_unseen || shelf.is_none() {
            return job.run_whole(progress);
        }
        let long_run = LongRun::default();
        let work = Work { overseer: &long_run, ..Work::whole(job.config().config.clone(), progress) };
        match (job.run(&work), long_run.0.get()) {
            (_, Some(count)) => {
                Self { is_unseen: true, ..Self::of(job, invocation)? }.complete(Some(count), progress)
            }
            (staged, None) => {
                let (published, notes) = staged?.publish(work.io())?;
                job.finish(published, &[notes], progress)
            }
        }
    }

    fn identity(&self, part: JobPart) -> Identity {
        Identity {
            job: self.job.name().into(),
            settings: self.settings.clone(),
            functions: self.job.config().functions.digest.clone(),
            is_by_bytes: self.division.is_some(),
            corpus: self.division.as_ref().map(Division::digest).unwrap_or_default(),
            part,
            is_unseen: self.is_unseen,
        }
    }

    /// Fails unless the parts that are there are of this job, whatever has become of its corpus.
    pub fn check_ownership(&self) -> Result<()> {
        let Some(model) = self.shelf.model()? else { return Ok(()) };
        self.shelf
            .refuse_other(&model.identity, model.identity.other_job(&self.identity(model.identity.part)))
    }

    /// Runs the job on no rows, to check it against its output and against the parts that are there.
    fn try_out(&self, count: usize) -> Result<()> {
        let (part, model) = (JobPart::empty(JobPart::new(0, count)?.count()), self.shelf.model()?);
        self.skips.replace(Attempt::new(self, part, model.as_ref())?.run(&())?.skips);
        Ok(())
    }

    fn discard_if_stale(&self, number: usize) -> Result<bool> {
        self.shelf.discard_if_stale(number, &[LISTS, AUDIO], &self.job.config().config.io())
    }

    /// Checks the job before its parts are handed to an engine, and gives their count and the numbers of those that
    /// are to be done. Without a `count`, it is that of an earlier run, or else goes by the size of the corpus.
    pub fn plan(&self, count: Option<usize>) -> Result<(usize, Vec<usize>)> {
        self.plan_at_least(count, FEWEST_ON_AN_ENGINE)
    }

    fn plan_at_least(&self, count: Option<usize>, fewest: usize) -> Result<(usize, Vec<usize>)> {
        let begun = self.shelf.model()?.map(|model| model.identity.part.count());
        let count = count.or(begun).or(self.shelf.start()?.map(|start| start.count));
        if self.shelf.is_merging()? {
            return Ok((count.unwrap_or(1), Vec::new()));
        }
        let by_bytes = self.division.as_ref().map(|own| Size::of_division(own).count(fewest));
        self.try_out(count.or(by_bytes).unwrap_or(fewest))?;
        let count = count.or(by_bytes).unwrap_or(self.size.get().count(fewest));
        for number in self.shelf.finished()? {
            self.discard_if_stale(number)?;
        }
        Ok((count, self.shelf.missing(count)?))
    }

    /// Does one part, and returns false if it had been done before and still holds.
    pub fn run(&self, part: JobPart, progress: &dyn Progress) -> Result<bool> {
        if self.shelf.is_merging()? {
            return Ok(false);
        }
        if self.shelf.marker(part.number())?.is_some() {
            self.try_out(part.count())?;
            if !self.discard_if_stale(part.number())? {
                return Ok(false);
            }
        }
        let model = self.shelf.model()?;
        let attempt = Attempt::new(self, part, model.as_ref())?;
        let had_started = self.shelf.start()?.is_some();
        attempt
            .run(progress)
            .and_then(|staged| attempt.commit(staged))
            .map_err(|error| self.explain(error, had_started))
    }

    /// The files of the parts vanish if another run merges them.
    fn explain(&self, error: Error, had_started: bool) -> Error {
        match had_started && error.kind() == ErrorKind::Io && matches!(self.shelf.start(), Ok(None)) {
            true => error.note("the job's parts are gone: another run may have finished it"),
            false => error,
        }
    }

    /// Makes the job's output of its parts, which must all be finished.
    fn merge(&self) -> Result<Merged> {
        self.shelf
            .merge(Some(self.job), &self.job.config().config.io(), self.skips.borrow().as_ref())
            .map_err(|error| self.explain(error, true))
    }

    /// The same after a run of this job, whose `max_errors` then counts.
    pub fn merge_after_run(&self, count: usize) -> Result<Merged> {
        if !self.shelf.is_merging()? {
            self.try_out(count)?;
        }
        self.merge()
    }

    /// Does the parts that are to be done, one after another, and merges them all.
    pub fn complete(&self, count: Option<usize>, progress: &dyn Progress) -> Result<JobResult> {
        let (count, missing) = self.plan_at_least(count, 1)?;
        self.run_and_merge(count, missing, progress)
    }

    /// Does some parts, and merges them with the rest. It does again those that the merge finds wrong.
    fn run_and_merge(
        &self,
        count: usize,
        mut numbers: Vec<usize>,
        progress: &dyn Progress,
    ) -> Result<JobResult> {
        for _ in 0..MERGES {
            if !numbers.is_empty() {
                progress.start(Some(numbers.len() as u64), "parts");
            }
            for number in numbers {
                self.run(JobPart::new(number, count)?, &())?;
                progress.advance(1);
            }
            match self.merge()? {
                Merged::Done(result) => return Ok(result),
                Merged::Again(again) => numbers = again,
            }
        }
        Err(Error::malformed("the corpus's files keep changing while the job runs")
            .in_file(&self.shelf.output))
    }
}
