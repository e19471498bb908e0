//! Looks for files of timed text in and around a folder of audio, for `init`.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use framefeed_audio::has_audio_extension;
use framefeed_core::Result;
use framefeed_io::Io;
use framefeed_io::files::{InputFiles, remote};
use framefeed_text::TimedFormat;
use indexmap::IndexMap;

use crate::audio_paths::absolute;
use crate::manifest::Manifest;
use crate::names::{is_for_audio, splits_in};
use crate::recognize::name_of;
use crate::timed::{TimedRole, TimedSource};

/// Those with transcripts come first, so that none are passed over.
const PREFERRED: [TimedFormat; 6] = {
    use TimedFormat::{Ctm, Rttm, Stm, Subtitles, TextGrid, Uem};
    [Stm, Subtitles, TextGrid, Rttm, Ctm, Uem]
};
/// So many entries are looked at in each folder that may have nothing to do with the corpus.
const GLANCE: usize = 256;

/// Some files of one kind.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GuessedFiles {
    /// Each of them.
    pub files: Vec<PathBuf>,
    /// A folder that has no others of their kind, and the glob below it that they need, or nothing.
    pub home: Option<(PathBuf, String)>,
}

/// What files of timed text tell of a corpus.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TimedSurvey {
    /// The files for the option `supervisions`. There are none if each row names its own.
    pub supervisions: GuessedFiles,
    /// The same for `regions`.
    pub regions: GuessedFiles,
    /// The fields that the supervisions have.
    pub fields: Vec<String>,
    /// How long the longest recording with supervisions is.
    pub longest_seconds: f64,
}

impl Manifest {
    /// The files of timed text that its rows name; or, for a folder of audio, those in it or in a folder beside it
    /// that have most of its recordings.
    pub fn guess_timed_files(&self) -> Result<Option<TimedSurvey>> {
        let survey = |supervisions, regions, source: &TimedSource| TimedSurvey {
            supervisions,
            regions,
            fields: source.fields().map(String::from).collect(),
            longest_seconds: source.coverage().1,
        };
        if self.names_files_for(TimedRole::Supervisions) {
            let Some(source) = &self.timed_files()?.supervisions else { return Ok(None) };
            let is_joined = source.join(&self.rows_with(self.audio_field().unwrap_or("audio"))).is_ok();
            return Ok(is_joined.then(|| survey(GuessedFiles::default(), GuessedFiles::default(), source)));
        }
        if self.is_supervised_by_shards() {
            return Ok(self.supervisions_in_shards());
        }
        if self.format != "folder" || self.listings.len() > 1 {
            return Ok(None);
        }
        let places = places(self.io(), &absolute(&self.path()));
        let Some((supervisions, source)) = self.first_that_fits(&places, TimedRole::Supervisions)? else {
            return Ok(None);
        };
        let regions = self.first_that_fits(&places, TimedRole::Regions)?.map(|(guess, _)| guess);
        Ok(Some(survey(supervisions, regions.unwrap_or_default(), &source)))
    }

    /// What a sample of its recordings has, if it is of shards that hold supervisions with times.
    pub fn supervisions_in_shards(&self) -> Option<TimedSurvey> {
        let sample = self.is_supervised_by_shards().then(|| self.sample().flatten())?;
        let all = sample.filter_map(|(record, _)| record.supervisions().ok()?).flatten();
        let (mut fields, mut longest) = (indexmap::IndexSet::new(), None::<f64>);
        for own in all.filter(|own| own.end.is_finite()) {
            longest = Some(longest.unwrap_or(0.0).max(own.end));
            fields.extend(own.fields.into_iter().map(|(name, _)| name));
        }
        let ((supervisions, regions), fields) = (Default::default(), fields.into_iter().collect());
        Some(TimedSurvey { supervisions, regions, fields, longest_seconds: longest? })
    }

