//! What the parts of a job ask of the corpora: which sequences are whose, and what those come from.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::Result;

use super::column::Column;
use super::deserializer::Corpora;
use super::part::CorpusPart;
use crate::list::{ExampleList, needs_whole};

/// Fails if a part's own rows cannot tell how they are to be read.
pub(super) fn refuse_needs_of_the_whole(parts: &[CorpusPart], columns: &[Column]) -> Result<()> {
    if let Some(column) = columns.iter().find(|column| column.is_counted()) {
        return Err(column.named(needs_whole("its dimension")));
    }
    match parts.iter().flat_map(CorpusPart::selections).any(|own| own.needs_preview()) {
        true => Err(needs_whole("a list of keys with spaces")),
        false => Ok(()),
    }
}

impl Corpora {
    /// Each list, with its sequences.
    fn spans(&self) -> impl Iterator<Item = (&dyn ExampleList, Range<usize>)> {
        let (lists, ends) = (self.parts.iter().flat_map(|part| &part.lists), &self.scan.list_ends);
        lists.zip([0].iter().chain(ends).zip(ends)).map(|(list, (&start, &end))| (&**list, start..end))
    }

    /// Whether only the rows of one part of a job have been scanned.
    pub fn is_scanned_alone(&self) -> bool {
        self.parts.iter().any(CorpusPart::is_scanned_alone)
    }

    /// The sequences of a part of a job, if the corpora have been divided by bytes.
    pub fn own_sequences(&self) -> Option<Range<usize>> {
        let of_list = |(list, span): (&dyn ExampleList, Range<usize>)| {
            let before =
                |row| span.start + self.scan.rows[span.clone()].partition_point(|&own| (own as usize) < row);
            list.own_rows().map(|own| before(own.rows.start)..before(own.rows.end))
        };
        let all: Vec<_> = self.spans().map(of_list).collect::<Option<_>>()?;
        let own = all.into_iter().filter(|own| !own.is_empty());
        Some(own.reduce(|first, last| first.start..last.end).unwrap_or_default())
    }

    /// The sequences of the shard that has this one, if a shard does.
    pub fn shard_of(&self, sequence: usize) -> Option<Range<usize>> {
        self.spans()
            .find(|(_, span)| span.contains(&sequence))
            .filter(|own| own.0.is_shard())
            .map(|own| own.1)
    }

    /// What has been concluded from samples of the rows, by subject. Parts that are scanned alone must agree in it.
    pub fn conclusions(&self) -> BTreeMap<String, String> {
        let lists = self.parts.iter().flat_map(|part| part.lists.iter().map(move |list| (&part.name, list)));
        let of_lists = lists.flat_map(|(name, list)| {
            list.conclusions()
                .into_iter()
                .map(move |(subject, own)| (format!("corpus `{name}`: {subject}"), own))
        });
        let of_streams = self.streams.iter().map(|own| {
            (
                format!("the form of stream `{}`", own.name),
                format!("{:?}", (own.storage, own.dim(), own.rate())),
            )
        });
        of_lists.chain(of_streams).collect()
    }

    pub(super) fn files_of_sequences(&self, sequences: &[usize]) -> Vec<PathBuf> {
        let places: Vec<_> = sequences.iter().map(|&sequence| self.place(sequence)).collect();
        let mut files = Vec::from_iter(self.columns.iter().flat_map(Column::files));
        for run in places.chunk_by(|one, other| std::ptr::addr_eq(one.0.list, other.0.list)) {
            let (view, rows) = (run[0].0, run.iter().map(|&(_, row)| row));
            let listed = match &view.part.windows {
                Some(windows) => windows.lists.iter().flat_map(|list| list.identity().files).collect(),
                None => view.list.files_of(&Vec::from_iter(rows.clone())),
            };
            files.extend(listed.iter().map(|file| file.path().to_owned()));
            files.extend(view.named_files(rows.clone()));
            for partner in view.partners() {
                let find = |row| view.part.join(partner, &view.example(row).ok()?.key, row).ok();
                files.extend(partner.deserializer().files_of(&Vec::from_iter(rows.clone().filter_map(find))));
            }
        }
        files
    }
}
