//! A [`Run`] that any of Python's threads can use, interrupt and drop.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::Duration;

use framefeed::{Builder, Error, ReaderOptions, Result, State};
use framefeed_core::sync::lock;
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use crate::batch::Batch;
use crate::corpus::Corpus;
use crate::errors::closed;
use crate::interpreter;
use crate::offer::Offer;
use crate::process::Local;
use crate::raise::Raise;
use crate::run::Run;
use crate::settings::Settings;
use crate::waiting::{self, SLICE, in_background, poll};

/// How long giving a reader up waits for its threads. One may be in a `get_chunk` that never
/// returns, or be the very thread that drops the reader.
const PATIENCE: Duration = Duration::from_millis(500);

#[pyclass(frozen, module = "framefeed._native")]
pub struct Reader {
    /// `None` once it is closed.
    run: Local<Arc<Mutex<Option<Run>>>>,
    #[pyo3(get)]
    options: String,
    #[pyo3(get)]
    device: String,
}

#[pymethods]
impl Reader {
    #[new]
    fn new(
        py: Python<'_>,
        corpus: &Corpus,
        changes: Vec<Bound<'_, PyMapping>>,
        rank: i64,
        world: i64,
    ) -> PyResult<Self> {
        let mut settings = Settings::of_reader(&corpus.config).raise(py)?;
        changes.iter().try_for_each(|changes| settings.change(changes)).raise(py)?;
        let config = settings.parse(Path::new(""), &[]).raise(py)?;
        let ReaderOptions { order, batch, prefetch, .. } =
            Builder::from(config.clone()).reader_options().raise(py)?.for_corpus(&corpus.corpus);
        let mut shown = serde_json::json!({ "order": order, "batch": batch, "prefetch": prefetch });
        shown["batch"]["size"] = batch.at_rate(corpus.corpus.rate()).raise(py)?.samples().into();
        let (device, corpus) = (config.device.to_string(), Arc::clone(&corpus.corpus));
        let run = in_background(py, move || {
            Run::new(
                corpus,
                &Builder::from(config).rank(natural("the rank", rank)?, natural("the world size", world)?),
            )
        })?;
        Ok(Self { run: Local::new(Arc::new(Mutex::new(Some(run)))), options: shown.to_string(), device })
    }

    #[getter]
    fn is_inherited(&self) -> bool {
        self.run.is_inherited()
    }

    #[getter]
    fn epoch(&self, py: Python<'_>) -> PyResult<u64> {
        self.ask(py, Run::epoch)
    }

    #[getter]
    fn sweep(&self, py: Python<'_>) -> PyResult<u64> {
        self.ask(py, |run| run.position().current_sweep())
    }

    #[getter]
    fn sample(&self, py: Python<'_>) -> PyResult<u64> {
        self.ask(py, |run| run.position().sample())
    }

    #[getter]
    fn batch_size(&self, py: Python<'_>) -> PyResult<usize> {
        self.ask(py, |run| run.position().batch_size())
    }

