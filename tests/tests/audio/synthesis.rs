//! A vocoder's mel is exactly that of the waveform beside it.

use framefeed::{FrontEndOptions, Preset};
use framefeed_dsp::FrontEnd;

use super::*;

/// The stream `x` is a mel and `y` its waveform, from files at another rate. The last is shorter than a crop.
fn vocoder(preset: &str, rate: u32) -> Folder {
    let folder = Folder::empty();
    for (number, len) in [2600, 1505, 1100].into_iter().enumerate() {
        folder.write(&format!("wav/{number}.wav"), wav(&noise(number as u64, len), 16_000, 1));
    }
    let config = format!(
        "strict = true\norder.sweeps = 3\n\
         streams.x = {{ format = 'audio', path = 'wav', features = {{ preset = '{preset}', bins = 4 }} }}\n\
         streams.y = {{ format = 'audio', path = 'wav', audio.rate = {rate} }}\n"
    );
    folder.write("train.toml", config);
    folder
}

#[test]
fn the_mel_of_a_crop_is_that_of_its_waveform() {
    for (name, preset, rate, frames) in
        [("hifigan", Preset::Hifigan, 22_050, 8), ("vocos", Preset::Vocos, 24_000, 9)]
    {
        let folder = vocoder(name, rate);
        let front_end = FrontEnd::new(&FrontEndOptions::new(preset).bins(4), rate).unwrap();
        for settings in [
            &["batch.crop=2048"][..],
            &["batch.crop_seconds=0.09", "batch.repeat_short=true"],
            &["batch.crop=2048", "batch.repeat_short=true", "streams.y.augment.speed=[0.53,0.87,1.1]"],
            &["batch.crop=2048", "evaluate=true"],
        ] {
            for one in folder.read(settings).unwrap().into_iter().flat_map(|batch| batch.sequences) {
                let [mel, samples] = [0, 1]
                    .map(|own| Vec::from_iter(one.streams[own].concat().iter().map(|&value| value as f32)));
                if one.key != "wav/2" || settings.contains(&"batch.repeat_short=true") {
                    assert_eq!((samples.len(), mel.len() / 4), (2048, frames), "{name} {settings:?}");
                }
                let mut expected = vec![0.0; mel.len()];
                front_end.compute(&samples, 0, &mut expected).unwrap();
                assert_eq!(mel, expected, "{name} {settings:?} {}", one.key);
            }
        }
    }
}

#[test]
fn a_crop_must_be_whole_frames() {
    let error = vocoder("hifigan", 22_050).read(&["batch.crop=2000"]).unwrap_err();
    assert_says(error, &["`x` stands for 256 samples", "2048"]);
}

#[test]
fn a_crop_that_is_counted_in_frames_has_just_so_many() {
    let batches = vocoder("vocos", 24_000).read(&["batch.crop=4", "streams.x.defines_mb_size=true"]).unwrap();
    let mut all = batches.iter().flat_map(|batch| &batch.sequences);
    assert!(all.all(|one| (one.streams[0].len(), one.streams[1].len()) == (4, 1024)));
}

#[test]
fn ast_pads_its_frames_and_counts_only_the_speech() {
    let folder = utterances(1);
    let settings = ["streams.x.features={preset='ast',bins=4,pad_frames=12}", "batch.layout='padded'"];
    let batch = folder.builder(&settings).unwrap().open().unwrap().next().unwrap().unwrap();
    let values = batch.stream("x").unwrap().matrix::<f32>().unwrap();
    assert_eq!(values.dim(), (12, 4));
    assert!((values[[7, 0]] - 0.467_032).abs() > 1e-3 && (values[[8, 0]] - 0.467_032).abs() < 1e-6);
}
