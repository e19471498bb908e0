//! Lets a function of the user's rewrite each utterance's fields, or leave the utterance out.
//!
//! The function runs once, at open. Only what it changes is kept, and is laid over a row whenever that is parsed.

mod edits;
mod headers;
mod listing;
mod shown;

use std::collections::BTreeSet;
use std::fmt::{self, Debug, Formatter};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use framefeed_core::sync::lock;
use framefeed_core::{Error, Result};
use framefeed_corpus::Fields;
use framefeed_io::files::StampedFile;
use framefeed_io::keys::Keys;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use self::edits::{LEFT_OUT, RowEdit};
use self::headers::Headers;
use self::listing::{ListingEdits, PreparedListing};
use self::shown::RowShower;
use crate::listing::Listing;
use crate::manifest::Manifest;
use crate::options::ManifestOptions;

/// The rows whose fields are held at once.
const BATCH: usize = 1024;

type Function = dyn Fn(&[Fields], &mut Vec<Option<Fields>>) -> Result<()> + Send + Sync;

/// A function that gives an utterance new [`Fields`], or `None` to leave it out.
///
/// It is called once for each utterance, in listed order, on the thread that opens the corpus. A field that it does
/// not give stays as it is, and a null removes one.
#[derive(Clone)]
pub struct Prepare {
    function: Arc<Function>,
    /// What it has made during one opening, which may open a manifest several times.
    made: Option<Arc<Mutex<Vec<Made>>>>,
}

/// What the function has made of the manifest with these files and settings.
type Made = ((Vec<StampedFile>, String), Arc<ManifestEdits>);

struct ManifestEdits {
    listings: Vec<Arc<ListingEdits>>,
    digest: u128,
    changed: Arc<BTreeSet<String>>,
}

impl Prepare {
    /// The function that takes one utterance at a time.
    pub fn new(function: impl Fn(Fields) -> Result<Option<Fields>> + Send + Sync + 'static) -> Self {
        Self::in_batches(move |all, results| {
            all.iter().try_for_each(|fields| function(fields.clone()).map(|new| results.push(new)))
        })
    }

    /// The function that takes several utterances, and pushes the result of each in turn.
    pub fn in_batches(
        function: impl Fn(&[Fields], &mut Vec<Option<Fields>>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { function: Arc::new(function), made: None }
    }

    /// The same function, which with its clones goes through each manifest only once.
    pub fn remembering(&self) -> Self {
        Self { function: self.function.clone(), made: Some(Arc::default()) }
    }

    fn edits_of(&self, manifest: &Manifest) -> Result<Arc<ManifestEdits>> {
        let ManifestOptions { files, extension, transcripts, table, tags, .. } = &manifest.options;
        let settings = (
            manifest.format,
            &files.root,
            &files.replace_prefix,
            extension,
            transcripts,
            table,
            tags,
            &manifest.own_rows,
        );
        let identity = (manifest.files(), format!("{settings:?}"));
        let find = |made: &Mutex<Vec<Made>>| {
            lock(made).iter().find(|own| own.0 == identity).map(|own| own.1.clone())
        };
        if let Some(known) = self.made.as_deref().and_then(find) {
            return Ok(known);
        }
        let has_placeholders = manifest.has_placeholders()?;
        let (mut listings, mut digest, mut changed) = (Vec::new(), Xxh3::new(), BTreeSet::new());
        for (place, listing) in manifest.listings.iter().map(|own| &**own).enumerate() {
            let own_rows = manifest.own_rows.get(place).filter(|own| own.are_alone);
            let rows = own_rows.map_or(0..listing.len(), |own| own.rows.clone());
            let mut paths = manifest.audio_paths(listing, listing.audio_field().unwrap_or("audio"));
            paths.has_placeholders = has_placeholders;
            let headers = Headers::of(manifest, listing, &paths, &rows)?;
            let shower = RowShower { manifest, listing, paths: &paths, headers: &headers };
            let rows = self.edit_rows(&shower, rows, &mut changed)?;
            let edits = ListingEdits::new(rows, headers);
            edits.add_to(&mut digest);
            listings.push(Arc::new(edits));
        }
        let edits = Arc::new(ManifestEdits { listings, digest: digest.digest128(), changed: changed.into() });
        self.made.iter().for_each(|made| lock(made).push((identity.clone(), edits.clone())));
        Ok(edits)
    }

    /// The edit of each row of a listing, in which all but the `own` ones are left out. It adds the names of the fields
    /// that they change to `changed`.
    fn edit_rows(
        &self,
        shower: &RowShower<'_>,
        own: Range<usize>,
        changed: &mut BTreeSet<String>,
    ) -> Result<Keys> {
        let (listing, mut edits) = (shower.listing, Keys::default());
        (0..own.start).for_each(|_| edits.push(LEFT_OUT));
        for start in own.clone().step_by(BATCH) {
            let batch = start..own.end.min(start + BATCH);
            let shown =
                batch.clone().into_par_iter().map(|row| Ok(shower.show(row)?.map(|fields| (row, fields))));
            let (rows, old): (Vec<_>, Vec<_>) =
                shown.collect::<Result<Vec<_>>>()?.into_iter().flatten().unzip();
            let at = |place: usize, error: Error| match rows.get(place) {
                Some(&row) => error.for_key(edits::key_in(&old[place]).as_bytes()).at(listing.locate(row)),
                None => error,
            };
            let mut new = Vec::with_capacity(old.len());
            (self.function)(&old, &mut new).map_err(|error| at(new.len(), error))?;
            if new.len() != old.len() {
                return Err(Error::config(format!(
                    "it gave {} results for {} utterances",
                    new.len(),
                    old.len()
                )));
            }
            let edit = |(place, new): (usize, Option<Fields>)| match new {
                Some(new) => shower.edit(rows[place], &old[place], new).map_err(|error| at(place, error)),
                None => Ok(LEFT_OUT.into()),
            };
            let mut made =
                rows.iter().zip(Vec::from_par_iter(new.into_par_iter().enumerate().map(edit))).peekable();
            for row in batch {
                let edit: Vec<u8> = made.next_if(|own| *own.0 == row).map_or(Ok(Vec::new()), |own| own.1)?;
                for name in RowEdit::parse(&edit)?.iter().flat_map(RowEdit::all_names) {
                    changed.extend((!changed.contains(name)).then(|| name.to_owned()));
                }
                edits.push(&edit);
            }
        }
        (own.end..listing.len()).for_each(|_| edits.push(LEFT_OUT));
        edits.shrink_to_fit();
        Ok(edits)
    }
}

impl Debug for Prepare {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("Prepare")
    }
}

impl PartialEq for Prepare {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}

impl Manifest {
    /// The corpus with the fields that `prepare` gives its utterances.
    pub fn prepared(self, prepare: &Prepare) -> Result<Self> {
        let edits = prepare.edits_of(&self).map_err(|error| error.context("prepare"))?;
        let conclusions = self.conclusions().collect();
        let listing = |(inner, own): (_, &Arc<ListingEdits>)| -> Box<dyn Listing> {
            Box::new(PreparedListing { inner, edits: own.clone(), changed: edits.changed.clone() })
        };
        let listings = self.listings.into_iter().zip(&edits.listings).map(listing).collect();
        let mut manifest = Self::with_own_rows(&self.options, self.format, listings, self.own_rows)?;
        manifest.unprepared_conclusions = conclusions;
        (manifest.edits_digest, manifest.is_cut_anew) =
            (Some(edits.digest), edits.changed.contains(edits::STRETCH));
        Ok(manifest)
    }
}
