//! A clip as it sounds in a room, by Lhotse's rules. Any stretch of it equals that stretch of the whole.

use std::ops::Range;
use std::sync::OnceLock;

use framefeed_core::{Error, ErrorKind, Result, limits};
use framefeed_dsp::{RandomRoom, Room};

use super::header::AudioShape;
use super::meter::Meter;
use super::open_clip::{
    Access, MadeAudio, OpenClip, channel_of, in_file_of, read_within, set_channel, within,
};

/// Lhotse takes the samples of a response for integers of 16 bits.
const RESPONSE_SCALE: f64 = 1.0 / 32_768.0;
/// The values in all the channels of a response: over four minutes at 16 kHz.
const MAX_RESPONSE: u64 = 1 << 22;

pub(super) struct Reverberation {
    dry: OpenClip,
    response: OpenClip,
    keeps_power: bool,
    shape: AudioShape,
    /// The range of both is the samples that the room hears.
    dry_meter: Meter,
    wet_meter: Meter,
    /// One for each channel of the response.
    rooms: OnceLock<Vec<Room>>,
}

impl Reverberation {
    /// Both clips must have one rate.
    pub(super) fn new(dry: OpenClip, response: OpenClip, keeps_power: bool) -> Result<Self> {
        let (shape, own) = (dry.shape(), response.shape());
        let check = || {
            if shape.channels > 1 && ![1, shape.channels].contains(&own.channels) {
                let message = format!(
                    "the impulse response has {} channels, expected 1 or the audio's {}",
                    own.channels, shape.channels
                );
                return Err(Error::new(ErrorKind::Dimension, message));
            }
            limits::check(
                "the length of the impulse response",
                own.len.saturating_mul(own.channels as u64),
                MAX_RESPONSE,
            )
        };
        check().map_err(|error| in_file_of(&response.clip, error))?;
        let channels = shape.channels.max(own.channels);
        let [dry_meter, wet_meter] = [shape.channels, channels].map(|own| Meter::new(0..shape.len, own));
        let shape = AudioShape { channels, ..shape };
        Ok(Self { dry, response, keeps_power, shape, dry_meter, wet_meter, rooms: OnceLock::new() })
    }

    fn rooms(&self, access: &Access) -> Result<&[Room]> {
        if let Some(rooms) = self.rooms.get() {
            return Ok(rooms);
        }
        let AudioShape { channels, len, .. } = self.response.shape();
        let samples = self.response.read(access, 0..len, None)?;
        let rooms = (0..channels).map(|channel| Room::new(&channel_of(&samples, channels, channel)));
        let rooms = rooms.collect::<Result<_, _>>();
        let rooms =
            rooms.map_err(|error| in_file_of(&self.response.clip, Error::malformed(error.to_string())))?;
        Ok(self.rooms.get_or_init(|| rooms))
    }

    /// The dry samples that some wet ones depend on.
    fn input_for(&self, wanted: &Range<u64>) -> Range<u64> {
        let reach = self.response.len();
        within(&(wanted.start.saturating_sub(reach)..wanted.end + reach), &self.dry_meter.range)
    }

    /// Some samples in the room, before their gain.
    fn convolved(&self, access: &Access, wanted: Range<u64>, track: Option<usize>) -> Result<Vec<f32>> {
        let (rooms, input) = (self.rooms(access)?, self.input_for(&wanted));
        let read = |range| self.dry.read(access, range, track);
        let dry = if track.is_some() {
            read(input.clone())?.into()
        } else {
            self.dry_meter.samples(input.clone(), read)?
        };
        let (channels, dry_channels) = (self.shape.channels, self.dry.shape().channels);
        let mut wet = vec![0.0; (wanted.end - wanted.start) as usize * channels];
        for channel in 0..channels {
            let own = rooms[channel % rooms.len()].convolve(&channel_of(
                &dry,
                dry_channels,
                channel % dry_channels,
            ));
            set_channel(&mut wet, channels, channel, &own[(wanted.start - input.start) as usize..]);
        }
        Ok(wet)
    }

    /// One for each channel.
    fn gains(&self, access: &Access, wanted: &Range<u64>) -> Result<Vec<f32>> {
        let (rooms, channels) = (self.rooms(access)?, 0..self.shape.channels);
        if !self.keeps_power {
            return Ok(channels
                .map(|own| (rooms[own % rooms.len()].level() * RESPONSE_SCALE) as f32)
                .collect());
        }
        let read = |range| self.dry.read(access, range, None);
        let dry = self.dry_meter.powers(access, ("power", &self.dry), wanted, read)?;
        let (what, read) =
            (format!("power in {:?}", self.response.clip), |range| self.convolved(access, range, None));
        let wet = self.wet_meter.powers(access, (&what, &self.dry), wanted, read)?;
        let gains = channels.map(|own| (dry[own % dry.len()] / wet[own]).sqrt() as f32);
        Ok(gains.map(|gain| if gain.is_finite() { gain } else { 1.0 }).collect())
    }
}

impl MadeAudio for Reverberation {
    fn shape(&self) -> AudioShape {
        self.shape
    }

    fn confine(&mut self, samples: Range<u64>) {
        self.dry.confine(samples.clone());
        (self.dry_meter.range, self.wet_meter.range) = (samples.clone(), samples);
    }

    fn fetch(&self, access: &Access, wanted: Range<u64>) -> Result<()> {
        self.response.fetch(access, 0..self.response.len())?;
        let is_read_whole = self.keeps_power && self.dry_meter.holds_for(&wanted);
        self.dry
            .fetch(access, if is_read_whole { self.dry_meter.range.clone() } else { self.input_for(&wanted) })
    }

    fn read(&self, access: &Access, wanted: Range<u64>, track: Option<usize>) -> Result<Vec<f32>> {
        read_within(wanted, &self.wet_meter.range, self.shape.channels, |heard| {
            let (gains, read) = (self.gains(access, &heard)?, |range| self.convolved(access, range, track));
            let mut wet =
                if track.is_some() { read(heard)? } else { self.wet_meter.samples(heard, read)?.into() };
            wet.iter_mut().zip(gains.iter().cycle()).for_each(|(sample, gain)| *sample *= gain);
            Ok(wet)
        })
    }
}

/// An impulse response that is simulated when it is read.
pub(super) struct SimulatedResponse(RandomRoom, AudioShape);

fn out_of_range(error: framefeed_dsp::Error) -> Error {
    Error::new(ErrorKind::Range, error.to_string())
}

impl SimulatedResponse {
    pub(super) fn new(room: RandomRoom) -> Result<Self> {
        let len = room.response_len().map_err(out_of_range)? as u64;
        Ok(Self(room, AudioShape { rate: room.rate, channels: 1, len }))
    }
}

impl MadeAudio for SimulatedResponse {
    fn shape(&self) -> AudioShape {
        self.1
    }

    fn read(&self, _: &Access, wanted: Range<u64>, _: Option<usize>) -> Result<Vec<f32>> {
        Ok(self.0.response().map_err(out_of_range)?[wanted.start as usize..wanted.end as usize].into())
    }
}
