//! Mixed corpora from files to batches, and ranks and resuming with everything at once.

use std::collections::HashSet;
use std::sync::Arc;

use framefeed::{Builder, ClassSamples, DenseSamples, InMemory, State, StreamInfo};
use framefeed_tests::{Seen, drain, keys, read_every_way, see};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The corpora `big` and `small`, of 8 and 2 utterances of about a tenth of a second.
fn two_corpora() -> Folder {
    let folder = Folder::empty();
    for (name, count) in [("big", 8), ("small", 2)] {
        let mut lines = String::new();
        for number in 0..count {
            let (path, len) = (format!("{name}/{number}.wav"), 640 + 80 * (number % 5));
            folder.write(&path, wav(&noise((count + number) as u64, len), RATE, 1));
            lines += &format!("{{\"audio_filepath\": \"{path}\", \"duration\": {}}}\n", len as f64 / 8000.0);
        }
        folder.write(&format!("{name}.json"), lines);
    }
    let corpora =
        ["big", "small"].map(|name| format!("[corpora.{name}]\nformat = 'nemo'\npath = '{name}.json'\n"));
    folder.write("train.toml", format!("{}[streams.x]\nfield = 'audio'\n", corpora.concat()));
    folder
}

#[test]
fn a_batch_tells_each_corpus_and_a_repeat_is_augmented_anew() {
    let folder = two_corpora();
    let settings = ["corpora.small.repeat=3", "streams.x.augment.gain_db=[-6,6]", "streams.x.masks.time=1"];
    let (builder, mut small) = (folder.builder(&settings).unwrap(), 0);
    for batch in builder.open().unwrap().map(Result::unwrap) {
        assert_eq!(batch.corpora().count(), batch.num_sequences());
        assert!(batch.keys().zip(batch.corpora()).all(|(key, corpus)| key.starts_with(corpus.as_bytes())));
        small += batch.corpora().filter(|corpus| *corpus == "small").count();
    }
    assert_eq!(small, 6);
    let all = read(&folder, &settings);
    assert_eq!(all.iter().map(|one| format!("{:?}", one.1)).collect::<HashSet<_>>().len(), 14);
    let shares = builder.open().unwrap().corpus_shares();
    assert_eq!((&*shares[1].name, shares[1].samples, shares[1].samples_in_sweep), ("small", 1360, 4080));
    assert_says(
        folder.read(&["corpora.big={format='nemo',path='big.json',weight=1,repeat=2}"]).unwrap_err(),
        &["only one"],
    );
}

#[test]
fn stored_features_are_mixed_with_their_labels() {
    let folder = Folder::two_utterances();
    let corpus = |name: &str, repeat: u32| {
        folder.write(&format!("{name}.scp"), format!("d/{name}.mfc\n"));
        let streams = format!("x={{format='htk',path='{name}.scp'}},y={{format='mlf',path='train.mlf'}}");
        format!("[corpora.{name}]\nrepeat = {repeat}\nstreams = {{{streams}}}\n")
    };
    folder.write(
        "train.toml",
        format!("{}{}[streams.x]\n[streams.y]\nstates = 'states.list'\n", corpus("u", 1), corpus("v", 3)),
    );
    let batches = folder.read(&["batch={mode='frames',size=4}"]).unwrap();
    let frames = batches.iter().flat_map(|batch| &batch.sequences);
    let mut found: Vec<_> =
        frames.map(|one| (one.streams[0][0][0] as u8, one.streams[1][0][1] as u8)).collect();
    found.sort_unstable();
    assert_eq!(found, [(1, 0), (2, 1), (3, 1), (4, 1), (4, 1), (4, 1), (5, 0), (5, 0), (5, 0)]);
}

fn in_memory(names: [&str; 2], dim: usize, value: f32) -> Arc<InMemory> {
    let info = |name| if name == "x" { StreamInfo::dense(name, [dim]) } else { StreamInfo::classes(name, 3) };
    let samples = |name| match name {
        "x" => DenseSamples::from_f32(vec![value; 2 * dim], dim).unwrap().into(),
        _ => ClassSamples::from_ids(vec![value as u32]).unwrap().into(),
    };
    let mut data = InMemory::new(names.map(info).into());
    data.push(b"u", names.map(samples).into()).unwrap();
    Arc::new(data)
}

#[test]
fn sources_in_code_are_mixed_whatever_the_order_of_their_streams() {
    let first = Builder::new().corpus_source("a", in_memory(["x", "y"], 1, 1.0));
    let builder = first.clone().corpus("b", framefeed::CorpusConfig::default().repeat(2.0));
    let batches = read_every_way(&builder.corpus_source("b", in_memory(["y", "x"], 1, 2.0))).unwrap();
    let mut found: Vec<_> =
        batches[0].sequences.iter().map(|one| format!("{} {:?}", one.key, one.streams)).collect();
    found.sort();
    let (a, b) = ("u [[[1.0], [1.0]], [[0.0, 1.0, 0.0]]]", "b/u [[[2.0], [2.0]], [[0.0, 0.0, 1.0]]]");
    assert_eq!(found, [b, b, a]);

    let refusal = |other| first.clone().corpus_source("b", other).open().unwrap_err();
    assert_says(refusal(in_memory(["x", "z"], 1, 1.0)), &["corpus `b`", "\"z\""]);
    assert_says(refusal(in_memory(["x", "y"], 2, 1.0)), &["corpus `b`", "`x`", "2 values"]);
}

