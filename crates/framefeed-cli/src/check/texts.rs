//! Which streams are transcripts or speakers, and what is noted of each of their texts.

use std::collections::HashSet;

use framefeed::{Config, Corpus, Samples, StreamInfo};
use framefeed_manifest::{SPEAKER_NAMES, TEXT_NAMES};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The config adds so many tokens before and after each text.
    Transcript {
        prefix: usize,
        suffix: usize,
    },
    Speaker,
}

/// One stream of one sequence.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) chunk: usize,
    pub(super) sequence: usize,
    pub(super) stream: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Texts {
    /// The characters of each transcript, without white space.
    pub(super) characters: Vec<(Place, usize)>,
    /// Each speaker's class, or the bytes of the name.
    pub(super) speakers: HashSet<Vec<u32>>,
}

impl Role {
    /// The role of each stream. Only the first stream of speakers counts.
    pub(super) fn of_streams(config: &Config, corpus: &Corpus) -> Vec<Option<Self>> {
        let mut has_speakers = false;
        let role = |info: &StreamInfo| {
            let stream = config.streams.get(&info.name).filter(|_| info.is_annotation)?;
            let fields = config.corpora.values().map(|corpus| config.field_of(corpus, &info.name));
            let names: Vec<_> = fields.chain([info.name.clone()]).map(|name| name.to_lowercase()).collect();
            let is_among = |usual: &[&str]| names.iter().any(|name| usual.contains(&name.as_str()));
            if is_among(&SPEAKER_NAMES) {
                return (!std::mem::replace(&mut has_speakers, true)).then_some(Self::Speaker);
            }
            let is_transcript = match stream.tokenizer.as_deref() {
                Some("label" | "ids") => false,
                None | Some("none") => is_among(&TEXT_NAMES),
                Some(_) => true,
            };
            is_transcript
                .then_some(Self::Transcript { prefix: stream.prefix.len(), suffix: stream.suffix.len() })
        };
        corpus.stored_streams().map(role).collect()
    }
}

impl Texts {
    pub(super) fn add(&mut self, role: Role, info: &StreamInfo, text: &Samples, place: Place) {
        let (decoded, len) = match (role, text) {
            (_, Samples::Dense(_) | Samples::Sparse(_) | Samples::Spans(_)) => return,
            (Role::Speaker, _) if text.is_empty() => return,
            (Role::Speaker, Samples::Text(name)) => {
                return self.speakers.extend([name.bytes().map(u32::from).collect()]);
            }
            (Role::Speaker, Samples::Classes(class)) => return self.speakers.extend([class.to_vec()]),
            (_, Samples::Text(text)) => (Some(text.to_string()), text.len()),
            (Role::Transcript { prefix, suffix }, Samples::Classes(tokens)) => {
                let (start, tokens) = (tokens.prompt_len() + prefix, tokens.to_vec());
                let own = tokens.get(start..tokens.len().saturating_sub(suffix)).unwrap_or_default();
                (info.decode(own).ok(), own.len())
            }
        };
        let characters = decoded.map_or(0, |text| text.chars().filter(|one| !one.is_whitespace()).count());
        // Unknown tokens decode to nothing, but are no empty transcript.
        self.characters.push((place, if characters == 0 { len } else { characters }));
    }

    pub(super) fn append(&mut self, other: Self) {
        self.characters.extend(other.characters);
        self.speakers.extend(other.speakers);
    }
}
