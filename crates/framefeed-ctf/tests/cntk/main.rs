//! CNTK's text and binary formats.

mod cbf;
mod common;
mod ctf;
