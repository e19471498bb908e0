//! Gives complete archives their names.

use std::io::Write;
use std::path::{Path, PathBuf};

use framefeed::{Error, ErrorKind, Io, Result};
use framefeed_io::files::AtomicFile;
use serde::{Deserialize, Serialize};

use super::LINES;
use crate::staging::{give_name, path_in, prepare};

/// Complete archives that are still hidden, by the names that they will have.
#[derive(Serialize, Deserialize)]
pub(crate) struct StagedArchives {
    pub(super) archives: Vec<PathBuf>,
    pub(super) script: Option<PathBuf>,
    /// Whether its one archive is a folder, which all the parts share.
    pub(super) is_folder: bool,
    pub(super) force: bool,
}

impl StagedArchives {
    pub(crate) fn check_targets(&self) -> Result<()> {
        prepare(&Vec::from_iter(self.archives.iter().chain(&self.script)), None, self.force)
    }
}

/// Gives the archives of all `parts` their names, and then one script of them all. It returns the names.
pub(crate) fn publish(parts: &[(&Path, &StagedArchives)]) -> Result<Vec<PathBuf>> {
    let StagedArchives { script: script_path, is_folder, .. } = parts[0].1;
    let mut script = script_path.as_ref().map(AtomicFile::create).transpose()?;
    if let Some(script) = &mut script {
        for (folder, _) in parts {
            script.append(&Io::default().read(&folder.join(LINES))?)?;
        }
        let path = script.path().to_owned();
        let in_script = |error| Error::from(error).in_file(&path);
        script.flush().map_err(in_script)?;
        // An old script must never be seen with new archives.
        if path.exists() {
            std::fs::remove_file(&path).map_err(in_script)?;
        }
    }
    let staged =
        parts.iter().flat_map(|(folder, own)| own.archives.iter().map(|path| (path_in(folder, path), path)));
    let mut staged: Vec<_> = staged.collect();
    if *is_folder && let [(first, _), others @ ..] = &staged[..] {
        others.iter().filter(|_| first.exists()).try_for_each(|(other, _)| move_files(other, first))?;
        staged.truncate(1);
    }
    staged.iter().try_for_each(|(staged, path)| give_name(staged, path))?;
    script.map_or(Ok(()), AtomicFile::commit)?;
    Ok(staged.into_iter().map(|(_, path)| path).chain(script_path).cloned().collect())
}

/// Moves all that lies below one folder to the same places below another.
fn move_files(from: &Path, to: &Path) -> Result<()> {
    let failure = |error| Error::from(error).in_file(from);
    for entry in from.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(failure)? {
        let (own, target) = (entry.path(), to.join(entry.file_name()));
        if !target.exists() {
            give_name(&own, &target)?;
        } else if own.is_dir() && target.is_dir() {
            move_files(&own, &target)?;
        } else {
            let message = "another key has this name already, perhaps in another case";
            return Err(Error::new(ErrorKind::RepeatedKey, message).in_file(own));
        }
    }
    Ok(())
}
