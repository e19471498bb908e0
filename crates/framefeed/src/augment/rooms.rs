//! The impulse responses that utterances are reverberated with.

use std::sync::Arc;

use framefeed_audio::Channel;
use framefeed_core::{Error, Result};
use framefeed_dsp::Room;
use framefeed_io::{Cached, Hints};
use framefeed_randomizer::Random;

use super::sounds::Sounds;
use crate::{Config, SoundsConfig};

/// The work grows with a response's length. A longer file is a noise or speech that lies among the responses.
const MAX_SECONDS: f64 = 30.0;

pub(super) struct CachedRoom(pub(super) Room);

impl Cached for CachedRoom {
    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

pub(super) struct Rooms {
    sounds: Arc<Sounds>,
    pub(super) probability: f64,
}

impl Rooms {
    pub(super) fn open(config: &Config, table: &SoundsConfig, rate: u32, cache_mb: u64) -> Result<Self> {
        // The mean of several microphones would be no room's response.
        let sounds = Sounds::open(config, table, rate, Channel::One(0), MAX_SECONDS, cache_mb)?.into();
        Ok(Self { sounds, probability: table.probability })
    }

    pub(super) fn draw(&self, random: &mut Random) -> Result<Arc<CachedRoom>> {
        self.sounds.draw(random, |sound, _| room(&self.sounds, sound))
    }

    /// Asks for the response that [`draw`](Self::draw) will try first.
    pub(super) fn read_ahead(&self, random: &mut Random, hints: &mut Hints) {
        let sound = self.sounds.pick(random);
        self.sounds.read_ahead(&sound, self.sounds.len(sound), hints, move |sounds| room(sounds, sound));
    }
}

fn room(sounds: &Sounds, sound: usize) -> Result<Arc<CachedRoom>> {
    sounds.cache.get(&sound, || {
        let room = Room::new(&sounds.read(sound, 0..sounds.len(sound))?);
        room.map(CachedRoom)
            .map_err(|error| sounds.named(sound, Error::malformed(error.to_string()).skippable()))
    })
}
