//! An Arrow stream or file.

use framefeed_core::bstr::ByteSlice;

use super::support::Folder;

pub fn run(input: &[u8]) {
    // A row can name a file elsewhere, and these could hide that.
    if ["..", "~", ":/"].iter().any(|sign| input.contains_str(sign)) {
        return;
    }
    let corpus = "corpora.x = { format='arrow', path='a.arrow', replace_prefix=['', '.'] }";
    Folder::with(&[("a.arrow", input)])
        .read_config(&format!("{corpus}\nstreams = {{ audio = {{}}, text = {{}} }}"));
}
