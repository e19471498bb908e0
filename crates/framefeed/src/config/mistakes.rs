//! Explains a config that does not fit, in the words of the config and not of Rust.

use framefeed_core::Error;

/// Keys that other loaders have, or that belong in another table, and what to write instead.
const MEANT: [(&[&str], &str); 7] = [
    (&["batch_size"], "`batch.max_sequences` counts utterances, and `batch.seconds` speech"),
    (&["max_duration", "batch_duration"], "that is `batch.seconds`"),
    (
        &["validation", "valid", "dev", "test"],
        "`evaluate` names a corpus to read in place of the config's own",
    ),
    (&["num_workers"], "that is `prefetch.threads`"),
    (&["shuffle"], "that is `order.shuffle`"),
    (&["seed"], "that is `order.seed`"),
    (&["rate", "sampling_rate"], "a stream is resampled with `audio = { rate = 16000 }`"),
];

pub(super) fn explain(error: &serde_path_to_error::Error<toml::de::Error>) -> Error {
    let message = error.inner().message().trim_end().replace("field `", "key `");
    let message = match message.rsplit_once(", expected struct ") {
        Some((found, _)) => format!("{found}, expected a table of keys"),
        None => message,
    };
    let explained = Error::config(format!("`{}`: {message}", error.path()));
    let unknown = message.strip_prefix("unknown key `").and_then(|rest| rest.split('`').next());
    match MEANT.iter().find(|(keys, _)| unknown.is_some_and(|key| keys.contains(&key))) {
        Some((_, meant)) => explained.note(meant),
        None => explained,
    }
}

#[cfg(test)]
mod tests {
    use crate::Config;

    #[test]
    fn the_habits_of_other_loaders_are_told_their_key() {
        for (text, ending) in [
            ("batch.batch_size = 32", "and `batch.seconds` speech)"),
            ("shuffle = false", "(that is `order.shuffle`)"),
            ("streams.x.rate = 8000", "`audio = { rate = 16000 }`)"),
            ("batch = 32", "`batch`: invalid type: integer `32`, expected a table of keys"),
        ] {
            let message = Config::parse(text, "", &[""; 0]).unwrap_err().to_string();
            assert!(message.ends_with(ending), "{message}");
        }
    }
}
