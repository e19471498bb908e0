//! Whole sweeps of the 20-hour corpus.

use std::io::Read;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::Bench;
use crate::corpus::{Corpus, SEQUENCES, WORKLOADS, Workload};
use crate::floor::Floor;
use crate::timing::{Contender, Timing, framefeed, framefeed_command, medians, output_of, table};

const BUCKETED: Workload =
    Workload { name: "bucketed", settings: &["batch.bucket=true", "batch.layout=padded"] };
const BPTT: Workload = Workload {
    name: "bptt",
    settings: &["batch.mode=bptt", "batch.slots=64", "batch.truncation=20", "batch.layout=time-major"],
};

/// A peer's time, and how many times faster framefeed is.
pub fn beside(ours: &Timing, peer: Option<&Timing>) -> Result<String> {
    let Some(peer) = peer else { return Ok("not run".into()) };
    ensure!(peer.frames == ours.frames, "a peer read {} frames, and framefeed {}", peer.frames, ours.frames);
    Ok(format!("{:.2} s ({:.1}×)", peer.total_s, peer.total_s / ours.total_s))
}

pub fn main_three(bench: &Bench) -> Result<()> {
    let corpus = Corpus::of_hours(&bench.folder, 20)?;
    table(
        "Workloads",
        &["workload", "framefeed", "first batch", "floor", "framefeed / floor", "numpy", "CNTK 2.7"],
    );
    for workload in WORKLOADS {
        let floor = Floor::new(&corpus, workload)?;
        let way = floor.fastest_way()?;
        eprintln!("the floor of {} is {way:?}", workload.name);
        let mut contenders =
            vec![Contender::framefeed(&corpus, workload, &[]), Contender::new(|| floor.time(way))];
        contenders.extend(
            bench
                .peers
                .iter()
                .flat_map(|peers| [peers.numpy(&corpus, workload.name), peers.cntk(&corpus, workload.name)]),
        );
        let times = medians(&contenders, bench.runs)?;
        let (ours, floor) = (&times[0], times[1].total_s);
        ensure!(ours.frames == times[1].frames, "framefeed and the floor read different numbers of frames");
        let (numpy, cntk) = (beside(ours, times.get(2))?, beside(ours, times.get(3))?);
        let Timing { total_s, first_s, .. } = ours;
        println!(
            "| {} | {total_s:.3} s | {first_s:.3} s | {floor:.3} s | {:.2} | {numpy} | {cntk} |",
            workload.name,
            total_s / floor
        );
    }
    Ok(())
}

pub fn training(bench: &Bench) -> Result<()> {
    let corpus = Corpus::of_hours(&bench.folder, 20)?;
    batch_shapes(bench, &corpus)?;
    normalisation(bench, &corpus)?;
    resuming(bench, &corpus)
}

fn batch_shapes(bench: &Bench, corpus: &Corpus) -> Result<()> {
    let mut contenders =
        Vec::from([SEQUENCES, BUCKETED, BPTT].map(|workload| Contender::framefeed(corpus, workload, &[])));
    contenders
        .extend(bench.peers.iter().flat_map(|peers| [peers.lhotse(corpus), peers.cntk(corpus, "bptt")]));
    let times = medians(&contenders, bench.runs)?;
    table("Batch shapes", &["workload", "framefeed", "framefeed / sequences", "padding", "peer"]);
    for (name, peer_name, ours, peer) in [
        ("bucketed, padded", "Lhotse", times[1], times.get(3)),
        ("bptt, 64 slots of 20", "CNTK 2.7", times[2], times.get(4)),
    ] {
        let peer_padding = peer
            .filter(|peer| peer.padding > 0.0)
            .map(|peer| format!(", {:.1}% padding", peer.padding * 100.0));
        let peer = format!("{peer_name}: {}{}", beside(&ours, peer)?, peer_padding.unwrap_or_default());
        println!(
            "| {name} | {:.3} s | {:.2} | {:.2}% | {peer} |",
            ours.total_s,
            ours.total_s / times[0].total_s,
            ours.padding * 100.0
        );
    }
    Ok(())
}

fn normalisation(bench: &Bench, corpus: &Corpus) -> Result<()> {
    output_of(
        framefeed_command("stats")?.arg(&corpus.config).arg("-o").arg(corpus.folder.join("train.stats")),
    )?;
    let global = ["--set", "streams.features.normalize={stats='train.stats',variance=true}"];
    let own = ["--set", "streams.features.normalize={per='utterance',variance=true}"];
    table("Normalisation", &["workload", "none", "global", "per utterance"]);
    for workload in WORKLOADS {
        let times = medians(
            &[&[], &global[..], &own[..]].map(|arguments| Contender::framefeed(corpus, workload, arguments)),
            bench.runs,
        )?;
        let [global, own] =
            [1, 2].map(|at| format!("{:+.0}%", (times[at].total_s / times[0].total_s - 1.0) * 100.0));
        println!("| {} | {:.3} s | {global} | {own} |", workload.name, times[0].total_s);
    }
    Ok(())
}

fn resuming(bench: &Bench, corpus: &Corpus) -> Result<()> {
    let state = corpus.folder.join("state.json").display().to_string();
    table("Resuming", &["workload", "open to first batch", "the same, resumed at 90%", "ratio"]);
    for workload in WORKLOADS.into_iter().chain([BUCKETED, BPTT]) {
        let stop = (framefeed(corpus, workload, &[])?.batches * 9 / 10).to_string();
        framefeed(corpus, workload, &["--stop-after", &stop, "--save-state", &state])?;
        let (fresh, resumed) = (["--stop-after", "1"], ["--stop-after", "1", "--load-state", &state]);
        let times = medians(
            &[&fresh[..], &resumed[..]].map(|arguments| Contender::framefeed(corpus, workload, arguments)),
            3 * bench.runs,
        )?;
        let [fresh, resumed] = [times[0].first_s, times[1].first_s];
        println!("| {} | {fresh:.3} s | {resumed:.3} s | {:.2} |", workload.name, resumed / fresh);
    }
    Ok(())
}

pub fn cold(bench: &Bench) -> Result<()> {
    let corpus = Corpus::of_hours(&bench.folder, 20)?;
    table("Cold page cache", &["workload", "framefeed", "reading the files once, in order", "ratio"]);
    for workload in WORKLOADS {
        let ours = Contender::slow(|| corpus.evict().and_then(|()| framefeed(&corpus, workload, &[])));
        let times = medians(
            &[ours, Contender::slow(|| corpus.evict().and_then(|()| read_in_order(&corpus)))],
            bench.runs,
        )?;
        let [ours, plain] = [times[0].total_s, times[1].total_s];
        println!("| {} | {ours:.2} s | {plain:.2} s | {:.2} |", workload.name, ours / plain);
    }
    Ok(())
}

fn read_in_order(corpus: &Corpus) -> Result<Timing> {
    let (started, mut buffer) = (Instant::now(), vec![0; 1 << 20]);
    for entry in corpus.folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "chunk" || extension == "mlf") {
            let mut file = std::fs::File::open(path)?;
            while file.read(&mut buffer)? > 0 {}
        }
    }
    Ok(Timing { total_s: started.elapsed().as_secs_f64(), ..Timing::default() })
}
