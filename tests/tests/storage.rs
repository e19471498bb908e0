//! Corpora in a real object store, behind a proxy that misbehaves. `.ci/run` installs the server and runs these.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::LazyLock;

use framefeed::{Builder, Config, ErrorKind, Io, Minibatch, Reader, Result};
use framefeed_audio::wav_bytes;
use framefeed_kaldi::{ArkOptions, ArkWriter};
use framefeed_manifest::ShardWriter;
use framefeed_storage::{ObjectStores, StorageOptions};
use framefeed_tests::proxy::{Action, Proxy};
use framefeed_tests::server::{BUCKET, KEYS, Server};
use framefeed_tests::{CONFIG, Folder, cache_entries, drain};

static SERVER: LazyLock<Server> = LazyLock::new(Server::start);

struct Setup {
    name: &'static str,
    folder: Folder,
    proxy: Proxy,
    options: StorageOptions,
}

impl Setup {
    fn new(name: &'static str) -> Self {
        let proxy = Proxy::before(SERVER.s3);
        let options = StorageOptions::default().variables(proxy.variables_with(&[]));
        Self { name, folder: Folder::empty(), proxy, options }
    }

    /// With `shards` tars of `each` utterances, which last `seconds` and a little.
    fn with_shards(name: &'static str, shards: usize, each: usize, seconds: usize) -> Self {
        let setup = Self::new(name);
        for shard in 0..shards {
            let mut writer = ShardWriter::create(setup.folder.path(&format!("data/{shard}.tar"))).unwrap();
            for number in shard * each..(shard + 1) * each {
                let fields = [("text".to_owned(), format!("text {number}").into())].into_iter().collect();
                writer
                    .append(
                        format!("u{number}").as_bytes(),
                        &[("audio", framefeed::Bytes::from(audio(number, seconds)))],
                        fields,
                    )
                    .unwrap();
            }
            writer.finish().unwrap();
        }
        setup.upload();
        setup
    }

    fn upload(&self) {
        SERVER.put_folder(self.name, &self.folder.path("data"));
    }

    fn url(&self) -> String {
        format!("s3://{BUCKET}/{}", self.name)
    }

    /// `DATA` in the config stands for `place`.
    fn builder(&self, config: &str, place: &str, settings: &[&str]) -> Builder {
        let config =
            Config::parse(&config.replace("DATA", place), self.folder.path("x").parent().unwrap(), settings)
                .unwrap();
        Builder::from(config).storage(self.options.clone())
    }

    fn remote(&self, config: &str, settings: &[&str]) -> Builder {
        self.builder(config, &self.url(), settings)
    }

    /// For a config or a corpus that lies in the store.
    fn by_path(&self, name: &str) -> Builder {
        let io = Io::default().with_store(ObjectStores::new(self.options.clone()));
        let config = Config::load_through(&io, format!("{}/{name}", self.url()).as_ref(), &[]).unwrap();
        Builder::from(config).storage(self.options.clone())
    }

    fn local(&self, config: &str, settings: &[&str]) -> Vec<String> {
        all(self.builder(config, "data", settings).open().unwrap())
    }

