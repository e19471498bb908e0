//! The impulse responses that utterances are reverberated with.

use std::sync::Arc;

use framefeed_audio::Channel;
use framefeed_core::{Error, Result};
use framefeed_dsp::{Room, amplify, extremes};
use framefeed_io::{Cached, Hints, MemoryCache};
use framefeed_randomizer::Random;

use super::sounds::Sounds;
use crate::{AugmentConfig, Config};

/// The work grows with a response's length. A longer file is a noise or speech that lies among the responses.
const MAX_SECONDS: f64 = 30.0;

pub(super) struct CachedRoom(pub(super) Room);

impl Cached for CachedRoom {
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

/// How a response is made into a room.
#[derive(Clone, Copy)]
struct Hearing {
    /// The samples that are kept after the direct sound, if not all.
    early: Option<usize>,
    /// Lhotse takes the highest sample for the direct sound. In a response of the opposite polarity that is an echo,
    /// which would put the audio out of step with a clean target. So beside one, such a response is turned over.
    has_target: bool,
}

pub(super) struct Rooms {
    sounds: Arc<Sounds>,
    hearing: Hearing,
    /// The stream that draws the room.
    pub(super) drawn_by: String,
    pub(super) probability: f64,
}

impl Rooms {
    /// The rooms that the table `own` of the stream `name` asks for, if any.
    pub(super) fn open(
        config: &Config,
        name: &str,
        own: &AugmentConfig,
        rate: u32,
        cache_mb: u64,
    ) -> Result<Option<Self>> {
        let (drawn_by, table) = match (&own.early_reverb, &own.reverb) {
            (Some(early), _) => (early.of.as_str(), config.rooms_of(&early.of, name)?),
            (None, Some(table)) => (name, table),
            (None, None) => return Ok(None),
        };
        let cache = (MemoryCache::new(cache_mb).into(), 0);
        // The mean of several microphones would be no room's response.
        let sounds = Sounds::open(config, table, rate, Channel::One(0), MAX_SECONDS, cache);
        let sounds = sounds.map_err(|error| error.context("augment.reverb"))?.into();
        let early = own.early_reverb.as_ref().map(|early| (early.seconds * f64::from(rate)).round() as usize);
        let hearing = Hearing { early, has_target: config.clean_twin_of(drawn_by).is_some() };
        Ok(Some(Self { sounds, hearing, drawn_by: drawn_by.into(), probability: table.probability }))
    }

    pub(super) fn draw(&self, random: &mut Random) -> Result<Arc<CachedRoom>> {
        self.sounds.draw(random, |sound, _| room(&self.sounds, sound, self.hearing))
    }

    pub(super) fn describe(&self, random: &mut Random) -> String {
        format!("{}room {}", self.hearing.early.map_or("", |_| "early "), self.sounds.describe(random))
    }

    /// Asks for the response that [`draw`](Self::draw) will try first.
    pub(super) fn read_ahead(&self, random: &mut Random, hints: &mut Hints) {
        let (sound, hearing) = (self.sounds.pick(random), self.hearing);
        self.sounds
            .read_ahead(&sound, self.sounds.len(sound), hints, move |sounds| room(sounds, sound, hearing));
    }
}

fn room(sounds: &Sounds, sound: usize, hearing: Hearing) -> Result<Arc<CachedRoom>> {
    sounds.cached(&sound, || {
        let mut response = sounds.decode(sound, &sounds.open_sound(sound)?, 0..sounds.len(sound))?;
        let [lowest, highest] = extremes(&response);
        if hearing.has_target && -lowest > highest {
            amplify(&mut response, -1.0);
        }
        let room = hearing.early.map_or_else(|| Room::new(&response), |early| Room::early(&response, early));
        room.map(CachedRoom)
            .map_err(|error| sounds.named(sound, Error::malformed(error.to_string()).skippable()))
    })
}
