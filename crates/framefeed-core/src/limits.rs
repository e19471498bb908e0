//! Limits on input, all well above real use. Anything past one is refused before memory is
//! allocated for it.

use crate::{Error, ErrorKind, Result};

/// Bytes in a line of a script, an MLF or a state list.
pub const MAX_LINE: usize = 1 << 16;
/// Values in a dense sample, before and after context is added.
pub const MAX_DENSE_DIM: usize = 1 << 24;
/// Columns of a sparse stream, and so classes. Every index fits an `i32`, as scipy and CUDA want.
pub const MAX_SPARSE_DIM: usize = i32::MAX as usize;
/// Frames of context on each side.
pub const MAX_CONTEXT: usize = 1 << 10;
/// Samples in a sequence: 186 hours at 100 frames a second.
pub const MAX_SEQUENCE: usize = 1 << 26;
/// Samples in a minibatch.
pub const MAX_BATCH: usize = 1 << 26;
/// Bytes in one array of a minibatch.
pub const MAX_BUFFER: u64 = 1 << 34;

/// Refuses a `value` above `limit`; `what` names it in the error.
pub fn check(what: &str, value: u64, limit: u64) -> Result<()> {
    if value > limit {
        return Err(Error::new(ErrorKind::Limit, format!("{what} is {value}, above the limit of {limit}")));
    }
    Ok(())
}

/// Refuses work whose many small allocations would come to more `bytes` than the process can get,
/// since one that fails would abort it. `what` names the work in the error.
pub fn check_memory(what: &str, bytes: u64) -> Result<()> {
    const WORTH_ASKING: u64 = 64 << 20;
    let mut room = Vec::<u8>::new();
    if bytes >= WORTH_ASKING && room.try_reserve_exact(usize::try_from(bytes).unwrap_or(usize::MAX)).is_err()
    {
        let message =
            format!("{what} would take about {} MiB, above this process's memory limit", bytes >> 20);
        return Err(Error::new(ErrorKind::Limit, message));
    }
    std::hint::black_box(room);
    Ok(())
}

/// Checks a sequence's sample count and narrows it to the type that indexes hold.
pub fn sequence_length(samples: u64) -> Result<u32> {
    check("the sequence's length", samples, MAX_SEQUENCE as u64).map(|()| samples as u32)
}
