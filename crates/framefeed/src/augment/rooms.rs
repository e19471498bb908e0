//! The impulse responses that utterances are reverberated with.

use std::sync::Arc;

use framefeed_audio::Channel;
use framefeed_core::{Error, Result};
use framefeed_dsp::Room;
use framefeed_io::{Cached, MemoryCache};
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
    sounds: Sounds,
    rooms: MemoryCache,
    pub(super) probability: f64,
}

impl Rooms {
    pub(super) fn open(config: &Config, table: &SoundsConfig, rate: u32, cache_mb: u64) -> Result<Self> {
        // The mean of several microphones would be no room's response.
        let sounds = Sounds::open(config, table, rate, Channel::One(0), MAX_SECONDS)?;
        Ok(Self { sounds, rooms: MemoryCache::new(cache_mb), probability: table.probability })
    }

    pub(super) fn draw(&self, random: &mut Random) -> Result<Arc<CachedRoom>> {
        self.sounds.draw(random, |sound, _| self.room(sound))
    }

    fn room(&self, sound: usize) -> Result<Arc<CachedRoom>> {
        self.rooms.get(&sound, || {
            let room = Room::new(&self.sounds.read(sound, 0..self.sounds.len(sound))?);
            room.map(CachedRoom)
                .map_err(|error| self.sounds.named(sound, Error::malformed(error.to_string()).skippable()))
        })
    }
}
