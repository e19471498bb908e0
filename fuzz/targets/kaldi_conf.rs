//! A Kaldi recipe's file of feature options, and the front end that it describes.

use framefeed_dsp::{FrontEnd, FrontEndOptions};

pub fn run(input: &[u8]) {
    let Ok(options) = FrontEndOptions::default().with_kaldi_conf(&String::from_utf8_lossy(input)) else {
        return;
    };
    let Ok(front_end) = FrontEnd::new(&options, options.required_rate().unwrap()) else {
        return;
    };
    let samples = vec![0.25; front_end.window_len() + front_end.shift()];
    // More is as legal, but slow without optimisation.
    if let (Ok(frames @ ..=40), ..=2048) = (front_end.num_frames(samples.len() as u64), samples.len()) {
        front_end.compute(&samples, 0, &mut vec![0.0; frames as usize * front_end.dim()]).unwrap();
    }
}
