//! `ffmpeg [options] -i INPUT [options] -`

use framefeed_audio::MAX_CHANNELS;
use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result};
use framefeed_corpus::{Effect, TrimPoint};

use super::arguments::{Arguments, is_option, number, rate, unknown, volume, whole};
use super::trim::{self, Trim};

/// Floats are left out, since for those FFmpeg mixes channels at another gain.
const CODECS: [&str; 3] = ["pcm_s16le", "pcm_s24le", "pcm_s32le"];

enum Filter {
    Effect(Effect),
    Trim(Trim),
}

/// Adds the command's effects, and returns its input.
pub(super) fn read<'a>(arguments: &mut Arguments<'a>, effects: &mut Vec<Effect>) -> Result<&'a [u8]> {
    // Wherever they stand, filters come before the output's form.
    let (mut input, mut filters, mut of_output, mut is_piped) = (None, Vec::new(), Vec::new(), false);
    // Times before `-i` cut the input, and those after it the output.
    let (mut mapped, mut trims) = (None, [Trim::default(); 2]);
    while let Some(word) = arguments.next() {
        let trim = &mut trims[usize::from(input.is_some())];
        match (word, input) {
            (b"-nostdin" | b"-hide_banner" | b"-nostats" | b"-y" | b"-vn" | b"-bitexact", _) => {}
            // A bit rate means nothing to PCM, though recipes give one.
            (b"-v" | b"-loglevel" | b"-threads" | b"-ab" | b"-b:a", _) => _ = arguments.value_of(word)?,
            (b"-i", None) => input = Some(arguments.value_of(word)?),
            (b"-f", _) => arguments.expect(word, &["wav", "flac"])?,
            _ if is_piped => return Err(unknown(word).note("it follows the output")),
            (b"-ss", _) => trim.start = Some(time(arguments.value_of(word)?)?),
            (b"-to", _) => trim.end = Some(time(arguments.value_of(word)?)?),
            (b"-t", _) => trim.length = Some(time(arguments.value_of(word)?)?),
            (b"-sseof", None) => {
                let left = arguments.value_of(word)?;
                trim.start =
                    Some(trim::before_end(time(left.strip_prefix(b"-").ok_or_else(|| unknown(left))?)?));
            }
            (b"-acodec" | b"-c:a" | b"-codec:a", Some(_)) => arguments.expect(word, &CODECS)?,
            (b"-sample_fmt", Some(_)) => arguments.expect(word, &["s16", "s32"])?,
            (b"-ar", Some(_)) => of_output.push(rate(arguments.value_of(word)?)?),
            (b"-ac", Some(_)) => {
                of_output.push(match whole(arguments.value_of(word)?, "channels", MAX_CHANNELS)? {
                    1 => Effect::Downmix,
                    channels => Effect::Channels(channels),
                })
            }
            (b"-map_channel", Some(_)) if mapped.is_none() => {
                let map = arguments.value_of(word)?;
                mapped = Some(channel(map.strip_prefix(b"0.0.").ok_or_else(|| unknown(map))?)?);
            }
            (b"-af" | b"-filter:a", Some(_)) => {
                let all =
                    arguments.value_of(word)?.split_str(",").filter(|own| own != b"asetpts=PTS-STARTPTS");
                filters = all.map(filter).collect::<Result<_>>()?;
            }
            (b"-" | b"pipe:" | b"pipe:1", Some(_)) => is_piped = true,
            _ if is_option(word) => return Err(unknown(word)),
            _ => return Err(Error::config("expected `-` or `pipe:1` as the output")),
        }
    }
    // The filters work on floats, so only the output is clipped.
    let clip = filters
        .iter()
        .any(|filter| matches!(filter, Filter::Effect(Effect::Volume(_))))
        .then_some(Effect::Clip);
    let [of_input, last] = trims;
    // `atrim` keeps the times of its input, by which a later trim would go.
    let atrims = filters.iter().filter(|filter| matches!(filter, Filter::Trim(_))).count();
    if atrims + usize::from(last != Trim::default()) > 1 {
        return Err(Error::config("a further trim after `atrim` is not supported"));
    }
    effects.extend(of_input.effects()?);
    for filter in filters {
        match filter {
            Filter::Effect(effect) => effects.push(effect),
            Filter::Trim(trim) => effects.extend(trim.effects()?),
        }
    }
    effects.extend(mapped.into_iter().chain(of_output).chain(last.effects()?).chain(clip));
    match input.filter(|_| is_piped) {
        Some(b"pipe:" | b"pipe:0") => Ok(b"-"),
        Some(input) => Ok(input),
        None => Err(Error::config("expected `-i` with an input, and `-` as the output")),
    }
}

fn time(word: &[u8]) -> Result<TrimPoint> {
    let (number, in_a_second) = match word {
        [number @ .., b'm', b's'] => (number, 1e3),
        [number @ .., b'u', b's'] => (number, 1e6),
        [number @ .., b's'] | number => (number, 1.0),
    };
    // FFmpeg counts whole microseconds, so a time halfway between two samples goes up, where a float may fall short.
    Ok(TrimPoint::Seconds(trim::seconds(number)? / in_a_second + 1e-9))
}

/// The options of `atrim`, of which the first two need no name.
fn atrim(options: &[u8]) -> Result<Trim> {
    let mut trim = Trim::default();
    for (place, option) in options.split_str(":").enumerate() {
        let in_samples = |word| trim::samples(word).map(TrimPoint::Samples);
        match (option.split_once_str("="), place) {
            (None, 0) => trim.start = Some(time(option)?),
            (None, 1) => trim.end = Some(time(option)?),
            (Some((b"start", start)), _) if trim.start.is_none() => trim.start = Some(time(start)?),
            (Some((b"start_sample", start)), _) if trim.start.is_none() => {
                trim.start = Some(in_samples(start)?)
            }
            // Of several ends the filter takes the last in time.
            _ if trim.end.or(trim.length).is_some() => return Err(unknown(option)),
            (Some((b"end", end)), _) => trim.end = Some(time(end)?),
            (Some((b"end_sample", end)), _) => trim.end = Some(in_samples(end)?),
            (Some((b"duration", length)), _) => trim.length = Some(time(length)?),
            _ => return Err(unknown(option)),
        }
    }
    Ok(trim)
}

fn filter(text: &[u8]) -> Result<Filter> {
    let effect = match text.split_once_str("=") {
        Some((b"atrim", options)) => return atrim(options).map(Filter::Trim),
        Some((b"volume", factor)) => volume(factor),
        Some((b"aresample", hertz)) => rate(hertz),
        Some((b"pan", layout)) if let Some(source) = layout.strip_prefix(b"mono|c0=c") => channel(source),
        _ => Err(unknown(&[b"filter ", text].concat())),
    };
    effect.map(Filter::Effect)
}

/// A channel that is counted from 0.
fn channel(word: &[u8]) -> Result<Effect> {
    match word.iter().all(u8::is_ascii_digit) {
        true => Ok(Effect::Pick(number(word, "a channel", 0.0..=MAX_CHANNELS as f64)? as usize)),
        false => Err(unknown(word)),
    }
}
