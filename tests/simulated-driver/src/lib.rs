//! Stands in for NVIDIA's driver on Linux, so that all of the GPU code runs in tests with no GPU.
//!
//! It has two devices, whose memory is the host's and starts out as rubbish. It runs the real kernel
//! source. Work on a stream is put off as a [`Schedule`] says, within what events allow, so a missing
//! wait gives wrong data every time. It says nothing of speed, or of how the PTX runs.
//!
//! It also refuses a destroyed stream, a call that would invalidate the capture of a graph, any call
//! from a forked child, and any call once the process is exiting.
#![allow(unsafe_code, reason = "a foreign interface")]

use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use libloading::Library;

/// The folder that holds the library, for a child process's `LD_LIBRARY_PATH`. Its folder `stubs` has
/// what the toolkit's has: a `libcuda.so` in which every call fails.
pub const FOLDER: &str = env!("OUT_DIR");

/// When work is done.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum Schedule {
    /// The uploader's stream runs only when the host waits for it; the others at once.
    LateCopies,
    /// The uploader's stream runs at once; the others only when the host waits for them.
    LateConsumer,
    /// Every stream runs by fits and starts.
    Random,
}

/// What has happened since the simulation started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Counts {
    /// Allocations of device memory, pinned memory and events.
    pub allocations: u64,
    /// Calls that make the whole device wait.
    pub device_waits: u64,
    /// Bytes copied from the host.
    pub bytes_sent: u64,
    /// Kernels launched.
    pub launches: u64,
    /// Breaches of the driver's rules. The first is printed.
    pub faults: u64,
    /// Bytes of device and pinned memory that are allocated now.
    pub bytes_held: u64,
}

/// Once loaded, these answer to the driver's names.
static LIBRARIES: LazyLock<[Library; 2]> = LazyLock::new(|| {
    // SAFETY: the build script made them.
    let load = |name| unsafe { Library::new(Path::new(FOLDER).join(name)) }.expect("the simulated driver");
    [load("libcuda.so"), load("libcuda.so.1")]
});

/// The sole use of the simulated driver. At its end, it asserts that nothing broke a rule or leaked.
pub struct Simulation {
    _turn: MutexGuard<'static, ()>,
    held_before: u64,
}

impl Simulation {
    /// Starts with plenty of memory. It must come before the process first opens a GPU.
    pub fn start(schedule: Schedule) -> Self {
        Self::with_memory(schedule, 1 << 32)
    }

    /// Starts with `bytes` of device and pinned memory together.
    pub fn with_memory(schedule: Schedule, bytes: u64) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: that is its signature in `api.cpp`.
        unsafe {
            LIBRARIES[0].get::<extern "C" fn(Schedule, u64)>("simulation_start").expect("exported")(
                schedule, bytes,
            )
        };
        Self { _turn, held_before: counts(false).bytes_held }
    }

    /// Starts with devices that have no memory pools, and so neither allocate nor free on a stream.
    pub fn without_pools(schedule: Schedule) -> Self {
        let simulation = Self::start(schedule);
        // SAFETY: that is its signature in `api.cpp`.
        unsafe { LIBRARIES[0].get::<extern "C" fn()>("simulation_remove_pools").expect("exported")() };
        simulation
    }

    /// The counts so far.
    pub fn counts(&self) -> Counts {
        counts(false)
    }
}

fn counts(after_all_work: bool) -> Counts {
    // SAFETY: that is its signature in `api.cpp`.
    unsafe {
        LIBRARIES[0].get::<extern "C" fn(bool) -> Counts>("simulation_counts").expect("exported")(
            after_all_work,
        )
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        let Counts { faults, bytes_held, .. } = counts(true);
        assert!(
            std::thread::panicking() || (faults, bytes_held) == (0, self.held_before),
            "{faults} faults, {bytes_held} bytes held"
        );
    }
}
