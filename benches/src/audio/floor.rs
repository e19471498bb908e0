//! The least that an audio workload can cost: decoding, and one real FFT of 512 points a frame.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::Result;
use framefeed::Bytes;
use framefeed_audio::{Channel, Recording};
use realfft::RealFftPlanner;

use crate::corpus::THREADS;
use crate::timing::Timing;

const FFT_SIZE: usize = 512;

/// It uses framefeed's own decoders, which are the fastest at hand, and decodes into one buffer that stays
/// in the cache. It resamples nothing and fills no batch.
pub fn run(folder: &Path, with_fft: bool) -> Result<Timing> {
    let started = Instant::now();
    let files: Vec<PathBuf> = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    let next = AtomicUsize::new(0);
    let work = || -> Result<f64> {
        let fft = RealFftPlanner::<f32>::new().plan_fft_forward(FFT_SIZE);
        let (mut frame, mut spectrum, mut scratch) =
            (fft.make_input_vec(), fft.make_output_vec(), fft.make_scratch_vec());
        let (mut samples, mut seconds) = (Vec::new(), 0.0);
        while let Some(path) = files.get(next.fetch_add(1, Ordering::Relaxed)) {
            let bytes = Bytes::from(std::fs::read(path)?);
            let recording = Recording::open(&bytes)?;
            let (len, rate) = (recording.info().len, recording.info().rate as usize);
            recording.read(&bytes, 0..len, Channel::One(0), &mut samples)?;
            for window in black_box(&samples).windows(FFT_SIZE).step_by(rate / 100).take_while(|_| with_fft) {
                frame.copy_from_slice(window);
                fft.process_with_scratch(&mut frame, &mut spectrum, &mut scratch)?;
                black_box(&spectrum);
            }
            seconds += len as f64 / rate as f64;
        }
        Ok(seconds)
    };
    let audio_s = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().expect("the floor does not panic"))
            .sum::<Result<f64>>()
    })?;
    Ok(Timing { audio_s: Some(audio_s), total_s: started.elapsed().as_secs_f64(), ..Timing::default() })
}
