//! What each format provides: a list of records, any of which can be parsed at any time.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::value::Value;
use framefeed_core::{Error, Location, Result, StoredArray, Supervision, TextFile};
use framefeed_corpus::Clip;
use framefeed_io::files::StampedFile;

use crate::audio_paths::{AudioPaths, PathRule};
use crate::json::Members;
use crate::rows::Rows;
use crate::tags::Tags;

/// One file or folder of a corpus.
pub(crate) trait Listing: Send + Sync {
    fn len(&self) -> usize;

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>>;

    /// Whether [`edited_record`](Self::edited_record) reads the edits, since cells tell where a row's audio is.
    fn takes_edits(&self) -> bool {
        false
    }

    /// A row as if it had these members in place of its own.
    fn edited_record<'a>(&'a self, row: usize, _edits: &Members<'a>) -> Result<Box<dyn Record + 'a>> {
        self.record(row)
    }

    /// The rows that stand for all.
    fn sample(&self) -> Vec<usize> {
        sample_rows(self.len()).collect()
    }

    /// Whether `prepare` has kept none of its rows.
    fn is_emptied(&self) -> bool {
        false
    }

    /// The name under which the report counts a row that [is left out](Record::is_left_out).
    fn own_filter(&self, _row: usize) -> &'static str {
        "_skipme"
    }

    fn locate(&self, row: usize) -> Location;

    /// The files and folders that the records come from.
    fn files(&self) -> Vec<StampedFile>;

    /// Those of them that some rows come from.
    fn files_of(&self, _rows: &[usize]) -> Vec<StampedFile> {
        self.files()
    }

    /// The warnings about all that has been read so far.
    fn warnings(&self) -> Vec<Error> {
        Vec::new()
    }

    /// The field that is audio whatever its values look like.
    fn audio_field(&self) -> Option<&str> {
        Some("audio")
    }

    /// Where the relative paths in a field of audio start.
    fn path_rule(&self, _field: &str) -> PathRule<'_> {
        PathRule::None
    }

    /// Whether its [rule](Self::path_rule) starts paths in its own folder, so that their folders may name splits.
    fn names_files_beside(&self) -> bool {
        matches!(self.path_rule("audio"), PathRule::Beside { .. })
    }

    /// Whether keys are the paths of files within it, whose folders may name splits.
    fn is_archive(&self) -> bool {
        false
    }

    /// Whether it is a folder of audio files, at whose top lists of splits may lie.
    fn is_audio_folder(&self) -> bool {
        false
    }

    /// Whether each field is a file of its own, whose keys may fit no utterance.
    fn has_a_file_for_each_field(&self) -> bool {
        false
    }

    /// Whether the options for a table's times apply to it.
    fn has_columns_of_times(&self) -> bool {
        false
    }

    /// The rate to which the corpus says that its audio is to be resampled.
    fn rate(&self) -> Option<u32> {
        None
    }

    /// Whether some of its audio lies in pieces that must be unpacked whole.
    fn has_pieces(&self) -> bool {
        false
    }

    /// Whether reading its records in runs gains nothing, if the format tells.
    fn is_scattered(&self) -> Option<bool> {
        None
    }

    /// The names of a field's classes in the order of their ids, if the file lists them.
    fn class_names(&self, _field: &str) -> Option<&[String]> {
        None
    }

    /// Tells of a file that seems to hold transcripts, if none of the records has one.
    fn unread_transcripts(&self) -> Option<Error> {
        None
    }

    /// The names that were given to the columns of a table without a header, if nothing stated them.
    fn guessed_columns(&self) -> Option<Vec<String>> {
        None
    }

    /// Whether its format has stored arrays.
    fn may_have_arrays(&self) -> bool {
        false
    }

    /// The fields that may be the names of audio files, though nothing in the manifest shows it.
    fn fields_of_names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The text in which each record stands by itself, if there is one.
    fn rows(&self) -> Option<&Rows> {
        None
    }

    /// See [`ExampleList::is_shard`](framefeed_corpus::ExampleList::is_shard).
    fn is_shard(&self) -> bool {
        false
    }

    /// See [`ExampleList::conclusions`](framefeed_corpus::ExampleList::conclusions).
    fn conclusions(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The Kaldi script that holds a field, if one does.
    fn kaldi_script(&self, _field: &str) -> Option<PathBuf> {
        None
    }
}

