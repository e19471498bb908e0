//! Gives complete archives their names.

use std::io::Write;
use std::path::{Path, PathBuf};

use framefeed::{Bytes, Error, ErrorKind, Io, Result};
use framefeed_io::files::{AtomicFile, spill};
use serde::{Deserialize, Serialize};

use super::{LINES, join};
use crate::product::Uploads;
use crate::staging::{Staging, give_name, path_in};
use crate::targets::{is_in_store, prepare_with};

/// Complete archives that are still hidden, by the names that they will have.
#[derive(Serialize, Deserialize)]
pub(crate) struct StagedArchives {
    pub(super) archives: Vec<PathBuf>,
    pub(super) script: Option<PathBuf>,
    /// Whether its one archive is a folder, which all the parts share.
    pub(super) is_folder: bool,
    pub(super) force: bool,
    /// The size of its one archive, if those of all the parts are to become one.
    pub(super) joined_bytes: Option<u64>,
}

impl StagedArchives {
    pub(crate) fn check_targets(&self, io: &Io) -> Result<()> {
        let hidden = self.archives.iter().filter(|path| !is_in_store(path));
        prepare_with(io, &Vec::from_iter(hidden.chain(&self.script)), None, self.force)
    }

    pub(crate) fn uploads(&self, folder: &Path) -> Result<Uploads> {
        let all = self.archives.iter().map(|url| (path_in(folder, url), url.clone()));
        let Some((staged, url)) = all.clone().next().filter(|_| self.is_folder) else {
            return Ok(all.collect());
        };
        let with_url =
            |file: PathBuf| (file.clone(), url.join(file.strip_prefix(&staged).expect("it is below")));
        Ok(Io::default().walk(&staged, &mut Vec::new())?.into_iter().map(with_url).collect())
    }

    pub(crate) fn replaced_script(&self) -> Option<&Path> {
        self.script.as_deref().filter(|_| self.force)
    }
}

fn write_lines(io: &Io, parts: &[(&Path, &StagedArchives)], script: &mut dyn Write) -> Result<()> {
    let mut before = 0;
    for (folder, own) in parts {
        let lines = io.read(&folder.join(LINES))?;
        match own.joined_bytes {
            Some(_) => join::write_shifted(&lines, before, script)?,
            None => script.write_all(&lines)?,
        }
        before += own.joined_bytes.unwrap_or(0);
    }
    Ok(script.flush()?)
}

/// A script that is complete, and still hidden.
enum HiddenScript<'a> {
    /// If its writer is killed, the next one clears this folder.
    Local(&'a Path, Staging),
    ForStore(&'a Path, Bytes),
}

impl<'a> HiddenScript<'a> {
    fn write(io: &Io, parts: &[(&Path, &StagedArchives)], path: &'a Path) -> Result<Self> {
        if is_in_store(path) {
            return spill(|script| write_lines(io, parts, script)).map(|lines| Self::ForStore(path, lines));
        }
        let staging = Staging::beside(path, path)?;
        let mut script = AtomicFile::create(staging.path_for(path))?;
        write_lines(io, parts, &mut script)
            .and_then(|()| script.commit())
            .map_err(|error| staging.with_final_name(error))?;
        Ok(Self::Local(path, staging))
    }

    fn commit(self, io: &Io) -> Result<()> {
        match self {
            Self::Local(path, staging) => give_name(&staging.path_for(path), path),
            Self::ForStore(url, lines) => io.write(url, lines),
        }
    }
}

/// Gives the archives of all `parts` their names, and then one script of them all. It returns the names.
pub(crate) fn publish(io: &Io, parts: &[(&Path, &StagedArchives)]) -> Result<Vec<PathBuf>> {
    let StagedArchives { script: script_path, is_folder, joined_bytes, .. } = parts[0].1;
    let script = script_path.as_ref().map(|path| HiddenScript::write(io, parts, path)).transpose()?;
    // An old script must never be seen with new archives.
    script_path.iter().try_for_each(|path| io.remove(path))?;
    let staged = parts.iter().flat_map(|(folder, own)| {
        own.archives.iter().map(|path| (path_in(folder, path), path, own.joined_bytes.unwrap_or(0)))
    });
    let mut staged: Vec<_> = staged.collect();
    if let [(first, _, bytes), others @ ..] = &staged[..]
        && (*is_folder || joined_bytes.is_some())
    {
        let mut before = *bytes;
        for (other, _, bytes) in others.iter().filter(|_| first.exists()) {
            if *is_folder {
                move_files(other, first)?
            } else {
                join::append(other, first, before)?
            }
            before += bytes;
        }
        staged.truncate(1);
    }
    let mut hidden = staged.iter().filter(|(_, path, _)| !is_in_store(path));
    hidden.try_for_each(|(staged, path, _)| give_name(staged, path))?;
    script.map_or(Ok(()), |script| script.commit(io))?;
    Ok(staged.into_iter().map(|(_, path, _)| path).chain(script_path).cloned().collect())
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
