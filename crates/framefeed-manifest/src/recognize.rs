//! The recogniser of each format. It gives the paths that its opener is to take, if a candidate is of its format.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use framefeed_audio::has_audio_extension;
use framefeed_core::{ErrorKind, Result, quoted};
use framefeed_corpus::names_audio;
use framefeed_io::Io;
use framefeed_io::files::{self, InputFiles, Lines};

use crate::formats::lhotse::is_shar;
use crate::formats::saved_dataset::{self, INFO, SPLITS, STATE};
use crate::json;
use crate::manifest::Manifest;
use crate::options::ManifestOptions;
use crate::rows::{Rows, after_comments, offset_in};
use crate::shard_list::{TARS, first_shard};
use crate::splits::several_splits;

const KALDI_LISTS: [&str; 4] = ["wav.scp", "feats.scp", "wav.scp.gz", "feats.scp.gz"];
const KALDI_OTHERS: [&str; 3] = ["segments", "text", "utt2spk"];
const MANIFESTS: [&str; 6] = ["csv", "tsv", "json", "jsonl", "ndjson", "psv"];
const PARQUET: &str = ".parquet";
const ARROW: &str = ".arrow";

/// The paths of a corpus, if a candidate is one.
pub type Recognized = Result<Option<Vec<PathBuf>>>;

/// How much is known of a [`Candidate`].
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// It is a file.
    File,
    /// It is a folder with these files at its top.
    Top(&'a [PathBuf]),
    /// It is a folder with these files in or below it.
    Tree(&'a [PathBuf]),
}

/// A file or a folder that may be a corpus.
pub struct Candidate<'a> {
    io: &'a Io,
    path: &'a Path,
    extent: Extent<'a>,
    is_chosen: bool,
    members: OnceCell<Result<Vec<String>>>,
}

impl<'a> Candidate<'a> {
    /// Nothing is read yet.
    pub fn new(io: &'a Io, path: &'a Path, extent: Extent<'a>) -> Self {
        Self { io, path, extent, is_chosen: false, members: OnceCell::new() }
    }

    /// A file that is known to be meant as a corpus. It is then worth searching for the audio that it may name.
    pub fn chosen(io: &'a Io, path: &'a Path) -> Self {
        Self { is_chosen: true, ..Self::new(io, path, Extent::File) }
    }

    fn is_file(&self) -> bool {
        matches!(self.extent, Extent::File)
    }

    fn itself_if(&self, is_it: bool) -> Recognized {
        Ok(is_it.then(|| vec![self.path.into()]))
    }

    /// The members of its first object, if it is a file of JSON.
    fn members(&self) -> Result<&[String]> {
        let read = || match self.is_file().then(|| Rows::read(self.io.stamp(self.path))) {
            Some(Ok(rows)) if json::is_json_file(&rows.text) => Ok(json::first_names(&rows.text)),
            Some(Err(error)) if error.kind() != ErrorKind::WrongKind => Err(error),
            _ => Ok(Vec::new()),
        };
        self.members.get_or_init(read).as_deref().map_err(Clone::clone)
    }
}

/// The last component of a path, as text and without a URL's query.
pub fn name_of(path: &Path) -> String {
    files::remote::without_query(path).file_name().unwrap_or_default().to_string_lossy().into()
}

/// Whether a file has the extension of a table or of JSON, gzipped or not.
pub fn is_named_as_manifest(path: &Path) -> bool {
    let path = files::remote::without_query(path);
    let unpacked = if files::has_extension(path, &["gz"]) { path.with_extension("") } else { path.into() };
    files::has_extension(&unpacked, &MANIFESTS)
}

/// Whether a file is named as NeMo's `input_cfg` is. That stands for a whole config, and is no one corpus.
pub fn is_named_as_input_cfg(path: &Path) -> bool {
    files::has_extension(path, &["yaml", "yml"])
}

