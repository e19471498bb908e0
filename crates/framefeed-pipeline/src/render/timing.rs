//! Draws a sequence's speed and crop, once for all its streams, from their lengths and its random context alone.
//!
//! Arrays are cut by whole samples, so that streams stay in step exactly. [`Timing::time_map`] tells the same draw
//! in seconds, for whatever has times of its own.

use std::ops::Range;

use framefeed_core::{DenseSamples, Error, ErrorKind, Indexed, Rate, Result, Samples, TimeMap};
use smallvec::SmallVec;

use super::address::Address;
use crate::corpus::measure::Measure;
use crate::corpus::pass::Crop;
use crate::corpus::shared_time::{check_durations, example_clock};
use crate::corpus::stream::{CorpusStream, ExactCrop};

/// Keeps a product of paces that is all but whole from being rounded down.
const NUDGE: f64 = 1e-6;

pub(super) type ByStream<T> = SmallVec<[T; 4]>;

/// The lengths of one sequence's streams, and which of their samples make the example.
pub(super) struct Timing<'a> {
    streams: &'a [CorpusStream],
    crop: Option<Crop>,
    pub(super) speeds: ByStream<f64>,
    /// The true lengths, in samples as the deserializers give them.
    read_lengths: ByStream<u32>,
    /// The lengths after the steps, once the streams are repeated or cut to fit each other, but before the crop.
    pub(super) lengths: ByStream<u32>,
    /// The sequence's own length before the crop.
    pub(super) measure: Measure,
    /// The sample after its steps at which each stream's crop starts. It is empty without a crop.
    firsts: ByStream<Option<u32>>,
}

impl<'a> Timing<'a> {
    /// Draws for a sequence whose deserializers have these lengths; `is_audio` tells the streams that are still to be
    /// decoded. It refuses lengths that do not go together, and with `aligned` any that differ.
    pub(super) fn draw(
        address: Address<'a>,
        read_lengths: ByStream<u32>,
        is_audio: impl Fn(usize) -> bool,
        aligned: bool,
    ) -> Result<Self> {
        let Address { corpus, chunk, sequence, pass, take } = address;
        let (streams, tolerance) = (&corpus.streams[..], corpus.rules.tolerance);
        let speeds: ByStream<_> =
            (0..streams.len()).map(|own| corpus.speed_of(chunk, sequence, own, pass)).collect();
        let at_fault = |error, stream| address.of_length(address.located(error, stream));
        check_durations(streams, |own| Some(read_lengths[own]), tolerance)
            .map_err(|(stream, error)| at_fault(error, stream))?;

        let mut lengths = read_lengths.clone();
        for (number, len) in lengths.iter_mut().enumerate() {
            *len = streams[number]
                .length_after_steps(*len, speeds[number])
                .map_err(|error| at_fault(error, number))?;
        }
        let measure = Measure::new(streams, &mut lengths, tolerance)
            .map_err(|misfit| address.of_length(misfit.error))?;
        if let Some(error) = aligned.then(|| measure.raggedness(streams, &lengths)).flatten() {
            return Err(error);
        }
        // An index with one length for all streams cannot have told that some would be cut.
        let may_be_cut = tolerance > 0
            && take.is_none()
            && !corpus.has_declared_lengths()
            && speeds.iter().all(|&own| own == 1.0);
        let planned = corpus.lengths().filter(|_| may_be_cut).map(|all| all.chunk(chunk)[sequence]);
        if let Some(planned) = planned.filter(|&planned| planned != measure.len) {
            let message =
                format!("cut to fit, the sequence has {} samples, but {planned} in the index", measure.len);
            return Err(Error::new(ErrorKind::LengthMismatch, message));
        }

        let mut timing = Self {
            streams,
            crop: pass.crop,
            speeds,
            read_lengths,
            lengths,
            measure,
            firsts: ByStream::new(),
        };
        if pass.crop.is_some() {
            timing.place_crop(address, is_audio);
        }
        Ok(timing)
    }

    /// Draws one start for the streams that keep the example's time, and one for each that has its own.
    fn place_crop(&mut self, address: Address<'_>, is_audio: impl Fn(usize) -> bool) {
        let (streams, crop) = (self.streams, self.crop);
        let cropped =
            || (0..streams.len()).filter(|&own| crop.and_then(|crop| crop.wanted(&streams[own])).is_some());
        let is_audio = |own: usize| is_audio(own) && streams[own].hop(1.0).is_some();
        self.firsts.resize(streams.len(), None);
        // Audio comes first, since only its true length can fall short of the index's.
        for stream in cropped().filter(|&own| is_audio(own)).chain(cropped()) {
            if self.firsts[stream].is_none() {
                self.draw_crop(address, stream, is_audio(stream), 0);
            }
        }
    }

