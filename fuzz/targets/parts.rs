//! What the parts of a job read: their own lines of a large manifest, and what others have found.

use framefeed::{Builder, Config, JobPart};
use framefeed_io::Findings;
use framefeed_manifest::{Portion, Slice};

use super::support::{Folder, may_escape, parts};

const PARTS: usize = 3;
/// Only a file of more bytes is read in excerpts.
const LARGE: usize = 1 << 20;

/// The rows that a part has, unless it cannot be opened.
fn own_rows(folder: &Folder, number: usize, is_alone: bool) -> Option<usize> {
    let text =
        "corpora.x = { format='table', path='a', replace_prefix=['', '.'] }\nstreams.id.tokenizer = 'none'";
    let mut config = Config::parse(text, folder.path(""), &[] as &[&str]).expect("the target's own config");
    let (path, weight) = (folder.path("a"), 1000);
    let range = JobPart::new(number, PARTS).expect("it is one of them").of(weight);
    let slices = vec![Slice { path, range, weight }];
    config.corpora[0].portion = Some(Portion { inputs: 1, first: 0, slices, is_alone });
    let sources = Builder::from(config).open_sources().ok()?;
    Some(sources[0].corpora()?.own_sequences()?.len())
}

pub fn run(input: &[u8]) {
    _ = Findings::known(&[input.to_vec().into()]);
    // The manifest is a head, and a body that is repeated with a long line, so that there are few rows.
    let [head, body] = parts(input);
    if may_escape(input) || input.contains(&b'~') {
        return;
    }
    let body = [body, &vec![b' '; 4000], b"\n"].concat();
    let folder = Folder::with(&[("a", &[head, &body.repeat(LARGE / body.len() + 1)].concat())]);
    for number in 0..PARTS {
        if let [Some(alone), Some(in_the_whole)] = [true, false].map(|own| own_rows(&folder, number, own)) {
            assert_eq!(alone, in_the_whole, "part {number} has other rows when it reads only its own");
        }
    }
}
