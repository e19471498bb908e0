//! Names the archives of one run, and checks that it may write them.

use std::path::PathBuf;

use framefeed::{Error, Result};
use framefeed_io::files::AtomicFile;

use super::target::OutputTarget;
use crate::targets::{exists, is_in_store, prepare_with};
use crate::work::Work;

impl OutputTarget {
    /// The path of an archive, counted from 0 over all the parts.
    pub(super) fn archive(&self, number: usize, work: &Work<'_>) -> Result<PathBuf> {
        let output = &self.path;
        let stem = output
            .file_stem()
            .ok_or_else(|| Error::config("the output needs a name of its own").in_file(output))?;
        if self.archives * work.part.count() == 1 || self.format.is_folder() || work.is_unseen {
            return Ok(if is_in_store(output) { output.clone() } else { output.components().collect() });
        }
        let mut name = stem.to_owned();
        name.push(format!(".{}", number + 1));
        name.extend(output.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
        Ok(output.with_file_name(name))
    }

    fn refuse_taken(
        &self,
        archives: &[PathBuf],
        inputs: impl Iterator<Item = PathBuf>,
        work: &Work<'_>,
    ) -> Result<()> {
        if self.format.is_folder() && !archives.is_empty() && exists(work.io(), &self.path)? {
            let message = format!("this exists, but --to {} makes a new folder", self.format.name());
            return Err(Error::config(message).in_file(&self.path));
        }
        let script = self.script_path();
        prepare_with(work.io(), &Vec::from_iter(archives.iter().chain(&script)), inputs, self.force)
    }

    /// Archives without a script are read by a pattern, which would also find those of an older output that had more.
    pub(super) fn refuse_leftovers(&self, utterances: usize, work: &Work<'_>) -> Result<()> {
        if self.format.has_script() || self.archive(0, work)? == self.archive(1, work)? {
            return Ok(());
        }
        let first = work.part.number() * self.archives;
        let unused = (utterances < self.archives).then_some(first + utterances);
        for number in unused.into_iter().chain([work.part.count() * self.archives]) {
            let path = self.archive(number, work)?;
            if exists(work.io(), &path)? {
                let error = Error::config(
                    "this would not be replaced, and so would pass for one of the new archives",
                );
                return Err(error
                    .note("remove all the older archives, or choose another name")
                    .in_file(path));
            }
        }
        Ok(())
    }

    /// Checks that writing these archives and the script loses nothing, and that the script can be written.
    pub(super) fn claim(
        &self,
        mut archives: Vec<PathBuf>,
        mut inputs: impl Iterator<Item = PathBuf>,
        work: &Work<'_>,
    ) -> Result<()> {
        // In a store, the job's first archive tells of an older output, and those of a job that has begun are its own.
        let (first, in_store) = (self.archive(0, work)?, is_in_store(&self.path));
        archives.extend((in_store && !archives.contains(&first)).then_some(first));
        match self.refuse_taken(&archives, &mut inputs, work) {
            Err(_) if in_store && work.overseer.has_started()? => self.refuse_taken(&[], inputs, work)?,
            checked => checked?,
        }
        let is_local = |script: &PathBuf| !is_in_store(script);
        self.script_path().filter(is_local).map(AtomicFile::create).transpose().map(drop)
    }
}