    /// Places the crop of `stream` and of those that keep in step with it. Each `attempt`, from 0, is another draw.
    pub(super) fn draw_crop(&mut self, address: Address<'_>, stream: usize, is_audio: bool, attempt: usize) {
        let start = f64::from(self.draw_start(address, stream, is_audio, attempt).unwrap_or(0));
        together(self.streams, stream)
            .for_each(|(own, step)| self.firsts[own] = Some((start * step).round() as u32));
    }

    /// Where the crop of `stream` starts, on the grid of the coarsest stream that is cropped with it. The draw goes
    /// by the index, and is only pulled back if the audio proves shorter than that says.
    fn draw_start(&self, address: Address<'_>, stream: usize, is_audio: bool, attempt: usize) -> Option<u32> {
        let mut indexed = address.indexed_lengths()?;
        let (own, found) = (&self.streams[stream], self.read_lengths[stream]);
        let last = self.last_start(address, stream, &indexed)?;
        let start = address.random_context().crop_start(own.timeline(), last, attempt);
        if !is_audio || found >= indexed[stream] {
            return Some(start);
        }
        let seconds = own.read.rate()?.seconds(found.into());
        for (number, _) in together(self.streams, stream) {
            let read = &self.streams[number].read;
            if let (Indexed::AsDeclared, Some(rate)) = (read.indexed, read.rate()) {
                indexed[number] = rate.samples(seconds) as u32;
            }
        }
        Some(start.min(self.last_start(address, stream, &indexed)?))
    }

    /// The last place on that grid at which the crop can start, if the deserializers have these lengths.
    fn last_start(&self, address: Address<'_>, stream: usize, read_lengths: &[u32]) -> Option<u32> {
        let (measure, lengths) =
            address.corpus.measure_of(read_lengths.iter().copied(), |own| self.speeds[own])?;
        let last = |(number, step): (usize, f64)| {
            let stream = &self.streams[number];
            // A front end may have more frames than its audio is long, and the crop must lie in the audio.
            let heard =
                stream.hop(self.speeds[number]).map(|hop| (f64::from(read_lengths[number]) / hop).round());
            let len =
                measure.delivered(stream, lengths[number]).min(heard.map_or(u32::MAX, |heard| heard as u32));
            Some((f64::from(len.saturating_sub(self.crop?.wanted(stream)?)) / step + NUDGE) as u32)
        };
        together(self.streams, stream).filter_map(last).min()
    }