    fn first_that_fits(
        &self,
        places: &[Place],
        role: TimedRole,
    ) -> Result<Option<(GuessedFiles, TimedSource)>> {
        for guess in places.iter().flat_map(|place| place.choices(role)) {
            let files =
                InputFiles { paths: guess.files.clone(), io: self.io().clone(), ..InputFiles::default() };
            let source = TimedSource::of_files(&files, role, &[]);
            match source.and_then(|own| own.join(&self.rows_with("audio")).map(|()| own)) {
                Ok(source) if 2 * source.coverage().0 >= self.len() => return Ok(Some((guess, source))),
                Err(error) if error.is_fatal() => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// A folder, with its files of timed text.
struct Place {
    folder: PathBuf,
    files: Vec<PathBuf>,
    /// Whether those are all that are in and below it.
    is_whole: bool,
}

impl Place {
    /// Its files of each kind, the best first.
    fn choices(&self, role: TimedRole) -> Vec<GuessedFiles> {
        let mut kinds = IndexMap::<_, Vec<PathBuf>>::new();
        for file in self.files.iter().filter(|own| role.suits(own)) {
            let (format, stem) = TimedFormat::of_name(file).expect("it suits");
            let name = file.file_name().unwrap_or_default().as_encoded_bytes();
            let ending = String::from_utf8_lossy(&name[stem.len()..]).into_owned();
            let rank = PREFERRED.iter().position(|own| *own == format);
            // WebVTT goes before SRT, since it can name the speakers.
            kinds.entry((rank, Reverse(ending))).or_default().push(file.clone());
        }
        kinds.sort_keys();
        let is_only_kind = kinds.len() == 1;
        let guess = |((_, Reverse(ending)), files): (_, Vec<PathBuf>)| {
            let below = if files.iter().all(|own| own.parent() == Some(&self.folder)) { "" } else { "**/" };
            let glob = if is_only_kind { String::new() } else { format!("{below}*{ending}") };
            GuessedFiles { files, home: self.is_whole.then(|| (self.folder.clone(), glob)) }
        };
        let mut all: Vec<_> = kinds.into_iter().map(guess).collect();
        if let (false, true) = (is_only_kind, self.has_one_format(role)) {
            let files = all.iter().flat_map(|own| own.files.clone()).collect();
            all.insert(
                0,
                GuessedFiles { files, home: self.is_whole.then(|| (self.folder.clone(), String::new())) },
            );
        }
        all
    }

    /// Whether its files differ only in how they are spelt, or as SRT and WebVTT do, and no two are of one recording.
    fn has_one_format(&self, role: TimedRole) -> bool {
        let own = self.files.iter().filter(|own| role.suits(own));
        let names: Vec<_> =
            own.filter_map(|file| Some((file.parent(), TimedFormat::of_name(file)?))).collect();
        names.first().is_some_and(|(_, (first, _))| names.iter().all(|(_, (format, _))| format == first))
            && HashSet::<_>::from_iter(&names).len() == names.len()
    }
}

/// Some of the folders and of the files in a local folder, without hidden ones.
fn glance(folder: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let all =
        std::fs::read_dir(folder).into_iter().flatten().flatten().take(GLANCE).map(|entry| entry.path());
    let mut all: Vec<_> = all.filter(|own| !name_of(own).starts_with('.')).collect();
    all.sort();
    all.into_iter().partition(|own| own.is_dir())
}

fn is_timed(path: &Path) -> bool {
    TimedFormat::of_name(path).is_some()
}

/// The folder itself, and then what lies beside it. From a folder that is named for its split or its audio, the
/// search goes one level further up.
fn places(io: &Io, folder: &Path) -> Vec<Place> {
    let walk = |own: &Path| io.walk(own, &mut Vec::new()).unwrap_or_default();
    let within = walk(folder).into_iter().filter(|own| is_timed(own)).collect();
    let mut all = vec![Place { folder: folder.into(), files: within, is_whole: true }];

    let name = name_of(folder);
    let levels = if is_for_audio(&name) || !splits_in(&name).is_empty() { 2 } else { 1 };
    let passed: Vec<_> = folder.ancestors().take(levels).filter(|own| remote::url(own).is_none()).collect();
    let splits: Vec<_> = passed.iter().flat_map(|own| splits_in(&name_of(own))).collect();
    let is_of_its_split =
        |path: &Path| splits.is_empty() || splits_in(&name_of(path)).iter().all(|own| splits.contains(own));
    // What lies among other audio belongs to that.
    let mut add = |folder: &Path, files: Vec<PathBuf>, is_whole: bool| {
        if !files.iter().any(|own| has_audio_extension(own)) {
            let (files, others): (_, Vec<_>) =
                files.into_iter().filter(|own| is_timed(own)).partition(|own| is_of_its_split(own));
            all.push(Place { folder: folder.into(), files, is_whole: is_whole && others.is_empty() });
        }
    };
    for (left, above) in passed.iter().filter_map(|own| Some((own, own.parent()?))) {
        for sibling in glance(above).0.into_iter().filter(|own| own != left && is_of_its_split(own)) {
            let is_own_part = |own: &PathBuf| {
                name_of(own) == name || (!splits.is_empty() && splits_in(&name_of(own)) == splits)
            };
            let sibling = glance(&sibling).0.into_iter().find(is_own_part).unwrap_or(sibling);
            let (inner, top) = glance(&sibling);
            let below = inner.first().map(|own| glance(own).1).unwrap_or_default();
            if top.iter().chain(&below).any(|own| is_timed(own)) {
                add(&sibling, walk(&sibling), true);
            }
        }
        if glance(above).1.iter().any(|own| is_timed(own)) {
            add(above, io.list(above).unwrap_or_default(), false);
        }
    }
    all
}
