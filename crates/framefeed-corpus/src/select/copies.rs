//! The names that toolkits give to copies of an utterance or a speaker.

use std::borrow::Cow;

use framefeed_core::bstr::ByteSlice;

/// What stands before a factor. Kaldi and ESPnet write `sp0.9-NAME`, and Lhotse `NAME_sp0.9`, with `tp` for the tempo
/// and `vp` for the volume.
const TAGS: [&str; 5] = ["speed", "tempo", "sp", "tp", "vp"];
/// Lhotse's mark of reverberation, which has no factor.
const REVERBERATED: &[u8] = b"rvb";
/// Kaldi's recipes put one of these before the name of a reverberated copy, or the last one after it.
const KALDI_PREFIXES: [&str; 3] = ["rev1-", "rev2-", "rev3-"];
const KALDI_SUFFIX: &[u8] = b"-reverb";
/// VCTK has each utterance from two microphones, and ends their names so.
const MICROPHONES: [&str; 2] = ["_mic1", "_mic2"];
const SEPARATORS: &[u8] = b"-_./";

/// The length of the mark that `text` starts with. A factor needs its point, since `sp1` may well be a speaker.
fn mark_len(text: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(REVERBERATED).or_else(|| {
        let factor = TAGS.iter().find_map(|tag| text.strip_prefix(tag.as_bytes()))?;
        match factor.strip_prefix(b"_").or(factor.strip_prefix(b"-")).unwrap_or(factor) {
            [b'0'..=b'2', b'.', digits @ ..] if digits.first()?.is_ascii_digit() => {
                Some(digits.trim_start_with(|char| char.is_ascii_digit()))
            }
            _ => None,
        }
    })?;
    rest.first()
        .is_none_or(|next| SEPARATORS.contains(next) || *next == b'@')
        .then_some(text.len() - rest.len())
}

/// The name of what `name` is a copy of, or else `name` itself.
pub fn original(name: &[u8]) -> Cow<'_, [u8]> {
    let name = KALDI_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes())).unwrap_or(name);
    let name = name.strip_suffix(KALDI_SUFFIX).unwrap_or(name);
    let (mut name, mut at) = (Cow::Borrowed(name), 0);
    while at < name.len() {
        let before = at.checked_sub(1).map(|before| name[before]);
        let starts_word = before.is_none_or(|before| SEPARATORS.contains(&before));
        // The separator that joined the mark to the name goes with it.
        let mark = match starts_word.then(|| mark_len(&name[at..])).flatten() {
            Some(len) if before.is_some_and(|before| before != b'/') => at - 1..at + len,
            Some(len) if at + len < name.len() && !name[at..].starts_with(REVERBERATED) => at..at + len + 1,
            _ => {
                at += 1;
                continue;
            }
        };
        at = mark.start;
        name.to_mut().drain(mark);
    }
    if let Some(microphone) = MICROPHONES.iter().find(|own| name.ends_with_str(own)) {
        let len = name.len() - microphone.len();
        name.to_mut().truncate(len);
    }
    name
}

#[cfg(test)]
mod tests {
    use super::original;

    #[test]
    fn marks_go_and_other_names_stay() {
        for (copy, expected) in [
            ("sp0.9-anna-1", "anna-1"),
            ("anna-1_sp1.1", "anna-1"),
            ("u_sp0.9_vp1.25_rvb", "u"),
            ("rec_tp0.95-3", "rec-3"),
            ("rev1-sp0.9-u", "u"),
            ("u-reverb", "u"),
            ("p225_001_mic1", "p225_001"),
            ("p225_001_mic2_sp0.9", "p225_001"),
            ("wav/sp1.1-u", "wav/u"),
            ("speed_0.9/u", "u"),
            ("u-speed1.1@2.5", "u@2.5"),
        ] {
            assert_eq!(original(copy.as_bytes()), expected.as_bytes());
        }
        for name in
            ["sp1-u", "u_sp09", "wasp0.9", "sp0.9", "u_sp1.x", "u_sp0.9a", "rvb_u", "rec_1.50_2.00", ""]
        {
            assert_eq!(original(name.as_bytes()), name.as_bytes());
        }
    }
}
