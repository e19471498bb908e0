//! The parts of a first config for long recordings, and for those that come with files of timed text.

use std::path::Path;

use framefeed_core::Result;
use framefeed_manifest::{GuessedFiles, Manifest, TimedSurvey};

use super::annotations::TOKENS;
use super::writing::{Purpose, written, written_list};

/// Longer recordings are cut into windows of this length.
const WINDOW_SECONDS: f64 = 30.0;
/// Without turns, only recordings that mostly last longer than this are: a clip or a song may be meant whole.
const LONG_SECONDS: f64 = 300.0;

/// The keys for the corpus's table, and the tables that replace those of its own annotations, if any do.
#[derive(Default)]
pub(super) struct TimedConfig {
    pub(super) keys: String,
    pub(super) tables: Option<Vec<String>>,
}

pub(super) fn config(manifest: &Manifest, folder: Option<&Path>, purpose: Purpose) -> Result<TimedConfig> {
    let own_text = manifest.transcript_field();
    // Unseen, a guess stands in only for a refusal.
    let is_wanted =
        purpose == Purpose::Saving || own_text.is_err() || manifest.supervisions_in_shards().is_some();
    let Some(found) = is_wanted.then(|| manifest.guess_timed_files()).transpose()?.flatten() else {
        return Ok(TimedConfig::default());
    };
    let has = |field: &str| found.fields.iter().any(|own| own == field);
    let is_long = found.longest_seconds > WINDOW_SECONDS;
    let supervisions = key("supervisions", &found.supervisions, folder, "who speaks when, or what is said")?;
    let keeps_own = match &own_text {
        Ok(Some(field)) => manifest.has_words_in(field) && !(is_long && has("text")),
        Ok(None) => false,
        Err(_) => !has("text"),
    };
    if keeps_own {
        let offer = supervisions.lines().map(|line| format!("# {line}\n"));
        return Ok(TimedConfig { keys: offer.collect(), tables: None });
    }
    let keys = supervisions + &key("regions", &found.regions, folder, "only these stretches count")?;
    Ok(TimedConfig { keys, tables: Some(tables(&found, is_long, has("text"), has("speaker"))) })
}

/// The line that names some files, or nothing if there are none.
fn key(name: &str, guess: &GuessedFiles, folder: Option<&Path>, comment: &str) -> Result<String> {
    let value = match &guess.home {
        _ if guess.files.is_empty() => return Ok(String::new()),
        Some((home, glob)) if glob.is_empty() => written(home, folder)?,
        Some((home, glob)) => {
            let literal = |char| if "[]*?".contains(char) { format!("[{char}]") } else { String::from(char) };
            let home: String =
                written(home, folder)?.as_str().unwrap_or_default().chars().map(literal).collect();
            format!("{home}/{glob}").into()
        }
        None => written_list(&guess.files, folder)?,
    };
    Ok(format!("{name} = {value} # {comment}\n"))
}

fn windows() -> String {
    format!("[windows]\nseconds = {WINDOW_SECONDS} # an example is a window of a recording\n")
}

/// The table that cuts long recordings which have no turns. A transcript without times could not be cut with them.
pub(super) fn windows_without_turns(manifest: &Manifest) -> Result<Option<String>> {
    if !matches!(manifest.transcript_field(), Ok(None)) {
        return Ok(None);
    }
    let seconds = manifest.usual_seconds(manifest.guess_audio_field()?.unwrap_or("audio"))?;
    Ok((seconds > LONG_SECONDS).then(windows))
}

fn tables(found: &TimedSurvey, is_long: bool, has_text: bool, has_speakers: bool) -> Vec<String> {
    let text = format!("[streams.text]\n{TOKENS}");
    let turns = "[streams.turns]\ntarget = \"supervisions\" # a list for each example, with times\n";
    let activity = "# [streams.activity]\n# target = \"activity\" # frames by speakers, 0 or 1\n# speakers = 4\n# frame_ms = 80\n";
    let windows = windows();
    let all = [
        (has_text, &*text),
        (true, turns),
        (has_speakers, activity),
        (is_long || !found.regions.files.is_empty(), &windows),
    ];
    all.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, table)| table.into()).collect()
}
