//! Ranks that read their own chunks, and plans too large for memory.

use framefeed::{Builder, Config, DenseSamples, ErrorKind, InMemory, Reader, Result, Source, StreamInfo};

use super::assert_says;

/// A reader of chunks with so many sequences of one sample.
fn open(chunks: &[usize], config: &str, rank: usize, world: usize) -> Result<Reader> {
    let mut data = InMemory::new(vec![StreamInfo::dense("x", [1])]);
    for (chunk, &sequences) in chunks.iter().enumerate() {
        for sequence in 0..sequences {
            data.push(
                format!("{chunk}-{sequence}").as_bytes(),
                vec![DenseSamples::from_f32(vec![0.0], 1)?.into()],
            )?;
        }
        data.end_chunk();
    }
    Builder::from(Config::parse(config, "", &[] as &[&str])?)
        .source(Source::new(data))
        .rank(rank, world)
        .open()
}

#[test]
fn own_chunks_change_world_only_where_no_batch_crosses_sweeps() {
    let after_a_sweep = |config: &str, rank, world| {
        let mut reader = open(&[3, 4], config, rank, world).unwrap();
        reader.by_ref().find(|batch| batch.as_ref().unwrap().end_of_sweep());
        reader.state()
    };
    let config =
        |cross| format!("batch.size=2\norder={{split='chunks',sweeps=2,shuffle=false,cross_sweeps={cross}}}");
    let rest = |config: &str, state| -> Result<usize> {
        let mut reader = open(&[3, 4], config, 0, 1)?;
        reader.restore(&state)?;
        reader.map(|batch| Ok(batch?.num_samples())).sum()
    };
    for rank in 0..2 {
        assert_eq!(rest(&config(false), after_a_sweep(&config(false), rank, 2)).unwrap(), 7);
        let error = rest(&config(true), after_a_sweep(&config(true), rank, 2)).unwrap_err();
        assert_says(&error, ErrorKind::State, &["\"chunks\"", "world of 2"]);
        assert_eq!(rest(&config(true), open(&[3, 4], &config(true), rank, 2).unwrap().state()).unwrap(), 14);
    }
}

#[test]
fn a_rank_that_never_gets_a_sequence_has_one_empty_batch_an_epoch() {
    for (chunks, shuffle) in [(&[2][..], true), (&[2, 0], false)] {
        for batch in ["size=2", "mode='frames'", "mode='bptt',truncation=1,slots=2"] {
            let config = |run| {
                format!("batch={{{batch}}}\norder={{split='chunks',epoch_size=4,shuffle={shuffle},{run}}}")
            };
            let mut reader = open(chunks, &config("endless=true"), 1, 2).unwrap();
            assert_eq!(reader.batches_left_in_epoch().unwrap(), 1);
            reader.seek_epoch(5).unwrap();
            let batch = reader.next().unwrap().unwrap();
            assert_eq!((batch.num_samples(), batch.step().epoch, batch.end_of_epoch()), (0, 5, true));
            reader.restore(&reader.state()).unwrap();
            assert_eq!(reader.position().epoch(&reader.options().order), 6);
            assert_eq!(open(chunks, &config("max_samples=8"), 1, 2).unwrap().count(), 2);
        }
    }
}

#[test]
fn plans_past_a_limit_are_refused() {
    let endless = "order={endless=true,cross_sweeps=true}";
    for (config, world) in [
        ("batch={mode='bptt',truncation=1,slots=16777216}".into(), 1),
        ("batch={mode='bptt',truncation=1,size=2000000}".into(), 1),
        ("batch={mode='bptt',truncation=1,slots=8192}".into(), 1024),
        (format!("batch={{mode='frames',size=500000}}\n{endless}"), 1),
        (format!("batch={{mode='bptt',truncation=500000,slots=1}}\n{endless}"), 1),
        (format!("batch.size=1000\n{endless}"), 1000),
    ] {
        let error =
            open(&[2], &config, 0, world).and_then(|mut reader| reader.next().unwrap()).err().unwrap();
        assert_says(&error, ErrorKind::Config, &["limit"]);
    }
    let mut reader = open(&[2, 3], "order={endless=true,split='chunks'}", 0, 2).unwrap();
    assert_says(&reader.seek_sweep(1 << 40).unwrap_err(), ErrorKind::Config, &["limit"]);
    reader.seek_sweep(1000).unwrap();
}
