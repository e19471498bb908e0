//! The C library, through its exported functions and from C.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the tests are the foreign caller")]

mod client;
mod header;
#[cfg(target_os = "linux")]
mod programs;
mod results;
mod statuses;
mod threads;
