//! A thread that prepares windows ahead of the fill, one chunk at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use framefeed_core::Result;
use framefeed_io::Cancellation;

use super::windows::WindowData;

/// The thread only saves time: the fill itself prepares any chunk that it has not got to, even if it has died.
pub(crate) struct Background<T> {
    stopped: Arc<AtomicBool>,
    worker: Option<(Sender<WindowJob<T>>, JoinHandle<()>)>,
}

type WindowJob<T> = (Weak<WindowData>, T);

impl<T: Send + 'static> Background<T> {
    /// `prepare` is called with each slot of each window, and with what was sent along.
    pub(crate) fn start(
        name: &str,
        mut prepare: impl FnMut(&WindowData, usize, &T) + Send + 'static,
    ) -> Result<Self> {
        let (sender, jobs) = mpsc::channel::<WindowJob<T>>();
        let stopped = Arc::new(AtomicBool::new(false));
        let (stop, cancellation) = (stopped.clone(), Cancellation::current());
        let run = move || {
            for (window, along) in jobs {
                // The window is held for one chunk at a time, so one that the plan has left is dropped.
                for slot in 0.. {
                    match window.upgrade().filter(|window| slot < window.id.chunks.len()) {
                        Some(window) if !stop.load(Ordering::Relaxed) => prepare(&window, slot, &along),
                        _ => break,
                    }
                }
            }
        };
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || cancellation.govern(run))?;
        Ok(Self { stopped, worker: Some((sender, thread)) })
    }

    pub(crate) fn send(&self, window: &Arc<WindowData>, along: T) {
        _ = self.worker.as_ref().map(|(sender, _)| sender.send((Arc::downgrade(window), along)));
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        if let Some((sender, thread)) = self.worker.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}
