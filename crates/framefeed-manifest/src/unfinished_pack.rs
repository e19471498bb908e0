//! Keeps readers from the shards that `pack` is still uploading. A store cannot hide them until the job has ended.

use std::collections::BTreeSet;
use std::path::PathBuf;

use framefeed_core::{Error, Result};
use framefeed_io::Io;
use framefeed_io::files::{StampedFile, remote};

/// The object that lies below a folder of shards from the first upload until the merge.
pub const UNFINISHED_PACK: &str = ".parts/packing";

/// Refuses shards of which more are to come. It asks only about those that `pack` can have written.
pub(crate) fn refuse(io: &Io, shards: &[StampedFile]) -> Result<()> {
    let is_read_only = |url: &str| ["http", "hf:"].iter().any(|scheme| url.starts_with(scheme));
    let folder_of = |shard: &StampedFile| {
        let url = remote::url(shard.path()).filter(|url| !is_read_only(url))?;
        url.rsplit_once('/').filter(|(_, name)| name.starts_with("shard-")).map(|own| own.0.to_owned())
    };
    let folders = BTreeSet::from_iter(shards.iter().filter_map(folder_of));
    let signs = Vec::from_iter(folders.iter().map(|own| PathBuf::from(format!("{own}/{UNFINISHED_PACK}"))));
    let is_there = |sign: &StampedFile| sign.is_file() && sign.object().is_ok();
    let Some((folder, _)) = folders.iter().zip(io.stamp_all(&signs)).find(|(_, sign)| is_there(sign)) else {
        return Ok(());
    };
    let error = Error::config("the `pack` that writes these shards has not ended");
    Err(error.note("wait for it, or run it again").in_file(folder))
}