/// One utterance. An error of the kind `Config` tells of something that is not supported, and ends the opening.
/// Any other costs only this utterance.
pub(crate) trait Record {
    fn key(&self) -> Result<Cow<'_, [u8]>>;

    /// The id of the recording that it is a stretch of, or else the key that its whole file would have.
    fn recording(&self) -> Result<Cow<'_, [u8]>> {
        self.key()
    }

    /// Whether that is made of its file's path, which another row may spell otherwise.
    fn is_known_by_file(&self) -> bool {
        false
    }

    /// `None` if it has no such field.
    fn value(&self, field: &str) -> Result<Option<Value<'_>>>;

    /// Whether a field's value is JSON, and so has a type.
    fn is_json(&self, _field: &str) -> bool {
        false
    }

    /// The member that holds a field, which may go by another name too.
    fn source_of<'a>(&'a self, field: &'a str) -> &'a str {
        field
    }

    /// Whether `prepare` has changed a field.
    fn is_rewritten(&self, _field: &str) -> bool {
        false
    }

    /// The one of its corpus's `tags` that replaces a field.
    fn tag<'a>(&self, field: &str, tags: &'a Tags) -> Option<Value<'a>> {
        tags.get(field).filter(|_| !self.is_rewritten(field))
    }

    /// The [`value`](Self::value), unless one of its corpus's `tags` replaces that.
    fn tagged_value<'a>(&'a self, field: &str, tags: &'a Tags) -> Result<Option<Value<'a>>> {
        self.tag(field, tags).map_or_else(|| self.value(field), |tag| Ok(Some(tag)))
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>>;

    /// The [`clip`](Self::clip), with what holds for all of its file.
    fn complete_clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let mut clip = self.clip(field, paths);
        if let Ok(Some(clip)) = &mut clip {
            paths.complete(clip);
        }
        clip
    }

    /// `None` unless the field is a stored array.
    fn array(&self, _field: &str, _paths: &AudioPaths) -> Result<Option<StoredArray<Clip>>> {
        Ok(None)
    }

    /// The fields that are stored arrays.
    fn array_fields(&self) -> Vec<String> {
        Vec::new()
    }

    fn fields(&self) -> Vec<String>;

    /// The supervisions that it lists. `None` if the format has none, so that the whole utterance is one.
    fn supervisions(&self) -> Result<Option<Vec<Supervision>>> {
        Ok(None)
    }

    /// Whether those are the turns of timed text, which `pack` has stored with it.
    fn has_packed_turns(&self) -> bool {
        false
    }

    /// Its recording in its own seconds, if it lists supervisions and tells how long that is.
    fn recording_stretch(&self) -> Option<Range<f64>> {
        None
    }

    /// The stretches of it that count, if it lists them.
    fn regions(&self) -> Result<Option<Vec<Range<f64>>>> {
        Ok(None)
    }

    /// Whether the manifest itself asks that it be passed over.
    fn is_left_out(&self) -> bool {
        false
    }

    /// The file of its own that its transcript is in.
    fn text_file(&self) -> Option<TextFile> {
        None
    }
}

/// The rows that stand for all: the first hundred, and some hundreds from all over.
pub(crate) fn sample_rows(len: usize) -> impl Iterator<Item = usize> + Clone {
    const FIRST: usize = 100;
    (0..len.min(FIRST)).chain((FIRST..len).step_by(len / 500 + 1))
}

pub(crate) fn boxed(listings: impl IntoIterator<Item = impl Listing + 'static>) -> Vec<Box<dyn Listing>> {
    listings.into_iter().map(|listing| Box::new(listing) as _).collect()
}