    fn state(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, |run| run.state().to_json())
    }

    fn placeholder_lengths(&self, py: Python<'_>) -> PyResult<Vec<u32>> {
        self.ask(py, Run::placeholder_lengths)
    }

    fn next(&self, py: Python<'_>, with_state: bool) -> PyResult<Option<Offer>> {
        // `list(reader)` runs no bytecode of its own, and batches may be ready faster than a slice.
        py.check_signals()?;
        loop {
            let next = |run: &mut Run| match run.needs_recovery() {
                true => Ok(Some(None)),
                false => Ok(run.next(SLICE, with_state)?.map(Some)),
            };
            match self.attempt(py, next)? {
                Some(offer) => return Ok(offer),
                None => self.work(py, Run::recover)?,
            }
        }
    }

    fn prolong(&self, py: Python<'_>) -> PyResult<()> {
        self.work(py, Run::prolong)
    }

    fn seek(&self, py: Python<'_>, unit: String, place: i64) -> PyResult<()> {
        let seek = match &*unit {
            "epoch" => framefeed::Reader::seek_epoch,
            "sweep" => framefeed::Reader::seek_sweep,
            _ => framefeed::Reader::seek_sample,
        };
        self.work(py, move |run| run.seek(&|probe| seek(probe, natural(&format!("the {unit}"), place)?)))
    }

    fn set_batch_size(&self, py: Python<'_>, size: i64) -> PyResult<()> {
        self.work(py, move |run| run.set_batch_size(natural("the batch size", size)?))
    }

    fn batches_in_epoch(&self, py: Python<'_>, epoch: u64) -> PyResult<u64> {
        self.work(py, move |run| run.batches_in_epoch(epoch))
    }

    fn batches_left(&self, py: Python<'_>) -> PyResult<u64> {
        self.work(py, |run| run.batches_left())
    }

    fn largest_batches(&self, py: Python<'_>) -> PyResult<Vec<Batch>> {
        self.work(py, Run::largest_batches)
    }

    fn restore(&self, py: Python<'_>, state: String) -> PyResult<()> {
        self.work(py, move |run| run.restore(&State::from_json(state)?))
    }

    /// With `patiently`, it waits for the threads however long they take.
    fn close(&self, py: Python<'_>, patiently: bool) -> PyResult<()> {
        if self.is_inherited() || interpreter::is_exiting() {
            return Ok(());
        }
        let shared = Arc::clone(&self.run);
        let stop = move || {
            let run = lock(&shared).take();
            drop(run);
            Ok(())
        };
        if patiently {
            return in_background(py, stop);
        }
        let stopped = waiting::start(stop).raise(py)?;
        py.detach(move || _ = stopped.recv_timeout(PATIENCE));
        Ok(())
    }
}

impl Reader {
    fn ask<R: Send>(&self, py: Python<'_>, question: impl Fn(&Run) -> R + Sync) -> PyResult<R> {
        self.attempt(py, |run| Ok(Some(question(run))))
    }

    /// Repeats `attempt`, which must be brief, on this thread until it has a result.
    fn attempt<R: Send>(
        &self,
        py: Python<'_>,
        attempt: impl Fn(&mut Run) -> Result<Option<R>> + Sync,
    ) -> PyResult<R> {
        poll(py, || match self.run.try_lock() {
            Ok(mut run) => attempt(run.as_mut().ok_or_else(closed)?),
            Err(TryLockError::Poisoned(_)) => Err(closed().note("it panicked")),
            Err(TryLockError::WouldBlock) if self.is_inherited() => {
                Err(Error::config("another thread was using the reader when this process was forked"))
            }
            Err(TryLockError::WouldBlock) => {
                std::thread::sleep(Duration::from_micros(200));
                Ok(None)
            }
        })
    }

    /// Does what may take long, since it plans, loads chunks or waits for workers.
    fn work<R: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Run) -> Result<R> + Send + 'static,
    ) -> PyResult<R> {
        let (run, interrupted) = (Arc::clone(&self.run), Arc::new(AtomicBool::new(false)));
        let is_unwanted = Arc::clone(&interrupted);
        let work = move || {
            let mut run = lock(&run);
            // After Ctrl-C it must not start, or it could move the reader behind the caller's next calls.
            work(run.as_mut().filter(|_| !is_unwanted.load(Ordering::SeqCst)).ok_or_else(closed)?)
        };
        in_background(py, work).inspect_err(|_| interrupted.store(true, Ordering::SeqCst))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if interpreter::is_exiting() || Python::attach(|py| self.close(py, false)).is_err() {
            // Dropping the run here would wait for its threads with the GIL held.
            std::mem::forget(Arc::clone(&self.run));
        }
    }
}

fn natural<T: TryFrom<i64>>(what: &str, number: i64) -> Result<T> {
    number.try_into().map_err(|_| Error::config(format!("{what} is {number}; it cannot be negative")))
}
