//! Finds the file of a trained tokenizer: at its path, in a model's folder, or on the Hugging Face Hub.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_io::Io;
use framefeed_io::files::{has_extension, remote};

const FILE_OF_MODEL: &str = "tokenizer.json";
const KINDS: &str = "expected a SentencePiece model, a tokenizer.json, a model on the Hub such as \
                     \"openai/whisper-tiny\", \"bytes\", \"chars\", \"words\", \"label\" or \"ids\"";

/// The file that a config's `tokenizer` names. What lies below `base` goes before a model of the same name.
pub(super) fn locate(io: &Io, base: &Path, named: &Path) -> Result<PathBuf> {
    let path = base.join(named);
    let missing = || Error::config("there is no such tokenizer").in_file(&path);
    if let Some(url) = remote::url(named).filter(|url| url.starts_with("hf://")) {
        let is_model = is_name_of_model(url.trim_start_matches("hf://").trim_start_matches("models/"));
        return from_hub(io, &if is_model { format!("{url}/{FILE_OF_MODEL}") } else { url });
    }
    if path.is_dir() {
        let file = Some(path.join(FILE_OF_MODEL)).filter(|file| file.exists());
        return file.ok_or_else(|| missing().note(format_args!("the folder has no {FILE_OF_MODEL}")));
    }
    if path.exists() || io.is_file(&path) {
        return Ok(path);
    }
    let is_file = has_extension(named, &["json", "model", "spm", "txt", "vocab", "gz"]);
    match named.to_str().filter(|name| !is_file && is_name_of_model(name)) {
        // A mistyped name in a folder that exists is not sent to any server.
        Some(name) if path.parent().is_some_and(Path::is_dir) => {
            Err(missing().note(format_args!("for a model on the Hub, write \"hf://{name}\"")))
        }
        Some(name) => from_hub(io, &format!("hf://models/{name}/{FILE_OF_MODEL}")).map_err(|error| {
            error.context(format_args!(
                "there is no such tokenizer as the file {}, and as a model",
                path.display()
            ))
        }),
        None => Err(missing().note(KINDS)),
    }
}

/// Whether it is `OWNER/NAME`, with or without `@REVISION`.
fn is_name_of_model(text: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|char: char| char.is_ascii_alphanumeric() || char == '_')
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let (name, revision) = text.split_once('@').unwrap_or((text, "main"));
    is_word(revision) && name.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name))
}

fn from_hub(io: &Io, url: &str) -> Result<PathBuf> {
    let missing = || {
        Error::config("the Hub has no such file")
            .note("a SentencePiece model there is named as \"hf://OWNER/NAME/tokenizer.model\"")
    };
    io.local_copy(url).and_then(|copy| copy.ok_or_else(missing)).map_err(|error| error.in_file(url))
}
