//! The JSON files that framefeed itself writes.

use framefeed::{Error, State, Statistics, StreamStatistics};
use serde_json::Value;

use super::show::{self, fact, unsupported};
use crate::output::Outcome;

pub(super) fn any(text: &[u8], rows: usize) -> Outcome {
    let json: Value =
        serde_json::from_slice(text).map_err(|error| Error::malformed(format!("expected JSON: {error}")))?;
    match json["format"].as_str() {
        Some("framefeed-state") => state(text, &json),
        Some("framefeed-stats") => statistics(text, &json, rows),
        _ => Err(unsupported("JSON that is neither a saved state nor statistics").into()),
    }
}

fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn state(text: &[u8], json: &Value) -> Outcome {
    fact("format", "framefeed state")?;
    fact("version", &json["version"])?;
    let state = State::from_json(text)?;
    fact("sweep", state.position().sweep())?;
    fact("sample", state.position().sample())?;
    fact("batch size", state.position().batch_size())?;
    ["corpus", "options"].into_iter().try_for_each(|table| {
        show::rows(table, members(&json[table]).map(|(name, value)| format!("{name} = {value}")))
    })
}

fn statistics(text: &[u8], json: &Value, rows: usize) -> Outcome {
    fact("format", "framefeed statistics")?;
    fact("version", &json["version"])?;
    let (statistics, mut first) = (Statistics::from_json(text)?, Vec::new());
    for (name, _) in members(&json["streams"]) {
        let shown = show::plain(name.as_bytes());
        let (storage, samples, arrays) = match statistics.stream(name)? {
            StreamStatistics::Dense { samples, mean, variance } => {
                ("dense", samples, vec![("mean", mean), ("variance", variance)])
            }
            StreamStatistics::Sparse { samples, priors, .. } => ("sparse", samples, vec![("priors", priors)]),
            _ => continue,
        };
        fact("stream", format_args!("{shown}: {storage}, dim {}, {samples} samples", arrays[0].1.len()))?;
        first.extend(arrays.into_iter().map(|(array, values)| {
            format!("{shown} {array}: {}", show::row(values.iter().map(|&value| show::number(value as f32))))
        }));
    }
    show::rows("first values", first.into_iter().take(rows))
}
