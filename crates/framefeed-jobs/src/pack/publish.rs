//! Gives complete shards their names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use framefeed::{Error, ErrorKind, Io, JobPart, Result};
use serde::{Deserialize, Serialize};

use crate::product::Uploads;
use crate::staging::give_name;
use crate::targets::is_in_store;

/// What a [`PackJob`](super::PackJob) has written.
#[derive(Clone, Debug)]
pub struct PackedShards {
    /// The pattern that names all the shards.
    pub pattern: PathBuf,
    /// The number of shards.
    pub shards: usize,
    /// The number of utterances or recordings in them.
    pub utterances: usize,
    /// Whether they are whole recordings, as under `[windows]`.
    pub are_recordings: bool,
}

pub(super) fn shard_name(number: usize) -> PathBuf {
    format!("shard-{number:06}.tar").into()
}

fn shards_in(io: &Io, folder: &Path) -> Result<Vec<PathBuf>> {
    let is_shard =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"shard-"));
    Ok(io.list(folder)?.into_iter().filter(is_shard).collect())
}

/// Fails if a folder has shards. A local one is made.
pub(super) fn refuse_shards_in(io: &Io, folder: &Path) -> Result<()> {
    if !is_in_store(folder) {
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
    }
    let refusal = |shard| {
        Error::config("the folder has shards already, perhaps of this very job: to pack anew, remove them or name another").in_file(shard)
    };
    shards_in(io, folder)?.first().map(refusal).map_or(Ok(()), Err)
}

/// Complete shards that are still hidden, numbered from 0.
#[derive(Serialize, Deserialize)]
pub(crate) struct StagedShards {
    pub(super) folder: PathBuf,
    pub(super) part: JobPart,
    pub(super) count: usize,
    pub(super) utterances: usize,
    pub(super) are_recordings: bool,
}

impl StagedShards {
    pub(crate) fn check_targets(&self) -> Result<()> {
        if is_in_store(&self.folder) { Ok(()) } else { refuse_shards_in(&Io::default(), &self.folder) }
    }

    /// A part cannot know how many shards come before its own, so in a store their names have its number too.
    fn url_of(&self, number: usize) -> PathBuf {
        match self.part {
            JobPart::WHOLE => self.folder.join(shard_name(number)),
            part => self.folder.join(format!("shard-{:06}-{number:06}.tar", part.number())),
        }
    }

    pub(crate) fn uploads(&self, folder: &Path) -> Uploads {
        (0..self.count).map(|number| (folder.join(shard_name(number)), self.url_of(number))).collect()
    }
}

/// Makes one row of the shards of all the `parts`.
pub(crate) fn publish(io: &Io, parts: &[(&Path, &StagedShards)]) -> Result<PackedShards> {
    let &StagedShards { ref folder, are_recordings, .. } = parts[0].1;
    let all = Vec::from_iter(parts.iter().flat_map(|(hidden, own)| own.uploads(hidden)));
    let last = all
        .len()
        .checked_sub(1)
        .ok_or_else(|| Error::new(ErrorKind::Empty, "no utterance could be packed"))?;
    let mut pattern = folder.join(format!("shard-{{000000..{last:06}}}.tar"));
    if is_in_store(folder) {
        // A worker that died may have uploaded more shards than its part got in the end.
        let own = HashSet::<_>::from_iter(all.iter().map(|(_, url)| url));
        shards_in(io, folder)?.iter().filter(|url| !own.contains(url)).try_for_each(|url| io.remove(url))?;
        pattern = if parts.len() > 1 { folder.join("shard-*.tar") } else { pattern };
    } else {
        all.iter()
            .enumerate()
            .try_for_each(|(number, (staged, _))| give_name(staged, &folder.join(shard_name(number))))?;
    }
    let utterances = parts.iter().map(|(_, own)| own.utterances).sum();
    Ok(PackedShards { pattern, shards: all.len(), utterances, are_recordings })
}