#[test]
fn a_source_in_code_is_mixed_with_files_and_gets_their_features() {
    let (folder, mut own) = (two_corpora(), InMemory::new(vec![StreamInfo::dense("x", [1])]));
    own.push(b"own", vec![DenseSamples::from_f32(noise(8, 640), 1).unwrap().into()]).unwrap();
    let builder =
        folder.builder(&[FBANK, "corpora.own.repeat=2"]).unwrap().corpus_source("own", Arc::new(own));
    let batches = read_every_way(&builder).unwrap();
    let of = |key| batches[0].sequences.iter().filter(move |one| one.key == key).map(|one| &one.streams);
    assert_eq!(of("own").collect::<Vec<_>>(), [of("big/0").next().unwrap(); 2]);
}

#[test]
fn separate_files_are_scattered_by_default_and_a_state_knows_it() {
    let (folder, second) = (empty(), wav(&[0.1; 100], 1, 1));
    (0..40).for_each(|number| folder.write(&format!("wav/{number:02}.wav"), &second));
    let first_ten = |settings: &[&str]| {
        let batches = folder.read(&[&["order={window=1}"], settings].concat()).unwrap();
        keys(&batches)[..10]
            .iter()
            .map(|key| key[4..].parse::<u32>().unwrap() / 10)
            .collect::<HashSet<_>>()
            .len()
    };
    assert_eq!((first_ten(&[]), first_ten(&["order.scatter=false"])), (4, 1));
    let open = |scatter: &[&str]| {
        folder.builder(&[&["order={window=1}"], scatter].concat()).unwrap().open().unwrap()
    };
    assert_says(open(&["order.scatter=false"]).restore(&open(&[]).state()).unwrap_err(), &["order.scatter"]);
    open(&["order.scatter=true"]).restore(&open(&[]).state()).unwrap();
}

fn contents(batches: &[Seen]) -> Vec<String> {
    let mut all: Vec<_> = batches
        .iter()
        .flat_map(|batch| &batch.sequences)
        .map(|one| format!("{} {} {:?}", one.key, one.first, one.streams))
        .collect();
    all.sort();
    all
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn ranks_keep_step_and_resume_in_any_world(
        batch in prop::sample::select(vec!["size=30", "size=30,bucket=true,layout='padded'", "mode='frames',size=16", "size=99,max_sequences=2"]),
        crop in prop::sample::select(vec!["", ",crop_seconds=0.05", ",crop_seconds=0.09,repeat_short=true"]),
        (is_mixed, has_speeds, is_spoilt, scatter) in any::<(bool, bool, bool, bool)>(),
        (world, later_world, stop) in (1..4usize, 1..4usize, 0..5usize),
    ) {
        let folder = two_corpora();
        if is_spoilt {
            folder.write("big/3.wav", "<html>");
        }
        let (batch, order) = (format!("batch={{{batch}{crop}}}"), format!("order={{sweeps=2,window=1,scatter={scatter}}}"));
        let mut settings = vec![FBANK, &batch, &order, "streams.x.augment.noise={path='small',probability=0.5}", "streams.x.masks.time=1"];
        settings.extend(["corpora.big.weight=1", "corpora.small.weight=1"].into_iter().filter(|_| is_mixed));
        settings.extend(has_speeds.then_some("streams.x.augment.speed=[0.8,1.0,1.3]"));
        let builder = folder.builder(&settings).unwrap();
        let open = |rank, world| builder.clone().rank(rank, world).open().unwrap();
        let alone = drain(&mut open(0, 1)).unwrap();

        let (mut delivered, mut states, mut counts) = (Vec::new(), Vec::new(), HashSet::new());
        for rank in 0..world {
            let mut reader = open(rank, world);
            let count = reader.batches_left_in_sweep().unwrap();
            delivered.extend(reader.by_ref().take(stop).map(|batch| see(&batch.unwrap())));
            states.push(State::from_json(reader.state().to_json()).unwrap());
            let (rest, mut resumed) = (drain(&mut reader).unwrap(), open(rank, world));
            resumed.restore(&states[0]).unwrap();
            prop_assert_eq!(&drain(&mut resumed).unwrap(), &rest);
            let whole = drain(&mut open(rank, world)).unwrap();
            prop_assert_eq!(whole.iter().filter(|batch| batch.step.sweep == 0).count() as u64, count);
            counts.insert(whole.len());
        }
        prop_assert_eq!(counts.len(), 1);
        for rank in 0..later_world {
            let mut reader = open(rank, later_world);
            reader.restore(&states[world - 1]).unwrap();
            delivered.extend(drain(&mut reader).unwrap());
        }
        prop_assert_eq!(contents(&delivered), contents(&alone));
    }
}
