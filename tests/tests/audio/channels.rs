//! Which channel a stereo file gives if the config names none.

use super::*;

const LEN: usize = 5 * RATE as usize;

fn stereo(left: &[f32], right: impl Fn(usize) -> f32) -> Vec<u8> {
    wav(&left.iter().enumerate().flat_map(|(at, &own)| [own, right(at)]).collect::<Vec<_>>(), RATE, 2)
}

#[test]
fn kaldis_directories_and_confs_take_the_first_channel() {
    let (folder, left, right) = (empty(), noise(0, LEN), noise(1, LEN));
    folder.write("wav/two.wav", stereo(&left, |at| right[at]));
    folder.write("fbank.conf", "--sample-frequency=8000\n--dither=0\n");
    let conf = "streams.x.features.kaldi_conf='fbank.conf'";
    let first = read(&folder, &[conf, "streams.x.audio.channel=0"]);
    assert_eq!(read(&folder, &[conf]), first);
    assert_ne!(read(&folder, &[conf, "streams.x.audio.channel='mix'"]), first);

    folder.write("data/wav.scp", "two wav/two.wav\n");
    folder.write(
        "train.toml",
        "[corpora.x]\nformat = 'kaldi-dir'\npath = 'data'\n[streams.x]\nfield = 'audio'\n",
    );
    assert_eq!(read(&folder, &[])[0].1, left);
    assert_eq!(read(&folder, &["streams.x.audio.channel=1"])[0].1, right);
    folder.write("fbank.conf", "--sample-frequency=8000\n--dither=0\n--channel=1\n");
    assert_eq!(read(&folder, &[conf]), read(&folder, &[conf, "streams.x.audio.channel=1"]));
}

#[test]
fn channels_that_cancel_give_the_first_in_the_whole_and_in_every_segment() {
    // In the pause, from 2 to 3 s, each channel has only its own hiss.
    let (mut speech, hiss) = (noise(0, LEN), [noise(1, LEN), noise(2, LEN)]);
    speech[16_000..24_000].fill(0.0);
    let left: Vec<_> = (0..LEN).map(|at| speech[at] + hiss[0][at] / 64.0).collect();
    for (factor, offset, cancels) in
        [(-1.0, 0.0, true), (-0.8, 0.25, true), (-0.3, 0.0, false), (0.0, 0.0, false), (1.0, 0.0, false)]
    {
        let (folder, right) = (empty(), |at: usize| factor * speech[at] + hiss[1][at] / 64.0 + offset);
        folder.write("wav/r.wav", stereo(&left, right));
        let expected: Vec<_> =
            (0..LEN).map(|at| if cancels { left[at] } else { (left[at] + right(at)) / 2.0 }).collect();
        assert_close(&read(&folder, &[])[0].1, &expected);

        folder.write("segments", "speech wav/r 0.5 1.5\npause wav/r 2.25 2.75\nblip wav/r 4 4.001\n");
        folder.write(
            "table.csv",
            "audio,start,end\nwav/r.wav,0.5,1.5\nwav/r.wav,2.25,2.75\nwav/r.wav,4,4.001\n",
        );
        let of_segments = read(&folder, &["streams.x.segments='segments'"]);
        folder.write("train.toml", "order.shuffle = false\n[corpora.x]\nformat = 'table'\npath = 'table.csv'\n[streams.x]\nfield = 'audio'\n");
        for found in [of_segments, read(&folder, &[])] {
            for (place, range) in [4000..12_000, 18_000..22_000, 32_000..32_008].into_iter().enumerate() {
                assert_close(&found[place].1, &expected[range]);
            }
        }
    }
}
