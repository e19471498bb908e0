//! `ffmpeg [options] -i INPUT [options] -`

use framefeed_audio::MAX_CHANNELS;
use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result};
use framefeed_corpus::Effect;

use super::arguments::{Arguments, is_option, number, rate, unknown, volume, whole};

/// Floats are left out, since for those FFmpeg mixes channels at another gain.
const CODECS: [&str; 3] = ["pcm_s16le", "pcm_s24le", "pcm_s32le"];

/// Adds the command's effects, and returns its input.
pub(super) fn read<'a>(arguments: &mut Arguments<'a>, effects: &mut Vec<Effect>) -> Result<&'a [u8]> {
    // Wherever they stand, filters come before the output's form.
    let (mut input, mut filters, mut of_output, mut is_piped) = (None, Vec::new(), Vec::new(), false);
    let mut mapped = None;
    while let Some(word) = arguments.next() {
        match (word, input) {
            (b"-nostdin" | b"-hide_banner" | b"-nostats" | b"-y" | b"-vn" | b"-bitexact", _) => {}
            // A bit rate means nothing to PCM, though recipes give one.
            (b"-v" | b"-loglevel" | b"-threads" | b"-ab" | b"-b:a", _) => _ = arguments.value_of(word)?,
            (b"-i", None) => input = Some(arguments.value_of(word)?),
            (b"-f", _) => arguments.expect(word, &["wav", "flac"])?,
            _ if is_piped => return Err(unknown(word).note("it follows the output")),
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
                filters = arguments.value_of(word)?.split_str(",").map(filter).collect::<Result<_>>()?;
            }
            (b"-" | b"pipe:" | b"pipe:1", Some(_)) => is_piped = true,
            _ if is_option(word) => return Err(unknown(word)),
            _ => return Err(Error::config("expected `-` or `pipe:1` as the output")),
        }
    }
    // The filters work on floats, so only the output is clipped.
    let clip = filters.iter().any(|filter| matches!(filter, Effect::Volume(_))).then_some(Effect::Clip);
    effects.extend(filters.into_iter().chain(mapped).chain(of_output).chain(clip));
    match input.filter(|_| is_piped) {
        Some(b"pipe:" | b"pipe:0") => Ok(b"-"),
        Some(input) => Ok(input),
        None => Err(Error::config("expected `-i` with an input, and `-` as the output")),
    }
}

fn filter(text: &[u8]) -> Result<Effect> {
    match text.split_once_str("=") {
        Some((b"volume", factor)) => volume(factor),
        Some((b"aresample", hertz)) => rate(hertz),
        Some((b"pan", layout)) if let Some(source) = layout.strip_prefix(b"mono|c0=c") => channel(source),
        _ => Err(unknown(&[b"filter ", text].concat())),
    }
}

/// A channel that is counted from 0.
fn channel(word: &[u8]) -> Result<Effect> {
    match word.iter().all(u8::is_ascii_digit) {
        true => Ok(Effect::Pick(number(word, "a channel", 0.0..=MAX_CHANNELS as f64)? as usize)),
        false => Err(unknown(word)),
    }
}