/// The ending of a file that is named as a shard is.
pub fn shard_ending(path: &Path) -> Option<&'static str> {
    TARS.into_iter().chain([PARQUET, ARROW]).find(|ending| name_of(path).ends_with(ending))
}

/// A folder with `wav.scp` or `feats.scp`, or one of its usual files.
pub fn kaldi_dir(candidate: &Candidate<'_>) -> Recognized {
    let Candidate { io, path, .. } = *candidate;
    let is_one = |folder: &Path| KALDI_LISTS.iter().any(|name| io.is_file(&folder.join(name)));
    let (name, above) = (name_of(path), path.parent().unwrap_or(Path::new("")));
    match candidate.extent {
        Extent::File if KALDI_LISTS.iter().chain(&KALDI_OTHERS).any(|own| *own == name) => {
            Ok(is_one(above).then(|| vec![above.join(".")]))
        }
        Extent::Top(top) => candidate.itself_if(top.iter().any(|own| KALDI_LISTS.contains(&&*name_of(own)))),
        _ => Ok(None),
    }
}

/// A file that is named as a tar is, or a list of those.
pub fn webdataset(candidate: &Candidate<'_>) -> Recognized {
    let Candidate { io, path, .. } = *candidate;
    let is_list = || !is_named_as_manifest(path) && matches!(first_shard(&io.stamp(path)), Ok(Some(_)));
    candidate
        .itself_if(candidate.is_file() && shard_ending(path).map_or_else(is_list, |own| TARS.contains(&own)))
}

/// A file that is named as Parquet is.
pub fn parquet(candidate: &Candidate<'_>) -> Recognized {
    candidate.itself_if(candidate.is_file() && shard_ending(candidate.path) == Some(PARQUET))
}

/// A file that is named as Arrow's are, or a folder that `save_to_disk` wrote, or one of its usual files. A folder
/// with several splits is an error.
pub fn arrow(candidate: &Candidate<'_>) -> Recognized {
    let (io, path, name) = (candidate.io, candidate.path, name_of(candidate.path));
    let folder = match candidate.extent {
        Extent::Top(top) if top.iter().any(|own| [STATE, SPLITS].contains(&&*name_of(own))) => path.into(),
        Extent::File if [STATE, INFO, SPLITS].contains(&&*name) => path.with_file_name("."),
        _ => return candidate.itself_if(candidate.is_file() && name.ends_with(ARROW)),
    };
    let has = |name| io.is_file(&folder.join(name));
    if !has(SPLITS) {
        return Ok((has(STATE) && has(INFO)).then(|| vec![folder.clone()]));
    }
    match &saved_dataset::splits_in(io, &folder)?[..] {
        [] | [_] => Ok(Some(vec![folder])),
        splits => Err(several_splits(&folder, splits)),
    }
}

/// JSON with an `audio_filepath`.
pub fn nemo(candidate: &Candidate<'_>) -> Recognized {
    candidate.itself_if(candidate.members()?.iter().any(|member| member == "audio_filepath"))
}

/// Cuts, or the folder of a Shar. Recordings and supervisions each find the other.
pub fn lhotse(candidate: &Candidate<'_>) -> Recognized {
    let (Candidate { io, path, .. }, members) = (candidate, candidate.members()?);
    let has = |member: &str| members.iter().any(|own| own == member);
    let beside = |from, to| {
        Some(path.with_file_name(name_of(path).replace(from, to)))
            .filter(|other| other != path && io.is_file(other))
    };
    let has_source = ["recording", "features", "feat_value"].into_iter().any(has);
    let is_cut = has("supervisions") || has("tracks") || (has("type") && has_source);
    let pair = match candidate.extent {
        Extent::Top(top) => return candidate.itself_if(is_shar(top)),
        _ if has("id") && is_cut => return candidate.itself_if(true),
        _ if has("sources") && has("sampling_rate") => {
            [Some(path.into()), beside("recordings", "supervisions")]
        }
        _ if ["recording_id", "start", "duration", "channel"].into_iter().all(has) => {
            [beside("supervisions", "recordings"), Some(path.into())]
        }
        _ => return Ok(None),
    };
    Ok(Some(pair.into_iter().flatten().collect()))
}

