//! NeMo's `input_cfg`: a tree of groups in YAML, whose leaves are corpora with weights and tags.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use framefeed_core::value::not_utf8;
use framefeed_core::{Error, ErrorKind, Result, limits, quoted};
use framefeed_io::Io;
use framefeed_io::files::remote;
use serde_json::Value;

use crate::tags::Tags;

const MAX_BYTES: u64 = 16 << 20;
const MAX_ENTRIES: u64 = 10_000;
/// A file that names itself reaches this at once.
const MAX_DEPTH: u64 = 16;
/// Where the list may stand in a file that is more than that list.
const PLACES: [&str; 4] = ["", "/train_ds", "/model/train_ds", "/data/train_ds"];

/// A part of an `input_cfg` that has one weight.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WeightedInput {
    /// Its corpora, each of which gives utterances in proportion to its size.
    pub corpora: Vec<InputCorpus>,
    /// Its share of all the utterances, from 0 to 1.
    pub share: f64,
    /// Its own tags, and over them those of its groups.
    pub tags: Tags,
    /// The member of NeMo's manifests that holds the transcript, if one is named.
    pub text_field: Option<String>,
    /// The one that holds the language.
    pub lang_field: Option<String>,
}

/// The files of one corpus in an `input_cfg`.
#[derive(Clone, Debug)]
pub enum InputCorpus {
    /// NeMo's manifests, and the folder of their tars if that is named.
    Nemo(PathBuf, Option<PathBuf>),
    /// Lhotse's cuts, or its Shar.
    Lhotse(PathBuf),
}

/// Reads an `input_cfg`, and the files of groups that it names.
pub fn read_input_cfg(io: &Io, path: &Path) -> Result<Vec<WeightedInput>> {
    let mut walk = Walk { io, inputs: Vec::new(), entries: 0 };
    walk.file(path, &WeightedInput { share: 1.0, ..WeightedInput::default() }, 0).map(|()| walk.inputs)
}

fn parse(io: &Io, path: &Path) -> Result<Value> {
    limits::check("the file's size in bytes", io.stamp(path).size(), MAX_BYTES)?;
    let bytes = io.read_text(path)?;
    let text =
        str::from_utf8(&bytes).map_err(|error| not_utf8(&bytes[error.valid_up_to().saturating_sub(20)..]))?;
    // `no` is a language, and Canary's `pnc: yes` is meant as that word.
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| Error::malformed(format!("bad YAML: {error}")))
}

fn found(value: &Value, key: &str, expected: &str) -> Error {
    let shown = match value {
        Value::String(text) => format!("the text {}", quoted(text.as_bytes())),
        other => quoted(other.to_string().as_bytes()).to_string(),
    };
    Error::config(format!("`{key}` is {shown}, expected {expected}"))
}

/// A string that NeMo would take as it stands.
fn text<'a>(value: &'a Value, key: &str) -> Result<&'a str> {
    match value.as_str() {
        Some(text) if text.contains("${") || text == "???" => {
            Err(found(value, key, "a value")
                .note("OmegaConf's interpolations are not resolved; write it out"))
        }
        Some(text) => Ok(text),
        None if value.is_null() => Err(Error::config(format!("missing key `{key}`"))),
        None => Err(found(value, key, "a string")),
    }
}

/// The share of each of some siblings. Those without weights have equal ones, since NeMo repeats each endlessly.
fn shares<'a>(weights: impl Iterator<Item = &'a Value>) -> Result<Vec<f64>> {
    let number = |own: &Value| own.as_f64().filter(|own| (0.0..=1e15).contains(own));
    let weight = |own: &Value| number(own).ok_or_else(|| found(own, "weight", "a number from 0 up"));
    let weights: Vec<_> =
        weights.map(|own| (!own.is_null()).then(|| weight(own)).transpose()).collect::<Result<_>>()?;
    if let Some(lacking) =
        weights.iter().position(Option::is_none).filter(|_| weights.iter().any(Option::is_some))
    {
        return Err(Error::config(format!("entry {} needs a `weight`, since another has one", lacking + 1)));
    }
    match weights.iter().map(|weight| weight.unwrap_or(1.0)).sum() {
        _ if weights.is_empty() => Err(Error::new(ErrorKind::Empty, "the list has no entries")),
        0.0 => Err(Error::config("every entry has a `weight` of 0")),
        total => Ok(weights.iter().map(|weight| weight.unwrap_or(1.0) / total).collect()),
    }
}

