//! Counts the GPUs, which ONNX Runtime does not.

use std::ffi::{c_int, c_uint};
use std::sync::LazyLock;

use libloading::Library;

const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const SUCCESS: c_int = 0;

/// It is never unloaded, since it starts threads.
// SAFETY: the library is NVIDIA's driver, whose initialisers ask nothing of their caller.
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| unsafe { Library::new(DRIVER) }.ok());

pub fn count() -> usize {
    LIBRARY.as_ref().and_then(ask).unwrap_or(0)
}

fn ask(driver: &Library) -> Option<usize> {
    let mut count = 0;
    // SAFETY: these are the signatures in `cuda.h`, and `count` is writable.
    let has_answered = unsafe {
        let start = driver.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit").ok()?;
        let count_into = driver.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDeviceGetCount").ok()?;
        start(0) == SUCCESS && count_into(&mut count) == SUCCESS
    };
    usize::try_from(count).ok().filter(|_| has_answered)
}
