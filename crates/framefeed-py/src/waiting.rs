//! Waiting without the GIL, and with an eye on Ctrl-C.

use std::sync::mpsc;
use std::time::Duration;

use framefeed::{Error, Result};
use pyo3::prelude::*;

use crate::raise::Raise;

/// The longest that a signal's handler is kept waiting.
pub const SLICE: Duration = Duration::from_millis(50);

/// Repeats `attempt`, which waits at most a [`SLICE`], until it has a result or a handler raises.
pub fn poll<R: Send>(py: Python<'_>, mut attempt: impl FnMut() -> Result<Option<R>> + Send) -> PyResult<R> {
    loop {
        match py.detach(&mut attempt).raise(py)? {
            Some(result) => return Ok(result),
            None => py.check_signals()?,
        }
    }
}

/// Starts `work` on a thread of its own, and gives the way to its result.
pub fn start<R: Send + 'static>(
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> Result<mpsc::Receiver<Result<R>>> {
    let (sender, receiver) = mpsc::channel();
    // With a box, the code that starts a thread is compiled once, and not for each caller.
    let run: Box<dyn FnOnce() + Send> = Box::new(move || _ = sender.send(Error::catch_panic(work)));
    std::thread::Builder::new().name("framefeed-wait".into()).spawn(run)?;
    Ok(receiver)
}

/// Waits for work that cannot be interrupted. After Ctrl-C it runs on, and its result is dropped.
pub fn in_background<R: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> PyResult<R> {
    let receiver = start(work).raise(py)?;
    poll(py, move || receiver.recv_timeout(SLICE).ok().transpose())
}

/// As [`in_background`], for work that uses rayon, whose global pool has no threads after a fork.
pub fn in_parallel<R: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> PyResult<R> {
    in_parallel_with(py, work, || Ok(()))
}

/// As [`in_parallel`], but this thread does `meanwhile` before it waits.
pub fn in_parallel_with<R: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<R> + Send + 'static,
    meanwhile: impl FnOnce() -> PyResult<()>,
) -> PyResult<R> {
    let receiver = start(|| pool(0)?.install(work)).raise(py)?;
    meanwhile()?;
    poll(py, move || receiver.recv_timeout(SLICE).ok().transpose())
}

/// As [`in_parallel`], for work that is mostly too brief to start a thread on each core for.
pub fn on_one_thread<R: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> PyResult<R> {
    in_background(py, || pool(1)?.install(work))
}

/// With no `threads`, there is one for each core.
fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::external)
}