    /// While only the first of its few batches has been taken, a reader must ask for all that the sweep needs. It gives
    /// the bytes of the replies in one sweep.
    #[track_caller]
    fn assert_fetched_ahead(&self, config: &str) -> u64 {
        let open = |ahead_mb| {
            let prefetch = format!("prefetch={{threads=1,depth=1,ahead_mb={ahead_mb}}}");
            let reader = self.remote(config, &["strict=true", &prefetch]).open().unwrap();
            self.proxy.take();
            reader
        };
        let gets = |requests: Vec<String>| {
            let line =
                |head: &String| format!("{:?} {:?}", head.lines().next(), ranges(std::slice::from_ref(head)));
            requests.iter().filter(|head| head.starts_with("GET")).map(line).collect::<BTreeSet<_>>()
        };
        let (expected, (requests, bytes)) = (all(open(0)), self.proxy.take());
        assert_eq!(expected, self.local(config, &[]));
        assert!((5..=8).contains(&expected.len()), "{} batches", expected.len());

        let (mut reader, mut missing) = (open(128), gets(requests));
        let mut batches = vec![shown(reader.next().unwrap())];
        for _ in 0..3000 {
            missing = &missing - &gets(self.proxy.take().0);
            if missing.is_empty() {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        assert_eq!(missing, BTreeSet::new());
        batches.extend(all(reader));
        assert_eq!(batches, expected);
        bytes
    }

    #[track_caller]
    fn assert_same(&self, config: &str, settings: &[&str]) {
        let settings = [&["strict=true"], settings].concat();
        assert_eq!(
            all(self.remote(config, &settings).open().unwrap()),
            self.local(config, &settings),
            "{config}"
        );
    }
}

/// At so low a rate that hours are small, and with noise that gzip cannot shrink.
fn audio(number: usize, seconds: usize) -> Vec<u8> {
    let mut random = framefeed::Random::new(&[number as u64]);
    let samples: Vec<_> = (0..seconds * 1000 + number % 97).map(|_| random.fraction() as f32 - 0.5).collect();
    wav_bytes(&samples, 1000, 1).unwrap()
}

fn corpus(format: &str, path: &str) -> String {
    format!(
        "batch.seconds = 40\n[corpora.x]\nformat = '{format}'\npath = 'DATA/{path}'\n[streams.audio]\n[streams.text]\n"
    )
}

fn shown(batch: Result<Minibatch>) -> String {
    let batch = batch.unwrap();
    let weighted = batch.streams()[0]
        .matrix::<f32>()
        .unwrap()
        .iter()
        .zip(1..)
        .map(|(&value, at)| f64::from(value) * f64::from(at))
        .sum::<f64>();
    format!("{:?} {:?} {weighted}", batch.keys().collect::<Vec<_>>(), batch.strings("text").ok())
}

fn all(reader: Reader) -> Vec<String> {
    reader.map(shown).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

/// The object and the range of each request for bytes.
fn ranges(requests: &[String]) -> Vec<(String, std::ops::RangeInclusive<u64>)> {
    let range = |head: &String| {
        let (first, last) =
            head.lines().find_map(|line| line.strip_prefix("range: bytes="))?.split_once('-')?;
        Some((head.split(' ').nth(1)?.to_owned(), first.parse().ok()?..=last.parse().ok()?))
    };
    requests.iter().filter_map(range).collect()
}

#[test]
#[ignore = "needs SeaweedFS"]
fn shards_give_the_same_batches_as_from_disk() {
    let setup = Setup::with_shards("shards", 3, 20, 4);
    let plain = std::fs::read(setup.folder.path("data/0.tar")).unwrap();
    setup.folder.write("data/other/packed.tgz", gzip(&plain));
    setup.folder.write("data/other/no index.tar", [plain, vec![0; 512]].concat());
    setup.upload();
    for path in ["{0..2}.tar", "*.tar", "other/packed.tgz", "other/no index.tar"] {
        setup.assert_same(&corpus("webdataset", path), &[]);
        setup.assert_same(
            &corpus("webdataset", path),
            &[
                "batch.crop_seconds=1",
                "streams.text.aligned=false",
                "index_cache=index",
                "prefetch.ahead_mb=0",
            ],
        );
    }
    let (config, web) =
        (corpus("webdataset", "{0..2}.tar"), format!("http://{}/buckets/{BUCKET}/shards", SERVER.web));
    assert_eq!(all(setup.builder(&config, &web, &[]).open().unwrap()), setup.local(&config, &[]));
    let error = setup.builder(&corpus("webdataset", "*.tar"), &web, &[]).open().unwrap_err();
    assert!(error.to_string().contains("cannot list"), "{error}");
    let error = setup.remote(&corpus("webdataset", "{0..3}.tar"), &[]).open().unwrap_err();
    assert!(error.to_string().contains("3.tar: there is no such object"), "{error}");

    let recognised = setup.by_path("{0..2}.tar");
    assert_eq!(recognised.open_corpus().unwrap().lengths().unwrap().all().len(), 60);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn the_paths_in_a_remote_manifest_start_beside_it() {
    let setup = Setup::new("manifests");
    let write = |name: &str, text: &str| setup.folder.write(&format!("data/{name}"), text);
    (0..3).for_each(|number| setup.folder.write(&format!("data/clips/{number}.wav"), audio(number, 3)));
    (0..3).for_each(|number| write(&format!("clips/{number}.txt"), "words"));
    write("table.tsv", "audio\ttext\nclips/0.wav\ta\nclips/1.wav\tb\nclips/2.wav\tc\n");
    write("names.tsv", "audio\ttext\n0.wav\ta\n1.wav\tb\n2.wav\tc\n");
    write(
        "nemo.json",
        "{\"audio_filepath\": \"clips/0.wav\", \"duration\": 3, \"text\": \"a\"}\n{\"audio_filepath\": \"clips/1.wav\", \"offset\": 1, \"duration\": 1, \"text\": \"b\"}\n",
    );
    write("wav.scp", "r0 clips/0.wav\nr1 clips/1.wav\n");
    write("segments", "a r0 0 1\nb r0 1 2.5\nc r1 0.5 2\n");
    write("text", "a one\nb two\nc three\n");
    write("train.toml", &corpus("table", "table.tsv").replace("DATA/", ""));
    setup.upload();
    for (format, path) in [("table", "table.tsv"), ("nemo", "nemo.json"), ("folder", "clips")] {
        setup.assert_same(&corpus(format, path), &[]);
    }
    let script = "[streams.audio]\nformat = 'audio'\npath = 'DATA/wav.scp'\nsegments = 'DATA/segments'\n";
    for (config, root) in
        [(&*corpus("kaldi-dir", "."), "corpora.x.root=data"), (script, "streams.audio.root=data")]
    {
        assert_eq!(all(setup.remote(config, &["strict=true"]).open().unwrap()), setup.local(config, &[root]));
    }
    let tells_nothing_of_what_it_lacks = |head: &str, _| match head.contains("manifests/0.wav") {
        true => Action::Reply("403 Forbidden", String::new(), String::new()),
        false => Action::Pass,
    };
    setup.proxy.set(tells_nothing_of_what_it_lacks);
    let in_store = setup.by_path("train.toml").open().unwrap();
    assert_eq!(all(in_store), setup.local(&corpus("table", "table.tsv"), &[]));
    let guessed = setup.by_path("names.tsv").strict(true).open_corpus().unwrap();
    assert_eq!(guessed.lengths().unwrap().all().len(), 3);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn stored_features_come_the_same_in_every_mode() {
    let (setup, local) = (Setup::new("features"), Folder::two_utterances());
    let mut archive = ArkWriter::create(local.path("feats.ark"), &ArkOptions::default()).unwrap();
    for (key, values) in [("d/u", vec![1.0, 2.0, 3.0]), ("d/v", vec![4.0, 5.0])] {
        archive
            .append_matrix(key.as_bytes(), &framefeed::DenseSamples::from_f32(values, 1).unwrap())
            .unwrap();
    }
    archive.finish().unwrap();
    SERVER.put_folder("features", local.path("x").parent().unwrap());
    let htk = CONFIG.replace("= \"train", "= \"DATA/train").replace("= \"states", "= \"DATA/states");
    for config in [htk.replace("htk", "kaldi").replace("train.scp", "feats.ark"), htk] {
        for mode in ["sequences", "frames", "bptt"] {
            let settings = [
                &*format!("batch.mode={mode}"),
                "batch.size=2",
                "batch.truncation=2",
                "order.shuffle=true",
                "strict=true",
            ];
            assert_eq!(
                drain(&mut setup.remote(&config, &settings).open().unwrap()).unwrap(),
                local.read(&settings).unwrap()
            );
        }
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn busy_cut_and_silent_replies_are_tried_again() {
    let mut setup = Setup::with_shards("flaky", 2, 20, 4);
    setup.options.timeout_seconds = 2;
    setup.proxy.set(|_, number| match number % 9 {
        _ if number == 20 => Action::Ignore,
        1 => Action::Reply("503 Slow Down", String::new(), String::new()),
        4 => Action::Cut(2000),
        7 => Action::Close,
        _ => Action::Pass,
    });
    setup.assert_same(&corpus("webdataset", "{0..1}.tar"), &[]);
    assert!(setup.proxy.take().0.len() > 21);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_outage_is_an_error_and_the_reader_goes_on_after_it() {
    let mut setup = Setup::with_shards("outage", 2, 60, 8);
    setup.options.retries = 1;
    (0..40).for_each(|number| setup.folder.write(&format!("data/files/{number}.wav"), audio(number, 8)));
    setup.folder.write(
        "data/files/list.csv",
        (0..40).fold("audio,duration,text\n".to_owned(), |all, n| format!("{all}{n}.wav,8,a\n")),
    );
    setup.upload();
    let down = |_: &str, _| Action::Reply("503 Service Unavailable", String::new(), String::new());
    let frames = "batch = { mode = 'frames', size = 9000 }\norder.window = 1\n[corpora.x]\nformat = 'webdataset'\npath = 'DATA/*.tar'\n[streams.audio]\n";
    for config in [&corpus("webdataset", "*.tar"), &corpus("table", "files/list.csv"), frames] {
        let builder = setup.remote(config, &["index_cache=index", "prefetch={threads=1,depth=1,ahead_mb=0}"]);
        setup.proxy.set(down);
        assert_eq!(builder.open().unwrap_err().kind(), ErrorKind::Unavailable);
        setup.proxy.set(|_, _| Action::Pass);
        let mut reader = builder.open().unwrap();
        let mut seen = vec![shown(reader.next().unwrap())];
        setup.proxy.set(down);
        let error = reader
            .find_map(|batch| {
                if batch.is_ok() {
                    seen.push(shown(batch));
                    None
                } else {
                    batch.err()
                }
            })
            .unwrap();
        assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("503"), "{error}");
        assert_eq!(reader.next().unwrap().unwrap_err().kind(), ErrorKind::Unavailable);
        setup.proxy.set(|_, _| Action::Pass);
        seen.extend(reader.by_ref().map(shown));
        assert!(reader.corpus().skipped_while_reading().is_empty());
        assert_eq!(seen, setup.local(config, &[]));
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn an_object_that_changes_is_an_error() {
    let setup = Setup::with_shards("changes", 1, 10, 4);
    let (config, tar) =
        (corpus("webdataset", "0.tar"), std::fs::read(setup.folder.path("data/0.tar")).unwrap());
    let builder = setup.remote(&config, &["index_cache=index"]);
    let mut other = tar.clone();
    other[600] ^= 1;
    for replacement in [&other[..], &tar[..10]] {
        SERVER.put("changes/0.tar", &tar);
        let mut reader = builder.open().unwrap();
        SERVER.put("changes/0.tar", replacement);
        let error = reader.next().unwrap().unwrap_err();
        assert!(error.to_string().contains("has changed since it was opened"), "{error}");
    }
    SERVER.put("changes/0.tar", &other);
    setup.folder.write("data/0.tar", &other);
    assert_eq!(all(builder.open().unwrap()), setup.local(&config, &[]));

    SERVER.put("changes/list.csv", b"audio,duration,text\na.wav,4,a\n");
    SERVER.put("changes/a.wav", &audio(0, 4));
    let mut reader = setup.remote(&corpus("table", "list.csv"), &[]).open().unwrap();
    assert_eq!(reader.by_ref().count(), 1);
    SERVER.put("changes/a.wav", &audio(97, 4));
    reader.seek_sweep(0).unwrap();
    assert!(reader.next().unwrap().unwrap_err().to_string().contains("has changed"));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn eight_ranks_fetch_the_corpus_about_once() {
    const SHARDS: usize = 64;
    let setup = Setup::with_shards("ranks", SHARDS, 16, 57);
    for shard in 0..SHARDS {
        setup.folder.write(
            &format!("data/{shard}.tgz"),
            gzip(&std::fs::read(setup.folder.path(&format!("data/{shard}.tar"))).unwrap()),
        );
    }
    setup.upload();
    for ending in ["tar", "tgz"] {
        let size: u64 = (0..SHARDS)
            .map(|shard| setup.folder.path(&format!("data/{shard}.{ending}")).metadata().unwrap().len())
            .sum();
        let builder = setup.remote(
            &corpus("webdataset", &format!("*.{ending}")),
            &["index_cache=index", "batch.seconds=120"],
        );
        builder.open_corpus().unwrap();
        setup.proxy.take();
        let keys = |rank| {
            builder
                .clone()
                .rank(rank, 8)
                .open()
                .unwrap()
                .map(|batch| batch.unwrap().keys().map(|key| key.to_string()).collect())
                .collect()
        };
        let ranks: Vec<Vec<Vec<String>>> = (0..8).map(keys).collect();
        assert!(ranks.iter().all(|own| own.len() == ranks[0].len()));
        assert_eq!(ranks.concat().concat().into_iter().collect::<BTreeSet<_>>().len(), SHARDS * 16);
        let ratio = setup.proxy.take().1 as f64 / size as f64;
        assert!((0.95..1.2).contains(&ratio), "{ending}: {ratio}");
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_resume_fetches_nothing_earlier() {
    let setup = Setup::with_shards("resume", 2, 40, 9);
    let (config, settings) = (corpus("webdataset", "{0..1}.tar"), ["index_cache=index"]);
    let mut first = setup.builder(&config, "data", &[]).open().unwrap();
    let earlier: Vec<_> = first
        .by_ref()
        .take(12)
        .flat_map(|batch| batch.unwrap().keys().map(|key| key.to_string()).collect::<Vec<_>>())
        .collect();
    setup.remote(&config, &settings).open().unwrap();
    setup.proxy.take();
    let mut resumed = setup.remote(&config, &settings).open().unwrap();
    resumed.restore(&first.state()).unwrap();
    assert_eq!(all(resumed), all(first));

    let fetched = ranges(&setup.proxy.take().0);
    assert!(!fetched.is_empty());
    for key in earlier {
        let number: usize = key[1..].parse().unwrap();
        let (name, own) = (format!("{}.tar", number / 40), audio(number, 9));
        let tar = std::fs::read(setup.folder.path(&format!("data/{name}"))).unwrap();
        let start = (0..tar.len()).step_by(512).find(|&start| tar[start..].starts_with(&own)).unwrap() as u64;
        assert!(
            !fetched.iter().any(|(path, range)| path.ends_with(&name) && range.contains(&start)),
            "{key}"
        );
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn requests_run_ahead_as_far_as_the_budget() {
    let setup = Setup::with_shards("ahead", 1, 120, 40);
    let mut reader = setup
        .remote(&corpus("webdataset", "0.tar"), &["prefetch={threads=1,depth=1,ahead_mb=1}"])
        .open()
        .unwrap();
    setup.proxy.take();
    reader.by_ref().take(20).for_each(|batch| drop(batch.unwrap()));
    // A batch is one utterance of 80 kB, so 13 fit.
    let mut asked = 0;
    for _ in 0..1000 {
        std::thread::sleep(std::time::Duration::from_millis(10));
        asked += setup.proxy.take().0.len();
        if asked >= 32 {
            break;
        }
    }
    drop(reader);
    assert!((32..=36).contains(&(asked + setup.proxy.take().0.len())), "{asked}");
}

#[test]
#[ignore = "needs SeaweedFS"]
fn the_disk_cache_serves_any_later_rank() {
    let mut setup = Setup::with_shards("disk", 2, 30, 4);
    setup.options.cache = Some("fetched".into());
    let (config, settings) = (corpus("webdataset", "{0..1}.tar"), ["index_cache=index", "order.seed=5"]);
    setup.assert_same(&config, &["index_cache=index"]);
    setup.proxy.take();
    let rank = |builder: Builder| all(builder.rank(1, 2).open().unwrap());
    assert_eq!(rank(setup.remote(&config, &settings)), rank(setup.builder(&config, "data", &settings)));
    assert_eq!(ranges(&setup.proxy.take().0), []);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn no_secret_reaches_a_message_a_state_or_a_cache() {
    let mut setup = Setup::with_shards("secrets", 1, 5, 4);
    setup.options.cache = Some("fetched".into());
    let config = corpus("webdataset", "0.tar");
    let builder = setup.remote(&config, &["index_cache=index"]);
    let mut reader = builder.open().unwrap();
    reader.next().unwrap().unwrap();
    let mut written = vec![reader.state().to_json(), format!("{:?}", builder.config())];
    assert!(!cache_entries(&setup.folder.path("index")).is_empty());
    for path in Io::default()
        .walk(&setup.folder.path("index"), &mut Vec::new())
        .unwrap()
        .into_iter()
        .chain(Io::default().walk(&setup.folder.path("fetched"), &mut Vec::new()).unwrap())
    {
        written.push(String::from_utf8_lossy(&std::fs::read(path).unwrap()).into());
    }

    let mut refusal = |setup: &Setup, place: &str, part: &str| {
        let error = setup.builder(&config, place, &[]).open().unwrap_err().to_string();
        assert!(error.contains(part), "{error}");
        written.push(error);
    };
    refusal(&setup, &format!("http://me:{}@{}", KEYS[1].1, setup.proxy.address), "password");
    refusal(&setup, &format!("http://{}/{BUCKET}/a?signature={}", setup.proxy.address, KEYS[1].1), "expired");
    refusal(&setup, &format!("s3://{BUCKET}/a?signature={}", KEYS[1].1), "query");
    setup.options.variables =
        Some(setup.proxy.variables_with(&[("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")]));
    refusal(&setup, &setup.url(), "the store refuses");
    setup.proxy.set(|head, _| match head.starts_with("HEAD") {
        true => Action::Reply("404 Not Found", String::new(), String::new()),
        false => Action::Reply("400 Bad Request", String::new(), head.into()),
    });
    refusal(&setup, &setup.url(), "400");
    setup.proxy.set(|_, _| Action::Pass);
    setup.options.variables = Some(setup.proxy.variables_with(&[]));
    setup.folder.write("a.wav", audio(0, 1));
    let url = format!("http://me:{}@{}/b.wav", KEYS[1].1, setup.proxy.address);
    setup.folder.write("list.csv", format!("audio,duration,text\na.wav,1,a\n{url},1,b\n"));
    let error = setup.builder(&corpus("table", "list.csv"), ".", &["index_cache=other"]).open().unwrap_err();
    assert!(error.to_string().contains("password") && cache_entries(&setup.folder.path("other")).is_empty());
    written.push(error.to_string());
    for text in written {
        assert!(
            [KEYS[0].1, KEYS[1].1, "a-wrong-secret", "Signature="]
                .iter()
                .all(|secret| !text.contains(secret)),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn the_hub_is_listed_page_by_page_and_read_with_the_token() {
    let mut setup = Setup::with_shards("hub", 2, 5, 4);
    setup.proxy = Proxy::before(SERVER.web);
    setup.options.variables = Some(setup.proxy.variables_with(&[("HF_TOKEN", "token-of-the-tests")]));
    setup.proxy.set(|head, _| {
        let (path, page) = (head.split(' ').nth(1).unwrap(), |name| {
            format!(r#"[{{"type": "file", "path": "audio/{name}"}}]"#)
        });
        match path.strip_prefix("/api/datasets/lab/speech/tree/v1/audio?") {
            _ if !head.contains("Bearer token-of-the-tests") => {
                Action::Reply("401 Unauthorized", String::new(), String::new())
            }
            Some("cursor=2") => Action::Reply("200 OK", String::new(), page("1.tar")),
            Some(_) => {
                Action::Reply("200 OK", "Link: </any?cursor=2>; rel=\"next\"\r\n".into(), page("0.tar"))
            }
            None => Action::Replace(head.replacen(
                "/datasets/lab/speech/resolve/v1/audio",
                &format!("/buckets/{BUCKET}/hub"),
                1,
            )),
        }
    });
    let config = corpus("webdataset", "*.tar");
    assert_eq!(
        all(setup.builder(&config, "hf://datasets/lab/speech@v1/audio", &[]).open().unwrap()),
        setup.local(&config, &[])
    );
}

#[test]
#[ignore = "needs SeaweedFS"]
fn two_readers_each_keep_to_their_own_store() {
    let (first, mut second) = (Setup::with_shards("first", 2, 30, 4), Setup::with_shards("second", 1, 50, 5));
    second.options.cache = Some("fetched".into());
    let (config, settings) = (corpus("webdataset", "*.tar"), ["prefetch={threads=1,depth=1}"]);
    let mut readers = [&first, &second].map(|setup| setup.remote(&config, &settings).open().unwrap());
    let mut batches = [Vec::new(), Vec::new()];
    for _ in 0..3 {
        readers.iter_mut().zip(&mut batches).for_each(|(reader, own)| own.extend(reader.next().map(shown)));
    }
    for ((setup, reader), mut batches) in [&first, &second].into_iter().zip(readers).zip(batches) {
        batches.extend(all(reader));
        assert_eq!(batches, setup.local(&config, &[]));
        assert!(setup.proxy.take().0.iter().all(|request| request.contains(setup.name)));
        assert_eq!(setup.folder.path("fetched").exists(), setup.options.cache.is_some());
    }
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../crates/framefeed-audio/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// The lines of a NeMo manifest for segments of `seconds`, which start every `hop` seconds.
fn segments(name: &str, count: usize, hop: f64, seconds: f64) -> String {
    let line = |number| {
        let offset = hop * number as f64;
        format!(
            "{{\"audio_filepath\": \"{name}\", \"offset\": {offset}, \"duration\": {seconds}, \"text\": \"a\"}}\n"
        )
    };
    (1..=count).map(line).collect()
}

#[test]
#[ignore = "needs SeaweedFS"]
fn segments_are_fetched_ahead_once_and_cost_their_own_bytes() {
    let setup = Setup::new("segments");
    setup.folder.write("data/long.wav", audio(0, 3000));
    setup.folder.write("data/wav.json", segments("long.wav", 24, 120.0, 10.0));
    setup.folder.write("data/long.mp3", fixture("bare.mp3").repeat(60));
    let mut others = segments("long.mp3", 8, 3.0, 0.05);
    for name in ["mono.flac", "silk.opus", "stereo.ogg", "noise.m4a"] {
        setup.folder.write(&format!("data/{name}"), fixture(name));
        others += &segments(name, 4, 0.02, 0.05);
    }
    setup.folder.write("data/others.json", others);
    setup.upload();
    let config = |name| corpus("nemo", name).replace("seconds = 40", "max_sequences = 4");
    let bytes = setup.assert_fetched_ahead(&config("wav.json"));
    assert!(bytes < 24 * 20_000 * 3 / 2, "{bytes}");
    setup.assert_fetched_ahead(
        &config("others.json").replace("[streams.audio]", "[streams.audio]\naudio.rate = 8000"),
    );

    let reader = setup.remote(&config("wav.json"), &["prefetch={threads=1,depth=1}"]).open().unwrap();
    setup.proxy.take();
    all(reader);
    let requests = setup.proxy.take().0;
    // The next sweep is asked for too, and a helper may ask just as the fill does.
    assert!(
        requests.len() < 2 * 24 + 8 && !requests.iter().any(|head| head.starts_with("HEAD")),
        "{requests:?}"
    );
}

#[test]
#[ignore = "needs SeaweedFS"]
fn arrays_are_fetched_ahead_and_an_archive_never_whole() {
    let setup = Setup::new("arrays");
    let values = |number| (0..4000).map(|at| (at * number) as f32).collect::<Vec<_>>();
    let header = format!("{:<117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (4000, 1), }");
    for number in 0..12 {
        let values: Vec<_> = values(number).into_iter().flat_map(f32::to_le_bytes).collect();
        setup.folder.write(
            &format!("data/files/{number}.npy"),
            [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &values].concat(),
        );
    }
    let mut archive = framefeed_npy::NpzWriter::create(setup.folder.path("data/all.npz")).unwrap();
    for number in 0..12 {
        let array = framefeed::DenseSamples::from_f32(values(number), 1).unwrap();
        archive.append(number.to_string().as_bytes(), &array).unwrap();
    }
    archive.finish().unwrap();
    setup.upload();
    let config = |path| {
        format!(
            "batch.max_sequences = 2\nbatch.size = 8000\n[streams.x]\nformat = 'npy'\npath = 'DATA/{path}'\n"
        )
    };
    setup.assert_fetched_ahead(&config("files"));

    let builder = setup.remote(&config("all.npz"), &["index_cache=index", "prefetch={threads=1,depth=1}"]);
    builder.open_corpus().unwrap();
    let mut reader = builder.open().unwrap();
    setup.proxy.take();
    let (first, mut fetched) = (shown(reader.next().unwrap()), Vec::new());
    let has_all = |fetched: &[(String, std::ops::RangeInclusive<u64>)]| {
        (0..12).all(|array| fetched.iter().any(|(_, range)| range.contains(&(16_200 * array + 8000))))
    };
    for _ in 0..3000 {
        fetched.extend(ranges(&setup.proxy.take().0));
        if has_all(&fetched) {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(
        has_all(&fetched) && fetched.iter().all(|(_, range)| range.end() - range.start() < 40_000),
        "{fetched:?}"
    );
    assert_eq!([vec![first], all(reader)].concat(), setup.local(&config("all.npz"), &[]));
}

#[test]
#[ignore = "needs SeaweedFS"]
fn noises_and_responses_are_fetched_ahead_and_a_long_noise_never_whole() {
    let setup = Setup::new("noises");
    (0..12).for_each(|number| setup.folder.write(&format!("speech/{number}.wav"), audio(number, 3 + number)));
    (0..3).for_each(|number| setup.folder.write(&format!("data/noises/{number}.wav"), audio(number, 3000)));
    (0..30).for_each(|number| setup.folder.write(&format!("data/rooms/{number}.wav"), audio(number, 1)));
    setup.upload();
    for crop in ["", "batch.crop_seconds = 2"] {
        let config = format!(
            "batch.max_sequences = 2\n{crop}\n[streams.audio]\nformat = 'audio'\npath = 'speech'\n[streams.audio.augment]\n\
             speed = [0.9, 1.1]\nnoise = {{ path = 'DATA/noises' }}\nreverb = {{ path = 'DATA/rooms', probability = 0.7 }}\n"
        );
        let bytes = setup.assert_fetched_ahead(&config);
        assert!(bytes < 4_000_000, "{bytes}");
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn keys_with_odd_characters_are_listed_and_signed() {
    let setup = Setup::new("odd");
    for (name, number) in ["a b+c", "é=1&x", "50%", "#~(1),'"].into_iter().zip(0..) {
        setup.folder.write(&format!("data/{name}.wav"), audio(number, 2));
    }
    setup.upload();
    setup.assert_same("[corpora.x]\nformat = 'folder'\npath = 'DATA'\n[streams.audio]\n", &[]);
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_reader_that_waits_out_an_outage_can_be_moved_and_dropped() {
    let setup = Setup::with_shards("stopping", 2, 30, 8);
    let frames = "batch = { mode = 'frames', size = 9000 }\norder.window = 1\n[corpora.x]\nformat = 'webdataset'\npath = 'DATA/*.tar'\n[streams.audio]\n";
    let stall = |reader: &mut Reader| {
        // Without giving up, these threads would wait for most of an hour.
        setup.proxy.set(|_, _| Action::Reply("503 Slow Down", "Retry-After: 3000\r\n".into(), String::new()));
        assert!(!reader.wait(std::time::Duration::from_millis(300)).unwrap());
    };
    for config in [&corpus("webdataset", "*.tar"), frames] {
        setup.proxy.set(|_, _| Action::Pass);
        stall(&mut setup.remote(config, &[]).open().unwrap());

        setup.proxy.set(|_, _| Action::Pass);
        let mut reader = setup.remote(config, &[]).open().unwrap();
        setup.proxy.set(|_, _| Action::Reply("503 Slow Down", String::new(), String::new()));
        assert!(!reader.wait(std::time::Duration::from_millis(300)).unwrap());
        reader.seek_sweep(0).unwrap();
        setup.proxy.set(|_, _| Action::Pass);
        assert_eq!(all(reader), setup.local(config, &[]));
    }
}

/// A FLAC file of noise in 8 bits at 8 kHz, whose frames of 192 samples are not compressed.
fn flac(seconds: usize) -> Vec<u8> {
    let crc = |bytes: &[u8], polynomial: u16| {
        let shift = |crc: u16, _| crc << 1 ^ ((crc >> 15) * polynomial);
        bytes.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ u16::from(byte) << 8, shift))
    };
    let (frames, mut random) = (seconds * 8000 / 192, framefeed::Random::new(&[1]));
    let form = 8000 << 44 | 7 << 36 | (frames * 192) as u64;
    let mut file =
        [b"fLaC\x80\0\0\x22\0\xC0\0\xC0\0\0\xC9\0\0\xCB".as_slice(), &form.to_be_bytes(), &[1; 16]].concat();
    for number in 0..frames as u32 {
        let mut frame = [b"\xFF\xF8\x10\0", char::from_u32(number).unwrap().to_string().as_bytes()].concat();
        frame.extend([(crc(&frame, 0x0700) >> 8) as u8, 2]);
        frame.extend((0..192).map(|_| random.below(128) as u8));
        frame.extend(crc(&frame, 0x8005).to_be_bytes());
        file.extend(frame);
    }
    file
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_window_of_a_packed_recording_fetches_only_its_own_bytes() {
    let setup = Setup::new("recordings");
    let repeated =
        ["bare.mp3", "mono.aac", "opus.webm", "dash.m4a"].map(|name| (name, fixture(name).repeat(400)));
    let made = [
        ("noise.wav", audio(0, 1000)),
        ("noise.flac", flac(600)),
        ("silk.opus", long_ogg(&fixture("silk.opus"), 200)),
    ];
    let files: Vec<_> = made.into_iter().chain(repeated).collect();
    for (name, file) in &files {
        let mut writer = ShardWriter::create(setup.folder.path(&format!("data/{name}.tar"))).unwrap();
        writer
            .append(b"talk", &[("audio", framefeed::Bytes::from(file.clone()))], Default::default())
            .unwrap();
        let turn = framefeed::Supervision::new(301.0, 303.0).with("text", "hello");
        writer.append_supervisions(&[turn], Some(&[100.0..110.0, 300.0..320.0])).unwrap();
        writer.finish().unwrap();
    }
    setup.upload();
    for (name, file) in files {
        let config = corpus("webdataset", &format!("{name}.tar")) + "[windows]\nseconds = 10\n";
        let reader = setup.remote(&config, &["strict=true"]).open().unwrap();
        let take = || Vec::from_iter(setup.proxy.take().0.into_iter().filter(|head| head.contains(name)));
        let (opening, batches, requests) = (take(), all(reader), take());
        assert_eq!(batches, setup.local(&config, &[]), "{name}");

        let bytes = |requests: &[String]| -> u64 {
            ranges(requests).iter().map(|(_, own)| own.end() + 1 - own.start()).sum()
        };
        let seconds =
            framefeed_audio::Recording::open(&framefeed::Bytes::from(file.clone())).unwrap().info().seconds();
        let of_windows = (file.len() as f64 * 30.0 / seconds) as u64;
        assert!(opening.len() <= 4 && bytes(&opening) < 4096, "{name}: {opening:?}");
        // The header and the seek table come once, and the next sweep may be asked for too.
        let most = 2 * of_windows + (128 << 10);
        assert!(requests.len() < 40 && bytes(&requests) < most, "{name}: {:?}", ranges(&requests));
    }
}

/// An Ogg stream with its pages of audio so many times, numbered anew. It has no granules, so nothing is trimmed.
fn long_ogg(mut file: &[u8], times: usize) -> Vec<u8> {
    let page_len = |page: &[u8]| {
        Some(27 + page.get(27..)?[..page[26].into()].iter().map(|&size| 1 + usize::from(size)).sum::<usize>())
    };
    let pages: Vec<_> = std::iter::from_fn(|| file.split_off(..page_len(file)?)).collect();
    let renumbered = |(number, page): (u32, &&[u8])| {
        let mut page = page.to_vec();
        page[5] &= !4;
        page[6..14].fill(0xFF);
        page[18..26].copy_from_slice(&u64::from(number).to_le_bytes());
        let shift = |crc: u32, _| crc << 1 ^ ((crc >> 31) * 0x04C1_1DB7);
        let crc = page.iter().fold(0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte) << 24, shift));
        page[22..26].copy_from_slice(&crc.to_le_bytes());
        page
    };
    let (headers, audio) = pages.split_at(2);
    (0..)
        .zip(headers.iter().chain(audio.iter().cycle().take(times * audio.len())))
        .flat_map(renumbered)
        .collect()
}
