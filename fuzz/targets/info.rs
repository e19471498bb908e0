//! Any file, as `framefeed info` tells its format and shows it.

use super::support::Folder;

pub fn run(input: &[u8]) {
    Folder::with(&[("file", input)]).run("info @file");
}
