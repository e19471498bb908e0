//! A field that tells which channel of its file an utterance is.

use std::collections::HashMap;

use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::Clip;
use serde::{Deserialize, Serialize};

use crate::listing::{Listing, Record, sample_rows};

const USUAL_NAME: &str = "channel";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ChannelField {
    name: String,
    /// Whether no file is listed with two channels, so that a mono file can be one side that was split off.
    may_be_split_off: bool,
}

/// The channel that a word names, counted from 0.
pub(crate) fn side_of(word: &str) -> Option<usize> {
    const SIDES: [[&str; 3]; 2] = [["a", "l", "left"], ["b", "r", "right"]];
    SIDES.iter().position(|names| names.iter().any(|name| name.eq_ignore_ascii_case(word)))
}

/// The channel, counted from 0.
fn channel_in(value: &Value<'_>) -> Result<usize> {
    /// A larger number is a name, as that of a broadcaster's channel is.
    const MAX_CHANNELS: f64 = 256.0;
    let text = value.text()?;
    // pandas writes a column of integers with gaps as 0.0 and 1.0.
    let is_channel = |own: &f64| own.fract() == 0.0 && (0.0..MAX_CHANNELS).contains(own);
    side_of(text).or_else(|| value.number().ok().filter(is_channel).map(|own| own as usize)).ok_or_else(
        || {
            Error::malformed(format!(
                "found the channel {}, expected A, B or a number from 0",
                quoted(&value.bytes)
            ))
        },
    )
}

impl ChannelField {
    /// The field that is `asked` for, of which an empty name means none. Otherwise it is `channel`, if a sample of
    /// its values are channels, and not such things as the names of broadcasters.
    pub(crate) fn of(listing: &dyn Listing, asked: Option<&str>) -> Result<Option<Self>> {
        let name = asked.unwrap_or(USUAL_NAME);
        let Some(audio) = listing.audio_field().filter(|_| !name.is_empty()) else { return Ok(None) };
        let (mut channels, mut others, mut has_letters) = (Vec::new(), 0, false);
        let (mut by_file, mut may_be_split_off) = (HashMap::new(), true);
        for record in sample_rows(listing.len()).filter_map(|row| listing.record(row).ok()) {
            let Some(value) = record.value(name).ok().flatten().filter(|value| !value.is_blank()) else {
                continue;
            };
            let Ok(channel) = channel_in(&value) else {
                others += 1;
                continue;
            };
            channels.push(channel);
            has_letters |= value.number().is_err();
            let file = record.value(audio).ok().flatten().map(|file| file.bytes.into_owned());
            may_be_split_off &= *by_file.entry(file).or_insert(channel) == channel;
        }
        let is_guessed = asked.is_none() && channels.len() > others;
        if is_guessed && !has_letters && !channels.contains(&0) && channels.contains(&2) {
            let message =
                format!("`{name}` has a 2 but no 0, so it may count from 1, or be the number of channels");
            return Err(Error::new(ErrorKind::Ambiguous, message).note(
                "write A and B, or count from 0; in the corpus's table, channel = \"channel\" takes it as it stands, \
                 and channel = \"\" passes it over",
            ));
        }
        Ok((asked.is_some() || is_guessed).then(|| Self { name: name.into(), may_be_split_off }))
    }

    /// Gives a clip its record's channel. A blank value chooses none.
    pub(crate) fn apply(&self, record: &dyn Record, clip: &mut Clip) -> Result<()> {
        let value = record.value(&self.name)?.filter(|value| !value.is_blank());
        (clip.channel, clip.may_be_split_off) =
            (value.as_ref().map(channel_in).transpose()?, self.may_be_split_off);
        Ok(())
    }
}
