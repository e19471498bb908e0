//! What Lhotse does to a recording or a mixture when it loads it.

use framefeed_core::{Error, Result, limits, quoted};
use framefeed_corpus::{Clip, RandomRoom};
use serde::Deserialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::json::Text;

const ROOM: &str = "ReverbWithImpulseResponse";
/// What `early_only` keeps of an impulse response.
const EARLY_SECONDS: f64 = 0.05;
/// Each room and each tempo wraps the clip before it, and reading goes down through them all.
const MAX_WRAPPINGS: u64 = 4;

/// Gives the clip of a listed impulse response: these channels, for at most so many seconds.
pub(super) type ResponseClip<'a> = &'a dyn Fn(&Value, &[u64], f64) -> Result<Clip>;

#[derive(Deserialize)]
pub(super) struct LhotseTransform<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    #[serde(default)]
    kwargs: Value,
}

/// The rate of a recording's files, if it has `rate` after its transforms.
pub(super) fn rate_before(transforms: &[LhotseTransform<'_>], rate: Option<f64>) -> Option<u32> {
    let first_change = transforms.iter().find(|own| own.name.0 == "Resample");
    let rate = first_change.map_or(rate, |own| own.kwargs["source_sampling_rate"].as_f64());
    rate.map(|rate| rate as u32).filter(|&rate| rate > 0)
}

/// `id` seeds a simulated room that has no seeds of its own.
pub(super) fn apply_all(
    clip: Clip,
    transforms: &[LhotseTransform<'_>],
    id: &str,
    response: ResponseClip<'_>,
) -> Result<Clip> {
    let wrappings = transforms.iter().filter(|own| own.is_room() || own.name.0 == "Tempo").count();
    limits::check("the number of rooms and changes of tempo", wrappings as u64, MAX_WRAPPINGS)?;
    transforms.iter().try_fold(clip, |clip, transform| transform.apply(clip, id, response))
}

impl LhotseTransform<'_> {
    pub(super) fn is_room(&self) -> bool {
        self.name.0 == ROOM
    }

    /// Whether it makes several channels of one.
    pub(super) fn spreads(&self) -> bool {
        self.is_room() && self.kwargs["rir_channels"].as_array().is_some_and(|ids| ids.len() > 1)
    }

    fn lacks(&self, key: &str) -> Error {
        Error::malformed(format!("the transform {} has no `{key}`", quoted(self.name.0.as_bytes())))
    }

    fn apply(&self, mut clip: Clip, id: &str, response: ResponseClip<'_>) -> Result<Clip> {
        let argument = |key: &str| self.kwargs[key].as_f64().ok_or_else(|| self.lacks(key));
        let mut rate = clip.rate;
        match &*self.name.0 {
            "Speed" => clip.change_speed(argument("factor")?)?,
            "Resample" => clip.change_rate(*rate.insert(argument("target_sampling_rate")? as u32))?,
            "Volume" => clip.change_volume(argument("factor")?)?,
            "Tempo" => clip = clip.at_tempo(argument("factor")?)?,
            ROOM => {
                let keeps_power = self.kwargs["normalize_output"].as_bool().unwrap_or(true);
                clip = clip.reverberated(self.response(id, response)?, keeps_power);
            }
            other => {
                let message = format!("the transform {} is not supported", quoted(other.as_bytes()));
                return Err(Error::config(message)
                    .note(format_args!("only Speed, Tempo, Resample, Volume and {ROOM} are"))
                    .note("Lhotse's `save_audios` applies any transform once"));
            }
        }
        Ok(Clip { rate, ..clip })
    }

    fn response(&self, id: &str, clip_of: ResponseClip<'_>) -> Result<Clip> {
        let Self { kwargs, .. } = self;
        match (&kwargs["rir"], &kwargs["rir_generator"]) {
            (Value::Null, Value::Null) => Err(self.lacks("rir")),
            (Value::Null, generator) => Ok(Clip::simulated_response(random_room(generator, id))),
            (listed, _) => {
                let channels = Option::<Vec<u64>>::deserialize(&kwargs["rir_channels"]);
                let channels =
                    channels.map_err(|_| Error::malformed("`rir_channels` is no list of channels"))?;
                let most_seconds = if kwargs["early_only"] == true { EARLY_SECONDS } else { f64::INFINITY };
                clip_of(listed, channels.as_deref().unwrap_or(&[0]), most_seconds)
            }
        }
    }
}

/// The room of a `FastRandomRIRGenerator`, with Lhotse's defaults.
fn random_room(generator: &Value, id: &str) -> RandomRoom {
    let number = |key: &str, default| generator[key].as_f64().unwrap_or(default);
    let seed = |key: &str| generator[key].as_u64().unwrap_or_else(|| xxh3_64([key, id].concat().as_bytes()));
    RandomRoom {
        rate: number("sr", 16_000.0) as u32,
        max_decay_seconds: number("max_T60", 0.8),
        earliest_weight: number("alpha", 0.25),
        scatter: [number("a", -2.0), number("b", 2.0)],
        scatter_growth: number("tau", 0.2),
        room_seed: seed("room_seed"),
        source_seed: seed("source_seed"),
    }
}
