//! What people call their columns, folders and splits.

use crate::TimeUnit;

/// The usual names of a transcript, the likeliest first.
pub const TEXT_NAMES: [&str; 13] = [
    "text",
    "sentence",
    "transcription",
    "transcript",
    "normalized_text",
    "txt",
    "wrd",
    "words",
    "tgt_text",
    "raw_transcription",
    "caption",
    "phn",
    "ltr",
];
/// The usual names of a speaker.
pub const SPEAKER_NAMES: [&str; 6] = ["speaker", "speaker_id", "spk_id", "spk", "client_id", "speaker_name"];
/// The usual names of a language.
pub const LANGUAGE_NAMES: [&str; 3] = ["language", "lang", "locale"];

/// The usual names of a class besides `label`. Those that mostly hold numbers come first.
pub(crate) const OTHER_LABEL_NAMES: [&str; 10] = [
    "target",
    "classid",
    "class_id",
    "class",
    "category",
    "scene_label",
    "emotion",
    "genre",
    "intent",
    "keyword",
];

/// The usual names of a field that gives the sample rate of its file.
pub const RATE_NAMES: [&str; 4] = ["sample_rate", "sampling_rate", "samplerate", "sr"];

/// The usual names of a column that is itself a list of samples.
pub const WAVEFORM_NAMES: [&str; 7] =
    ["audio", "array", "audio_array", "waveform", "wav", "speech", "samples"];

/// The fields of a supervision, each with the names that it may have in a manifest.
pub(crate) const SUPERVISION_FIELDS: [(&str, &[&str]); 3] =
    [("text", &TEXT_NAMES), ("speaker", &SPEAKER_NAMES), ("language", &LANGUAGE_NAMES)];

pub(crate) const AUDIO_NAMES: [&str; 12] = [
    "audio",
    "file_name",
    "path",
    "wav",
    "audio_filepath",
    "audio_path",
    "audio_file",
    "wav_filename",
    "wav_path",
    "filename",
    "filepath",
    "file",
];
pub(crate) const ID_NAMES: [&str; 6] = ["id", "utt_id", "utterance_id", "utt", "segment_id", "uid"];

/// The names of times, less their units.
pub(crate) const START_NAMES: [&str; 10] = [
    "start",
    "begin",
    "onset",
    "offset",
    "from",
    "segmentstart",
    "segmentbegin",
    "segstart",
    "utterancestart",
    "uttstart",
];
pub(crate) const END_NAMES: [&str; 8] =
    ["end", "stop", "offset", "to", "segmentend", "segend", "utteranceend", "uttend"];
pub(crate) const DURATION_NAMES: [&str; 4] = ["duration", "dur", "num", "length"];

/// The spellings of each split, its usual name first.
const SPLITS: [&[&str]; 8] = [
    &["train", "training", "trn"],
    &["dev", "devel", "development"],
    &["valid", "val", "validation"],
    &["test", "testing", "tst"],
    &["eval", "evaluation"],
    &["holdout", "heldout"],
    &["trainval"],
    &["devtest"],
];

/// The splits that a name speaks of. `train-clean-100`, `TRAIN`, `trainA` and `trainset_28spk` all give `train`.
pub(crate) fn splits_in(name: &str) -> Vec<&'static str> {
    let split = |word: &String| {
        let word = word.trim_matches(|char: char| char.is_ascii_digit());
        let word = ["set", "data"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        let lettered =
            word.strip_suffix(['a', 'b', 'c']).filter(|rest| ["train", "dev", "test", "eval"].contains(rest));
        let word = lettered.filter(|_| name.contains(['A', 'B', 'C'])).unwrap_or(word);
        SPLITS.iter().find(|spellings| spellings.contains(&word)).map(|spellings| spellings[0])
    };
    words(name).iter().filter_map(split).collect()
}

