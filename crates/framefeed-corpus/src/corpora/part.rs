//! One corpus among several: its lists, where it has each stream, and which of its examples are wanted.

use std::sync::Arc;

use framefeed_core::{Error, Example, Location, Place, Result, StreamInfo};
use framefeed_io::Deserializer;

use crate::audio::Clip;
use crate::compose::{Composition, ReadField, Windows};
use crate::join::Partner;
use crate::list::{ExampleList, ListIdentity};
use crate::select::{CorpusSelection, Selection};

/// Where one corpus has a stream.
#[derive(Clone)]
pub enum StreamOrigin {
    /// In a field of its examples.
    Field(String),
    /// In a deserializer's stream with this number, under each example's key.
    Joined(Arc<Partner>, usize),
}

/// One corpus of [`Corpora`](crate::Corpora).
pub struct CorpusPart {
    pub(super) name: String,
    pub(super) lists: Vec<Box<dyn ExampleList>>,
    /// One for each stream.
    pub(super) origins: Vec<StreamOrigin>,
    pub(super) selections: Vec<CorpusSelection>,
    pub(super) composition: Option<Composition>,
    /// Under a composition, the fields that are read.
    pub(super) fields: Vec<ReadField>,
    /// The streams' `other_of`, each with the field that stands for it here.
    pub(super) kin_fields: Vec<(String, String)>,
    /// The field that names each example's speaker, if batches are made of speakers.
    pub(super) speaker_field: Option<String>,
    /// Under `[windows]`, its only list.
    pub(super) windows: Option<Arc<Windows>>,
    /// The partner whose sequences are its rows, if it has no lists of its own.
    lead: Option<Arc<Partner>>,
    /// Whether that partner is all of it, and so keeps its chunks.
    is_whole_deserializer: bool,
}

impl CorpusPart {
    /// A corpus with one origin for each stream. Without lists, its examples are the keys of the first origin.
    pub fn new(
        name: impl Into<String>,
        mut lists: Vec<Box<dyn ExampleList>>,
        origins: Vec<StreamOrigin>,
    ) -> Self {
        let lead = match origins.first() {
            Some(StreamOrigin::Joined(first, _)) if lists.is_empty() => Some(first.clone()),
            _ => None,
        };
        lists.extend(lead.clone().map(|lead| Box::new(KeysOf(lead)) as _));
        let (selections, composition, fields, windows) = Default::default();
        Self {
            name: name.into(),
            lists,
            origins,
            selections,
            composition,
            fields,
            kin_fields: Vec::new(),
            speaker_field: None,
            windows,
            lead,
            is_whole_deserializer: false,
        }
    }

    /// A deserializer that has just these streams, in any order. If it has a key that an earlier corpus has too,
    /// all its keys become `NAME/KEY`.
    pub fn of_deserializer(
        name: &str,
        deserializer: Arc<dyn Deserializer>,
        streams: &[&str],
    ) -> Result<Self> {
        let in_corpus = |error: Error| error.context(format_args!("corpus `{name}`"));
        let found: Vec<_> = deserializer.streams().into_iter().map(|stream| stream.name).collect();
        let place_of = |stream: &&str| found.iter().position(|own| own == stream);
        let places: Option<Vec<_>> = streams.iter().map(place_of).collect();
        let places = places.filter(|places| places.len() == found.len()).ok_or_else(|| {
            in_corpus(Error::config(format!(
                "its streams are {found:?}, but the first corpus has {streams:?}"
            )))
        })?;
        let partner = Arc::new(Partner::new(deserializer).map_err(in_corpus)?);
        let origins = places.into_iter().map(|place| StreamOrigin::Joined(partner.clone(), place)).collect();
        Ok(Self { is_whole_deserializer: true, ..Self::new(name, Vec::new(), origins) })
    }

    /// Keeps only the examples that `selection` wants.
    pub fn select(&mut self, selection: CorpusSelection) {
        self.selections.push(selection);
    }

