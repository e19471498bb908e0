//! A *shard* is one file that holds the audio of many utterances. One scan finds each *member*'s place and length.
#![cfg_attr(
    not(all(feature = "tar", feature = "parquet")),
    allow(dead_code, reason = "each format uses a part")
)]

mod arrow;
mod columns;
mod contents;
#[cfg(feature = "tar")]
mod dotted_keys;
#[cfg(feature = "tar")]
mod own_index;
#[cfg(feature = "parquet")]
mod parquet;
mod stretch;
#[cfg(feature = "tar")]
mod tar;
#[cfg(feature = "tar")]
mod tar_names;
pub(crate) mod timed_members;
#[cfg(feature = "tar")]
mod writer;

use std::sync::Arc;

use framefeed_core::{ArrayEncoding, Bytes, Error, Result, StoredArray};
use framefeed_corpus::{Archive, Clip, ShardMember};
use framefeed_io::files::{self, StampedFile};
use framefeed_io::{Hints, Io};
use serde::Serialize;

pub use self::contents::TRACKS_SUFFIX;
pub(crate) use self::contents::{MemberContent, OWN_KEY, ShardContents, audio_name, is_json_object};
#[cfg(feature = "tar")]
pub use self::writer::ShardWriter;
use crate::cached::each;

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) enum ShardKind {
    Tar,
    Parquet,
    Arrow,
}

impl ShardKind {
    fn scan(self, file: &StampedFile) -> Result<ShardContents> {
        let left_out = |name| {
            Error::config(format!("this build leaves out {name} shards"))
                .note(format_args!("they are the cargo feature `{name}`, which the Python package has"))
        };
        let scanned = match self {
            Self::Arrow => arrow::scan(file),
            #[cfg(feature = "tar")]
            Self::Tar => tar::scan(file),
            #[cfg(feature = "parquet")]
            Self::Parquet => parquet::scan(file),
            #[allow(unreachable_patterns, reason = "a build may have both")]
            _ => Err(left_out(if let Self::Tar = self { "tar" } else { "parquet" })),
        };
        scanned.map_err(|error| error.in_file(file.path()))
    }
}

pub(crate) struct Shard {
    file: StampedFile,
    pub(crate) kind: ShardKind,
    pub(crate) contents: ShardContents,
    io: Io,
    #[cfg(feature = "parquet")]
    footer: parquet::KeptFooter,
}

impl Shard {
    pub(crate) fn open_all(kind: ShardKind, files: &[StampedFile], io: &Io) -> Result<Vec<Arc<Self>>> {
        let scan = |file: StampedFile| {
            io.find_out(|| (format!("{kind:?}"), vec![file.clone()]), || kind.scan(&file))
        };
        let contents = each(files, io, ("shards", kind), scan, |_| Vec::new())?;
        let shard = |(file, contents): (&StampedFile, _)| Self {
            file: file.clone(),
            kind,
            contents,
            io: io.clone(),
            #[cfg(feature = "parquet")]
            footer: Default::default(),
        };
        Ok(files.iter().zip(contents).map(shard).map(Arc::new).collect())
    }

    /// `None` unless the member is audio.
    pub(crate) fn clip(self: &Arc<Self>, member: usize) -> Option<Clip> {
        let (piece, bytes, bare, form, seek_table) = match self.contents.content(member) {
            MemberContent::Audio { piece, bytes, form, seek_table } => (piece, bytes, None, form, seek_table),
            MemberContent::Samples { piece, bytes, bare, form } => (piece, bytes, Some(bare), form, None),
            _ => return None,
        };
        Some(Clip::of_member(ShardMember { archive: self.clone(), piece, bytes, bare, form, seek_table }))
    }

    pub(crate) fn clip_named(self: &Arc<Self>, name: &[u8]) -> Option<Clip> {
        self.clip(self.contents.find(name)?)
    }

    pub(crate) fn array_named(self: &Arc<Self>, name: &[u8]) -> Option<StoredArray<Clip>> {
        let MemberContent::Array { piece, bytes, is_lilcom, shape } =
            self.contents.content(self.contents.find(name)?)
        else {
            return None;
        };
        let file = Clip::of_member(ShardMember {
            archive: self.clone(),
            piece,
            bytes,
            bare: None,
            form: None,
            seek_table: None,
        });
        let encoding = if is_lilcom { ArrayEncoding::Lilcom } else { ArrayEncoding::Npy };
        Some(StoredArray { file, encoding, shape, time: None, composite: None })
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Error> {
        self.contents
            .losses
            .iter()
            .chain(&self.contents.bad_json)
            .map(|own| own.clone().in_file(self.file.path()))
    }
}

impl Archive for Shard {
    fn file(&self) -> &StampedFile {
        &self.file
    }

    fn unpacked(&self, piece: u32) -> Result<Bytes> {
        self.io.pieces().get(&(&self.file, piece), || match self.kind {
            #[cfg(feature = "parquet")]
            ShardKind::Parquet => parquet::unpack(&self.file, &self.footer, piece),
            _ => files::gunzip(&self.file.read()?),
        })
    }

    fn unpack_ahead(self: Arc<Self>, piece: u32, bytes: u64, hints: &mut Hints) {
        let own = self.clone();
        self.io.pieces().read_ahead(&(&self.file, piece), bytes, hints, move || _ = own.unpacked(piece));
    }
}
