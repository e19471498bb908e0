//! The commands of a `wav.scp`.

use framefeed_dsp::Filter;

use super::listing::resampled;
use super::*;

const SCRIPT: &str = "streams.x.path='wav.scp'";

#[test]
fn the_pipes_of_recipes_give_what_their_programs_would() {
    let (folder, left, right) = (empty(), noise(1, 900), noise(2, 900));
    let stereo: Vec<f32> = left.iter().zip(&right).flat_map(|(&left, &right)| [left, right]).collect();
    folder.write("a.wav", wav(&left, RATE, 1));
    folder.write("two's | a.wav", wav(&stereo, RATE, 2));
    let times =
        |factor: f32| left.iter().map(|sample| (sample * factor).clamp(-1.0, 1.0)).collect::<Vec<_>>();
    let mixed: Vec<f32> = stereo.chunks(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect();
    let clipped_then_mixed: Vec<f32> = times(8.0)
        .iter()
        .zip(&right)
        .map(|(left, right)| (left + (right * 8.0).clamp(-1.0, 1.0)) / 2.0)
        .collect();
    let mixed_then_clipped: Vec<f32> = mixed.iter().map(|sample| (sample * 8.0).clamp(-1.0, 1.0)).collect();
    let (slower, doubled) = (
        resampled(&left, 7200, 8000, Filter::Sharp, 1000),
        resampled(&left, 8000, 16_000, Filter::Sharp, 1800),
    );
    for (pipe, expected) in [
        ("flac -c -d -s a.wav |", &left),
        ("/usr/bin/flac -cds a.wav 2>/dev/null|", &left),
        ("sph2pipe -f wav -p -c 2 \"two's | a.wav\" |", &right),
        ("sph2pipe -f wav -c 1 two\\'s\\ \\|\\ a.wav |", &left),
        ("sox -c 1 -t wavpcm -e signed-integer a.wav -t wavpcm - |", &left),
        ("sox a.wav -t wav -r 16k -b 16 -e signed - |", &doubled),
        ("sox -t wav a.wav -t wav - speed 0.9 |", &slower),
        ("cat a.wav | sox --vol 0.5 -t wav - -t wav - |", &times(0.5)),
        ("wav-copy a.wav:0 - | sox -t wav - -t wav - vol 8 |", &times(8.0)),
        ("cat \"two's | a.wav\" | sox -t wav - -c 1 -b 16 -t wav - rate 8000 |", &mixed),
        ("sox \"two's | a.wav\" -t wav - remix 2 |", &right),
        ("sox \"two's | a.wav\" -t wav - remix 1,2 2> /dev/null |", &mixed),
        ("sox \"two's | a.wav\" -c 1 -t wav - vol 8 |", &clipped_then_mixed),
        ("ffmpeg -i \"two's | a.wav\" -af volume=8 -ac 1 -f wav - |", &mixed_then_clipped),
        ("ffmpeg -i a.wav -af volume=8,volume=0.125 -f wav - |", &left),
        ("ffmpeg -v 8 -i a.wav -f wav -acodec pcm_s16le -|", &left),
        ("ffmpeg -i a.wav -ar 16000 -f wav pipe:1 |", &doubled),
        ("ffmpeg -i \"two's | a.wav\" -f wav -ab 16 -ac 1 - |", &mixed),
        ("ffmpeg -i \"two's | a.wav\" -af 'pan=mono|c0=c0,volume=0.5' -f wav - |", &times(0.5)),
    ] {
        folder.write("wav.scp", format!("u {pipe}\n"));
        assert_close(&read(&folder, &[SCRIPT, "streams.x.audio.channel='all'"])[0].1, expected);
    }
}

#[test]
fn pipes_cut_a_stretch_out_of_their_file() {
    let (folder, all) = (empty(), noise(1, 8000));
    folder.write("a.wav", wav(&all, RATE, 1));
    let doubled = resampled(&all, 8000, 16_000, Filter::Sharp, 16_000);
    let cut_then_doubled = resampled(&all[2000..6000], 8000, 16_000, Filter::Sharp, 8000);
    for (pipe, expected) in [
        ("sox a.wav -t wav - trim 0.25 0.5", &all[2000..6000]),
        ("sox a.wav -t wav - trim 0:00.25 =6000s", &all[2000..6000]),
        ("sox a.wav -t wav - trim 2000s -0.25 dither -s", &all[2000..6000]),
        ("sox -G a.wav -t wav - trim -0.25", &all[6000..]),
        ("sox a.wav -t wav - trim 0.5 9 | sox - - trim 0.25", &all[6000..]),
        ("sox a.wav -r 16k -t wav - trim 0.25 0.5", &cut_then_doubled),
        ("sox a.wav -t wav - rate 16k trim 4000s 0.5", &doubled[4000..12_000]),
        ("ffmpeg -ss 0.25 -t 500ms -i a.wav -f wav -", &all[2000..6000]),
        ("ffmpeg -ss 0.25 -i a.wav -to 0.5 -f wav -", &all[2000..6000]),
        ("ffmpeg -i a.wav -ss 00:00:00.25 -to 0.75 -ar 16000 -f wav -", &doubled[4000..12_000]),
        ("ffmpeg -sseof -0.25 -i a.wav -f wav -", &all[6000..]),
        ("ffmpeg -i a.wav -af atrim=0.25:end_sample=6000,asetpts=PTS-STARTPTS -f wav -", &all[2000..6000]),
        ("flac -cds --skip=2000 --until=+0:00.5 a.wav", &all[2000..6000]),
        ("sph2pipe -f wav -t 0.25:0.75 a.wav", &all[2000..6000]),
        ("sph2pipe -f wav -s 6000: a.wav", &all[6000..]),
    ] {
        folder.write("wav.scp", format!("u {pipe} |\n"));
        assert_close(&read(&folder, &[SCRIPT])[0].1, expected);
    }
    folder.write("wav.scp", "r sox a.wav -t wav - trim 0.25 0.5 |\n");
    folder.write("segments", "u r 0.25 -1\n");
    assert_close(&read(&folder, &[SCRIPT, "streams.x.segments='segments'"])[0].1, &all[4000..6000]);
}

#[test]
fn an_mp3_through_sox_keeps_the_padding_that_a_recipes_times_count() {
    let folder = empty();
    folder.write("a.mp3", include_bytes!("../../../crates/framefeed-audio/tests/fixtures/vbr.mp3"));
    let pipes = ["a.mp3", "sox a.mp3 - |", "cat a.mp3 | sox -t mp3 - - |", "ffmpeg -i a.mp3 - | sox - - |"];
    folder.write(
        "wav.scp",
        pipes.iter().zip(0..).map(|(pipe, key)| format!("{key} {pipe}\n")).collect::<String>(),
    );
    let all: Vec<_> = read(&folder, &[SCRIPT]).into_iter().map(|(_, samples)| samples).collect();

    // As SoX 14.4.2 decodes this file.
    let (lead, len) = (2257, 62_208);
    assert_eq!(all[1], [&vec![0.0; lead], &all[0][..len - lead]].concat());
    assert_eq!((&all[2], &all[3]), (&all[1], &all[0]));

    folder.write("segments", "before 1 0 0.01\nacross 1 0.04 0.05\nwithin 1 1 1.1\n");
    let parts: Vec<_> = read(&folder, &[SCRIPT, "streams.x.segments='segments'"])
        .into_iter()
        .map(|(_, samples)| samples)
        .collect();
    assert_eq!(parts, [0..480, 1920..2400, 48_000..52_800].map(|range| all[1][range].to_vec()));
}

#[test]
fn any_other_command_costs_its_line_and_is_never_run() {
    let folder = utterances(1);
    let marker = folder.path("marker");
    for (pipe, words) in [
        (&*format!("touch '{}' |", marker.display()), "\"touch\" is unknown"),
        (
            "cat a.wav | wav-reverberate --impulse-response='sox r.wav -t wav - |' - - |",
            "\"wav-reverberate\" is unknown",
        ),
        ("sox a.wav -t wav - tempo 1.1 |", "effect tempo"),
        ("sox a.wav -t wav - remix 1 2 |", "effect 2"),
        ("sox a.wav -e u-law -t wav - |", "-e u-law"),
        ("sox -r 8000 a.wav -t wav - |", "\"-r\""),
        ("sox a.wav b.wav -t wav - |", "one input"),
        ("sox a.wav -t wav - speed nan |", "a speed"),
        ("ffmpeg -ss soon -i a.wav -f wav - |", "expected a time"),
        ("ffmpeg -i a.wav -af atrim=1 -ss 2 -f wav - |", "after `atrim`"),
        ("sox a.wav -t wav - trim 0 1 2 3 |", "several stretches"),
        ("sox a.wav -t wav - speed 0.9 trim 80s |", "after `speed`"),
        ("sox -G a.wav -t wav - vol 2 |", "\"-G\""),
        ("sox a.wav -t wav - dither -p 8 |", "-p 8"),
        ("sox wav/0.wav -t wav - trim 60 |", "leaves nothing"),
        ("a\0.wav", "NUL"),
        ("ffmpeg -i a.wav -f s16le - |", "-f s16le"),
        ("ffmpeg -i a.wav -ac 1 -c:a pcm_f32le -f wav - |", "pcm_f32le"),
        ("sph2pipe -h a.hdr a.sph |", "\"-h\""),
        ("sph2pipe -c 0 a.sph |", "a channel"),
        ("flac -c a.wav |", "`-d`"),
        ("flac -cds $DATA/a.flac |", "needs a shell"),
        ("cat a.wav; true |", "needs a shell"),
        ("cat 'a.wav |", "open quote"),
        ("cat a.wav | cat b.wav |", "second file"),
    ] {
        folder.write("wav.scp", format!("good wav/0.wav\nbad {pipe}\n# a comment\n"));
        let [skip] = corpus(&folder, &[SCRIPT]).unwrap().report().skipped.clone().try_into().unwrap();
        assert_says(skip, &["wav.scp, line 2", "bad", words]);
    }
    assert!(!marker.exists());
}
