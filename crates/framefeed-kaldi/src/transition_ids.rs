//! Alignments that seem to hold transition ids: the model that lies beside them, or else their refusal.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::Io;
use framefeed_io::files::StampedFile;

use crate::class_map::ClassMap;
use crate::specifier::TableFile;

const MODEL: &str = "final.mdl";

/// Where each folder's model would be, if all the sources are named as Kaldi's recipes name alignments.
pub(crate) fn models_beside(io: &Io, sources: &[TableFile]) -> Vec<StampedFile> {
    let beside = |source: &TableFile| {
        let name = source.found.path.file_name()?.to_str()?;
        (name.starts_with("ali.") && name.ends_with(".gz")).then(|| source.found.path.with_file_name(MODEL))
    };
    let mut paths: Vec<PathBuf> = sources.iter().map(beside).collect::<Option<_>>().unwrap_or_default();
    paths.sort();
    paths.dedup();
    io.stamp_all(&paths)
}

/// The map that all the `models` agree on. An error names `alignments`.
pub(crate) fn default_map(models: &[StampedFile], alignments: &Path) -> Result<ClassMap> {
    let Some((first, others)) = models.split_first().filter(|_| models.iter().all(StampedFile::is_file))
    else {
        let message =
            "the alignments have no id 0, so they seem to hold Kaldi's transition ids in place of pdf ids";
        let advice =
            "set `map` to the final.mdl that they were made with, or set `dim` if the ids are the classes";
        return Err(Error::new(ErrorKind::Ambiguous, message).note(advice).in_file(alignments));
    };
    let map = ClassMap::load_model(first)?;
    for other in others {
        if !ClassMap::load_model(other)?.has_classes_of(&map) {
            let message = format!("this model has other transition ids than {}", first.path().display());
            let advice = "bring the alignments to one model with convert-ali";
            return Err(Error::new(ErrorKind::Ambiguous, message).note(advice).in_file(other.path()));
        }
    }
    Ok(map)
}
