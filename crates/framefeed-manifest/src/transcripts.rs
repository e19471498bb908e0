//! Finds the field that holds a corpus's transcripts, whatever it is called.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::names_audio;
use framefeed_io::{files, keys};

use crate::Manifest;
use crate::names::{TEXT_NAMES, words};

/// A field with one of these words in its name may be a transcript, as `raw_text` and `normalized.txt` are.
const SIGNS: [&str; 12] = [
    "text",
    "txt",
    "transcript",
    "transcripts",
    "transcription",
    "transcriptions",
    "trans",
    "trn",
    "lab",
    "sentence",
    "sentences",
    "lyrics",
];
/// A name that also has one of these words is that of a fact about the transcript.
const COUNTER_SIGNS: [&str; 8] = ["id", "ids", "lang", "language", "domain", "type", "source", "hash"];
const TRANSCRIPT_FILES: [&str; 6] = ["txt", "lab", "trn", "srt", "vtt", "stm"];

/// Whether a name has a word that is usual for transcripts, and none that speaks against it.
pub fn suggests_transcript(name: &str) -> bool {
    let has = |signs: &[&str]| words(name).iter().any(|word| signs.contains(&&**word));
    has(&SIGNS) && !has(&COUNTER_SIGNS)
}

/// Whether a text reads like something that was said, and not like a name or a path.
pub(crate) fn is_sentence(text: &str) -> bool {
    let is_word =
        |word: &&str| word.chars().any(char::is_alphabetic) && !word.contains(['/', '\\', '_', '{', '[']);
    // Chinese, Japanese and Thai are written without spaces.
    let is_unspaced = |char: &char| matches!(char, '\u{E00}'..='\u{E7F}' | '\u{3040}'..='\u{9FFF}');
    text.split_whitespace().filter(is_word).count() >= 3 || text.chars().filter(is_unspaced).count() >= 5
}

fn names_transcript_file(text: &str) -> bool {
    files::has_extension(text.as_ref(), &TRANSCRIPT_FILES) && !is_sentence(text)
}

impl Manifest {
    /// The field of the transcripts: one with a usual name, or else one whose name or whose values suggest it.
    /// It is an error if the corpus has transcripts in a form that cannot be read.
    pub fn transcript_field(&self) -> Result<Option<String>> {
        let Some(field) = self.field_among(&TEXT_NAMES).or_else(|| self.unusual_transcript_field()) else {
            return self.listings.iter().find_map(|own| own.unread_transcripts()).map_or(Ok(None), Err);
        };
        let texts = self.sample_texts(&field);
        let what = if mostly(&texts, names_transcript_file) {
            "files of transcripts, which are not read: put the texts themselves there"
        } else if mostly(&texts, |text| names_audio(text.as_bytes()) && !is_sentence(text)) {
            "audio files: name the table's columns with `columns`"
        } else {
            return Ok(Some(field));
        };
        Err(Error::new(ErrorKind::WrongKind, format!("the field `{field}` names {what}"))
            .in_file(self.path()))
    }

    /// Whether a field has words in a sample of the utterances, and not just a mark such as the `-` of NeMo's
    /// manifests for diarization.
    pub fn has_words_in(&self, field: &str) -> bool {
        self.sample_texts(field).iter().any(|text| text.chars().any(char::is_alphanumeric))
    }

    /// Whether the name of each audio file of a sample has that of its speaker in it, as VCTK's and MLS's do.
    pub fn names_files_by_speaker(&self) -> bool {
        self.sample().flatten().all(|(record, _)| match (record.key(), record.value("speaker")) {
            (Ok(key), Ok(Some(speaker))) => keys::basename(&key).contains_str(&speaker.bytes),
            _ => false,
        })
    }

    /// The names that were given to the columns of a table without a header, by what those hold.
    pub fn guessed_columns(&self) -> Option<Vec<String>> {
        let first = self.listings[0].guessed_columns();
        first.filter(|first| self.listings.iter().all(|own| own.guessed_columns().as_ref() == Some(first)))
    }

    fn unusual_transcript_field(&self) -> Option<String> {
        let mut fields = self.fields();
        // FunASR's lists call the audio `source` and the transcript `target`.
        let is_target = |field: &str| field == "target" && self.audio_field() == Some("source");
        fields.retain(|field| Some(&**field) != self.audio_field());
        fields.sort_by_key(|field| !field.contains("normalized"));
        let is_named_so = |field: &&String| {
            (suggests_transcript(field) || is_target(field))
                && mostly(&self.sample_texts(field), |text| text.chars().any(char::is_alphabetic))
        };
        let has_sentences = |field: &&String| {
            let mut texts = self.sample_texts(field);
            let (all, is_spoken) = (texts.len(), mostly(&texts, is_sentence));
            texts.sort_unstable();
            texts.dedup();
            is_spoken
                && 2 * texts.len() > all
                && !["label", "speaker", "json"].contains(&&*field.to_lowercase())
        };
        fields.iter().find(is_named_so).or_else(|| fields.iter().find(has_sentences)).cloned()
    }

    /// The values of a field in a sample of the utterances, but for blank ones.
    pub(crate) fn sample_texts(&self, field: &str) -> Vec<String> {
        let texts = self.sample().flatten().filter_map(|(record, _)| {
            let value =
                record.tagged_value(field, &self.options.tags).ok()?.filter(|value| !value.is_blank())?;
            Some(String::from_utf8_lossy(&value.bytes).trim().to_owned())
        });
        texts.collect()
    }
}

fn mostly(texts: &[String], is_so: impl Fn(&str) -> bool) -> bool {
    2 * texts.iter().filter(|text| is_so(text)).count() > texts.len()
}
