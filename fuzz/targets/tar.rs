//! A WebDataset shard.

use super::support::Folder;
use framefeed_core::bstr::ByteSlice;

pub fn run(input: &[u8]) {
    // A sample's JSON can name a file elsewhere, and these could hide that.
    if ["..", "\\u00", "~", ":/"].iter().any(|sign| input.contains_str(sign)) || input.starts_with(b"\x1F") {
        return;
    }
    let corpus = "corpora.x = { format='webdataset', path='s.tar', replace_prefix=['', '.'] }";
    let (folder, streams) = (Folder::with(&[("s.tar", input)]), "streams = { audio = {}, text = {} }");
    folder.read_config(&format!("{corpus}\n{streams}"));
    if input.contains_str("supervisions") {
        folder.read_config(&format!("{corpus}\n{streams}\nwindows.seconds = 1"));
    }
}
