//! `batch.crop_seconds`, on audio and on stored features.

use super::*;

/// Each sample tells its place.
fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|at| at as f32 / 65536.0).collect()
}

fn start_of(crop: &[f32]) -> usize {
    (crop[0] * 65536.0) as usize
}

#[test]
fn a_crop_starts_anywhere_and_without_augment_in_the_middle() {
    let (folder, whole) = (empty(), ramp(12));
    folder.write("wav/0.wav", wav(&whole, RATE, 1));
    let mut starts = [0; 5];
    for (_, crop) in
        read(&folder, &["batch.crop_seconds=0.001", "order.sweeps=1000", "order.cross_sweeps=true"])
    {
        assert_eq!(crop, whole[start_of(&crop)..][..8]);
        starts[start_of(&crop)] += 1;
    }
    assert!(starts.iter().all(|count| (150..250).contains(count)), "{starts:?}");
    assert_eq!(read(&folder, &["batch.crop_seconds=0.001", "augment=false"])[0].1, whole[2..10]);
}

#[test]
fn a_short_utterance_is_kept_or_repeated() {
    let (folder, whole) = (empty(), ramp(3));
    folder.write("wav/0.wav", wav(&whole, RATE, 1));
    assert_eq!(read(&folder, &["batch.crop=8"])[0].1, whole);
    assert_eq!(read(&folder, &["batch={crop=8,repeat_short=true}"])[0].1, whole.repeat(3)[..8]);
}

#[test]
fn only_the_crop_is_decoded() {
    let folder = empty();
    let mut file = wav(&ramp(8000), RATE, 1);
    file.last_chunk_mut::<4>().unwrap().copy_from_slice(&f32::NAN.to_le_bytes());
    folder.write("wav/0.wav", file);
    folder.write("a.json", r#"{"audio_filepath": "wav/0.wav", "duration": 0.99}"#);
    let middle = ["strict=true", "augment=false", "batch.crop_seconds=0.5"];
    assert!(folder.read(&middle[..2]).is_err());
    assert_eq!(read(&folder, &middle)[0].1, ramp(6000)[2000..]);
    let listed = ["corpora.a={format='nemo',path='a.json'}", "streams.x={field='audio'}"];
    assert_eq!(read(&folder, &[&middle[..], &listed].concat())[0].1, ramp(5960)[1960..]);
}

#[test]
fn features_and_their_timed_labels_are_cropped_alike_at_any_speed() {
    // Loud for 0.4 seconds and then soft, as the labels say.
    let folder = empty();
    let samples: Vec<_> =
        noise(0, 8000).iter().zip(0..).map(|(own, at)| if at < 3200 { *own } else { own / 1e3 }).collect();
    folder.write("wav/u.wav", wav(&samples, RATE, 1));
    folder.write("u.mlf", "#!MLF!#\n\"wav/u.lab\"\n0 4000000 a\n4000000 10000000 b\n.\n");
    folder.write("states", "a\nb\n");
    for (preset, speeds) in [("lhotse", "[]"), ("kaldi", "[]"), ("lhotse", "[0.8,1.0,1.25]")] {
        let settings = [
            &format!("streams.x.features={{preset='{preset}',bins=4}}"),
            &format!("streams.x.augment.speed={speeds}"),
            "streams.y={format='mlf',path='u.mlf',states='states'}",
            "batch.crop_seconds=0.7",
            "order.sweeps=20",
        ];
        for one in folder.read(&settings).unwrap().into_iter().flat_map(|batch| batch.sequences) {
            let [features, labels] = &one.streams[..] else { panic!("two streams") };
            assert_eq!((features.len(), labels.len()), (70, 70));
            let loud = features.iter().filter(|frame| frame[2] > features[69][2] + 7.0).count();
            let labelled = labels.iter().filter(|row| row[0] == 1.0).count();
            assert!(loud.abs_diff(labelled) <= 2, "{preset} {speeds}: {loud} and {labelled}");
        }
    }
}

#[test]
fn stored_streams_are_cropped_alike_and_one_that_is_not_aligned_stays_whole() {
    let folder = Folder::two_utterances();
    folder.write("text", "d/u 1 2 3\nd/v 4\n");
    let text = "streams.text={format='text',path='text',tokenizer='ids',aligned=false}";
    let settings = [text, "batch={crop_seconds=0.02,max_sequences=1}", "order.sweeps=12"];
    let (batches, mut starts) = (folder.read(&settings).unwrap(), std::collections::BTreeSet::new());
    assert_eq!(batches.len(), 24);
    for one in batches.iter().flat_map(|batch| &batch.sequences).filter(|one| one.key == "d/u") {
        let first = one.streams[0][0][0] as usize - 1;
        assert_eq!(one.streams[0].concat(), [1.0, 2.0, 3.0][first..][..2]);
        assert_eq!(one.streams[1], [[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]][first..][..2]);
        assert_eq!(one.streams[2].len(), 3);
        starts.insert(first);
    }
    assert_eq!(starts.len(), 2);
    assert_says(folder.read(&["batch.crop=2", "order.split='chunks'"]).unwrap_err(), &["a crop cannot"]);
}
