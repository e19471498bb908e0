//! The floor: the least that any reader of the corpus must do.
//!
//! A bare AVX2 loop on two threads byte-swaps the workload's bytes from the mapped files into one
//! reused buffer each, in the fastest of several ways to prefetch and to store. Half of a one-thread nom pass over the MLF is added.
//! The order is drawn before the clock starts, and no label is looked up or written.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Result, anyhow};
use framefeed::{Allocator, HeapAllocator, Io, Random};
use framefeed_htk::ScriptLine;
use nom::bytes::complete::{tag, take_till, take_till1};
use nom::character::complete::{char, u64};
use nom::multi::{fold_many0, many0_count};
use nom::{IResult, Parser};

use crate::corpus::{CONTEXT, Corpus, THREADS, Workload};
use crate::timing::Timing;

const HEADER: usize = 12;
const FRAME: usize = 160;
const WINDOW: usize = (2 * CONTEXT + 1) * FRAME;
const TOUCH_AHEAD: usize = 16;

/// A file, and bytes of it.
type Read = (usize, Range<usize>);

/// One way to run the loop. Which is the fastest depends on the processor.
#[derive(Clone, Copy, Debug)]
pub struct Way {
    hint: Hint,
    /// How many reads ahead it prefetches, if they are single windows.
    ahead: usize,
    /// Whether it also asks for both ends of a much later window, which starts the walk of the page tables.
    touches: bool,
    /// Whether the stores go around the cache.
    streams: bool,
}

/// The cache that a prefetch fills: none but the first, all from the first, or all from the second.
#[derive(Clone, Copy, Debug)]
enum Hint {
    Nta,
    T0,
    T1,
}

pub struct Floor<'a> {
    corpus: &'a Corpus,
    files: Vec<String>,
    reads: Vec<Read>,
    /// Whether each read is an utterance of which every frame's window is written.
    splices: bool,
    batch_bytes: usize,
    frames: u64,
}

impl<'a> Floor<'a> {
    pub fn new(corpus: &'a Corpus, workload: Workload) -> Result<Self> {
        let (mut numbers, mut files, mut reads) = (HashMap::new(), Vec::new(), Vec::<Read>::new());
        for line in std::fs::read_to_string(corpus.folder.join("train.scp"))?.lines() {
            let line = ScriptLine::parse(line.as_bytes())?;
            let name = String::from_utf8_lossy(line.path).replace(".../", "");
            let file = *numbers.entry(name.clone()).or_insert_with(|| (files.len(), files.push(name)).0);
            let frames = line.frames.unwrap_or_default();
            reads.push((file, HEADER + frames.start as usize * FRAME..HEADER + frames.end as usize * FRAME));
        }
        let frames = reads.iter().map(|(_, bytes)| (bytes.len() / FRAME) as u64).sum();
        if workload.name == "frames" {
            reads = reads
                .into_iter()
                .flat_map(|(file, bytes)| windows(bytes).map(move |window| (file, window)))
                .collect();
        }
        Random::new(&[0]).shuffle(&mut reads);
        let batch_bytes = match workload.name {
            "frames" => 1024 * WINDOW,
            "sequences" => 16384 * FRAME,
            _ => 16384 * WINDOW,
        };
        Ok(Self { corpus, files, reads, splices: workload.name == "spliced", batch_bytes, frames })
    }

    /// Tries each way twice, and returns the fastest.
    pub fn fastest_way(&self) -> Result<Way> {
        let distances: &[_] =
            if self.reads[0].1.len() == WINDOW { &[(4, false), (4, true), (8, true)] } else { &[(0, false)] };
        let mut timed = Vec::new();
        for hint in [Hint::Nta, Hint::T0, Hint::T1] {
            for (&(ahead, touches), streams) in
                distances.iter().flat_map(|distance| [(distance, false), (distance, true)])
            {
                let way = Way { hint, ahead, touches, streams };
                timed.push((self.time(way)?.total_s.min(self.time(way)?.total_s), way));
            }
        }
        Ok(timed.into_iter().min_by(|one, other| one.0.total_cmp(&other.0)).expect("there are ways").1)
    }

    pub fn time(&self, way: Way) -> Result<Timing> {
        let started = Instant::now();
        let mlf = Io::default().read(&self.corpus.folder.join("train.mlf"))?;
        let (rest, _) = black_box(mlf_pass(&mlf)).map_err(|_| anyhow!("the floor cannot parse the MLF"))?;
        anyhow::ensure!(rest.is_empty(), "the floor did not parse the whole MLF");
        let parsing = started.elapsed();

        let started = Instant::now();
        let mapped = self
            .files
            .iter()
            .map(|name| Io::default().read(&self.corpus.folder.join(name)))
            .collect::<Result<Vec<_>, _>>()?;
        let mut buffers =
            (0..THREADS).map(|_| HeapAllocator.allocate(self.batch_bytes)).collect::<Result<Vec<_>, _>>()?;
        std::thread::scope(|scope| {
            for (reads, buffer) in self.reads.chunks(self.reads.len().div_ceil(THREADS)).zip(&mut buffers) {
                let (mapped, buffer) = (&mapped, &mut (**buffer).as_mut()[..self.batch_bytes]);
                scope.spawn(move || self.copy(mapped, reads, buffer, way));
            }
        });
        let total = started.elapsed() + parsing / 2;
        Ok(Timing { frames: self.frames, total_s: total.as_secs_f64(), ..Timing::default() })
    }