    pub(super) fn selections(&self) -> impl Iterator<Item = &Selection> {
        self.selections.iter().map(|own| &*own.selection)
    }

    /// Cuts or joins its examples. All the corpora must do so alike. Its lists must yield [`SUPERVISIONS`](crate::SUPERVISIONS),
    /// and for windows the [`RECORDING`](crate::RECORDING) and its [id](crate::RECORDING_ID) too.
    pub fn compose(&mut self, composition: Composition) {
        self.composition = Some(composition);
    }

    /// Tells which of its fields stands for the streams' [`other_of`](crate::FieldStream::other_of), if not the one
    /// with that name. Its lists must yield that field.
    pub fn find_others_by(&mut self, other_of: impl Into<String>, field: impl Into<String>) {
        self.kin_fields.push((other_of.into(), field.into()));
    }

    /// Has the index tell each example's speaker, by a field that its lists must yield.
    pub fn name_speakers_by(&mut self, field: impl Into<String>) {
        self.speaker_field = Some(field.into());
    }

    pub(super) fn field_for<'a>(&'a self, other_of: &'a str) -> &'a str {
        self.kin_fields.iter().find(|(name, _)| name == other_of).map_or(other_of, |(_, field)| field)
    }

    /// Its lists as they were given, before any windows are cut.
    pub(super) fn listed(&self) -> &[Box<dyn ExampleList>] {
        self.windows.as_ref().map_or(&self.lists, |windows| &windows.lists)
    }

    /// Whether only the rows of one part of a job are scanned.
    pub(super) fn is_scanned_alone(&self) -> bool {
        self.lists.first().and_then(|list| list.own_rows()).is_some_and(|own| own.are_alone)
    }

    /// The deserializer that it is, if it was made [of one](Self::of_deserializer).
    pub(super) fn whole_deserializer(&self) -> Option<&Partner> {
        self.lead.as_deref().filter(|_| self.is_whole_deserializer)
    }

    /// Each of its partners once.
    pub(super) fn partners(&self) -> Vec<&Partner> {
        let mut partners: Vec<_> =
            (0..self.origins.len()).filter_map(|stream| Some(self.joined(stream)?.0)).collect();
        partners.dedup_by(|one, other| std::ptr::eq(*one, *other));
        partners
    }

    /// The partner that has a stream, and the stream's number there.
    pub(super) fn joined(&self, stream: usize) -> Option<(&Partner, usize)> {
        if let StreamOrigin::Joined(partner, own) = &self.origins[stream] {
            Some((partner, *own))
        } else {
            None
        }
    }

    /// A stream as its partner has it.
    pub(super) fn joined_form(&self, stream: usize) -> Option<StreamInfo> {
        self.joined(stream).map(|(partner, own)| partner.deserializer().streams().swap_remove(own))
    }

    /// The sequence of a partner for the example with this key and row, if it can be used.
    pub(super) fn join(&self, partner: &Partner, key: &[u8], row: usize) -> Result<usize> {
        let is_lead = self.lead.as_deref().is_some_and(|lead| std::ptr::eq(lead, partner));
        let found = if is_lead { row } else { partner.find(key)? };
        partner.index().check_usable(found).map(|()| found)
    }
}

/// The sequences of a deserializer, as examples that have only keys.
struct KeysOf(Arc<Partner>);

impl ExampleList for KeysOf {
    fn num_rows(&self) -> usize {
        self.0.index().len()
    }

    fn example(&self, row: usize) -> Result<Option<Example<'_, Clip>>> {
        Ok((!self.0.is_hidden(row)).then(|| Example::new(self.0.index().key(row))))
    }

    fn own_filter(&self, _: usize) -> &'static str {
        "repeated keys"
    }

    fn locate(&self, row: usize) -> Location {
        self.0.locate(row).unwrap_or_else(|| Location::new("", Place::File))
    }

    fn identity(&self) -> ListIdentity {
        ListIdentity::default()
    }

    fn has_pieces(&self) -> bool {
        self.0.deserializer().has_pieces()
    }
}
