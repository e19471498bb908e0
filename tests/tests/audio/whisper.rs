//! Whisper's arrays have one size, and all else counts the speech.

use framefeed::Minibatch;

use super::*;

/// A size of one second, or 100 frames.
const WHISPER: &str = "streams.x.features={preset='whisper',bins=8,pad_seconds=1}";

fn lasting(seconds: &[f64]) -> Folder {
    let folder = empty();
    for (number, seconds) in seconds.iter().enumerate() {
        folder.write(&format!("wav/{number}.wav"), wav(&noise(0, (seconds * 16000.0) as usize), 16000, 1));
    }
    folder
}

fn batches(folder: &Folder, settings: &[&str]) -> Vec<Minibatch> {
    folder.builder(&[&[WHISPER], settings].concat()).unwrap().open().unwrap().map(Result::unwrap).collect()
}

fn frames(batch: &Minibatch) -> Vec<Vec<f32>> {
    batch.streams()[0].matrix::<f32>().unwrap().outer_iter().map(|frame| frame.to_vec()).collect()
}

#[test]
fn the_array_has_the_padding_and_the_lengths_do_not() {
    let folder = lasting(&[0.2, 0.3051, 1.0]);
    let counted = batches(&folder, &["streams.x.features.fixed_size=false"]).remove(0);
    assert_eq!(counted.streams()[0].lengths(), [100; 3]);
    for (layout, shape) in [("packed", &[300][..]), ("padded", &[3, 100]), ("time-major", &[100, 3])] {
        let batch = batches(&folder, &[&format!("batch.layout='{layout}'")]).remove(0);
        let stream = &batch.streams()[0];
        assert_eq!((stream.lengths(), &stream.layout().shape()[..]), (&[20, 31, 100][..], shape));
        assert_eq!(stream.layout().mask().iter().filter(|&&is_speech| is_speech).count(), 151);
        assert_eq!((batch.num_samples(), batch.step().total_samples), (151, Some(151)));
        assert!(layout == "time-major" || frames(&batch) == frames(&counted));
    }
    let whole = batches(&folder, &["streams.x.features={preset='whisper'}"]).remove(0);
    assert_eq!(whole.streams()[0].layout().shape(), [9000]);
}

#[test]
fn the_budget_counts_the_padding() {
    for bucket in ["batch.bucket=false", "batch.bucket=true"] {
        let all = batches(&lasting(&[0.1; 5]), &["batch.seconds=2.5", bucket]);
        assert_eq!(Vec::from_iter(all.iter().map(Minibatch::num_sequences)), [2, 2, 1]);
    }
}

#[test]
fn masks_and_normalisation_go_by_the_speech() {
    let folder = lasting(&[0.3]);
    let plain = frames(&batches(&folder, &[])[0]);
    let masks = "streams.x.masks={time=3,time_width=9,frequency=1,warp=3}";
    for masked in batches(&folder, &[masks, "order.sweeps=5"]).iter().map(frames) {
        assert!(masked[..30].contains(&vec![0.0; 8]));
        assert_eq!(masked[30..], plain[30..]);
    }
    let normalized = frames(&batches(&folder, &["streams.x.normalize.per='utterance'"])[0]);
    assert!(normalized[..30].iter().map(|frame| frame[0]).sum::<f32>().abs() < 1e-3);
}

#[test]
fn weights_are_shares_of_the_speech() {
    let folder = lasting(&[0.1; 10]);
    folder.write("long/0.wav", wav(&noise(0, 16000), 16000, 1));
    let corpora =
        "corpora={a={format='folder',path='wav',weight=1},b={format='folder',path='long',weight=1}}";
    let all = batches(&folder, &["streams.x={field='audio'}", WHISPER, corpora]);
    assert_eq!(all[0].corpora().filter(|&name| name == "a").count(), 10);
    assert_eq!(all[0].num_sequences(), 11);
}

#[test]
fn what_is_too_long_at_any_speed_is_skipped_unless_it_is_cropped() {
    let folder = lasting(&[0.5, 0.95, 1.5]);
    let opened = corpus(&folder, &[WHISPER, "streams.x.augment.speed=[0.9,1.0]"]).unwrap();
    assert_eq!(opened.lengths().unwrap().all(), [50]);
    assert_says(&opened.report().skipped[0], &["1.wav", "1.06 s", "only 1 s", "max_seconds = 0.9"]);

    let cropped = batches(&folder, &["batch.crop_seconds=0.8", "strict=true"]).remove(0);
    assert_eq!((cropped.streams()[0].lengths(), frames(&cropped).len()), (&[50, 80, 80][..], 300));
    assert_says(folder.read(&[WHISPER, "batch.crop_seconds=1.2"]).unwrap_err(), &["120 frames", "only 100"]);
}
