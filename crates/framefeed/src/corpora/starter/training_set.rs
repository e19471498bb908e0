//! Picks the training set of a corpus that holds several splits.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_manifest::{Manifest, SplitLists};
use toml::Value;

use super::writing::{Purpose, written};

/// What follows the keys in the table of the corpus at `path`. That is nothing unless it has several splits, among
/// which only a config that is saved, and so is seen, may choose.
pub(super) fn selection(
    manifest: &Manifest,
    path: &Path,
    folder: Option<&Path>,
    purpose: Purpose,
) -> Result<String> {
    let refusal = |splits: Vec<String>, advice: &str| {
        Error::config(format!("this holds several splits: {}", splits.join(", "))).note(advice).in_file(path)
    };
    if let Some(SplitLists { training, others }) = manifest.split_lists()? {
        let name = |list: &PathBuf| list.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let names = training.iter().chain(&others).map(name).collect();
        return match (purpose, &training, &others[..]) {
            (Purpose::Saving, Some(list), _) => {
                Ok(format!("select = {{ keys = {} }}\n", written(list, folder)?))
            }
            (Purpose::Saving, None, [one, other]) => Ok(format!(
                "select = {{ exclude = {} }}\n\n[select]\nexclude = {}\n",
                written(one, folder)?,
                written(other, folder)?
            )),
            (Purpose::Saving, ..) => Err(refusal(
                names,
                "write a config with format = \"folder\", whose `select.exclude` lists them all",
            )),
            _ => Err(refusal(names, "`framefeed init` writes a config for it, in which [select] picks one")),
        };
    }
    match &manifest.splits(manifest.io().is_file(path))[..] {
        [] => Ok(String::new()),
        [first, others @ ..] if purpose == Purpose::Saving => {
            Ok(format!("select = {{ split = {} }} # it also has {others:?}\n", Value::from(&**first)))
        }
        all => Err(refusal(
            all.to_vec(),
            "`framefeed init` writes a config for it, in which `select.split` picks one",
        )),
    }
}
