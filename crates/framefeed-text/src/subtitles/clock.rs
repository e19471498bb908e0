//! The times of a cue.

use framefeed_core::{Error, Result, Supervision, quoted};

use crate::turns::stretch;

/// A line of times, for messages.
pub(super) const TIMING: &str = "00:00:01,000 --> 00:00:02,500";

/// The seconds of the `[hours:]minutes:seconds[,milliseconds]` that `text` starts with, and what follows.
pub(super) fn time(text: &str) -> Option<(f64, &str)> {
    let len = text.find(|char: char| !char.is_ascii_digit() && !":,.".contains(char)).unwrap_or(text.len());
    let (written, rest) = text.split_at(len);
    let has_three_colons = written.matches(':').count() == 3;
    let mark = written.find([',', '.']).or(written.rfind(':').filter(|_| has_three_colons));
    let (whole, fraction) = mark.map_or((written, ".0"), |mark| written.split_at(mark));
    let parts: Vec<u32> = whole.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (hours, minutes, seconds) = match parts[..] {
        [minutes, seconds] => (0, minutes, seconds),
        [hours, minutes, seconds] => (hours, minutes, seconds),
        _ => return None,
    };
    let digits = &fraction[1..];
    // As for other readers of SRT, what follows a comma counts milliseconds, even without its leading zeros.
    let is_milliseconds = !fraction.starts_with('.') && (digits.len() <= 3 || digits == "1000");
    let scale = 10_f64.powi(if is_milliseconds { 3 } else { digits.len() as i32 });
    let whole = f64::from(hours) * 3600.0 + f64::from(minutes) * 60.0 + f64::from(seconds);
    Some(((whole * scale + digits.parse::<u64>().ok()? as f64) / scale, rest))
}

/// The times on a line, or `None` if it is text. A line that is clearly meant to have times must have both.
pub(super) fn timing(line: &str) -> Result<Option<Supervision>> {
    let both = time(line).and_then(|(start, rest)| {
        // Word processors turn the arrow's hyphens into dashes.
        let after = rest.trim_start_matches(|char: char| char.is_whitespace() || "-–—>→".contains(char));
        let (end, settings) = time(after)?;
        let is_whole = settings.chars().next().is_none_or(char::is_whitespace);
        (is_whole && rest[..rest.len() - after.len()].contains(['>', '→'])).then_some((start, end))
    });
    let first = line.split_whitespace().next().unwrap_or_default();
    let is_clock = first.matches(':').count() == 2 && first.starts_with(|char: char| char.is_ascii_digit());
    let has_arrow = line.split_once("-->").is_some_and(|(before, _)| {
        before.contains(':') && before.trim_end().ends_with(|char: char| char.is_ascii_digit())
    });
    match both {
        Some((start, end)) => stretch(start, end).map(Some),
        None if has_arrow || (is_clock && first.trim_end_matches([',', '.']).contains([',', '.'])) => {
            let found = quoted(line.as_bytes());
            Err(Error::malformed(format!("found {found}, expected times such as `{TIMING}`")))
        }
        None => Ok(None),
    }
}
