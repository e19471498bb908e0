//! What a server computes for one utterance has the bits that a reader delivers for its file.

use framefeed::{
    AudioConfig, Channel, ErrorKind, Features, Filter, FrontEndOptions, Io, LoadOptions, Preset, Waveform,
};

use super::*;

/// Two channels at 11,025 Hz, which is no stream's rate here.
fn stereo() -> (Folder, Waveform<'static>) {
    let (folder, samples) = (empty(), noise(1, 2400));
    folder.write("wav/0.wav", wav(&samples, 11_025, 2));
    (folder, Waveform { samples: samples.into(), rate: 11_025, channels: 2 })
}

/// All the values of the first batch in validation, with any padding.
fn validated(folder: &Folder, settings: &[&str]) -> Vec<f32> {
    let batch = folder.builder(settings).unwrap().evaluate(true).open().unwrap().next().unwrap().unwrap();
    batch.stream("x").unwrap().matrix::<f32>().unwrap().iter().copied().collect()
}

#[test]
fn features_are_those_of_a_stream_for_every_preset() {
    let (folder, audio) = stereo();
    let presets = "kaldi kaldi-mfcc lhotse whisper nemo nemo-2.4 espnet torchaudio librosa hifigan vits vits-linear \
                   bigvgan vocos f5 w2v-bert ast";
    for preset in presets.split(' ') {
        let setting = format!("streams.x.features.preset='{preset}'");
        let options = folder.builder(&[&setting]).unwrap().config().streams["x"].features.clone().unwrap();
        let found = Features::new(options).unwrap().compute(&audio).unwrap();
        assert!(found.as_slice().unwrap() == validated(&folder, &[&setting]), "{preset}");
    }
}

#[test]
fn compute_gives_the_stream_of_validation_with_or_without_the_corpus() {
    let (folder, audio) = stereo();
    folder.write("cmvn", "[ 1 2 3 4 5\n 9 9 9 9 0 ]");
    let whisper = "streams.x.features={preset='whisper',bins=4,pad_seconds=0.5}";
    let random = ["streams.x.augment={speed=[0.9],gain_db=[3,9]}", "streams.x.audio.rate=16000"];
    for settings in [
        &["streams.x.audio={rate=8000,channel='all',normalize=true}"][..],
        &[FBANK, "streams.x.audio={rate=8000,channel=1,resampler='sharp'}", "streams.x.upsample=2"],
        &[
            FBANK,
            "streams.x.features.dither=0.1",
            "streams.x.normalize.per='utterance'",
            "streams.x.deltas=2",
        ],
        &[
            FBANK,
            "streams.x.normalize.stats='cmvn'",
            "streams.x.context=[2,1]",
            "streams.x.masks={time=2,time_width=4,warp=2}",
        ],
        &[whisper, "streams.x.normalize.per='utterance'", "streams.x.deltas=1", "streams.x.context=[1,1]"],
    ] {
        let settings = [&random, settings].concat();
        let (expected, builder) = (validated(&folder, &settings), folder.builder(&settings).unwrap());
        let mut elsewhere = builder.config().clone();
        elsewhere.streams["x"].path = vec!["not/here".into()];
        let alone = framefeed::Builder::from(elsewhere).open_preprocessor().unwrap().compute("x", &audio);
        for found in [builder.open().unwrap().compute("x", &audio), alone] {
            assert!(found.unwrap().matrix::<f32>().unwrap().as_slice().unwrap() == expected, "{settings:?}");
        }
    }
}

#[test]
fn a_stream_takes_the_rate_and_the_level_of_another_as_in_training() {
    let (folder, audio) = stereo();
    let of_corpus =
        ["corpora.a={format='audio',path='wav'}", "streams={x={features.bins=4},y={field='audio'}}"];
    for (streams, level) in [
        (&["streams.y={format='audio',path='wav'}", FBANK][..], "peak=0.9"),
        (&[&of_corpus[..], &["streams.x.field='audio'"]].concat(), "loudness=-30"),
    ] {
        let table = format!("streams.y.audio={{rate=8000,{level}}}");
        let settings = [streams, &[&table]].concat();
        let (expected, builder) = (validated(&folder, &settings), folder.builder(&settings).unwrap());
        for found in [
            builder.open().unwrap().compute("x", &audio),
            builder.open_preprocessor().unwrap().compute("x", &audio),
        ] {
            assert!(found.unwrap().matrix::<f32>().unwrap().as_slice().unwrap() == expected, "{settings:?}");
        }
    }
    let unsure =
        [&of_corpus[..], &["streams.y.audio={rate=8000,peak=0.9}", "streams.x.audio.rate=8000"]].concat();
    let preprocessor = folder.builder(&unsure).unwrap().open_preprocessor().unwrap();
    assert_says(preprocessor.compute("x", &audio).unwrap_err(), &["`field`"]);
}

#[test]
fn a_request_does_not_get_the_degradation_of_a_validation_set() {
    let (folder, audio) = (utterances(1), Waveform::mono(noise(3, 800), RATE));
    let builder =
        folder.builder(&["streams.x.augment={dither=0.1,in_validation=true}"]).unwrap().evaluate(true);
    let found = builder.open().unwrap().compute("x", &audio).unwrap();
    assert!(found.matrix::<f32>().unwrap().as_slice().unwrap() == &*audio.samples);
}

