//! NumPy's arrays and archives.

use std::path::Path;

use framefeed::{Deserializer, FileKind, Storage};
use framefeed_io::Vectors;
use framefeed_io::files::InputFiles;
use framefeed_npy::NpyDeserializer;

use super::show::{self, Tally, fact};
use crate::output::Outcome;

pub(super) fn arrays(path: &Path, kind: FileKind, rows: usize) -> Outcome {
    let is_archive = kind == FileKind::Archive;
    fact(
        "format",
        if is_archive { "NumPy archive (npz), which `framefeed convert` reads" } else { "NumPy array (npy)" },
    )?;
    let arrays = NpyDeserializer::open("", &InputFiles::new("", path), None, Vectors::OneSample)?;
    let (index, stream) = (arrays.index().expect("arrays have an index"), &arrays.streams()[0]);
    let usable = || (0..index.len()).filter(|&array| index.fault(array).is_none());
    let mut lengths = Tally::default();
    usable().for_each(|array| lengths.add(index.lengths(array)[0].into()));
    fact("entries", lengths.count)?;
    fact("rows", lengths.total())?;
    fact(if stream.storage == Storage::Classes { "classes" } else { "dim" }, stream.dim())?;
    if is_archive {
        let entry = |array| format!("{}: {} rows", show::plain(index.key(array)), index.lengths(array)[0]);
        show::rows("first entries", usable().take(rows).map(entry))?;
    }
    if let Some(first) = usable().next() {
        let title = format!("start of {}", show::plain(index.key(first)));
        show::first_samples(&title, &arrays.read(first)?, rows)?;
    }
    Ok((0..index.len()).try_for_each(|array| index.check_usable(array))?)
}
