//! Criterion benchmarks of the parsers, of decoding and of the plan.
#![allow(missing_docs)]

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use framefeed::synthetic::Synthetic;
use framefeed::{Batching, Io, Order, Random, Rank};
use framefeed_htk::{HtkFile, HtkWriter, ScriptLine};
use framefeed_io::files::InputFiles;
use framefeed_mlf::{self as mlf, MlfDeserializer, MlfOptions};
use framefeed_randomizer::{Lengths, Plan};

fn parsers(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    Synthetic::benchmark(1).dim(1).write(&folder).unwrap();
    let [text, script] =
        ["train.mlf", "train.scp"].map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
    let options = MlfOptions::new(InputFiles::new(folder.path(), "train.mlf")).states("states.list");

    let mut group = criterion.benchmark_group("parse");
    group.throughput(Throughput::Bytes(text.len() as u64));
    group.bench_function("mlf to entries", |bencher| bencher.iter(|| mlf::entries(text.as_bytes()).count()));
    group.bench_function("mlf to classes", |bencher| {
        bencher.iter(|| MlfDeserializer::open("labels", &options).unwrap())
    });
    group.throughput(Throughput::Bytes(script.len() as u64));
    group.bench_function("script", |bencher| {
        bencher.iter(|| {
            script.lines().for_each(|line| drop(black_box(ScriptLine::parse(line.as_bytes()).unwrap().key())))
        });
    });
}

fn decoding(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    let mut values: Vec<f32> = (0..40_000).map(|at| (at as f32).sin()).collect();
    let mut group = criterion.benchmark_group("decode");
    group.throughput(Throughput::Elements(values.len() as u64));
    for kind in ["FBANK", "FBANK_K", "FBANK_C"] {
        let path = folder.path().join(kind);
        let mut writer = HtkWriter::create(&path, 40, 100_000, kind.parse().unwrap()).unwrap();
        writer.append(&values).unwrap();
        writer.finish().unwrap();
        let bytes = Io::default().read(&path).unwrap();
        group.bench_function(kind, |bencher| {
            bencher.iter(|| {
                HtkFile::parse(bytes.clone())
                    .unwrap()
                    .samples()
                    .unwrap()
                    .read(0..1000, black_box(&mut values))
            });
        });
    }
}

fn plan(criterion: &mut Criterion) {
    let mut random = Random::new(&[0]);
    let chunk = |_| (0..170).map(|_| 100 + random.below(860) as u32).collect::<Vec<_>>();
    let lengths = Arc::new(Lengths::from_chunks((0..16).map(chunk)));
    let mut group = criterion.benchmark_group("plan");
    group.throughput(Throughput::Elements(lengths.num_samples()));
    let modes = [
        ("frames", Batching::frames(1024)),
        ("sequences", Batching::sequences(16384)),
        ("bucketed", Batching::sequences(16384).bucket(true)),
        ("bptt", Batching::bptt(64, 20)),
    ];
    for (name, batching) in modes {
        let plan = || Plan::new(lengths.clone(), Order::default(), batching.clone(), Rank::ONLY).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| plan().map(|batch| batch.unwrap().pieces().len()).sum::<usize>())
        });
    }
}

criterion_group!(parts, parsers, decoding, plan);
criterion_main!(parts);