fn options_for(io: &Io, path: &Path) -> ManifestOptions {
    InputFiles { io: io.clone(), ..InputFiles::new("", path) }.into()
}

/// The table at `path`, if its audio is found.
fn table_with_audio(io: &Io, path: &Path) -> Result<Option<Manifest>> {
    let table = Manifest::table_by_guess(&mut options_for(io, path))?;
    let Some(field) = table.guess_audio_field()? else { return Ok(None) };
    // Any list of words could be taken for the names of files.
    let has_files = || table.sample_texts(field).iter().all(|own| names_audio(own.as_bytes()));
    Ok(((table.fields().len() > 1 || has_files()) && table.finds_audio(field)?).then_some(table))
}

/// A table with a column of audio. One that is named as a table is, but cannot be read, is an error.
pub fn table(candidate: &Candidate<'_>) -> Recognized {
    let Candidate { io, path, is_chosen, .. } = *candidate;
    if !candidate.is_file() {
        return Ok(None);
    }
    let (is_named, mut options) = (is_named_as_manifest(path), options_for(io, path));
    match Manifest::table(&options) {
        Ok(table) if table.audio_field().is_some() && (is_named || table.fields().len() > 1) => {
            candidate.itself_if(true)
        }
        Ok(_) => candidate.itself_if(is_chosen && table_with_audio(io, path)?.is_some()),
        Err(error) if error.kind() == ErrorKind::Ambiguous => {
            Manifest::table_by_guess(&mut options).and_then(|_| candidate.itself_if(true))
        }
        Err(error) if is_named || error.is_fatal() => Err(error),
        Err(_) => Ok(None),
    }
}

/// The number of rows of a table whose audio is found, and that has transcripts or classes.
pub fn annotated_rows(io: &Io, path: &Path) -> Option<usize> {
    let table = table_with_audio(io, path).ok()??;
    table.transcript_field().ok()?.or_else(|| table.label_field(false)).map(|_| table.len())
}

/// What a file that is no corpus is instead.
pub fn why_no_corpus(io: &Io, path: &Path) -> String {
    let text = match Rows::read(io.stamp(path)) {
        Ok(rows) => rows.text,
        Err(error) => return error.message().trim_start_matches("expected text, but ").into(),
    };
    let columns =
        Manifest::table_by_guess(&mut options_for(io, path)).map(|table| table.fields()).unwrap_or_default();
    let comments = text.len() - after_comments(&text).len();
    let first = Lines::new(&text).find(|line| offset_in(&text, line.text) >= comments);
    match (files::recognize(&text), first) {
        (Some(known), _) => format!("this is {known}"),
        _ if text.trim_ascii().is_empty() => "the file is empty".into(),
        (_, None) => "the file has nothing but comments".into(),
        (_, Some(line)) if line.text.contains(&0) => {
            format!("line {} has a NUL, which is a zero byte", line.number)
        }
        _ if columns.len() > 1 || json::is_json_file(&text) => {
            format!("none of this table's columns names audio files that were found: {}", columns.join(", "))
        }
        (_, Some(line)) => format!(
            "line {}, {}, is neither a row of a table nor the path of an audio file or a shard",
            line.number,
            quoted(line.text)
        ),
    }
}

/// A folder with a `.trans.txt` below it.
pub fn librispeech(candidate: &Candidate<'_>) -> Recognized {
    let Extent::Tree(all) = candidate.extent else { return Ok(None) };
    candidate.itself_if(all.iter().any(|path| name_of(path).ends_with(".trans.txt")))
}

/// A folder with audio below it.
pub fn folder(candidate: &Candidate<'_>) -> Recognized {
    let Extent::Tree(all) = candidate.extent else { return Ok(None) };
    candidate.itself_if(all.iter().any(|path| has_audio_extension(path)))
}
