//! The expression of `select.where`, and the table whose rows it is asked about.

use super::support::{Folder, parts};
use framefeed::{Config, SelectConfig};

pub fn run(input: &[u8]) {
    let [expression, table] = parts(input);
    let folder = Folder::with(&[("a.csv", table)]);
    let corpus = "corpora.x = { format='table', path='a.csv' }\nstreams.text = {}";
    let config = Config::parse(corpus, folder.path(""), &[] as &[&str]).expect("the target's own config");
    let select = SelectConfig::default().condition(String::from_utf8_lossy(expression));
    _ = framefeed::Builder::from(config).select(select).open_sources();
}
