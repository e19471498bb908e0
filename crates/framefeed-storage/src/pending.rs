//! A task on the runtime, and the wait of another thread for its result.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use framefeed_core::sync::{lock, unpoisoned};
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::Cancellation;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use crate::faults::unavailable;

/// A thread whose work is cancelled waits no longer than this, which is enough for a store that is well.
const PATIENCE: Duration = Duration::from_secs(1);

struct Slot<T> {
    result: Mutex<Option<Result<T>>>,
    is_set: Condvar,
}

/// Sets an error as the result if its task ends without one, so that nobody waits for ever after a panic.
struct Promise<T>(Arc<Slot<T>>);

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        lock(&self.0.result).get_or_insert_with(|| {
            Err(Error::new(ErrorKind::Panic, "a request to a store has ended without a result").fatal())
        });
        self.0.is_set.notify_all();
    }
}

/// Dropping it ends the task.
pub(crate) struct Pending<T> {
    slot: Arc<Slot<T>>,
    task: AbortHandle,
}

impl<T: Send + 'static> Pending<T> {
    pub(crate) fn start(runtime: &Handle, work: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        let slot = Arc::new(Slot { result: Mutex::new(None), is_set: Condvar::new() });
        let promise = Promise(slot.clone());
        let task = runtime.spawn(async move {
            let (promise, result) = (promise, work.await);
            *lock(&promise.0.result) = Some(result);
        });
        Self { slot, task: task.abort_handle() }
    }

    /// What `pick` takes from the result. The caller may itself be within another runtime.
    pub(crate) fn wait<R>(&self, pick: impl FnOnce(&mut T) -> R) -> Result<R> {
        let mut result = lock(&self.slot.result);
        loop {
            result = unpoisoned(self.slot.is_set.wait_timeout_while(result, PATIENCE, |own| own.is_none())).0;
            match &mut *result {
                Some(result) => return result.as_mut().map(pick).map_err(|error| error.clone()),
                None if Cancellation::current().gives_up() => return Err(given_up()),
                None => {}
            }
        }
    }
}

pub(crate) fn given_up() -> Error {
    unavailable("the store had not answered when its reader stopped")
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
