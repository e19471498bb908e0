//! A run stops once it has lost too much.

use framefeed::Reader;

use super::*;

/// Corpora of so many utterances, whose manifests declare their lengths. Those that `is_lost` have no file.
fn corpora(sizes: &[usize], is_lost: impl Fn(usize, usize) -> bool) -> Folder {
    let (folder, mut config) = (Folder::empty(), "batch.max_sequences = 4\nstreams.audio = {}\n".to_owned());
    folder.write("a.wav", wav(&[0.5; 80], RATE, 1));
    for (corpus, &size) in sizes.iter().enumerate() {
        let file = |row| if is_lost(corpus, row) { "gone.wav" } else { "a.wav" };
        let rows: String = (0..size).map(|row| format!("u{corpus}-{row},{},0.01\n", file(row))).collect();
        folder.write(&format!("{corpus}.csv"), format!("id,audio,duration\n{rows}"));
        config += &format!("corpora.c{corpus} = {{ format = 'table', path = '{corpus}.csv' }}\n");
    }
    folder.write("train.toml", config);
    folder
}

fn delivered(reader: Result<Reader>) -> Result<usize> {
    reader?.map(|batch| Ok(batch?.num_sequences())).sum()
}

fn run(folder: &Folder, settings: &[&str]) -> Result<usize> {
    delivered(folder.builder(settings)?.open())
}

#[test]
fn more_than_ten_and_more_than_a_twentieth_of_any_corpus_is_too_many() {
    for verify in ["verify='use'", "verify='open'"] {
        let losing = |size, lost: usize| {
            let folder =
                corpora(&[1000, size], move |corpus, row| corpus == 1 && row % 2 == 1 && row < 2 * lost);
            run(&folder, &[verify, "order.sweeps=2"])
        };
        assert_eq!(losing(40, 10).unwrap(), 2 * 1030);
        assert_eq!(losing(400, 20).unwrap(), 2 * 1380);
        assert_says(losing(40, 11).unwrap_err(), &["gone.wav", "11 of 40 in corpus `c1`", "max_errors"]);
        assert_says(losing(400, 21).unwrap_err(), &["21 of 400"]);
    }
}

#[test]
fn a_mix_cannot_lose_all_of_a_corpus() {
    assert_eq!(run(&corpora(&[99, 8], |corpus, row| corpus == 1 && row > 0), &[]).unwrap(), 100);
    let folder = corpora(&[99, 8], |_, _| false);
    folder.write("b.wav", wav(&[0.5; 80], RATE, 1));
    folder.write("1.csv", "id,audio,duration\none,b.wav,0.01\ntwo,b.wav,0.01\n");
    let reader = folder.builder(&[]).unwrap().open();
    std::fs::remove_file(folder.path("b.wav")).unwrap();
    assert_says(delivered(reader).unwrap_err(), &["2 of 2 in corpus `c1`"]);
}

#[test]
fn entries_that_the_first_stream_lacks_are_told() {
    let folder = utterances(2);
    folder.write("text", String::from_iter((0..20).map(|number| format!("wav/{number} word\n"))));
    let opened = corpus(&folder, &["streams.text={format='text',path='text'}"]).unwrap();
    assert_says(&opened.report().warnings[0], &["`text` has 18 more entries than `x`"]);

    folder.write("wav.scp", "wav/0 wav/0.wav\n");
    let error = corpus(&folder, &["corpora.k={format='kaldi-dir',path='.'}", "streams={audio={},text={}}"]);
    assert_says(error.unwrap_err(), &["missing: 19 of 20"]);
}

#[test]
fn max_errors_is_a_count_or_a_share() {
    let folder = corpora(&[200], |_, row| row % 5 == 1);
    for (enough, too_few) in [("40", "39"), ("20%", "19.9 %")] {
        assert_eq!(run(&folder, &[&format!("max_errors={enough}")]).unwrap(), 160);
        assert_says(run(&folder, &[&format!("max_errors={too_few}")]).unwrap_err(), &["allowed: 39"]);
    }
    for wrong in ["0.2", "-1", "'20'", "120%"] {
        assert_says(
            run(&folder, &[&format!("max_errors={wrong}")]).unwrap_err(),
            &["max_errors", "a count, or a share"],
        );
    }
}

#[test]
fn the_error_names_the_commonest_cause() {
    let folder = utterances(3);
    folder.write("wav/a.wav", wav(&[], RATE, 1));
    (0..11).for_each(|number| folder.write(&format!("wav/page{number}.wav"), "<html>Not found</html>"));
    assert_says(corpus(&folder, &[]).unwrap_err(), &["page0.wav", "commonest cause, with 11 of 12"]);
}

#[test]
fn a_hundred_in_a_row_are_too_many() {
    let losing = |count: usize| corpora(&[3000], move |_, row| (1001..1001 + count).contains(&row));
    assert_eq!(run(&losing(99), &["order.shuffle=false"]).unwrap(), 2901);
    assert_says(run(&losing(100), &["order.shuffle=false"]).unwrap_err(), &["100 sequences in a row"]);
    assert_eq!(run(&losing(100), &["order.shuffle=false", "max_errors=100"]).unwrap(), 2900);
}

#[test]
fn one_rank_of_many_stops_in_its_first_sweep() {
    let of_rank =
        |every| delivered(corpora(&[8000], |_, row| row % every == 1).builder(&[])?.rank(0, 64).open());
    assert_says(of_rank(2).unwrap_err(), &["on this rank of 64"]);
    assert!(of_rank(21).unwrap() > 100);
}

#[test]
fn what_select_leaves_out_is_counted_and_is_no_loss() {
    let opened =
        corpus(&corpora(&[300, 100], |_, _| false), &["select.part=[0.0,0.5]", "strict=true"]).unwrap();
    assert_eq!(opened.report().filtered, 400 - opened.lengths().unwrap().all().len());
    assert!(opened.report().filtered > 150);
}
