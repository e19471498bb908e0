//! Reads the pipes that recipes write into a `wav.scp`, so that their work can be done in this process.
//!
//! No command is ever run. Whatever is not known to be reproduced is refused by name, which costs only its line.

mod arguments;
mod ffmpeg;
mod sox;
mod trim;
mod words;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::{Effect, MAX_EFFECTS, TrimPoint};

use self::arguments::{Arguments, is_option, only_input, pick, unknown};
use self::trim::Trim;

/// The file that a pipe starts from, and what is done to it.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Pipe {
    pub(super) place: Vec<u8>,
    pub(super) effects: Vec<Effect>,
}

impl Pipe {
    /// `text` ends with `|`.
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        Self::of_commands(text).map_err(|error| {
            error
                .with_kind(ErrorKind::WrongKind)
                .context(format_args!("framefeed runs no command, and cannot do the work of {}", quoted(text)))
                .note("it knows flac, sph2pipe, sox and ffmpeg with channel, rate, speed, volume and trim; otherwise write the audio to files first")
        })
    }

    fn of_commands(text: &[u8]) -> Result<Self> {
        let (mut pipe, mut is_decoded) = (Self::default(), false);
        for (number, words) in words::commands(text)?.iter().enumerate() {
            let program = words[0].rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default();
            let program = program.strip_suffix(b".exe").unwrap_or(program);
            let (arguments, effects) = (&mut Arguments(&words[1..]), &mut pipe.effects);
            effects.extend((program == b"sox" && !is_decoded).then_some(Effect::SoxDecodes));
            is_decoded |= program != b"cat";
            let input = match program {
                b"flac" => flac(arguments, effects),
                b"sph2pipe" => sph2pipe(arguments, effects),
                b"sox" => sox::read(arguments, effects),
                b"ffmpeg" => ffmpeg::read(arguments, effects),
                b"cat" | b"wav-copy" => copy(arguments),
                _ => return Err(Error::config(format!("the program {} is unknown", quoted(program)))),
            };
            match (number, input.map_err(|error| error.context(program.as_bstr()))?) {
                (0, b"-") => return Err(Error::config("its first command reads no file")),
                (0, place) => pipe.place = place.into(),
                (_, b"-") => {}
                (_, place) => {
                    return Err(Error::config(format!("it reads a second file, {}", quoted(place))));
                }
            }
        }
        if pipe.effects.len() > MAX_EFFECTS {
            return Err(Error::config(format!("it has more than {MAX_EFFECTS} effects")));
        }
        Ok(pipe)
    }
}

fn copy<'a>(arguments: &mut Arguments<'a>) -> Result<&'a [u8]> {
    match arguments.0 {
        [input] if !is_option(input) => Ok(input),
        [input, output] if output == b"-" && !is_option(input) => Ok(input),
        _ => Err(Error::config("expected one input file")),
    }
}

/// `flac` takes a number for samples, and `mm:ss.ss` for a time.
fn flac_point(word: &[u8]) -> Result<TrimPoint> {
    if word.contains(&b':') {
        trim::seconds(word).map(TrimPoint::Seconds)
    } else {
        trim::samples(word).map(TrimPoint::Samples)
    }
}

fn flac<'a>(arguments: &mut Arguments<'a>, effects: &mut Vec<Effect>) -> Result<&'a [u8]> {
    let (mut files, mut flags, mut trim) = (Vec::new(), Vec::new(), Trim::default());
    while let Some(word) = arguments.next() {
        match word {
            b"--decode" => flags.push(b'd'),
            b"--stdout" => flags.push(b'c'),
            b"--silent" | b"--totally-silent" | b"--force" => {}
            b"-o" => flags.push(arguments.expect(word, &["-"]).map(|()| b'c')?),
            _ if let Some(start) = word.strip_prefix(b"--skip=") => trim.start = Some(flac_point(start)?),
            _ if let Some(end) = word.strip_prefix(b"--until=") => match end {
                [b'+', length @ ..] => trim.length = Some(flac_point(length)?),
                [b'-', left @ ..] => trim.end = Some(trim::before_end(flac_point(left)?)),
                _ => trim.end = Some(flac_point(end)?),
            },
            [b'-', letters @ ..]
                if is_option(word) && letters.iter().all(|letter| b"cdsf".contains(letter)) =>
            {
                flags.extend(letters);
            }
            _ if is_option(word) => return Err(unknown(word)),
            _ => files.push(word),
        }
    }
    if !(flags.contains(&b'd') && flags.contains(&b'c')) {
        return Err(Error::config("expected `-d` and `-c`, which decode to the pipe"));
    }
    effects.extend(trim.effects()?);
    only_input(&files)
}

/// `start:end`, of which either may be left out.
fn sph2pipe_range(word: &[u8], point: fn(&[u8]) -> Result<TrimPoint>) -> Result<Trim> {
    let (start, end) = word.split_once_str(":").ok_or_else(|| unknown(word))?;
    let point = |own: &[u8]| (!own.is_empty()).then(|| point(own)).transpose();
    Ok(Trim { start: point(start)?, end: point(end)?, length: None })
}

fn sph2pipe<'a>(arguments: &mut Arguments<'a>, effects: &mut Vec<Effect>) -> Result<&'a [u8]> {
    let (mut files, mut trim) = (Vec::new(), Trim::default());
    while let Some(word) = arguments.next() {
        match word {
            b"-p" => {}
            b"-f" => arguments.expect(word, &["wav", "rif", "sph"])?,
            b"-t" => {
                trim = sph2pipe_range(arguments.value_of(word)?, |own| {
                    trim::seconds(own).map(TrimPoint::Seconds)
                })?
            }
            b"-s" => {
                trim = sph2pipe_range(arguments.value_of(word)?, |own| {
                    trim::samples(own).map(TrimPoint::Samples)
                })?
            }
            b"-c" => effects.push(pick(arguments.value_of(word)?)?),
            [b'-', b'c', channel @ ..] => effects.push(pick(channel)?),
            _ if is_option(word) => return Err(unknown(word)),
            _ => files.push(word),
        }
    }
    effects.extend(trim.effects()?);
    only_input(&files)
}