    /// The samples of a stream's audio that its steps turn into the crop. `None` if all are needed.
    pub(super) fn to_decode(&self, number: usize) -> Option<Range<u32>> {
        let (stream, speed, len) = (&self.streams[number], self.speeds[number], self.read_lengths[number]);
        let (wanted, hop) = (self.crop?.wanted(stream)?, stream.hop(speed)?);
        let is_enough = |count: u32| match stream.exact_crop {
            Some(ExactCrop { place, shift, .. }) => {
                stream.length_through(0..place, count, speed).is_ok_and(|made| made / shift >= wanted)
            }
            None => stream.length_after_steps(count, speed).is_ok_and(|made| made >= wanted),
        };
        let (mut too_few, mut enough) = (0, len);
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            *(if is_enough(middle) { &mut enough } else { &mut too_few }) = middle;
        }
        // At another speed the start lies between samples, and all the audio must round it to the same instant.
        let hertz = |own: usize| {
            Some(&self.streams[own].read).filter(|read| read.is_waveform())?.rate().map(Rate::hertz)
        };
        let lowest = together(self.streams, number).filter_map(|(other, _)| hertz(other)).reduce(f64::min);
        let unit =
            hertz(number).zip(lowest).filter(|_| speed != 1.0).map_or(1.0, |(own, lowest)| own / lowest);
        let start = f64::from(self.firsts[number]?) * hop;
        let first = (((start / unit + NUDGE).round() * unit).round() as u32).min(len - enough);
        let end = len.min(first.saturating_add(enough.max((f64::from(wanted) * hop).round() as u32)));
        Some(first..end).filter(|range| *range != (0..len))
    }

    /// Cuts or repeats a stream's samples to the crop. With `is_cut`, they already start where the crop does.
    pub(super) fn apply_crop(
        &self,
        crop: Crop,
        number: usize,
        mut samples: Samples,
        is_cut: bool,
    ) -> Result<Samples> {
        let own = samples.len() as u32;
        let len = crop.length(&self.streams[number], own);
        if len > own {
            samples = samples.stretched(1, self.period(number, own))?;
        }
        samples.excerpt(if is_cut { 0 } else { self.first(number, own, len) }, len)
    }

    /// Cuts or repeats the audio that a stream's frames are computed from, just as a stream of that audio is.
    pub(super) fn crop_audio(
        &self,
        number: usize,
        audio: DenseSamples,
        is_cut: bool,
    ) -> Result<DenseSamples> {
        let (stream, own) = (&self.streams[number], audio.len() as u32);
        let Some((crop, ExactCrop { shift, .. })) = self.crop.zip(stream.exact_crop) else {
            return Ok(audio);
        };
        let wanted = crop.wanted(stream).map_or(own, |frames| frames.saturating_mul(shift));
        let cropped = if own >= wanted {
            let first = if is_cut { 0 } else { self.firsts[number].unwrap_or(0).saturating_mul(shift) };
            Samples::from(audio).excerpt(first.min(own - wanted), wanted)?
        } else if crop.repeats() {
            let period = self.period(number, self.uncropped(number)).saturating_mul(shift);
            Samples::from(audio).stretched(1, period.min(own))?.excerpt(0, wanted)?
        } else {
            return Ok(audio);
        };
        let Samples::Dense(cropped) = cropped else { unreachable!("an excerpt keeps its storage") };
        Ok(cropped)
    }

    /// The audio that a stream's frames are computed from, made to come round with them if the crop repeats those.
    pub(super) fn repeated_like_frames(
        &self,
        number: usize,
        audio: DenseSamples,
        rate: Rate,
    ) -> Result<DenseSamples> {
        let (stream, own) = (&self.streams[number], self.uncropped(number));
        let len =
            self.crop.filter(|_| stream.exact_crop.is_none()).map_or(own, |crop| crop.length(stream, own));
        let Some(hertz) = stream.hertz().filter(|_| len > own) else { return Ok(audio) };
        let values_in = |frames: u32| rate.samples(f64::from(frames) / hertz) as usize * audio.dim();
        let mut once = audio.to_vec();
        once.resize(values_in(self.period(number, own)), 0.0);
        DenseSamples::from_f32(Vec::from_iter(once.into_iter().cycle().take(values_in(len))), audio.dim())
    }

    /// The samples that a stream would deliver without the crop.
    pub(super) fn uncropped(&self, number: usize) -> u32 {
        self.measure.delivered(&self.streams[number], self.lengths[number])
    }

    /// Where a crop of `len` samples starts among a stream's `own`.
    fn first(&self, number: usize, own: u32, len: u32) -> u32 {
        self.firsts[number].unwrap_or(0).min(own.saturating_sub(len))
    }

    /// How many of a stream's `own` samples are repeated. All streams must come round after the same time, or they
    /// would drift apart with each repeat.
    fn period(&self, number: usize, own: u32) -> u32 {
        let with = || together(self.streams, number);
        let periods = with().map(|(other, step)| (f64::from(self.uncropped(other)) / step + NUDGE).floor());
        let step = with().find(|&(other, _)| other == number).map_or(1.0, |(_, step)| step);
        let period = (periods.fold(f64::INFINITY, f64::min) * step).round() as u32;
        if period == 0 { own } else { period.min(own) }
    }

    /// The example's speed and crop in seconds. It changes no time if no stream has a rate.
    pub(super) fn time_map(&self) -> TimeMap {
        let Some((clock, hertz)) = example_clock(self.streams) else { return TimeMap::whole(f64::INFINITY) };
        let (stream, own) = (&self.streams[clock], self.uncropped(clock));
        let speed = if stream.changes_speed() { self.speeds[clock] } else { 1.0 };
        let seconds = |samples: u32| f64::from(samples) / hertz;
        let of_samples = |samples| TimeMap::whole(seconds(samples) * speed).at_speed(speed);
        // A front end loses a little at the edges, so the audio itself tells how long the example is.
        let whole = match stream.read.rate().filter(|_| stream.hop(speed).is_some()) {
            Some(rate) => TimeMap::whole(rate.seconds(self.read_lengths[clock].into())).at_speed(speed),
            None => of_samples(own),
        };
        let Some(crop) = self.crop else { return whole };
        match crop.length(stream, own) {
            len if len > own => of_samples(self.period(clock, own)).repeated(seconds(len)),
            len if Some(len) == crop.wanted(stream) => {
                whole.cropped(seconds(self.first(clock, own, len)), seconds(len))
            }
            _ => whole,
        }
    }
}

/// The streams that are cropped together with `stream`, each with its samples for one of the coarsest's.
fn together(streams: &[CorpusStream], stream: usize) -> impl Iterator<Item = (usize, f64)> {
    let is_with = move |&other: &usize| streams[other].timeline() == streams[stream].timeline();
    let paces = (0..streams.len()).filter(is_with).filter_map(|other| Some((other, streams[other].pace?)));
    let coarsest = paces.clone().map(|(_, pace)| pace).fold(f64::INFINITY, f64::min);
    paces.map(move |(other, pace)| (other, pace / coarsest))
}