impl WeightedInput {
    /// What holds within an entry, which has this `share` of its group.
    fn within(&self, entry: &Value, share: f64) -> Result<Self> {
        if !entry["reweight_temperature"].is_null() {
            return Err(Error::config("`reweight_temperature` is not supported")
                .note("give the weights that it makes"));
        }
        let mut tags = Tags::default();
        match &entry["tags"] {
            Value::Object(own) => {
                own.iter()
                    .filter(|(_, tag)| tag.is_string())
                    .try_for_each(|(name, tag)| text(tag, name).map(drop))?;
                tags.0.extend(own.clone().into_iter().filter(|(_, tag)| !tag.is_null()));
            }
            Value::Null => {}
            other => return Err(found(other, "tags", "names with values")),
        }
        tags.0.extend(self.tags.0.clone());
        let field = |key, outer: &Option<String>| match &entry[key] {
            Value::Null => Ok(outer.clone()),
            own => text(own, key).map(|own| Some(own.to_owned())),
        };
        let (text_field, lang_field) =
            (field("text_field", &self.text_field)?, field("lang_field", &self.lang_field)?);
        Ok(Self { corpora: Vec::new(), share: self.share * share, tags, text_field, lang_field })
    }
}

/// One YAML file, and the folder where its relative paths start.
struct PathsOf<'a> {
    io: &'a Io,
    file: &'a Path,
    start: OnceCell<PathBuf>,
}

impl PathsOf<'_> {
    /// NeMo starts them where it was run. That is taken to be the nearest folder from the file's own upwards in which
    /// the first path is found, or else the working directory.
    fn resolve(&self, value: &Value, key: &str) -> Result<PathBuf> {
        let path = PathBuf::from(text(value, key)?.replace('\\', "/"));
        remote::refuse_misplaced_secrets(&path)?;
        if path.is_absolute() || remote::url(&path).is_some() {
            return Ok(path);
        }
        let has_it = |folder: &&Path| {
            let first =
                self.io.find(folder, std::slice::from_ref(&path)).map(|found| self.io.stamp(&found[0].path));
            first.is_ok_and(|first| first.is_file() || first.is_folder())
        };
        let find = || match remote::url(self.file) {
            Some(_) => self.file.with_file_name(""),
            None => {
                let file = std::path::absolute(self.file).unwrap_or_else(|_| self.file.into());
                let found = file.ancestors().skip(1).chain([Path::new("")]).find(has_it);
                found.map_or_else(|| file.with_file_name(""), PathBuf::from)
            }
        };
        Ok(self.start.get_or_init(find).join(&path))
    }
}

struct Walk<'a> {
    io: &'a Io,
    inputs: Vec<WeightedInput>,
    /// The entries and the paths so far. Aliases and files that are named twice can multiply them.
    entries: u64,
}

