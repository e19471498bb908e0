//! The words of one command in a pipe, and the numbers among them.

use framefeed_audio::{MAX_CHANNELS, MAX_RATE};
use framefeed_core::{Error, Result, quoted};
use framefeed_corpus::Effect;
use framefeed_io::files::parse_word;

use super::words::Word;

/// The words of a command that are still to be read.
pub(super) struct Arguments<'a>(pub(super) &'a [Word]);

impl<'a> Arguments<'a> {
    pub(super) fn next(&mut self) -> Option<&'a [u8]> {
        self.0.split_off_first().map(Vec::as_slice)
    }

    pub(super) fn next_if(&mut self, is_wanted: impl Fn(&[u8]) -> bool) -> Option<&'a [u8]> {
        self.0.first().filter(|word| is_wanted(word)).and_then(|_| self.next())
    }

    pub(super) fn value_of(&mut self, option: &[u8]) -> Result<&'a [u8]> {
        self.next().ok_or_else(|| Error::config(format!("{} has no value", quoted(option))))
    }

    /// Passes the value of `option`, which must be one of those that change nothing.
    pub(super) fn expect(&mut self, option: &[u8], harmless: &[&str]) -> Result<()> {
        let value = self.value_of(option)?;
        match harmless.iter().any(|known| value.eq_ignore_ascii_case(known.as_bytes())) {
            true => Ok(()),
            false => Err(unknown(&[option, b" ", value].concat())),
        }
    }
}

pub(super) fn unknown(what: &[u8]) -> Error {
    Error::config(format!("{} is not supported", quoted(what)))
}

pub(super) fn is_option(word: &[u8]) -> bool {
    word.len() > 1 && word[0] == b'-'
}

pub(super) fn number(word: &[u8], what: &str, range: std::ops::RangeInclusive<f64>) -> Result<f64> {
    parse_word(word).filter(|number| range.contains(number)).ok_or_else(|| {
        Error::config(format!(
            "expected {what} from {} to {}, found {}",
            range.start(),
            range.end(),
            quoted(word)
        ))
    })
}

pub(super) fn whole(word: &[u8], what: &str, most: usize) -> Result<usize> {
    let value = number(word, what, 1.0..=most as f64)?;
    if value.fract() == 0.0 { Ok(value as usize) } else { Err(unknown(word)) }
}

/// Parses a rate such as `16000` or `44.1k`.
pub(super) fn rate(word: &[u8]) -> Result<Effect> {
    let hertz = match word.strip_suffix(b"k") {
        Some(thousands) => {
            (number(thousands, "a rate in kHz", 0.001..=f64::from(MAX_RATE) / 1e3)? * 1e3).round() as usize
        }
        None => whole(word, "a rate", MAX_RATE as usize)?,
    };
    Ok(Effect::Rate(hertz as u32))
}

/// A channel that is counted from 1.
pub(super) fn pick(word: &[u8]) -> Result<Effect> {
    Ok(Effect::Pick(whole(word, "a channel", MAX_CHANNELS)? - 1))
}

/// A factor, or decibels such as `-6dB`.
pub(super) fn volume(word: &[u8]) -> Result<Effect> {
    Ok(Effect::Volume(match word.strip_suffix(b"dB") {
        Some(decibels) => 10_f64.powf(number(decibels, "decibels", -120.0..=120.0)? / 20.0),
        None => number(word, "a volume", -1e6..=1e6)?,
    }))
}

pub(super) fn only_input<'a>(files: &[&'a [u8]]) -> Result<&'a [u8]> {
    match files {
        [only] => Ok(only),
        _ => Err(Error::config(format!("expected one input file, found {}", files.len()))),
    }
}
