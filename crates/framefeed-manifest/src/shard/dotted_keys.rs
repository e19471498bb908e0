//! Finds the keys that have dots in them, such as `sp0.9-u1` and `call_1.50_2.00`.
//!
//! By WebDataset's rule a key ends at the first dot, so that `u1.clean.wav` is the field `clean` of `u1`. That holds
//! wherever the part in the middle can be the name of a field. Otherwise an audio file's whole stem is its key.

use std::collections::{HashMap, HashSet};

use framefeed_core::bstr::ByteSlice;

use super::contents::{FoundMember, MemberContent, audio_name};

fn is_audio(member: &FoundMember) -> bool {
    matches!(member.content, MemberContent::Audio { .. })
}

/// The name less its last extension.
fn stem(member: &FoundMember) -> &[u8] {
    audio_name(&member.name)
}

/// Moves the end of the key of each member that belongs to an utterance with a dotted key.
pub(super) fn lengthen_keys(members: &mut [FoundMember]) {
    let keys = dotted_keys(members);
    for member in members.iter_mut().filter(|_| !keys.is_empty()) {
        let mut dots = memchr::memrchr_iter(b'.', &member.name);
        member.key_len = dots.find(|&dot| keys.contains(&member.name[..dot])).unwrap_or(member.key_len);
    }
}

fn dotted_keys(members: &[FoundMember]) -> HashSet<Vec<u8>> {
    let is_dotted = |member: &&FoundMember| member.field().contains(&b'.');
    let dotted: Vec<_> = members.iter().filter(is_dotted).filter(|member| is_audio(member)).collect();
    if dotted.is_empty() {
        return HashSet::new();
    }
    let plain_keys: HashSet<_> =
        members.iter().filter(|member| !is_dotted(member)).map(FoundMember::key).collect();
    let annotated: HashSet<_> = members.iter().filter(|member| !is_audio(member)).map(stem).collect();
    let is_one_sample = members.iter().all(|member| member.key() == members[0].key());
    let mut keys_by_middle = HashMap::<_, HashSet<_>>::new();
    for member in &dotted {
        keys_by_middle.entry(audio_name(member.field())).or_default().insert(member.key());
    }
    let is_own_utterance = |member: &&&FoundMember| {
        let (middle, has_plain) = (audio_name(member.field()), plain_keys.contains(member.key()));
        let is_word = middle.find_byteset(b"0123456789").is_none();
        let is_field = !middle.first().is_some_and(u8::is_ascii_digit)
            && (keys_by_middle[middle].len() > 1 || (is_word && (has_plain || is_one_sample)));
        !is_field && (!has_plain || annotated.contains(stem(member)))
    };
    dotted.iter().filter(is_own_utterance).map(|member| stem(member).to_vec()).collect()
}
