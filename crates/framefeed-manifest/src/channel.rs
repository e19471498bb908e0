//! A field that tells which channel of its file an utterance is.

use framefeed_core::{Error, ErrorKind, Result, quoted};

use crate::value::Value;

/// The usual name of that field.
pub(crate) const CHANNEL: &str = "channel";

/// The channel, counted from 0. A blank value chooses none.
pub(crate) fn channel_in(value: Option<Value<'_>>) -> Result<Option<usize>> {
    const SIDES: [[&str; 3]; 2] = [["a", "l", "left"], ["b", "r", "right"]];
    /// A larger number is a name, as that of a broadcaster's channel is.
    const MAX_CHANNELS: f64 = 256.0;
    let Some(value) = value.filter(|value| !value.is_blank()) else { return Ok(None) };
    let text = value.text()?;
    let side = SIDES.iter().position(|names| names.iter().any(|name| name.eq_ignore_ascii_case(text)));
    // pandas writes a column of integers with gaps as 0.0 and 1.0.
    let is_channel = |own: &f64| own.fract() == 0.0 && (0.0..MAX_CHANNELS).contains(own);
    let number = || value.number().ok().filter(is_channel).map(|own| own as usize);
    side.or_else(number).map(Some).ok_or_else(|| {
        Error::malformed(format!(
            "found the channel {}, expected A, B or a number from 0",
            quoted(&value.bytes)
        ))
    })
}

/// Whether a field with these values chooses channels. Others, such as the names of broadcasters, do not.
pub(crate) fn chooses_channels<'a>(sample: impl Iterator<Item = Value<'a>>) -> Result<bool> {
    let (mut channels, mut others, mut has_letters) = (Vec::new(), 0, false);
    for value in sample {
        let is_letter = value.number().is_err();
        match channel_in(Some(value)) {
            Ok(channel) => (_, has_letters) = (channels.extend(channel), has_letters || is_letter),
            Err(_) => others += 1,
        }
    }
    if channels.len() > others && !has_letters && !channels.contains(&0) && channels.contains(&2) {
        let message =
            format!("`{CHANNEL}` has a 2 but no 0, so it may count from 1, or be the number of channels");
        return Err(Error::new(ErrorKind::Ambiguous, message).note(
            "write A and B, or count from 0; for a table, channel = \"channel\" takes it as it stands, and \
             channel = \"\" passes it over",
        ));
    }
    Ok(channels.len() > others)
}
