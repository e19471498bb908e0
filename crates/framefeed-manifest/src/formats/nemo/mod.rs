//! NeMo's manifests: a JSON object for each utterance.

mod cut_files;
pub(crate) mod input_cfg;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Location, Result, TextFile, quoted};
use framefeed_corpus::{Archive, Clip, ClipSpan, Declared, key_of, needs_whole, read_text_file};
use framefeed_io::Io;
use framefeed_io::files::StampedFile;
use rayon::prelude::*;

use self::cut_files::{AUDIO, CutFiles, Offsets, name_at_first_use};
use crate::ManifestOptions;
use crate::audio_paths::{AudioPaths, PathRule};
use crate::cached::{each, existing};
use crate::channel::ChannelField;
use crate::json::{self, Members};
use crate::listing::{Listing, Record, boxed};
use crate::names::RATE_NAMES;
use crate::rows::Rows;
use crate::shard::{Shard, ShardKind};

/// As in NeMo, a line that is this close to its member's length means all of it.
const WHOLE_WITHIN_SECONDS: f64 = 0.2;

/// The bytes at the start of a manifest that show whether its lines name channels.
const GLANCE: usize = 1 << 20;

/// The members that give each of the common fields.
const FIELDS: [(&str, &[&str]); 4] = [
    ("audio", &AUDIO),
    ("text", &["text", "text_filepath", "normalized_text"]),
    ("speaker", &["speaker", "speaker_id"]),
    ("language", &["language", "lang", "source_lang"]),
];

struct Nemo {
    io: Io,
    rows: Rows,
    /// The tars by their `shard_id`. There are none unless it is a tarred set.
    tars: BTreeMap<u64, Arc<Shard>>,
    cut_files: Arc<CutFiles>,
    /// The kinds of lines in the whole corpus.
    kinds: Offsets,
    channel: Option<ChannelField>,
}

fn shard_id(members: &Members<'_>) -> Option<u64> {
    members.get("shard_id")?.get().trim_matches('"').parse().ok()
}

/// A manifest, the tars that its lines name, and whether they have offsets.
fn read(file: StampedFile, options: &ManifestOptions) -> Result<(Rows, BTreeSet<u64>, Offsets)> {
    let rows = json::records(json::without_nan(Rows::read_own(file, options)?)?)?;
    let id = |row| shard_id(&json::parse(rows.get(row)).ok()?);
    let is_tarred = (0..rows.len().min(100)).any(|row| id(row).is_some());
    let add = |mut ids: BTreeSet<u64>, id| (ids.insert(id), ids).1;
    let all = (0..if is_tarred { rows.len() } else { 0 }).into_par_iter().filter_map(id);
    let ids = all.fold(BTreeSet::new, add).flatten().collect();
    let offsets = Offsets::of(&rows);
    Ok((rows, ids, offsets))
}

pub(crate) fn open(manifests: &[StampedFile], options: &ManifestOptions) -> Result<Vec<Box<dyn Listing>>> {
    let io = &options.files.io;
    let manifests = each(manifests, io, "nemo", |file| read(file, options), |_| Vec::new())?;
    let offsets: Vec<_> = manifests.iter().map(|(rows, _, offsets)| (rows, *offsets)).collect();
    let kinds = Offsets::of_all(&offsets);
    if options.is_alone() && kinds.are_mixed() && !io.has_findings() {
        return Err(needs_whole("a manifest with lines both with and without an offset"));
    }
    let cut_files = Arc::new(CutFiles::among(&offsets, io)?);
    let tar = |folder: &Path, id: &u64| folder.join(format!("audio_{id}.tar"));
    // The manifests of a folder have their tars in one place. If none is there, the set has been unpacked.
    let (mut homes, mut wanted) = (BTreeMap::new(), Vec::new());
    for (rows, ids, _) in &manifests {
        let beside = rows.path().parent().unwrap_or(Path::new(""));
        if let Some(first) = ids.first().filter(|_| !homes.contains_key(beside)) {
            let folders: Vec<_> = options
                .files
                .root
                .iter()
                .map(|root| options.files.base.join(root))
                .chain([beside.into(), beside.join("..")])
                .collect();
            let found = io.first_file(folders.iter().map(|folder| tar(folder, first)))?;
            homes.insert(beside, found.map(|place| folders[place].clone()));
        }
        let home = homes.get(beside).cloned().flatten();
        wanted
            .push(home.iter().flat_map(|home| ids.iter().map(|id| (*id, tar(home, id)))).collect::<Vec<_>>());
    }
    let paths =
        Vec::from_iter(wanted.iter().flatten().map(|(_, path)| path.clone()).collect::<BTreeSet<_>>());
    let shards: BTreeMap<_, _> =
        paths.iter().zip(Shard::open_all(ShardKind::Tar, &existing(io, &paths)?, io)?).collect();
    let listing = |((rows, _, _), tars): (_, Vec<(u64, PathBuf)>)| {
        let tars = tars.iter().map(|(id, path)| (*id, shards[path].clone())).collect();
        let own = Nemo { io: io.clone(), rows, tars, cut_files: cut_files.clone(), kinds, channel: None };
        let asked = options.table.channel.as_deref();
        // A set may have thousands of manifests, which are sampled only if their start has the member.
        let start = &own.rows.text[..own.rows.text.len().min(GLANCE)];
        let is_likely = asked.is_some() || start.contains_str("\"channel\"");
        let channel = if is_likely { ChannelField::of(&own, asked) } else { Ok(None) };
        Ok(Nemo { channel: channel.map_err(|error| error.in_file(own.rows.path()))?, ..own })
    };
    manifests.into_iter().zip(wanted).map(listing).collect::<Result<Vec<_>>>().map(boxed)
}