/// The words of a name, in lower case.
pub(crate) fn words(name: &str) -> Vec<String> {
    name.split(|char: char| !char.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// A time's name less its unit, and that unit. `Start Time (s)`, `start_ms` and `startTime` are all `start`.
pub(crate) fn split_unit(name: &str) -> (String, Option<TimeUnit>) {
    let mut words = words(name);
    let unit = match words.last().map(String::as_str) {
        Some("ms" | "msec" | "millis" | "milliseconds") => Some(TimeUnit::Ms),
        Some("sample" | "samples") => Some(TimeUnit::Samples),
        Some("s" | "sec" | "secs" | "second" | "seconds") => Some(TimeUnit::Seconds),
        _ => None,
    };
    words.truncate(words.len() - usize::from(unit.is_some()));
    (words.concat().trim_end_matches("time").into(), unit)
}

/// Whether two names differ only in case, or in what stands between their words.
pub(crate) fn same_name(one: &str, other: &str) -> bool {
    let folded = |byte: u8| if matches!(byte, b' ' | b'-') { b'_' } else { byte.to_ascii_lowercase() };
    (one.len() == other.len() && one.bytes().map(folded).eq(other.bytes().map(folded)))
        || (!one.is_ascii() && !other.is_ascii() && one.to_lowercase() == other.to_lowercase())
}

pub(crate) fn is_label(name: &str) -> bool {
    OTHER_LABEL_NAMES.iter().chain(&["label", "labels"]).any(|usual| same_name(usual, name))
}

/// Whether a folder is called as those are that only hold a corpus's audio, such as `wav48`.
pub(crate) fn is_for_audio(folder: &str) -> bool {
    const SIGNS: [&str; 8] = ["wav", "wavs", "audio", "audios", "clips", "flac", "mp3", "opus"];
    let is_sign = |word: &str| {
        SIGNS.iter().any(|sign| {
            word.strip_prefix(sign).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()))
        })
    };
    words(folder).iter().any(|word| is_sign(word))
}

/// Whether a folder is called as those are that hold a corpus's tables, apart from its audio.
pub fn is_for_tables(folder: &std::path::Path) -> bool {
    const SIGNS: [&str; 11] = [
        "meta",
        "metadata",
        "filelists",
        "lists",
        "manifest",
        "manifests",
        "labels",
        "annotations",
        "csv",
        "tsv",
        "truth",
    ];
    words(&folder.file_name().unwrap_or_default().to_string_lossy())
        .last()
        .is_some_and(|word| SIGNS.contains(&&**word))
}

pub(crate) fn is_usual(name: &str) -> bool {
    let lists: [&[&str]; 5] = [&TEXT_NAMES, &SPEAKER_NAMES, &AUDIO_NAMES, &ID_NAMES, &["label"]];
    let is_time = ["start", "end", "stop", "duration"].contains(&&*split_unit(name).0);
    is_time || lists.into_iter().flatten().any(|usual| same_name(usual, name))
}

/// Whether a field of this name is text even if it holds only digits, as a speaker's id may.
pub(crate) fn is_for_text(name: &str) -> bool {
    const OTHERS: [&str; 10] =
        ["id", "ids", "key", "name", "label", "labels", "class", "word", "tokens", "chapter"];
    let words: Vec<_> = name.split(|char: char| !char.is_alphanumeric()).collect();
    let is_count = ["n", "num", "number"].iter().any(|count| same_name(count, words[0]));
    let mut all = TEXT_NAMES.iter().chain(&SPEAKER_NAMES).chain(&LANGUAGE_NAMES).chain(&OTHERS);
    !is_count && all.any(|usual| same_name(usual, words[words.len() - 1]))
}

/// Whether a field of this name tells who speaks.
pub(crate) fn is_speaker(name: &str) -> bool {
    let joined = words(name).concat();
    let stem = joined.trim_start_matches("utt2").trim_end_matches("id");
    ["speaker", "speakers", "spk", "spkr", "talker", "client"].contains(&stem)
}
