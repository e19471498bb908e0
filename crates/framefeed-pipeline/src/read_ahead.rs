//! Loads the current window and the next on a thread of their own, ahead of the fill.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use framefeed_core::Result;

use crate::store::{OpenWindow, Store, WindowData};

pub(crate) struct ReadAhead {
    store: Store,
    /// Whether this rank reads nearly every page of its windows. If not, it only loads their chunks.
    reads_all: bool,
    /// Whether the first window is still to be announced, and is to be read from its start.
    whole_first_window: AtomicBool,
    stopped: Arc<AtomicBool>,
    worker: Option<(Sender<Weak<WindowData>>, JoinHandle<()>)>,
}

impl ReadAhead {
    pub(crate) fn start(store: Store, reads_all: bool, whole_first_window: bool) -> Result<Self> {
        let (sender, windows) = mpsc::channel::<Weak<WindowData>>();
        let stopped = Arc::new(AtomicBool::new(false));
        let stop = stopped.clone();
        let thread = std::thread::Builder::new().name("framefeed-ahead".into()).spawn(move || {
            for window in windows {
                // The window is held for one chunk at a time, so one that the plan has left is dropped.
                for slot in 0.. {
                    match window.upgrade().filter(|window| slot < window.id.chunks.len()) {
                        Some(window) if !stop.load(Ordering::Relaxed) => window.preload(slot, reads_all),
                        _ => break,
                    }
                }
            }
        })?;
        let whole_first_window = AtomicBool::new(whole_first_window);
        Ok(Self { store, reads_all, whole_first_window, stopped, worker: Some((sender, thread)) })
    }

    /// Tells that a batch of `window` is being filled.
    pub(crate) fn announce(&self, window: &OpenWindow) {
        window.ahead.get_or_init(|| {
            let next = window.next.as_ref().map(|id| self.store.window(id));
            // Every later window has been sent as the one after another.
            let first = self.whole_first_window.swap(false, Ordering::Relaxed) && self.reads_all;
            for data in first.then_some(&window.data).into_iter().chain(&next) {
                // If the thread has died, the fill loads the chunks itself.
                let _ = self.worker.as_ref().map(|(sender, _)| sender.send(Arc::downgrade(data)));
            }
            next
        });
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        if let Some((sender, thread)) = self.worker.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
