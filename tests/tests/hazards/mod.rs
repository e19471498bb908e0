//! Inputs that could be misread in silence, or hang or abort a reader.

mod alignments;
mod arrays;
mod changed_files;
mod kaldi;
mod labels;
mod lengths;
mod messages;
mod parts;
mod positions;
mod randomness;
mod read_ahead;
mod values;

use framefeed::{Error, ErrorKind};
use framefeed_tests::Folder;

/// Kaldi's features from `x.ark`, which tell no rate.
const FEATURES: &str = "format = 'kaldi', path = 'x.ark'";

/// A text archive in which each key has the frames 1, 2, 3 and so on.
fn frames(lengths: &[(&str, usize)]) -> String {
    let rows = |len| (1..=len).map(|value| format!("\n{value}")).collect::<String>();
    lengths.iter().map(|&(key, len)| format!("{key} [{} ]\n", rows(len))).collect()
}

/// The class of each sample of the second stream, in the order delivered.
fn classes(folder: &Folder, settings: &[&str]) -> Vec<usize> {
    let sequences = folder.read(settings).unwrap().into_iter().flat_map(|batch| batch.sequences);
    let samples = sequences.flat_map(|mut sequence| sequence.streams.remove(1));
    samples.map(|one_hot| one_hot.iter().position(|&value| value != 0.0).unwrap()).collect()
}

fn skips(folder: &Folder, settings: &[&str]) -> Vec<Error> {
    folder.builder(settings).unwrap().open_corpus().unwrap().report().skipped.clone()
}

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