impl Listing for Nemo {
    fn path_rule(&self, _: &str) -> PathRule<'_> {
        PathRule::BESIDE
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        Ok(Box::new(NemoRow { members: json::parse(self.rows.get(row))?, manifest: self }))
    }

    fn takes_edits(&self) -> bool {
        true
    }

    fn edited_record<'a>(&'a self, row: usize, edits: &Members<'a>) -> Result<Box<dyn Record + 'a>> {
        let mut members: Members<'_> = json::parse(self.rows.get(row))?;
        members.0.extend(edits.0.iter().cloned());
        Ok(Box::new(NemoRow { members, manifest: self }))
    }

    fn locate(&self, row: usize) -> Location {
        self.rows.locate(row)
    }

    fn files(&self) -> Vec<StampedFile> {
        self.tars.values().map(|tar| tar.file()).chain([&self.rows.file]).cloned().collect()
    }

    fn warnings(&self) -> Vec<Error> {
        self.tars.values().flat_map(|tar| tar.warnings()).collect()
    }

    fn rows(&self) -> Option<&Rows> {
        Some(&self.rows)
    }

    fn conclusions(&self) -> Vec<(String, String)> {
        let of_file = format!("{:?}", (&self.channel, self.tars.is_empty()));
        vec![("its offsets".into(), format!("{:?}", self.kinds)), (self.rows.subject(), of_file)]
    }

    fn has_pieces(&self) -> bool {
        self.tars.values().any(|tar| tar.contents.has_pieces)
    }
}

struct NemoRow<'a> {
    members: Members<'a>,
    manifest: &'a Nemo,
}

impl NemoRow<'_> {
    /// The member that holds a field.
    fn member<'f>(&self, field: &'f str) -> &'f str {
        let names = FIELDS.iter().filter(|(own, _)| *own == field).flat_map(|(_, names)| *names);
        names.copied().find(|name| self.members.get(name).is_some()).unwrap_or(field)
    }

    fn audio_path(&self) -> Result<Value<'_>> {
        if let Some(mut files) = self.files_of_channels("audio")? {
            return Ok(Value::string(files.swap_remove(0).into_bytes()));
        }
        self.value("audio")?.ok_or_else(|| Error::malformed("the line has no `audio_filepath`"))
    }

    /// The files in a field that is a list, with one for each channel. There is at least one.
    fn files_of_channels(&self, field: &str) -> Result<Option<Vec<String>>> {
        let Some(raw) = self.members.get(self.member(field)).filter(|raw| raw.get().starts_with('[')) else {
            return Ok(None);
        };
        let files = json::parse(raw.get().as_bytes()).ok().filter(|files: &Vec<String>| !files.is_empty());
        files
            .map(Some)
            .ok_or_else(|| Error::malformed("expected a file, or a list with one for each channel"))
    }

    fn in_tar(&self, name: &[u8]) -> Result<Clip> {
        let tar = shard_id(&self.members).and_then(|id| self.manifest.tars.get(&id));
        let tar = tar.ok_or_else(|| Error::malformed("the line has no `shard_id`, though others have"))?;
        let first_use = || tar.clip_named(&name_at_first_use(name)?);
        tar.clip_named(name).or_else(first_use).ok_or_else(|| {
            Error::new(ErrorKind::MissingKey, format!("the tar has no audio called {}", quoted(name)))
                .in_file(tar.file().path())
        })
    }

    fn number(&self, name: &str) -> Result<Option<f64>> {
        let number = self.members.value(name)?.map_or(Ok(None), |value| value.number_if_given());
        number.map_err(|error| error.context(format_args!("`{name}`")))
    }
}

