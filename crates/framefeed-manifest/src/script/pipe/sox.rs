//! `sox [options] INPUT [options] - [effects]`

use framefeed_audio::MAX_CHANNELS;
use framefeed_core::{Error, Result};
use framefeed_corpus::Effect;

use super::arguments::{Arguments, is_option, number, pick, rate, unknown, volume, whole};

/// The types whose header tells all that there is to know.
const INPUT_TYPES: [&str; 9] = ["wav", "wavpcm", "flac", "sph", "nist", "mp3", "ogg", "vorbis", "opus"];
const OUTPUT_TYPES: [&str; 4] = ["wav", "wavpcm", "sph", "flac"];
const ENCODINGS: [&str; 4] = ["signed", "signed-integer", "float", "floating-point"];

/// Adds the command's effects, and returns its input.
pub(super) fn read<'a>(arguments: &mut Arguments<'a>, effects: &mut Vec<Effect>) -> Result<&'a [u8]> {
    let (mut input, mut of_output) = (None, Vec::new());
    loop {
        let word =
            arguments.next().ok_or_else(|| Error::config("expected an input, and `-` as the output"))?;
        match (word, input) {
            (b"-q" | b"-D" | b"--no-dither" | b"-R" | b"-L" | b"-s" | [b'-', b'V', b'0'..=b'6'], _) => {}
            (b"-t" | b"--type", None) => arguments.expect(word, &INPUT_TYPES)?,
            (b"-t" | b"--type", Some(_)) => arguments.expect(word, &OUTPUT_TYPES)?,
            (b"-b" | b"--bits", _) => arguments.expect(word, &["16", "24", "32"])?,
            (b"-e" | b"--encoding", _) => arguments.expect(word, &ENCODINGS)?,
            (b"-v" | b"--vol" | b"--volume", None) => {
                effects.extend([volume(arguments.value_of(word)?)?, Effect::Clip])
            }
            (b"-c" | b"--channels", None) => effects.push(Effect::Has(count(arguments.value_of(word)?)?)),
            (b"-c" | b"--channels", Some(_)) => {
                of_output.push(Effect::Channels(count(arguments.value_of(word)?)?))
            }
            (b"-r" | b"--rate", Some(_)) => of_output.push(rate(arguments.value_of(word)?)?),
            _ if is_option(word) => return Err(unknown(word)),
            (_, None) => input = Some(word),
            (b"-", Some(input)) => {
                read_effects(arguments, effects)?;
                effects.append(&mut of_output);
                return Ok(input);
            }
            (_, Some(_)) => return Err(Error::config("expected one input, and `-` as the output")),
        }
    }
}

fn count(word: &[u8]) -> Result<usize> {
    whole(word, "a number of channels", MAX_CHANNELS)
}

fn read_effects(arguments: &mut Arguments<'_>, effects: &mut Vec<Effect>) -> Result<()> {
    while let Some(name) = arguments.next() {
        if !matches!(name, b"speed" | b"vol" | b"gain" | b"rate" | b"channels" | b"remix") {
            return Err(unknown(&[b"effect ", name].concat()));
        }
        match (name, arguments.value_of(name)?) {
            (b"speed", factor) => effects.push(Effect::Speed(number(factor, "a speed", 0.1..=10.0)?)),
            (b"vol", factor) => effects.extend([volume(factor)?, Effect::Clip]),
            (b"gain", decibels) => effects.extend([volume(&[decibels, b"dB"].concat())?, Effect::Clip]),
            (b"rate", quality @ (b"-h" | b"-v")) => effects.push(rate(arguments.value_of(quality)?)?),
            (b"rate", hertz) => effects.push(rate(hertz)?),
            (b"channels", channels) => effects.push(Effect::Channels(count(channels)?)),
            (_, b"-") => effects.push(Effect::Channels(1)),
            (_, b"1,2" | b"1-2") => effects.extend([Effect::Has(2), Effect::Channels(1)]),
            (_, channel) => effects.push(pick(channel)?),
        }
    }
    Ok(())
}
