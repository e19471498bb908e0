//! Divides the corpora by the bytes of their files, so that a part can find its own without an index.

use std::collections::HashSet;

use framefeed::{Config, Evaluate, Format, JobPart, Result};
use framefeed_manifest::{Input, Portion, Slice};
use xxhash_rust::xxh3::Xxh3;

/// The inputs of each corpus, which follow each other in one row of bytes.
pub(super) struct Division(Vec<Vec<Input>>);

impl Division {
    /// `None` if what a row becomes depends on rows or files elsewhere.
    pub(super) fn of(config: &Config) -> Result<Option<Self>> {
        let joins_files = config
            .streams
            .values()
            .any(|stream| stream.format != Format::Supplied || stream.other_of.is_some());
        let is_composed =
            config.windows.is_some() || config.concatenate.is_some() || config.overlap.is_some();
        if config.corpora.is_empty() || joins_files || is_composed || config.evaluate != Evaluate::No {
            return Ok(None);
        }
        let mut all = Vec::new();
        for (name, corpus) in &config.corpora {
            let inputs =
                corpus.inputs(config).map_err(|error| error.context(format_args!("corpus `{name}`")))?;
            let names_each_once = |own: &Vec<Input>| {
                !own.is_empty()
                    && HashSet::<_>::from_iter(own.iter().map(|input| &input.path)).len() == own.len()
            };
            let Some(mut inputs) = inputs.filter(names_each_once) else { return Ok(None) };
            // An empty file must be some part's too, which then tells of it.
            inputs.iter_mut().for_each(|input| input.weight = input.weight.clamp(1, 1 << 48));
            all.push(inputs);
        }
        Ok(Some(Self(all)))
    }

    fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.0.iter().flatten()
    }

    /// About how many bytes of audio there are.
    pub(super) fn weight(&self) -> u64 {
        self.inputs().map(|input| input.weight).fold(0, u64::saturating_add)
    }

    /// The most parts that all have something to do.
    pub(super) fn most_parts(&self) -> usize {
        if self.inputs().all(|input| input.is_shard) { self.inputs().count() } else { usize::MAX }
    }

    /// A hash that changes whenever a row may fall to another part.
    pub(super) fn digest(&self) -> String {
        let mut hasher = Xxh3::new();
        for Input { path, weight, is_shard, version } in self.inputs() {
            // A presigned URL has another query in each run.
            let name = framefeed_io::files::remote::without_query(path).file_name().filter(|_| *is_shard);
            hasher.update(format!("{:?}", (name, weight, version)).as_bytes());
        }
        format!("{:016x}", hasher.digest())
    }

    /// What a part has of each corpus. A shard goes to the part that has its middle.
    fn portions(&self, part: JobPart, is_alone: bool) -> Vec<Portion> {
        let (own, mut passed) = (part.of(self.weight()), 0_u64);
        let mut of_corpus = |inputs: &Vec<Input>| {
            let mut portion = Portion { inputs: inputs.len(), first: 0, slices: Vec::new(), is_alone };
            for (place, &Input { ref path, weight, is_shard, .. }) in inputs.iter().enumerate() {
                let [start, end] =
                    [own.start, own.end].map(|border| match border.saturating_sub(passed).min(weight) {
                        within if is_shard => {
                            if within > weight / 2 {
                                weight
                            } else {
                                0
                            }
                        }
                        within => within,
                    });
                if start < end {
                    portion.first = place - portion.slices.len();
                    portion.slices.push(Slice { path: path.clone(), range: start..end, weight });
                }
                passed = passed.saturating_add(weight);
            }
            portion
        };
        self.0.iter().map(&mut of_corpus).collect()
    }

    /// Tells the config's corpora what a part has of them. If that `is_alone`, it loses the corpora that it has nothing of.
    pub(super) fn narrow(&self, config: &mut Config, part: JobPart, is_alone: bool) {
        let mut portions = self.portions(part, is_alone);
        if is_alone && portions.iter().all(|portion| portion.slices.is_empty()) {
            // Even a part without rows must learn the form of the streams.
            let Input { path, weight, .. } = self.0[0][0].clone();
            portions[0].slices.push(Slice { path, range: 0..0, weight });
        }
        config
            .corpora
            .values_mut()
            .zip(portions)
            .for_each(|(corpus, portion)| corpus.portion = Some(portion));
        config.corpora.retain(|_, corpus| {
            !is_alone || corpus.portion.as_ref().is_some_and(|own| !own.slices.is_empty())
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn manifests_are_cut_anywhere_and_shards_nowhere() {
        let input = |name: &str, weight, is_shard| Input { path: name.into(), weight, is_shard, version: 0 };
        let shards = vec![input("a", 10, true), input("b", 30, true), input("c", 1, true)];
        let division = Division(vec![shards, vec![input("m", 49, false)]]);
        let slices = |number| {
            let all = division.portions(JobPart::new(number, 3).unwrap(), true);
            let slices = all.into_iter().flat_map(|own| own.slices);
            Vec::from_iter(slices.map(|own| format!("{}{:?}", own.path.display(), own.range))).join(" ")
        };
        assert_eq!([0, 1, 2].map(slices), ["a0..10 b0..30", "c0..1 m0..19", "m19..49"]);
    }
}
