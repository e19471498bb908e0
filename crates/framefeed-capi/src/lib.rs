//! CNTK's C evaluation API, binary compatible with CNTK 2.7, or with the feature `wide-strings`
//! with 2.5 and 2.6. `include/framefeed_capi.h` declares it, and `docs/cntk/c-api.md` describes it.
//!
//! There are three layers:
//!
//! - `raw` has the C types and the exported functions, with their contracts;
//! - `checked` turns pointers into references, and results into memory and statuses for C;
//! - `safe` holds the models and CNTK's rules for shapes, with no `unsafe`.

#[allow(unsafe_code, reason = "it reads and writes the caller's memory")]
mod checked;
#[allow(unsafe_code, reason = "it is the foreign interface")]
mod raw;
#[forbid(unsafe_code)]
mod safe;

pub use raw::functions::*;
pub use raw::types::*;
