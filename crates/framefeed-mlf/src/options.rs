use derive_setters::Setters;
use framefeed_core::{Error, Rate, Result};
use framefeed_io::files::InputFiles;

use crate::classify::Rules;
use crate::{States, TimeUnit};

/// Which labels an [`MlfDeserializer`](crate::MlfDeserializer) reads, and how they become class ids.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct MlfOptions {
    /// MLFs, single label files, folders of `.lab` and `.rec` files, or globs. `root` and `replace_prefix` apply to the
    /// folders of redirections.
    pub files: InputFiles,
    /// The state list. Without one, each line must be `start end name id`.
    #[setters(into)]
    pub states: Option<States>,
    /// The number of classes. Default: the length of the state list, or the largest id plus one.
    pub dim: Option<usize>,
    /// Whether the one-hot value of each segment's first frame is 2 in place of 1.
    pub phone_boundaries: bool,
    /// The label for frames that no segment covers; without a state list, a class id.
    #[setters(into)]
    pub fill: Option<String>,
    /// The time from one frame to the next, in units of 100 ns. Default: 100,000.
    pub frame_period: u32,
    /// The frames in a second, in place of `frame_period`, which not every rate has.
    pub frame_rate: Option<Rate>,
    /// What the times count.
    pub time_unit: TimeUnit,
    /// The samples in a second, for [`TimeUnit::Samples`].
    pub sample_rate: Option<u32>,
    /// Whether each label is one sample, whatever its times, as for CTC training.
    pub ignore_times: bool,
    /// Whether class 0 is left free for CTC's blank, so that every other id is one higher.
    pub reserve_blank: bool,
}

impl MlfOptions {
    /// Reads `files`, with every other option at its default.
    pub fn new(files: InputFiles) -> Self {
        Self {
            files,
            states: None,
            dim: None,
            phone_boundaries: false,
            fill: None,
            frame_period: 100_000,
            frame_rate: None,
            time_unit: TimeUnit::Auto,
            sample_rate: None,
            ignore_times: false,
            reserve_blank: false,
        }
    }

    pub(crate) fn rate(&self) -> Result<Rate> {
        let rate = self.frame_rate.or_else(|| Rate::from_period(self.frame_period));
        rate.ok_or_else(|| Error::config("frame_period must be at least 1"))
    }

    pub(crate) fn rules(&self) -> Result<Rules> {
        let sample_rate = match (self.time_unit, self.sample_rate) {
            (TimeUnit::Samples, Some(rate @ 1..)) => rate,
            (TimeUnit::Samples, _) => {
                return Err(Error::config("time_unit = \"samples\" needs a sample_rate of at least 1"));
            }
            (_, Some(_)) => return Err(Error::config("sample_rate needs time_unit = \"samples\"")),
            (_, None) => 0,
        };
        let period = self.rate()?.period();
        let states =
            self.states.as_ref().map(|states| states.open(&self.files.io, &self.files.base)).transpose()?;
        let first_class = u32::from(self.reserve_blank);
        let fill = self.fill.as_deref().map(|name| {
            let refusal = |expected: &str| Error::config(format!("fill = {name:?} is not {expected}"));
            let class = match &states {
                Some(list) => list
                    .class(name.as_bytes())
                    .ok_or_else(|| list.explain(refusal(&format!("in {}", list.title()))))?,
                None => {
                    name.parse().map_err(|_| refusal("a class id, which it must be without a state list"))?
                }
            };
            Ok::<_, Error>(class.saturating_add(first_class))
        });
        Ok(Rules {
            fill: fill.transpose()?,
            states,
            first_class,
            period,
            unit: self.time_unit,
            sample_rate,
            ignore_times: self.ignore_times,
        })
    }
}
