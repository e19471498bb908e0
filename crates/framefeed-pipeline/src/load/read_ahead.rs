//! Loads the current window and the next on a thread of their own, ahead of the fill.

use std::sync::atomic::{AtomicBool, Ordering};

use framefeed_core::Result;

use super::background::Background;
use super::fetch_ahead::ChunksAhead;
use super::windows::{OpenWindow, OpenWindows};

pub(crate) struct ReadAhead {
    windows: OpenWindows,
    /// Whether the first window is still to be announced, and is to be read from its start.
    whole_first_window: AtomicBool,
    background: Background<()>,
}

impl ReadAhead {
    /// `reads_all` tells whether this rank reads nearly every page of its windows. If not, only their
    /// chunks are loaded.
    pub(crate) fn start(
        windows: OpenWindows,
        reads_all: bool,
        whole_first_window: bool,
        mut fetch: Option<ChunksAhead>,
    ) -> Result<Self> {
        let background = Background::start("framefeed-ahead", move |window, slot, ()| {
            fetch.iter_mut().for_each(|fetch| fetch.load(window, slot));
            window.preload(slot, reads_all);
        })?;
        Ok(Self { windows, whole_first_window: AtomicBool::new(whole_first_window && reads_all), background })
    }

    /// Tells that a batch of `window` is being filled.
    pub(crate) fn announce(&self, window: &OpenWindow) {
        window.ahead.get_or_init(|| {
            let next = window.next.as_ref().map(|id| self.windows.window(id));
            // Every later window has been sent as the one after another.
            let first = self.whole_first_window.swap(false, Ordering::Relaxed);
            first
                .then_some(&window.data)
                .into_iter()
                .chain(&next)
                .for_each(|data| self.background.send(data, ()));
            next
        });
    }
}
