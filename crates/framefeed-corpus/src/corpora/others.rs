//! The streams that read another utterance than their example, which agrees with it in a field.

use framefeed_core::{Error, ErrorKind, RawSamples, Result, quoted};

use super::column::Column;
use super::deserializer::Corpora;
use super::list_view::{ListView, StreamSet};
use super::row::RowOpener;
use crate::compose::{Composition, Take, kin_value};
use crate::join::LoadedChunks;
use crate::list::speaker_scope;

/// Each `other_of` that the streams have, once.
pub(super) fn fields_of(columns: &[Column], composition: Option<&Composition>) -> Result<Vec<String>> {
    let mut fields = Vec::new();
    for (column, field) in columns.iter().filter_map(|own| Some((own, own.stream.other_of.as_ref()?))) {
        if let Some(table @ (Composition::Windows(_) | Composition::Concatenate(_))) = composition {
            let error = Error::config(format!("`other_of` cannot be used with {}", table.table()));
            return Err(column.named(error.note("an example must be one utterance, or lead a mixture")));
        }
        fields.extend((!fields.contains(field)).then(|| field.clone()));
    }
    Ok(fields)
}

impl Corpora {
    /// Each [`other_of`](crate::FieldStream::other_of) that its streams have, once.
    pub fn kin_fields(&self) -> &[String] {
        &self.kin_fields
    }

    /// The place among those of a stream's own, if it is of another utterance.
    pub fn other_of(&self, stream: usize) -> Option<usize> {
        let own = self.columns.get(stream)?.stream.other_of.as_ref()?;
        self.kin_fields.iter().position(|field| field == own)
    }

    /// A number that sequences share if they agree in the field at this place among the
    /// [`kin_fields`](Self::kin_fields).
    pub fn kin_in(&self, field: usize, sequence: usize) -> u64 {
        self.scan.kins_of_others[sequence * self.kin_fields.len() + field]
    }

    /// What a sequence has in that field, for messages.
    pub fn shown_value(&self, field: usize, sequence: usize) -> String {
        let (view, row) = self.place(sequence);
        let field = view.part.field_for(&self.kin_fields[field]);
        let shown = view.example(row).and_then(|example| {
            let scope = speaker_scope(&example)
                .map_or("", |_| ", which by `speaker_scope` holds only in its recording,");
            Ok(format!("{}{scope}", quoted(kin_value(view.io(), &example, field)?.as_bytes())))
        });
        shown.unwrap_or_else(|_| "it".into())
    }

    /// The sequences that a take's streams read beside it, each with a view of just those streams and its row.
    pub(super) fn others_in<'a>(
        &'a self,
        take: &'a Take,
    ) -> impl Iterator<Item = Result<(usize, ListView<'a>, usize)>> {
        self.kin_fields.iter().enumerate().map(|(place, field)| {
            let sequence = take.others.get(place).copied().flatten().ok_or_else(|| {
                let message = format!("no other utterance of the same `{field}` can be read");
                Error::new(ErrorKind::MissingKey, message).skippable()
            })?;
            let (view, row) = self.place(sequence);
            Ok((
                sequence,
                ListView { draw: Some(take.draw), streams: StreamSet::OfOther(field), ..view },
                row,
            ))
        })
    }

    /// Opens the streams of a take that are of other utterances, into their places among `all`.
    pub(super) fn open_others(
        &self,
        take: &Take,
        joined: &LoadedChunks,
        all: &mut [Option<RawSamples>],
    ) -> Result<()> {
        self.others_in(take).try_for_each(|other| {
            let (sequence, view, row) = other?;
            let (streams, text_files, gains) = (&self.streams, &self.text_files, self.gains_of(sequence));
            let opener = RowOpener { view, streams, text_files, joined, gains };
            let opened = view.example(row).and_then(|example| opener.open_into(&example, row, all));
            opened.map_err(|error| view.skippable(error, row))
        })
    }
}
