//! `sox [options] INPUT [options] - [effects]`

use framefeed_audio::MAX_CHANNELS;
use framefeed_core::{Error, Result};
use framefeed_corpus::{Effect, TrimPoint};

use super::arguments::{Arguments, is_option, number, pick, rate, unknown, volume, whole};
use super::trim::{self, Trim};

/// The types whose header tells all that there is to know.
const INPUT_TYPES: [&str; 9] = ["wav", "wavpcm", "flac", "sph", "nist", "mp3", "ogg", "vorbis", "opus"];
const OUTPUT_TYPES: [&str; 4] = ["wav", "wavpcm", "sph", "flac"];
const ENCODINGS: [&str; 4] = ["signed", "signed-integer", "float", "floating-point"];

/// Adds the command's effects, and returns its input.
pub(super) fn read<'a>(arguments: &mut Arguments<'a>, effects: &mut Vec<Effect>) -> Result<&'a [u8]> {
    let (mut input, mut of_output, mut guards) = (None, Vec::new(), false);
    loop {
        let word =
            arguments.next().ok_or_else(|| Error::config("expected an input, and `-` as the output"))?;
        match (word, input) {
            (b"-q" | b"-D" | b"--no-dither" | b"-R" | b"-L" | b"-s" | [b'-', b'V', b'0'..=b'6'], _) => {}
            (b"-V" | b"--no-show-progress" | b"--multi-threaded" | b"--single-threaded", _) => {}
            (b"-G" | b"--guard", _) => guards = true,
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
                let own = read_effects(arguments)?;
                // The guard does nothing to audio that would not be clipped. How much it lowers other audio depends on
                // the peak of the whole.
                if guards && own.iter().any(|own| matches!(own, Effect::Volume(factor) if factor.abs() > 1.0))
                {
                    return Err(Error::config("\"-G\" is not supported with a volume above 1"));
                }
                effects.extend(own);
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

/// A time, or samples such as `8000s`.
fn point(word: &[u8]) -> Result<TrimPoint> {
    match word.strip_suffix(b"s") {
        Some(samples) => trim::samples(samples).map(TrimPoint::Samples),
        None => trim::seconds(word.strip_suffix(b"t").unwrap_or(word)).map(TrimPoint::Seconds),
    }
}

/// `trim START [LENGTH]`. With `=` before it a place counts from the start, and with `-` from the end.
fn read_trim(arguments: &mut Arguments<'_>) -> Result<Trim> {
    let is_place = |word: &[u8]| word.first().is_some_and(|first| b"0123456789.=+-".contains(first));
    let start = match arguments.value_of(b"trim")? {
        [b'-', left @ ..] => trim::before_end(point(left)?),
        [b'=' | b'+', start @ ..] | start => point(start)?,
    };
    let mut trim = Trim { start: Some(start), ..Trim::default() };
    match arguments.next_if(is_place) {
        Some([b'=', end @ ..]) => trim.end = Some(point(end)?),
        Some([b'-', left @ ..]) => trim.end = Some(trim::before_end(point(left)?)),
        Some([b'+', length @ ..] | length) => trim.length = Some(point(length)?),
        None => {}
    }
    match arguments.next_if(is_place) {
        Some(_) => Err(Error::config("a trim to several stretches is not supported")),
        None => Ok(trim),
    }
}

/// Dither only hides the rounding to 16 bits, which is not done here.
fn pass_dither(arguments: &mut Arguments<'_>) -> Result<()> {
    while let Some(option) = arguments.next_if(is_option) {
        match option {
            b"-s" | b"-S" | b"-a" => {}
            b"-f" => _ = arguments.value_of(option)?,
            _ => arguments.expect(option, &["16", "24"])?,
        }
    }
    Ok(())
}

fn read_effects(arguments: &mut Arguments<'_>) -> Result<Vec<Effect>> {
    let mut effects = Vec::new();
    while let Some(name) = arguments.next() {
        match name {
            b"trim" => {
                let trim = read_trim(arguments)?;
                // SoX resamples only at its end, so after `speed` the samples are still those of its input.
                let counts_samples = [trim.start, trim.end, trim.length]
                    .iter()
                    .any(|own| matches!(own, Some(TrimPoint::Samples(_) | TrimPoint::SamplesLeft(_))));
                if counts_samples && effects.iter().any(|own| matches!(own, Effect::Speed(_))) {
                    return Err(Error::config("a trim in samples is not supported after `speed`"));
                }
                effects.extend(trim.effects()?);
            }
            b"dither" => pass_dither(arguments)?,
            b"speed" | b"vol" | b"gain" | b"rate" | b"channels" | b"remix" => {
                read_simple(name, arguments, &mut effects)?
            }
            _ => return Err(unknown(&[b"effect ", name].concat())),
        }
    }
    Ok(effects)
}

/// An effect with one value.
fn read_simple(name: &[u8], arguments: &mut Arguments<'_>, effects: &mut Vec<Effect>) -> Result<()> {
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
    Ok(())
}
