//! Tells by their names whose speech the tiers hold, and in what units.

use framefeed_core::{Error, ErrorKind, Place, Result, quoted};
use indexmap::IndexMap;

use super::tier::{Tier, listed};
use crate::Interval;
use crate::turns::{Turn, is_silence, spaced, stretch};

/// The units from the longest to the shortest, each with its other names. A name may also end in `s`.
const UNITS: [&[&str]; 4] = [
    &["utterance", "sentence", "text", "transcript", "transcription", "phrase", "speech"],
    &["word"],
    &["syllable"],
    &["phone", "phoneme"],
];
/// Tiers with these names hold no speech.
const OTHERS: [&str; 5] = ["comment", "note", "noise", "event", "translation"];

/// A tier, with what its name says.
struct Meaning<'a> {
    tier: &'a Tier<'a>,
    /// It is empty if the name is only a unit.
    speaker: String,
    /// Its place in [`UNITS`].
    unit: Option<usize>,
}

fn is_among(word: &str, names: &[&str]) -> bool {
    let word = word.to_lowercase();
    names.contains(&&*word) || word.strip_suffix('s').is_some_and(|one| names.contains(&one))
}

impl<'a> Meaning<'a> {
    /// The Montreal Forced Aligner writes `words` or `ann - words`, and ELAN `words@ann`.
    fn of(tier: &'a Tier<'a>) -> Result<Self> {
        const BETWEEN: [char; 4] = [' ', '-', '_', '.'];
        let name = spaced(&tier.name)?;
        let (speaker, word) = match name.split_once('@') {
            Some((word, speaker)) => (speaker, word),
            None => name.rsplit_once(BETWEEN).unwrap_or(("", &name)),
        };
        let unit = UNITS.iter().position(|names| is_among(word, names));
        let speaker = if unit.is_some() { speaker.trim_end_matches(BETWEEN) } else { &name };
        Ok(Self { tier, speaker: speaker.into(), unit })
    }

    fn turns(&self) -> Result<Vec<Turn>> {
        let turn = |interval: &Interval<'_>| {
            let own = stretch(interval.start, interval.end)
                .and_then(|own| Ok(own.with("text", spaced(&interval.name)?)))
                .map_err(|error| error.at_place(Place::Line(interval.line)))?;
            Ok(Turn::new(own, interval.line))
        };
        self.tier.intervals.iter().filter(|own| !is_silence(&own.name)).map(turn).collect()
    }
}

/// The tiers with these `names`, or else those with labels of speech.
fn chosen<'a>(tiers: &'a [Tier<'a>], names: &[String]) -> Result<Vec<Meaning<'a>>> {
    let is_wanted = |tier: &&Tier<'_>| match names {
        [] => !is_among(&String::from_utf8_lossy(&tier.name), &OTHERS),
        _ => names.iter().any(|name| *name.as_bytes() == *tier.name),
    };
    let wanted: Vec<_> = tiers.iter().filter(|tier| !tier.has_points).filter(is_wanted).collect();
    if wanted.is_empty() {
        let which = if names.is_empty() { "for speech" } else { "that `tiers` names" };
        let error = Error::new(ErrorKind::MissingKey, format!("there is no tier of intervals {which}"));
        return Err(error.note(listed(tiers)));
    }
    let labelled = wanted.into_iter().filter(|tier| tier.intervals.iter().any(|own| !is_silence(&own.name)));
    labelled.map(Meaning::of).collect()
}

/// Each speaker's longest unit gives the turns, and the shorter ones give their alignments.
pub(super) fn of_tiers(tiers: &[Tier<'_>], names: &[String]) -> Result<Vec<Turn>> {
    let mut by_speaker = IndexMap::<_, Vec<_>>::new();
    for own in chosen(tiers, names)? {
        by_speaker.entry(own.speaker.clone()).or_default().push(own);
    }
    // Beside a tier of everyone's words, any other may be a speaker's, or may say the same again.
    if let (true, Some(other)) = (by_speaker.contains_key(""), by_speaker.keys().find(|own| !own.is_empty()))
    {
        let message = format!("nothing tells whether the tier {} is a speaker's", quoted(other.as_bytes()));
        let error = Error::new(ErrorKind::Ambiguous, message).note("`tiers` names those to read");
        return Err(error.note(listed(tiers)));
    }
    let mut all = Vec::new();
    for (speaker, mut own) in by_speaker {
        let unit = |tier: &Meaning<'_>| tier.unit.unwrap_or(0);
        own.sort_by_key(unit);
        let (longest, shorter) = own.split_at(own.partition_point(|tier| unit(tier) == unit(&own[0])));
        if let [_, other, ..] = longest {
            let message =
                format!("the tier {} has the same speaker and unit as another", quoted(&other.tier.name));
            return Err(Error::new(ErrorKind::Ambiguous, message).note("`tiers` names those to read"));
        }
        let mut turns = longest[0].turns()?;
        turns.sort_by(|one, other| one.supervision.start.total_cmp(&other.supervision.start));
        for tier in shorter {
            align(&mut turns, UNITS[unit(tier)][0], tier.turns()?);
        }
        for turn in turns.iter_mut().filter(|_| !speaker.is_empty()) {
            turn.supervision.fields.insert(0, ("speaker".into(), speaker.clone()));
        }
        all.extend(turns);
    }
    Ok(all)
}

/// Gives each of `parts` to the turn that holds its middle.
fn align(turns: &mut [Turn], kind: &str, parts: Vec<Turn>) {
    for part in parts.into_iter().map(|own| own.supervision) {
        let middle = part.start.midpoint(part.end);
        let started = turns.partition_point(|turn| turn.supervision.start <= middle);
        let Some(turn) = turns[..started].last_mut().filter(|turn| middle <= turn.supervision.end) else {
            continue;
        };
        match turn.supervision.alignment.last_mut().filter(|(own, _)| own == kind) {
            Some((_, all)) => all.push(part),
            None => turn.supervision.alignment.push((kind.into(), vec![part])),
        }
    }
}
