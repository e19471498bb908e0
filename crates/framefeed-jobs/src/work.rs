//! What one run of a job is to do, and what it leaves.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed::{
    Builder, Bytes, Config, Corpus, Error, Io, JobPart, Minibatch, PartSkips, Reader, ReaderOptions, Result,
};
use framefeed_io::files::remote;

use crate::job::Progress;
use crate::product::{JobResult, Product, publish};
use crate::staging::Staging;
use crate::targets;

/// Hears what a run reads and writes, and may refuse it.
pub(crate) trait Overseer {
    /// The corpus has been opened, and none of it has been read.
    fn admit(&self, corpus: &Corpus) -> Result<()>;

    /// These files are about to be read.
    fn watch(&self, _files: &mut dyn FnMut() -> Vec<PathBuf>) -> Result<()> {
        Ok(())
    }

    /// A hidden folder for files that will lie beside `output`.
    fn staging(&self, output: &Path) -> Result<Staging> {
        targets::refuse_stores(output).and_then(|()| Staging::beside(output, output))
    }

    /// Whether some part of the job has begun to write.
    fn has_started(&self) -> Result<bool> {
        Ok(false)
    }
}

impl Overseer for () {
    fn admit(&self, _: &Corpus) -> Result<()> {
        Ok(())
    }
}

/// What one run of a [`Job`](crate::Job) is to do.
pub struct Work<'a> {
    /// The job's config, with what this part has of the corpora and where it keeps their index.
    pub config: Config,
    /// Its part.
    pub part: JobPart,
    /// Hears how far it has come.
    pub progress: &'a dyn Progress,
    /// Whether another process may merge what it leaves.
    pub(crate) is_kept: bool,
    /// Whether the parts are to leave the files that one run would.
    pub(crate) is_unseen: bool,
    pub(crate) io: Io,
    pub(crate) overseer: &'a dyn Overseer,
}

impl<'a> Work<'a> {
    /// That of a job that runs whole.
    pub fn whole(config: Config, progress: &'a dyn Progress) -> Self {
        let io = config.io_for_writing();
        Self { config, part: JobPart::WHOLE, progress, is_kept: false, is_unseen: false, io, overseer: &() }
    }

    /// What it writes through.
    pub fn io(&self) -> &Io {
        &self.io
    }

    /// Whether it is one of a job's parts, and not a job that runs whole.
    pub fn is_part(&self) -> bool {
        self.is_kept
    }

    /// Opens its part of a corpus.
    pub fn open(&self, builder: &Builder) -> Result<Corpus> {
        self.admit(builder.clone().part(self.part).open_corpus()?)
    }

    /// Takes a corpus that has been opened for its part.
    pub fn admit(&self, corpus: Corpus) -> Result<Corpus> {
        self.identify(&corpus)?;
        self.watch(|| corpus.files_of(corpus.used_chunks())).map(|()| corpus)
    }

    /// The batches of its part of one sweep, which `options` must put in order.
    pub fn batches(
        &self,
        corpus: &Arc<Corpus>,
        options: ReaderOptions,
    ) -> Result<impl Iterator<Item = Result<Minibatch>> + use<>> {
        let has_sequences = corpus.lengths().is_none_or(|lengths| !lengths.all().is_empty());
        let mut reader = has_sequences.then(|| Reader::new(corpus.clone(), options)).transpose()?;
        let shares_all = self.part != JobPart::WHOLE && corpus.draws_from_the_whole();
        let count = reader.as_mut().filter(|_| shares_all).map(|own| own.seek_part(self.part)).transpose()?;
        Ok(reader.into_iter().flatten().take(count.map_or(usize::MAX, |count| count as usize)))
    }

    /// Refuses a corpus that is not that of the job's other parts.
    pub fn identify(&self, corpus: &Corpus) -> Result<()> {
        self.overseer.admit(corpus)
    }

    /// Notes the versions of files that it is about to read. If one changes, a rerun does the part again.
    pub fn watch(&self, mut files: impl FnMut() -> Vec<PathBuf>) -> Result<()> {
        self.overseer.watch(&mut files)
    }

    /// Checks that writing `targets`, which the merge will do, loses nothing.
    pub fn prepare(
        &self,
        targets: &[&PathBuf],
        inputs: impl IntoIterator<Item = PathBuf>,
        force: bool,
    ) -> Result<()> {
        targets::prepare_with(&self.io, targets, inputs, force)
    }

    /// A path that the merge finds too, which may run in another folder.
    pub(crate) fn lasting_path(&self, path: &Path) -> Result<PathBuf> {
        if self.is_kept { lasting(path) } else { Ok(path.into()) }
    }
}

/// The same file from any folder.
pub(crate) fn lasting(path: &Path) -> Result<PathBuf> {
    let absolute = || std::path::absolute(path).map_err(|error| Error::from(error).in_file(path));
    remote::url(path).map_or_else(absolute, |url| Ok(url.into()))
}

/// The work of one run, which is still hidden. Dropping this removes it. By default it is nothing.
#[derive(Default)]
pub struct Staged {
    pub(crate) staging: Option<Staging>,
    pub(crate) product: Product,
    pub(crate) skips: Option<PartSkips>,
    pub(crate) notes: Option<Bytes>,
}

impl Staged {
    pub(crate) fn new(staging: Option<Staging>, product: Product) -> Self {
        Self { staging, product, ..Self::default() }
    }

    /// The same, with the skips of the corpus that it was made of.
    pub fn of_corpus(self, corpus: &Corpus) -> Self {
        Self { skips: Some(corpus.part_skips()), ..self }
    }

    /// The same, with bytes for the job's [`finish`](crate::Job::finish).
    pub fn with_notes(self, notes: Bytes) -> Self {
        Self { notes: Some(notes), ..self }
    }

    /// Publishes a job that has run whole, and gives its notes too.
    pub(crate) fn publish(self, io: &Io) -> Result<(JobResult, Bytes)> {
        let folder = self.staging.as_ref().map_or(Path::new(""), Staging::folder);
        Ok((publish(io, &[(folder, &self.product)])?, self.notes.unwrap_or_default()))
    }
}
