//! A label has the same id in every corpus that a config reads.

use super::*;

fn labelled(column: &str, labels: &[&str]) -> Folder {
    let folder = with_audio("table", "train.csv");
    write_labels(&folder, "train.csv", column, labels);
    folder
}

fn write_labels(folder: &Folder, name: &str, column: &str, labels: &[&str]) {
    let rows: String =
        labels.iter().enumerate().map(|(row, label)| format!("u{row};a.wav;{label}\n")).collect();
    folder.write(name, format!("id;audio;{column}\n{rows}"));
}

fn dim(folder: &Folder, settings: &[&str]) -> usize {
    folder.builder(settings).unwrap().open_corpus().unwrap().streams().last().unwrap().dim()
}

const DEV: [&str; 1] = ["corpora.train.path=dev.csv"];

#[test]
fn init_lists_names_so_that_a_validation_set_gets_the_same_ids() {
    let folder = labelled("label", &["yes", "no way", "it's \\ 2", "go", "7"]);
    write_labels(&folder, "dev.csv", "label", &["yes", "it's \\ 2", "stop"]);
    init(&folder, "train.csv").unwrap();
    assert_eq!(ids(&folder, "label", &[]), [[4], [3], [2], [1], [0]]);
    assert_eq!((ids(&folder, "label", &DEV), dim(&folder, &DEV)), (vec![vec![4], vec![2]], 5));
    assert_says(only_skip(&folder, &DEV), &["\"stop\" is not in `states`"]);

    let by_path = framefeed::open(folder.path("dev.csv")).unwrap().next().unwrap().unwrap();
    assert!(by_path.strings("label").unwrap().contains(&"stop".into()));
}

#[test]
fn whole_numbers_are_their_own_ids() {
    let folder = labelled("label", &["10", "2", "0", "3.0"]);
    write_labels(&folder, "dev.csv", "label", &["2", ""]);
    assert_says(init(&folder, "train.csv").unwrap(), &["dim = 11"]);
    assert_eq!(ids(&folder, "label", &[]), [[10], [2], [0], [3]]);
    assert_eq!((ids(&folder, "label", &DEV), dim(&folder, &DEV)), (vec![vec![2]], 11));
    assert_says(only_skip(&folder, &DEV), &["the label is empty"]);
    let bare = ["streams.label={tokenizer='label',reserve_blank=true}"];
    assert_eq!((ids(&folder, "label", &bare)[0][0], dim(&folder, &bare)), (11, 12));

    let numbers: Vec<_> = (-1..12).map(|label: i32| label.to_string()).collect();
    write_labels(&folder, "train.csv", "label", &Vec::from_iter(numbers.iter().map(|label| &**label)));
    init(&folder, "train.csv").unwrap();
    assert_eq!(ids(&folder, "label", &[]).concat(), Vec::from_iter([12].into_iter().chain(0..12)));
}

#[test]
fn names_need_states_and_a_speaker_is_a_name() {
    for (column, last) in [
        ("label", "yes"),
        ("label", "007"),
        ("label", "-1"),
        ("speaker", "2"),
        ("Speaker ID", "2"),
        ("spk", "2"),
    ] {
        let (folder, field) = (labelled(column, &["1", last]), format!("streams.text.field='{column}'"));
        let settings = [&field, "streams.text.tokenizer=label"];
        assert_says(refusal(&folder, &settings), &["`states`", "framefeed vocab"]);
        let states = format!("streams.text.states=['{last}', 1]");
        assert_eq!(ids(&folder, "text", &[settings[0], settings[1], &states]), [[1], [0]]);
    }
    let folder = labelled("text", &["1"]);
    folder.write("utt2spk", "u0 1\n");
    let own_file = "streams.text={format='text',path='utt2spk',tokenizer='label'}";
    assert_says(refusal(&folder, &[own_file]), &["a speaker is a name"]);
    for (states, cause) in
        [("['a', 'a']", "twice"), ("['']", "empty"), ("[]", "empty"), ("[1.5]", "list of names")]
    {
        let states = format!("streams.text.states={states}");
        assert_says(refusal(&folder, &["streams.text.tokenizer=label", &states]), &["states", cause]);
    }
}

#[test]
fn folders_are_classes() {
    let folder = Folder::empty();
    for name in ["yes/1", "yes/2", "no way/1", "up/1"] {
        folder.write(&format!("words/{name}.wav"), ramp(1, 8));
    }
    folder.write("valid.list", "yes/2.wav\n");
    init(&folder, "words").unwrap();
    assert_eq!(ids(&folder, "label", &[]), [[0], [1], [2], [2]]);
    assert_eq!(ids(&folder, "label", &["select.keys=valid.list"]), [[2]]);
    let corpus = folder.builder(&[]).unwrap().open_corpus().unwrap();
    assert_eq!(corpus.streams().nth(1).unwrap().decode(&[0]).unwrap(), "no way");
}

#[test]
fn labels_with_times_take_a_list_too_and_the_cache_tells_lists_apart() {
    let folder = Folder::empty();
    folder.write("u.lab", "0 100000 b\n100000 200000 a\n");
    folder.write("train.toml", "index_cache = 'index'\nstreams.x = { format = 'mlf', path = 'u.lab' }");
    assert_eq!(ids(&folder, "x", &["streams.x.states=['a', 'b']"]), [[1, 0]]);
    assert_eq!(ids(&folder, "x", &["streams.x.states=['b', 'a']"]), [[0, 1]]);
    assert_says(refusal(&folder, &["streams.x.states=['a']"]), &["\"b\" is not in `states`"]);
}
