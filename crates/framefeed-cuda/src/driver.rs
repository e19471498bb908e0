//! Loads the driver, and admits calls to it only where and when it can take them.

use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUresult, CUstreamCaptureMode};
use cudarc::driver::{DriverError, result, sys};
use framefeed_core::{Error, Result};
use libloading::Library;

use crate::failure::{ExplainFailure, failure};

/// The first driver that reads the kernels' PTX.
const OLDEST_DRIVER: c_int = 12_000;
/// How long an exit waits for the visits that are under way. One may wait for a device that hangs.
const GRACE: Duration = Duration::from_secs(2);

/// The process that started the driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);
static VISITS: AtomicUsize = AtomicUsize::new(0);

/// Loads and initialises the driver.
pub(crate) fn start() -> Result<()> {
    check_process()?;
    load()?;
    let mut version = 0;
    // SAFETY: the driver writes one integer, and needs no initialisation for this.
    match unsafe { sys::cuDriverGetVersion(&mut version) } {
        CUresult::CUDA_ERROR_STUB_LIBRARY => return Err(stub()),
        status => status.result().trying_to("ask for the driver's version")?,
    }
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        return Err(failure(format!("the driver is for version {major}.{minor}; 12.0 or later is needed")));
    }
    match result::init() {
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => Err(stub()),
        // Another library, such as PyTorch, may have started it in the parent.
        started @ Err(DriverError(CUresult::CUDA_ERROR_NOT_INITIALIZED)) => {
            started.trying_to("start the driver").map_err(|error| {
                error.note("a process that was forked after CUDA had started gets this; spawn it instead")
            })
        }
        started => started.trying_to("start the driver").map(|()| watch_process()),
    }
}

/// cudarc panics if the driver is missing, and its own check for that does not exist in a program
/// that links the driver, as one with candle does.
fn load() -> Result<()> {
    static DRIVER: OnceLock<Result<Library>> = OnceLock::new();
    let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
    // SAFETY: the driver has no initialiser that asks anything of its caller.
    let load =
        || unsafe { Library::new(name) }.map_err(|_| failure(format!("no NVIDIA driver was found ({name})")));
    DRIVER.get_or_init(load).as_ref().map(|_| ()).map_err(Clone::clone)
}

/// cudarc opens the first `libcuda.so` on the library path, and cannot be given another.
fn stub() -> Error {
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let has_library = |folder: &PathBuf| folder.join("libcuda.so").exists();
    let cure = match std::env::split_paths(&path).find(has_library) {
        Some(folder) => format!("take {} out of LD_LIBRARY_PATH", folder.display()),
        None => "take the toolkit's folder `stubs` out of the library path".into(),
    };
    failure(format!("the libcuda.so that was loaded is the toolkit's stub, not the driver; {cure}"))
}

/// Notes which process owns the driver, and registers an exit handler. Call it after the driver is initialised:
/// exit handlers run in reverse order, so this one then runs before the driver's own.
pub(crate) fn watch_process() {
    static WATCHED: Once = Once::new();
    // SAFETY: that is its signature in C, and it only stores the function.
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    WATCHED.call_once(|| {
        OWNER.store(std::process::id(), SeqCst);
        atexit(end_visits);
    });
}

extern "C" fn end_visits() {
    EXITING.store(true, SeqCst);
    let started = Instant::now();
    while !is_forked() && VISITS.load(SeqCst) > 0 && started.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn is_forked() -> bool {
    ![0, std::process::id()].contains(&OWNER.load(SeqCst))
}

fn check_process() -> Result<()> {
    if EXITING.load(SeqCst) {
        Err(failure("the process is exiting"))
    } else if is_forked() {
        Err(failure("this process was forked after CUDA had started, and cannot use it; spawn it instead"))
    } else {
        Ok(())
    }
}

/// Permits a thread to call the driver. An exit waits until it is dropped, which restores the thread's CUDA state.
pub(crate) struct Visit {
    /// The thread's context before the visit. cudarc leaves its own context current, which would change PyTorch's device.
    context: Option<sys::CUcontext>,
    capture_mode: Option<CUstreamCaptureMode>,
}

impl Visit {
    /// It fails in a forked child and during the exit. What belongs to the driver must then be leaked.
    pub(crate) fn begin() -> Result<Self> {
        // It is counted before the check, so that an exit either sees the visit or refuses it.
        VISITS.fetch_add(1, SeqCst);
        let mut visit = Self { context: None, capture_mode: None };
        check_process()?;
        visit.context = result::ctx::get_current().ok().map(Option::unwrap_or_default);
        // In any other mode, a query or an allocation invalidates a graph that the program is capturing.
        visit.capture_mode = exchange(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED);
        Ok(visit)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.capture_mode.and_then(exchange);
        // SAFETY: it is null, or was current on this thread a moment ago.
        _ = self.context.map(|context| unsafe { result::ctx::set_current(context) });
        VISITS.fetch_sub(1, SeqCst);
    }
}

/// Sets the thread's capture mode, and gives the one that it had.
fn exchange(mut mode: CUstreamCaptureMode) -> Option<CUstreamCaptureMode> {
    // SAFETY: the driver reads one mode and writes another.
    unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result().ok().map(|()| mode)
}
