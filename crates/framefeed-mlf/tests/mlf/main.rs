//! Master label files, as text and in binary.

mod binary;
mod text;