#[test]
fn the_rate_of_the_corpus_holds_and_a_server_must_be_told_it() {
    let (builder, audio) = (utterances(1).builder(&[FBANK]).unwrap(), Waveform::mono(noise(1, 1600), 16_000));
    assert_says(builder.open_preprocessor().unwrap_err(), &["stream `x`", "audio.rate"]);
    let folder = utterances(1);
    let reader = folder.builder(&[]).unwrap().open().unwrap();
    assert_eq!(reader.compute("x", &audio).unwrap().lengths(), [800]);
    assert_says(reader.compute("y", &audio).unwrap_err(), &["no stream `y`", "[\"x\"]"]);
}

#[test]
fn audio_that_has_no_features_is_refused_and_never_cut() {
    let (folder, _) = stereo();
    let reader = folder.builder(&["streams.x.features.preset='whisper'"]).unwrap().open().unwrap();
    let whisper = Features::new(FrontEndOptions::new(Preset::Whisper)).unwrap();
    for (samples, rate, kind, words) in [
        (vec![0.0; 480_001], 16_000, ErrorKind::Range, "only 30 s"),
        (vec![], 8000, ErrorKind::Empty, "no samples"),
        (vec![0.0, f32::NAN], 16_000, ErrorKind::NotFinite, "sample 1 is NaN"),
        (vec![0.0], 0, ErrorKind::Config, "rate is 0"),
        (vec![0.0; 20_000], 1, ErrorKind::Limit, "number of samples"),
    ] {
        let audio = Waveform::mono(samples, rate);
        for error in [whisper.compute(&audio).unwrap_err(), reader.compute("x", &audio).unwrap_err()] {
            assert_eq!(error.kind(), kind, "{error}");
            assert_says(error, &[words]);
        }
    }
}

#[test]
fn pieces_at_another_rate_give_the_features_of_the_whole() {
    let (_, audio) = stereo();
    let form = AudioConfig::default().rate(8000);
    let features =
        Features::with_audio(FrontEndOptions::default(), form.clone().channel(Channel::One(1))).unwrap();
    let mut online = features.online(audio.rate).unwrap();
    assert_says(online.push(&[0.0, f32::NAN], 2).unwrap_err(), &["NaN"]);
    let mut all: Vec<_> =
        audio.samples.chunks(250).flat_map(|piece| online.push(piece, 2).unwrap()).collect();
    all.extend(online.finish().unwrap());
    assert!(all == features.compute(&audio).unwrap().as_slice().unwrap());

    let online = |form| Features::with_audio(FrontEndOptions::default(), form).unwrap().online(8000);
    assert_says(online(form.clone()).unwrap().push(&[0.0; 2], 2).unwrap_err(), &["audio.channel"]);
    assert_says(online(form.clone().peak(0.9)).unwrap_err(), &["audio.peak"]);
    assert_says(online(form.normalize(true)).unwrap_err(), &["audio.normalize"]);
}

#[test]
fn load_and_resample_give_the_samples_of_a_stream() {
    let (folder, audio) = stereo();
    let (path, at_8000) = (folder.path("wav/0.wav"), LoadOptions::default().rate(8000));
    let whole = validated(&folder, &["streams.x.audio.rate=8000"]);
    assert_eq!(framefeed::load(&path, &at_8000).unwrap(), Waveform::mono(&whole[..], 8000));
    let all = LoadOptions::default().channel(Channel::All);
    assert_eq!(framefeed::load(std::fs::read(&path).unwrap(), &all).unwrap(), audio);
    let both = framefeed::resample(&audio, 8000, Filter::Kaldi, &Io::default()).unwrap();
    assert_eq!(both, framefeed::load(&path, &all.rate(8000)).unwrap());

    // The second stretch is as long as the file, and is still counted from the file's start.
    for (seconds, end) in [(0.05, 480), (0.1088, whole.len())] {
        let part = framefeed::load(&path, &at_8000.clone().start(0.01).seconds(seconds)).unwrap();
        assert!(*part.samples == whole[80..end]);
    }
    assert_says(framefeed::load(&path, &at_8000.clone().start(2.0)).unwrap_err(), &["0.wav", "only 0.109 s"]);
    assert_says(framefeed::load(&path, &at_8000.seconds(f64::NAN)).unwrap_err(), &["`seconds` is NaN"]);
}

#[test]
fn channels_that_cancel_give_the_first() {
    let first = noise(2, 1200);
    let both = Vec::from_iter(first.iter().flat_map(|&sample| [sample, -sample]));
    assert!(*framefeed::load(wav(&both, RATE, 2), &LoadOptions::default()).unwrap().samples == first);
    let features = Features::new(FrontEndOptions::default()).unwrap();
    let found = features.compute(&Waveform { samples: both.into(), rate: RATE, channels: 2 }).unwrap();
    assert_eq!(found, features.compute(&Waveform::mono(first, RATE)).unwrap());
}
