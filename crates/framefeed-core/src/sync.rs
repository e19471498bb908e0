//! Locking. The locks are the standard library's, which keep no table of waiting threads: in a
//! forked process such a table would list threads that are gone, and could hang a new reader.

use std::sync::{LockResult, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::{Error, ErrorKind, Result};

/// Locks `mutex`, even if a thread has panicked with it: that panic is reported as an error.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    unpoisoned(mutex.lock())
}

/// The result of waiting for a lock, whether or not a thread has panicked with it.
pub fn unpoisoned<T>(result: LockResult<T>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}

/// What is read once, by the first thread that needs it. An error is kept too, unless it is an outage.
#[derive(Debug)]
pub struct ReadOnce<T> {
    result: OnceLock<Result<T>>,
    reading: Mutex<()>,
}

impl<T> Default for ReadOnce<T> {
    fn default() -> Self {
        Self { result: OnceLock::new(), reading: Mutex::new(()) }
    }
}

impl<T> From<T> for ReadOnce<T> {
    fn from(value: T) -> Self {
        Self { result: Ok(value).into(), reading: Mutex::new(()) }
    }
}

impl<T> ReadOnce<T> {
    /// The value, if it has been read.
    pub fn get(&self) -> Option<&T> {
        self.result.get()?.as_ref().ok()
    }

    /// The value, which `read` gives unless an earlier call has.
    #[inline]
    pub fn get_or_read(&self, read: impl FnOnce() -> Result<T>) -> Result<&T> {
        if self.result.get().is_none() {
            let _turn = lock(&self.reading);
            match self.result.get().is_none().then(read) {
                Some(Err(error)) if error.kind() == ErrorKind::Unavailable => return Err(error),
                Some(result) => _ = self.result.set(result),
                None => {}
            }
        }
        self.result.wait().as_ref().map_err(Error::clone)
    }
}
