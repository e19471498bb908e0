//! Inputs that could be misread in silence, or hang or abort a reader.

mod changed_files;
mod kaldi;
mod labels;
mod messages;
mod parts;
mod positions;
mod randomness;
mod read_ahead;

use framefeed::{Error, ErrorKind};
use framefeed_tests::Folder;

/// A folder with these files, and a config whose streams `x` and `y` have these keys.
fn corpus(streams: &[&str], files: &[(&str, &str)]) -> Folder {
    let folder = Folder::empty();
    let tables =
        ["x", "y"].iter().zip(streams).map(|(name, keys)| format!("streams.{name} = {{ {keys} }}\n"));
    folder.write("train.toml", tables.collect::<String>() + "order.shuffle = false");
    files.iter().for_each(|(name, text)| folder.write(name, text));
    folder
}

fn warnings(folder: &Folder, settings: &[&str]) -> Vec<Error> {
    folder.builder(settings).unwrap().open_corpus().unwrap().report().warnings.clone()
}

fn only<T: std::fmt::Debug>(items: Vec<T>) -> T {
    let [only] = items.try_into().unwrap();
    only
}

#[track_caller]
fn assert_says(error: &Error, kind: ErrorKind, parts: &[&str]) {
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error:?}");
}
