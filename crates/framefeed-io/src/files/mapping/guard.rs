//! The table of a corpus's mapped files, and what keeps the process alive when one of them is shortened.
//!
//! Reading a page that its file no longer has raises `SIGBUS`. The handler puts zeros in that place and marks the
//! mapping, so that a [`MappingWatch`](crate::files::MappingWatch) can turn it into an error. Neither the handler nor
//! a forked process may wait for a lock, so no lock covers the whole table.
#![allow(unsafe_code)]

use std::sync::RwLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::changes::{self, MappedFile};

/// Linux allows a process 65,530 mappings by default; the rest are left to its other parts.
pub(super) const MAX_MAPPINGS: usize = 48_000;

struct Slot {
    /// The addresses of the mapping. The end is 0 while there is none.
    start: AtomicUsize,
    end: AtomicUsize,
    has_lost_pages: AtomicBool,
    file: RwLock<Option<Box<MappedFile>>>,
}

static SLOTS: [Slot; MAX_MAPPINGS] = [const {
    Slot {
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
        has_lost_pages: AtomicBool::new(false),
        file: RwLock::new(None),
    }
}; MAX_MAPPINGS];
/// One bit for each slot that is in use.
static TAKEN: [AtomicU64; MAX_MAPPINGS / 64] = [const { AtomicU64::new(0) }; MAX_MAPPINGS / 64];

fn taken_slots() -> impl Iterator<Item = &'static Slot> {
    TAKEN.iter().zip(SLOTS.chunks(64)).flat_map(|(bits, slots)| {
        let bits = bits.load(SeqCst);
        (0..64 - bits.leading_zeros() as usize).filter(move |bit| bits >> bit & 1 == 1).map(|bit| &slots[bit])
    })
}

/// Calls `visit` with each file that is mapped, and whether pages of it have been lost.
pub(in crate::files) fn for_each_mapped(mut visit: impl FnMut(&MappedFile, bool)) {
    for slot in taken_slots() {
        if let Ok(Some(file)) = slot.file.try_read().as_deref() {
            visit(file, slot.has_lost_pages.load(SeqCst));
        }
    }
}

/// A slot of the table. It must be dropped before its pages are unmapped.
pub(super) struct Guard(usize);

impl Guard {
    /// `None` if the table is full.
    pub(super) fn new(pages: &[u8], file: MappedFile) -> Option<Self> {
        #[cfg(unix)]
        signal::install();
        let number = TAKEN.iter().enumerate().find_map(|(word, bits)| {
            let before = bits.fetch_update(SeqCst, SeqCst, |bits| Some(bits | bits.checked_add(1)?)).ok()?;
            Some(64 * word + before.trailing_ones() as usize)
        })?;
        let (slot, addresses) = (&SLOTS[number], pages.as_ptr_range());
        slot.start.store(addresses.start.addr(), SeqCst);
        slot.end.store(addresses.end.addr(), SeqCst);
        *slot.file.write().expect("nothing panics while it writes") = Some(file.into());
        Some(Self(number))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let slot = &SLOTS[self.0];
        slot.end.store(0, SeqCst);
        if let Ok(Some(file)) = slot.file.read().as_deref() {
            file.note_if_changed(slot.has_lost_pages.load(SeqCst));
        }
        *slot.file.write().expect("nothing panics while it writes") = None;
        slot.has_lost_pages.store(false, SeqCst);
        TAKEN[self.0 / 64].fetch_and(!(1 << (self.0 % 64)), SeqCst);
    }
}

#[cfg(unix)]
mod signal {
    use std::ffi::{c_int, c_void};
    use std::ptr::{null, null_mut};
    use std::sync::atomic::AtomicPtr;

    use crate::files::mapping::guard::*;

    /// The action that this one took the place of, or null for the default.
    static FORMER: AtomicPtr<libc::sigaction> = AtomicPtr::new(null_mut());
    static PAGE_BYTES: AtomicUsize = AtomicUsize::new(0);

    /// Python's `faulthandler` and PyTorch's workers set handlers of their own, so each new mapping looks again.
    pub(super) fn install() {
        let handler = on_bus_error as *const () as libc::sighandler_t;
        // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
        unsafe {
            let (mut own, mut former): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            libc::sigaction(libc::SIGBUS, null(), &mut former);
            if former.sa_sigaction != handler {
                PAGE_BYTES.store(libc::sysconf(libc::_SC_PAGESIZE) as usize, SeqCst);
                FORMER.store(Box::into_raw(Box::new(former)), SeqCst);
                (own.sa_sigaction, own.sa_flags) = (handler, libc::SA_SIGINFO | libc::SA_ONSTACK);
                libc::sigaction(libc::SIGBUS, &own, null_mut());
            }
        }
    }

    /// Returning from it repeats the read that faulted.
    extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system gives a valid `info`, and all these calls may be made in a handler. `FORMER` is never
        // freed.
        unsafe {
            let is_sent = (*info).si_code <= 0;
            // A later handler passes a fault on by raising the signal. Repeating the read brings its address.
            let is_passed_on = is_sent && (*info).si_pid() == libc::getpid();
            if is_passed_on || (!is_sent && fill_with_zeros((*info).si_addr())) {
                return;
            }
            match FORMER.swap(null_mut(), SeqCst).as_ref() {
                Some(former) => _ = libc::sigaction(libc::SIGBUS, former, null_mut()),
                None => _ = libc::signal(libc::SIGBUS, libc::SIG_DFL),
            }
            if is_sent {
                libc::raise(libc::SIGBUS);
            }
        }
    }

    /// Whether `address` is of a guarded mapping, which can then be read from there to its end.
    fn fill_with_zeros(address: *mut c_void) -> bool {
        let holding = |slot: &'static Slot| {
            let (end, start) = (slot.end.load(SeqCst), slot.start.load(SeqCst));
            ((start..end).contains(&address.addr()) && slot.end.load(SeqCst) == end).then_some((slot, end))
        };
        let Some((slot, end)) = taken_slots().find_map(holding) else { return false };
        slot.has_lost_pages.store(true, SeqCst);
        changes::raise_alarm();
        let page = address.map_addr(|address| address - address % PAGE_BYTES.load(SeqCst));
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the pages belong to a mapping that the faulting thread keeps alive, and are unmapped with it.
        unsafe { libc::mmap(page, end - page.addr(), libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED }
    }
}