impl Record for NemoRow<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        Ok(key_of(self.audio_path()?.bytes.trim_ascii(), self.number("offset")?).into())
    }

    fn recording(&self) -> Result<Cow<'_, [u8]>> {
        let path = self.audio_path()?;
        let path = path.bytes.trim_ascii();
        let tar = shard_id(&self.members).and_then(|id| self.manifest.tars.get(&id));
        let stored = tar.filter(|tar| tar.clip_named(path).is_none()).and_then(|_| name_at_first_use(path));
        Ok(key_of(stored.as_deref().unwrap_or(path), None).into())
    }

    fn is_known_by_file(&self) -> bool {
        true
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        match (field == "text").then(|| self.text_file()).flatten() {
            Some(file) => read_text_file(&self.manifest.io, &file).map(Some),
            None => self.members.value(self.member(field)),
        }
    }

    fn is_json(&self, _: &str) -> bool {
        true
    }

    fn source_of<'a>(&'a self, field: &'a str) -> &'a str {
        Some(self.member(field)).filter(|&member| member != "text_filepath").unwrap_or(field)
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let Some(path) = self.value(field)? else { return Ok(None) };
        let is_own = self.member(field) == self.member("audio");
        let of_file = |path: &[u8]| match is_own && !self.manifest.tars.is_empty() {
            true => self.in_tar(path.trim_ascii()),
            false => Ok(Clip::new(paths.resolve(path.trim_ascii()))),
        };
        let mut clip = match self.files_of_channels(field)? {
            Some(files) => {
                let parts = files.iter().map(|file| Ok((of_file(file.as_bytes())?, Vec::new())));
                Clip::stacked(parts.collect::<Result<_>>()?)
            }
            None => of_file(&path.bytes)?,
        };
        let stored = clip.member.as_ref().and_then(|member| member.form).map(|form| form.seconds());
        let duration = self.number("duration")?.filter(|&duration| duration != 0.0);
        // Durations are often wrong, so only an offset, here or in another line, says that a part of the file is meant.
        clip.span = match (self.number("offset")?, duration) {
            (None, Some(duration))
                if is_own && duration > 0.0 && self.manifest.cut_files.include(&self.members) =>
            {
                ClipSpan::WholeOrFirst(duration)
            }
            (None, _) => ClipSpan::Whole,
            (Some(0.0), Some(duration))
                if stored.is_some_and(|own| (own - duration).abs() <= WHOLE_WITHIN_SECONDS) =>
            {
                ClipSpan::Whole
            }
            (Some(offset), None) => ClipSpan::Between(offset, None),
            (Some(offset), Some(duration)) => ClipSpan::Truncated(offset, duration),
        };
        clip.declared = duration.map(Declared::Seconds);
        clip.file_rate = RATE_NAMES.iter().find_map(|name| self.members.value(name).ok()??.as_rate());
        let selector = self.members.get("channel_selector").map(|raw| raw.get());
        if let (None, Some(channel)) = (selector, &self.manifest.channel) {
            return channel.apply(self, &mut clip).map(|()| Some(clip));
        }
        clip.channel = match selector {
            None | Some("\"average\"") => None,
            Some(written) => Some(written.trim_matches(['[', ']']).parse().map_err(|_| {
                Error::config(format!(
                    "the channel_selector {written} is not supported; it must be one number"
                ))
            })?),
        };
        Ok(Some(clip))
    }

    fn fields(&self) -> Vec<String> {
        let common = FIELDS.iter().filter(|(field, _)| self.members.get(self.member(field)).is_some());
        common.map(|(field, _)| field.to_string()).chain(self.members.names()).collect()
    }

    fn is_left_out(&self) -> bool {
        self.members.get("_skipme").is_some_and(|raw| !["false", "0", "0.0", "\"\""].contains(&raw.get()))
    }

    fn text_file(&self) -> Option<TextFile> {
        let written =
            self.members.value("text_filepath").ok()?.filter(|_| self.members.get("text").is_none())?;
        let path =
            self.manifest.rows.path().with_file_name(written.bytes.replace("\\", "/").to_os_str_lossy());
        Some(TextFile { path, parse: |text| Ok(Value::of_file(text)) })
    }
}
