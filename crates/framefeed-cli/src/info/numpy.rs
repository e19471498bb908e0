//! NumPy's archives.

use std::path::Path;

use framefeed::Deserializer;
use framefeed::npy::NpyDeserializer;

use super::show::{self, Tally, fact};
use crate::output::Outcome;

pub(super) fn archive(path: &Path, rows: usize) -> Outcome {
    fact("format", "NumPy archive (npz), which `framefeed convert` reads")?;
    let archive = NpyDeserializer::open("", vec![path.to_owned()])?;
    let index = archive.index().expect("an archive has an index");
    let usable = || (0..index.len()).filter(|&array| index.fault(array).is_none());
    let mut lengths = Tally::default();
    usable().for_each(|array| lengths.add(index.lengths(array)[0].into()));
    fact("entries", lengths.count)?;
    fact("rows", lengths.total())?;
    fact("dim", archive.streams()[0].dim())?;
    let entry = |array| format!("{}: {} rows", show::plain(index.key(array)), index.lengths(array)[0]);
    show::rows("first entries", usable().take(rows).map(entry))?;
    if let Some(first) = usable().next() {
        let title = format!("start of {}", show::plain(index.key(first)));
        show::first_samples(&title, &archive.read(first)?.into(), rows)?;
    }
    Ok((0..index.len()).try_for_each(|array| index.check_usable(array))?)
}