impl Walk<'_> {
    fn count(&mut self, entries: usize) -> Result<()> {
        self.entries += entries as u64;
        limits::check("the number of entries", self.entries, MAX_ENTRIES)
    }

    fn file(&mut self, path: &Path, outer: &WeightedInput, depth: u64) -> Result<()> {
        let paths = PathsOf { io: self.io, file: path, start: OnceCell::new() };
        let walked = parse(self.io, path).and_then(|document| {
            let mut places = PLACES.iter().filter_map(|place| document.pointer(place));
            match places.find(|place| !place["input_cfg"].is_null()) {
                Some(place) => self.group(&place["input_cfg"], &paths, &outer.within(place, 1.0)?, depth),
                None if document.is_array() => self.group(&document, &paths, outer, depth),
                None => Err(Error::new(
                    ErrorKind::WrongKind,
                    "expected NeMo's `input_cfg`: a list of entries, by itself or under that key",
                )),
            }
        });
        walked.map_err(|error| error.in_file(path))
    }

    fn group(&mut self, list: &Value, paths: &PathsOf<'_>, outer: &WeightedInput, depth: u64) -> Result<()> {
        limits::check("the depth of the groups", depth, MAX_DEPTH)?;
        let Value::Array(entries) = list else {
            return self
                .count(1)
                .and_then(|()| self.file(&paths.resolve(list, "input_cfg")?, outer, depth + 1));
        };
        self.count(entries.len())?;
        let shares = shares(entries.iter().map(|entry| &entry["weight"]))?;
        for ((entry, share), number) in entries.iter().zip(shares).zip(1..) {
            let walked = outer.within(entry, share).and_then(|own| self.entry(entry, paths, own, depth));
            walked.map_err(|error| error.context(format_args!("entry {number}")))?;
        }
        Ok(())
    }

    fn entry(&mut self, entry: &Value, paths: &PathsOf<'_>, own: WeightedInput, depth: u64) -> Result<()> {
        let kind = text(&entry["type"], "type").map_err(|error| error.note("expected NeMo's `input_cfg`"))?;
        match kind {
            "group" => self.group(&entry["input_cfg"], paths, &own, depth + 1),
            "nemo" | "nemo_tarred" => {
                let tars = &entry["tarred_audio_filepaths"];
                self.leaves(&entry["manifest_filepath"], own, |place, manifest| {
                    let tars = first_of(
                        tars.get(place).filter(|_| entry["manifest_filepath"].is_array()).unwrap_or(tars),
                    );
                    let manifest = paths.resolve(manifest, "manifest_filepath")?;
                    let tars = (!tars.is_null())
                        .then(|| paths.resolve(tars, "tarred_audio_filepaths"))
                        .transpose()?;
                    // Where the folders differ too, each manifest finds its tars beside it or above.
                    let is_one = |folder: &&Path| {
                        !["{", "_OP_"].iter().any(|sign| folder.to_string_lossy().contains(sign))
                    };
                    Ok(InputCorpus::Nemo(
                        manifest,
                        tars.as_deref().and_then(Path::parent).filter(is_one).map(Into::into),
                    ))
                })
            }
            "lhotse" | "lhotse_shar" => {
                let key =
                    if entry["shar_path"].is_null() && kind == "lhotse" { "cuts_path" } else { "shar_path" };
                // A Shar's other fields are found beside its cuts.
                let listed = entry[key].get("cuts").unwrap_or(&entry[key]);
                let own = WeightedInput { text_field: None, lang_field: None, ..own };
                self.leaves(listed, own, |_, cuts| paths.resolve(cuts, key).map(InputCorpus::Lhotse))
            }
            other => Err(Error::config(format!("the type {} is not supported", quoted(other.as_bytes())))
                .note("only nemo, nemo_tarred, lhotse, lhotse_shar and group are")),
        }
    }

    /// Adds what an entry has `listed`: a path, or a list whose items are each `PATH`, `[PATH]` or `[PATH, WEIGHT]`.
    fn leaves(
        &mut self,
        listed: &Value,
        own: WeightedInput,
        corpus: impl Fn(usize, &Value) -> Result<InputCorpus>,
    ) -> Result<()> {
        let items = listed.as_array().map_or(std::slice::from_ref(listed), Vec::as_slice);
        self.count(items.len())?;
        let shares = shares(items.iter().map(|item| &item[1]))?;
        let corpora = items.iter().enumerate().map(|(place, item)| corpus(place, first_of(item)));
        let corpora = corpora.collect::<Result<Vec<_>>>()?;
        if items[0][1].is_null() {
            self.inputs.push(WeightedInput { corpora, ..own });
        } else {
            let input = |(corpus, share): (_, f64)| WeightedInput {
                corpora: vec![corpus],
                share: own.share * share,
                ..own.clone()
            };
            self.inputs.extend(corpora.into_iter().zip(shares).map(input));
        }
        Ok(())
    }
}

/// The first item of a list, and anything else itself.
fn first_of(value: &Value) -> &Value {
    value.get(0).unwrap_or(value)
}
