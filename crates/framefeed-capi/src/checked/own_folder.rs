//! Finds the folder that this library was loaded from, where its archive has ONNX Runtime too.

use std::path::{Path, PathBuf};
use std::sync::Once;

/// Makes models run on the ONNX Runtime beside this library, if there is one.
pub(crate) fn prefer_own_onnx_runtime() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        if let Some(file) = own_file().or_else(|| std::env::current_exe().ok()?.canonicalize().ok()) {
            framefeed_eval::suggest_onnx_runtime(file.parent().unwrap_or(Path::new("/")));
        }
    });
}

/// The file of the shared library, or `None` if this code is linked into the program.
#[cfg(unix)]
fn own_file() -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: `Dl_info` is valid as zeros, and its name is null or lives as long as this library does.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(own_file as *const libc::c_void, &mut found) != 0;
        (is_known && !found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?
    };
    // For a program, the name is only its first argument, which need not be a path.
    let file = Path::new(OsStr::from_bytes(name.to_bytes()));
    let is_library = file.file_name()?.to_string_lossy().contains(std::env::consts::DLL_SUFFIX);
    file.canonicalize().ok().filter(|_| is_library)
}

#[cfg(not(unix))]
fn own_file() -> Option<PathBuf> {
    None
}
