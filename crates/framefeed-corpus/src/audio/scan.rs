//! Reads every recording's header, in parallel, and works out each utterance's exact length.

use std::collections::BTreeSet;

use framefeed_core::{Error, ErrorKind, Location, Place, Rate, Result, limits, quoted};
use framefeed_io::files::{self, DataFiles, Found, Lines, PathRules, StampedFile, remote};
use framefeed_io::{Chunker, Index, Records};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::file::{FileInput, OpenRecordings};
use super::listing::{Listed, Listing};
use super::pipe::Effect;
use super::route::{Route, Stored};
use super::segments::Segment;
use super::{AudioOptions, mixed_rates};
use framefeed_audio::{Channel, Recording};

/// A recording, whose number is also that of its file.
#[derive(Serialize, Deserialize)]
pub(super) struct Scanned {
    pub(super) offset: Option<u64>,
    pub(super) effects: Box<[Effect]>,
    /// `None` if it cannot be read, or no segment is of it.
    pub(super) stored: Option<Stored>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Utterance {
    /// `None` if its line names none.
    pub(super) recording: Option<u32>,
    /// Its first sample, at the stream's rate.
    pub(super) start: u64,
    /// As its segment says.
    pub(super) channel: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Scan {
    pub(super) index: Index,
    pub(super) utterances: Records<Utterance>,
    pub(super) recordings: Vec<Scanned>,
    pub(super) files: DataFiles,
    /// The scripts, the folders and the segments.
    pub(super) consulted: Vec<StampedFile>,
    pub(super) rate: u32,
    pub(super) channels: usize,
}

/// An utterance before its recording has been looked at.
struct Wanted {
    recording: usize,
    segment: Segment,
    /// In the file of segments.
    line: Option<u64>,
}

impl Scan {
    pub(super) fn new(
        sources: &[Found],
        rules: &PathRules,
        options: &AudioOptions,
        open: &OpenRecordings,
    ) -> Result<Self> {
        let mut listing = Listing::new(sources, rules)?;
        if listing.recordings.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "found no audio").in_file(&*sources[0].path));
        }
        let segments = options.segments.as_ref().map(|path| StampedFile::new(options.base.join(path)));
        let (mut index, wanted) = match &segments {
            Some(file) => read_segments(file, &listing)?,
            None => {
                let whole = |recording| Some(Wanted { recording, segment: Segment::WHOLE, line: None });
                (
                    std::mem::replace(&mut listing.index, Index::new(1)),
                    (0..listing.recordings.len()).map(whole).collect(),
                )
            }
        };
        let mut is_used = vec![false; listing.recordings.len()];
        wanted.iter().flatten().for_each(|wanted| is_used[wanted.recording] = true);
        let look_at = |(number, listed): (usize, &Listed)| {
            let file = StampedFile::new(&listed.path);
            let stored = || {
                let input = FileInput::open(&file, listed.offset)?;
                match segments {
                    Some(_) => open.get(number as u32, &input).map(|recording| Stored::from(&*recording)),
                    None => Recording::open(&input).map(|recording| Stored::from(&recording)),
                }
            };
            (is_used[number].then(stored), file)
        };
        let (found, stamped): (Vec<Option<Result<Stored>>>, Vec<_>) =
            remote::with_threads_for(Some(&listing.recordings[0].path), || {
                listing.recordings.par_iter().enumerate().map(look_at).unzip()
            });