    fn copy(&self, files: &[framefeed::Bytes], reads: &[Read], buffer: &mut [u8], way: Way) {
        let mut at = 0;
        let mut write = |from: &[u8], ahead: *const u8| {
            at = if at + from.len() > buffer.len() { 0 } else { at };
            swap(from, &mut buffer[at..at + from.len()], ahead, way);
            at += from.len();
        };
        for (number, (file, bytes)) in reads.iter().enumerate() {
            let file = &files[*file];
            if self.splices {
                windows(bytes.clone()).for_each(|window| {
                    write(&file[window.clone()], file[window].as_ptr().wrapping_add(1024))
                });
            } else if bytes.len() == WINDOW {
                let later = |distance: usize| {
                    let (file, bytes) = &reads[(number + distance).min(reads.len() - 1)];
                    &files[*file][bytes.clone()]
                };
                if way.touches {
                    touch(later(TOUCH_AHEAD));
                }
                write(&file[bytes.clone()], later(way.ahead).as_ptr());
            } else {
                write(&file[bytes.clone()], file[bytes.start..].as_ptr().wrapping_add(2048));
            }
        }
        black_box(buffer);
    }
}

/// Each frame's window. At an edge it is shifted rather than padded, which moves as many bytes.
fn windows(utterance: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    utterance.clone().step_by(FRAME).map(move |frame| {
        let start = frame.saturating_sub(CONTEXT * FRAME).clamp(utterance.start, utterance.end - WINDOW);
        start..start + WINDOW
    })
}

fn touch(_bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for end in [_bytes.as_ptr(), _bytes.as_ptr().wrapping_add(_bytes.len() - 1)] {
        // SAFETY: SSE is part of x86-64, and a prefetch accesses no memory.
        unsafe { std::arch::x86_64::_mm_prefetch(end.cast(), std::arch::x86_64::_MM_HINT_T1) };
    }
}

fn swap(from: &[u8], to: &mut [u8], ahead: *const u8, way: Way) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        use std::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T0, _MM_HINT_T1};
        // SAFETY: the processor has AVX2, which is all that the function requires.
        return unsafe {
            match way.hint {
                Hint::Nta => swap_avx2::<_MM_HINT_NTA>(from, to, ahead, way.streams),
                Hint::T0 => swap_avx2::<_MM_HINT_T0>(from, to, ahead, way.streams),
                Hint::T1 => swap_avx2::<_MM_HINT_T1>(from, to, ahead, way.streams),
            }
        };
    }
    let _ = (ahead, way.hint, way.streams);
    for (to, from) in to.as_chunks_mut::<4>().0.iter_mut().zip(from.as_chunks().0) {
        *to = u32::from_be_bytes(*from).to_ne_bytes();
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn swap_avx2<const HINT: i32>(from: &[u8], to: &mut [u8], ahead: *const u8, streaming: bool) {
    use std::arch::x86_64::*;
    assert!(from.len() == to.len() && to.as_ptr().addr().is_multiple_of(32) && to.len().is_multiple_of(32));
    let order =
        _mm256_broadcastsi128_si256(_mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3));
    let vector = |at: usize, to: &mut [u8]| {
        // SAFETY: `at + 32` is within both slices, and `to` is aligned, as asserted above. Nothing
        // reads the buffer, so streaming stores need no fence.
        unsafe {
            let swapped = _mm256_shuffle_epi8(_mm256_loadu_si256(from.as_ptr().add(at).cast()), order);
            let to = to.as_mut_ptr().add(at).cast();
            if streaming { _mm256_stream_si256(to, swapped) } else { _mm256_store_si256(to, swapped) }
        }
    };
    for line in 0..from.len() / 64 {
        _mm_prefetch::<HINT>(ahead.wrapping_add(line * 64).cast());
        vector(line * 64, to);
        vector(line * 64 + 32, to);
    }
    if !from.len().is_multiple_of(64) {
        _mm_prefetch::<HINT>(ahead.wrapping_add(from.len() - 1).cast());
        vector(from.len() - 32, to);
    }
}

fn mlf_pass(text: &[u8]) -> IResult<&[u8], usize, ()> {
    let rest_of_line = || (take_till(|byte| byte == b'\n'), char('\n'));
    let label = (u64, char(' '), u64, char(' '), take_till1(|byte| byte <= b' '), rest_of_line());
    let labels = fold_many0(
        label,
        || 0,
        |sum, (start, _, end, _, name, _)| sum + end - start + <[u8]>::len(name) as u64,
    );
    let entry = (char('"'), rest_of_line(), labels.map(black_box), tag(".\n"));
    (tag("#!MLF!#\n"), many0_count(entry)).map(|(_, entries)| entries).parse(text)
}
