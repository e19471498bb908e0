//! NeMo's `input_cfg`, and the tags and weights that it needs.

use std::collections::BTreeMap;

use super::*;

const GROUPS: &str = "\
input_cfg:
  - type: group
    weight: 3
    tags: {task: asr, pnc: yes}
    input_cfg: asr.yaml
  - type: nemo
    manifest_filepath: lists/c.json
    text_field: answer
    weight: 1
    tags: {task: ast, pnc: 'no', lang: no}
";
const ASR: &str = "\
- &first
  type: nemo
  manifest_filepath: lists/a.json
  weight: 0.2
  tags: {lang: en, task: other}
- <<: *first
  manifest_filepath: [[lists/b.json]]
  weight: 0.1
";

/// The manifests `a`, `b` and `c` each list the file of their name a hundred times.
fn mix() -> Folder {
    let folder = with_audio("nemo", "lists/a.json");
    std::fs::create_dir(folder.path("lists")).unwrap();
    for (name, seconds) in [("a", 1), ("b", 2), ("c", 3)] {
        let members =
            format!(r#""duration": {seconds}, "text": "{name}", "answer": "{name}!", "lang": "xx""#);
        let line = format!("{{\"audio_filepath\": \"../{name}.wav\", {members}}}\n");
        folder.write(&format!("lists/{name}.json"), line.repeat(100));
    }
    folder.write("input_cfg.yaml", GROUPS);
    folder.write("asr.yaml", ASR);
    folder
}

/// How often each combination of these streams' values comes in a sweep.
fn counts(folder: &Folder, streams: &[&str], settings: &[&str]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for batch in batches(folder, settings).unwrap() {
        for place in 0..batch.num_sequences() {
            let values = streams.iter().map(|stream| &*batch.strings(stream).unwrap()[place]);
            *counts.entry(Vec::from_iter(values).join(" ")).or_default() += 1;
        }
    }
    counts
}

#[test]
fn weights_multiply_and_count_utterances_and_the_tags_of_a_group_win() {
    let folder = mix();
    init(&folder, "input_cfg.yaml").unwrap();
    let found = counts(&folder, &["text", "task", "pnc", "language"], &[]);
    assert_eq!(Vec::from_iter(found.keys()), ["a asr yes en", "b asr yes en", "c! ast no no"]);
    // The sweep is as long as the corpora together: 600 s, in utterances of 1.75 s on average.
    for (count, share) in found.into_values().zip([0.5, 0.25, 0.25]) {
        assert!((count as f64 - share * 600.0 / 1.75).abs() <= 1.0, "{count}");
    }
}

#[test]
fn entries_without_weights_are_equal_and_the_manifests_of_one_go_by_their_lengths() {
    let folder = mix();
    folder.edit("lists/b.json", |text| text.repeat(3));
    let entry = |paths| format!("- {{type: nemo, manifest_filepath: {paths}}}\n");
    folder.write(
        "a.yml",
        entry("[lists/a.json, lists/b.json]") + &entry("[[lists/c.json, 1], [lists/c.json, 4]]"),
    );
    let config = init(&folder, "a.yml").unwrap();
    let weights = config.lines().filter_map(|line| line.strip_prefix("utterance_weight = "));
    assert_eq!(Vec::from_iter(weights), ["0.125", "0.375", "0.1", "0.4"]);
}

#[test]
fn it_reads_alike_however_it_was_saved() {
    let folder = mix();
    let expected = init(&folder, "input_cfg.yaml").unwrap();
    for saved in as_saved(GROUPS).into_iter().filter(|saved| saved[0] != 0x1F) {
        folder.write("input_cfg.yaml", saved);
        assert_eq!(init(&folder, "input_cfg.yaml").unwrap(), expected);
    }
}

#[test]
fn a_mistake_is_named_with_its_entry() {
    let folder = mix();
    for (old, new, parts) in [
        ("  weight: 0.1\n", "  weight: null\n", &["asr.yaml", "entry 2 needs a `weight`"][..]),
        ("weight: 0.1", "weight: 0,1", &["`weight` is", "0,1"]),
        ("type: nemo", "type: txt_pair", &["entry 1", "txt_pair"]),
        ("lists/a.json", "${root}/a.json", &["manifest_filepath", "interpolations"]),
        ("lists/b.json", "lists/gone.json", &["gone.json", "listed in", "input_cfg.yaml"]),
        ("  weight: 0.2", "\tweight: 0.2", &["asr.yaml", "bad YAML", "a tab at line 3"]),
        ("type: nemo", "type: group\n  input_cfg: asr.yaml", &["depth"]),
    ] {
        folder.write("asr.yaml", ASR.replace(old, new));
        assert_says(init(&folder, "input_cfg.yaml").unwrap_err(), parts);
    }
}

#[test]
fn a_corpus_to_evaluate_on_is_given_tags_of_its_own() {
    let folder = mix();
    init(&folder, "input_cfg.yaml").unwrap();
    assert_says(refusal(&folder, &["evaluate='lists/a.json'"]), &["evaluate.tags.task"]);
    assert_says(refusal(&folder, &["evaluate='asr.yaml'"]), &["evaluate = true"]);
    let tagged = "evaluate={path='lists/a.json', tags={task='x', pnc='y'}}";
    assert_eq!(counts(&folder, &["task", "lang"], &[tagged]), [("x xx".into(), 100)].into());
}

#[test]
fn tags_are_fields_in_place_of_those_of_the_manifest() {
    let folder = mix();
    let with_tags = |tags: &str| {
        let settings = [tags, "streams.lang={}", "streams.snr={}", "index_cache='index'"];
        let batch = batches(&folder, &settings).unwrap().swap_remove(0);
        (
            batch.strings("lang").unwrap()[0].to_string(),
            batch.stream("snr").unwrap().matrix::<f32>().unwrap()[[0, 0]],
        )
    };
    assert_eq!(with_tags("corpora.x.tags={lang='de', snr=2.5}"), ("de".into(), 2.5));
    assert_eq!(with_tags("corpora.x.tags={lang='de-CH', snr=3}"), ("de-CH".into(), 3.0));
}

#[test]
fn a_weight_of_utterances_cannot_stand_beside_one_of_hours() {
    let folder = mix();
    let other = "corpora.y={format='nemo', path='lists/b.json', weight=1}";
    assert_says(
        refusal(&folder, &["corpora.x.utterance_weight=1", other]),
        &["corpus `y`", "utterance_weight"],
    );
    assert_says(refusal(&folder, &["corpora.x.utterance_weight=1", "corpora.x.repeat=2"]), &["only one of"]);
}
