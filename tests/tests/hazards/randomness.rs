//! What masks depend on, and what they do not.

use framefeed_tests::*;

use super::corpus;

const MASKED: &str = "format='htk', path='s.scp', masks={time=2, time_width=20}";

fn masked(streams: &[&str], absolute: bool, stream: usize) -> Vec<f64> {
    let folder = corpus(streams, &[]);
    let names = ["a/u.mfc", "b/u.mfc"];
    names.iter().for_each(|name| folder.features(name, 1, "USER", &[1.0; 100]));
    let line = |name: &str| format!("{}\n", if absolute { folder.path(name) } else { name.into() }.display());
    folder.write("s.scp", names.map(line).concat());
    values(&folder.read(&[]).unwrap(), stream)
}

#[test]
fn each_stream_has_masks_of_its_own_and_the_first_masked_keeps_them() {
    let alone = masked(&[MASKED], false, 0);
    assert!(alone.contains(&0.0) && alone[..100] != alone[100..]);
    assert_eq!(masked(&[MASKED, MASKED], false, 0), alone);
    assert_eq!(masked(&["format='htk', path='s.scp', masks={}", MASKED], false, 1), alone);
    let second = masked(&[MASKED, MASKED], false, 1);
    assert!(second.contains(&0.0) && second != alone);
}

#[test]
fn a_corpus_with_absolute_keys_keeps_its_masks_when_it_is_moved() {
    assert_eq!(masked(&[MASKED], true, 0), masked(&[MASKED], true, 0));
    assert_eq!(masked(&[MASKED], true, 0), masked(&[MASKED], false, 0));
}
