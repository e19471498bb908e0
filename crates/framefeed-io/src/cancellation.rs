//! Lets the threads of a reader that is being stopped give up their waits for a store.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Tells the threads that work for one run that their results are no longer wanted. Its clones share it.
///
/// It belongs to threads and not to a store, since other readers may go on with the same store.
#[derive(Clone, Default)]
pub struct Cancellation(Option<Arc<Flags>>);

#[derive(Default)]
struct Flags {
    is_cancelled: AtomicBool,
    has_cut_short: AtomicBool,
}

thread_local! {
    static CURRENT: RefCell<Cancellation> = RefCell::default();
}

impl Cancellation {
    /// One that can be cancelled, which the default cannot.
    pub fn new() -> Self {
        Self(Some(Arc::default()))
    }

    /// The one that this thread works under.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// Runs `work` on this thread under it.
    pub fn govern<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Cancellation);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(std::mem::take(&mut self.0));
            }
        }
        let _before = Restore(CURRENT.replace(self.clone()));
        work()
    }

    /// Tells its threads to give up.
    pub fn cancel(&self) {
        self.0.iter().for_each(|flags| flags.is_cancelled.store(true, Ordering::SeqCst));
    }

    /// Whether a long wait is to end in an error. The caller must then end it.
    pub fn gives_up(&self) -> bool {
        let cancelled = self.0.as_ref().filter(|flags| flags.is_cancelled.load(Ordering::SeqCst));
        cancelled.inspect(|flags| flags.has_cut_short.store(true, Ordering::SeqCst)).is_some()
    }

    /// Whether a wait has been given up. What its threads have loaded may then hold that error.
    pub fn has_cut_short(&self) -> bool {
        self.0.as_ref().is_some_and(|flags| flags.has_cut_short.load(Ordering::SeqCst))
    }
}