        let (mut utterances, mut form) = (vec![Utterance::default(); index.len()], None);
        let mut own_rates = BTreeSet::new();
        for (sequence, wanted) in wanted.iter().enumerate() {
            let Some(Wanted { recording, segment, line }) = *wanted else { continue };
            let (listed, utterance) = (&listing.recordings[recording], &mut utterances[sequence]);
            (utterance.recording, utterance.channel) = (Some(recording as u32), segment.channel);
            let stored = found[recording].clone().expect("it is used");
            let measured = stored.and_then(|stored| {
                let mut route = Route::new(stored, &listed.effects)?;
                route.select(options.channel_for(segment.channel, false))?;
                let own = (
                    options.rate.unwrap_or(route.own_rate),
                    form.map_or(route.shape.channels, |(_, first)| first),
                );
                options.check_form(&route, own)?;
                route.resample(own.0, options.resampler);
                let range = segment.samples(route.shape)?;
                let len = limits::sequence_length(range.end - range.start);
                let len = len.map_err(|error| error.note("cut long recordings with `segments`"))?;
                // Only now: an utterance that cannot be used has no say.
                form = Some(own);
                own_rates.insert(own.0);
                Ok((range.start, len))
            });
            match measured {
                Ok((start, len)) => {
                    utterance.start = start;
                    index.set_lengths(sequence, &[len]);
                }
                Err(error) => {
                    let in_segments = segments
                        .as_ref()
                        .zip(line)
                        .map(|(file, line)| Location::new(file.path(), Place::Line(line)));
                    let is_of_segment = error.kind() == ErrorKind::Range;
                    let place =
                        in_segments.filter(|_| is_of_segment).or(listed.line.map(|_| listing.locate(listed)));
                    let error = place
                        .iter()
                        .fold(error, |error, place| error.note(format_args!("listed in {place}")));
                    index.set_fault(sequence, error.in_file(&listed.path));
                }
            }
        }
        if own_rates.len() > 1 {
            return Err(mixed_rates(own_rates).in_file(&*sources[0].path));
        }
        let (rate, channels) = form.ok_or_else(|| {
            let first = index.fault(0).expect("there are utterances, and none can be used");
            first.clone().note("no other audio can be read either")
        })?;
        index.cut_chunks_with(Chunker::at_rate(Rate::new(rate.into(), 1).expect("a rate is above 0")));

        let mut files = DataFiles::default();
        stamped.into_iter().for_each(|file| _ = files.push_stamped(file));
        let scanned = |(listed, stored): (Listed, Option<Result<Stored>>)| Scanned {
            offset: listed.offset,
            effects: listed.effects.into(),
            stored: stored.and_then(Result::ok),
        };
        let recordings = listing.recordings.into_iter().zip(found).map(scanned).collect();
        listing.consulted.extend(segments);
        let utterances = utterances.into_iter().collect();
        Ok(Self { index, utterances, recordings, files, consulted: listing.consulted, rate, channels })
    }
}

/// The utterances' keys, and what each is of unless its line is at fault.
fn read_segments(file: &StampedFile, listing: &Listing) -> Result<(Index, Vec<Option<Wanted>>)> {
    let (text, path) = (file.read_text()?, file.path());
    let (mut index, mut all) = (Index::new(1), Vec::new());
    listing.index.warnings().iter().for_each(|warning| index.warn(warning.clone()));
    if files::stops_in_a_number(&text) {
        index.warn(Index::open_last_line().in_file(path));
    }
    for line in Lines::new(&text) {
        line.check().map_err(|error| error.at_line(path, line.number))?;
        let words: Vec<_> =
            line.text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        if index.find(words[0]).is_some() {
            index.warn(Index::repeated_key(words[0]).at_line(path, line.number));
            continue;
        }
        let wanted = Segment::parse(&words[1..]).and_then(|(key, segment)| {
            let missing =
                || Error::new(ErrorKind::MissingKey, format!("no recording has the key {}", quoted(key)));
            Ok(Wanted {
                recording: listing.index.find(key).ok_or_else(missing)?,
                segment,
                line: Some(line.number),
            })
        });
        match &wanted {
            Ok(_) => index.push(words[0], &[0]),
            Err(fault) => index.push_fault(words[0], fault.clone().at_line(path, line.number)),
        }
        all.push(wanted.ok());
    }
    if all.is_empty() {
        return Err(Error::new(ErrorKind::Empty, "found no segments").in_file(path));
    }
    Ok((index, all))
}

impl AudioOptions {
    pub(super) fn channel_for(&self, of_segment: Option<usize>, prefers_first: bool) -> Channel {
        let default = match self.default_channel {
            Channel::Mix if prefers_first => Channel::One(0),
            channel => channel,
        };
        self.channel.or(of_segment.map(Channel::One)).unwrap_or(default)
    }

    pub(super) fn check_form(&self, route: &Route, (rate, channels): (u32, usize)) -> Result<()> {
        let (audio, own) = (route.shape, route.own_rate);
        if own != rate && self.rate.is_none() {
            return Err(mixed_rates([own, rate]));
        }
        let may_resample = if own < rate { self.upsample } else { self.downsample };
        if own != rate && audio.rate != rate && !may_resample {
            let message = format!("the rate is {own} Hz, expected {rate} as the features ask");
            return Err(Error::new(ErrorKind::Dimension, message).note("set audio.rate to resample"));
        }
        if audio.channels != channels {
            let message = format!(
                "the audio has {} channels, expected {channels} as in the first file",
                audio.channels
            );
            return Err(
                Error::new(ErrorKind::Dimension, message).note("audio.channel can pick one, or mix them")
            );
        }
        Ok(())
    }
}
