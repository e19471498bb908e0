//! Other people's real files. They are not part of the project, so these tests run only on request:
//! `FRAMEFEED_DATA=FOLDER cargo test -p framefeed-tests --test all shared_data:: -- --ignored`.

use std::path::PathBuf;

use framefeed::Io;
use framefeed::*;
use framefeed_htk::HtkFile;
use framefeed_io::files;
use framefeed_mlf as mlf;
use framefeed_tests::*;

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("FRAMEFEED_DATA").expect("FRAMEFEED_DATA names the data folder"))
        .join(name)
}

#[test]
#[ignore = "needs FRAMEFEED_DATA"]
fn every_label_file_parses() {
    for name in ["labels/onyx-phones.mlf", "labels/sire-align.mlf", "labels/arctic_a0001.lab"] {
        let text = Io::default().read_text(&data(name)).unwrap();
        let labels = match name.ends_with(".mlf") {
            true => mlf::parse(&text).unwrap().iter().flat_map(|entry| entry.labels().to_vec()).collect(),
            false => mlf::parse_labels(&text).unwrap().concat(),
        };
        assert_eq!(
            labels.len(),
            files::Lines::new(&text).filter(|line| line.text[0].is_ascii_digit()).count()
        );
        assert!(labels.iter().all(|label| label.start.is_some() && label.start <= label.end));
    }
}

#[test]
#[ignore = "needs FRAMEFEED_DATA"]
fn an4_priors_match_cntks() {
    let labels = StreamConfig::mlf(data("an4/glob_0000.mlf")).states(data("an4/state.list"));
    let statistics =
        Statistics::compute(&Builder::new().stream("y", labels).strict(true).open_corpus().unwrap(), || ())
            .unwrap();
    let StreamStatistics::Sparse { priors, .. } = statistics.stream("y").unwrap() else { panic!() };
    let expected: Vec<f64> = std::fs::read_to_string(data("an4/prior.132"))
        .unwrap()
        .lines()
        .map(|line| line.trim().parse().unwrap())
        .collect();
    assert_eq!(priors.len(), expected.len());
    assert!(priors.iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-8));
}

#[test]
#[ignore = "needs FRAMEFEED_DATA"]
fn deltas_match_htks_own() {
    let theirs = HtkFile::open(data("htk/test.wav.plp_htk.1")).unwrap().samples().unwrap().to_vec();
    let statics: Vec<f32> = theirs.chunks(39).flat_map(|frame| frame[..13].to_vec()).collect();
    let folder = Folder::empty();
    folder.features("u.plp", 13, "PLP_0", &statics);
    let ours = values(
        &read_every_way(&Builder::new().stream("x", StreamConfig::htk(folder.path("u.plp")).deltas(2)))
            .unwrap(),
        0,
    );
    let worst =
        ours.iter().zip(&theirs).map(|(ours, &theirs)| (ours - f64::from(theirs)).abs()).fold(0.0, f64::max);
    assert!(ours.len() == theirs.len() && worst < 1e-6, "{worst}");
}
