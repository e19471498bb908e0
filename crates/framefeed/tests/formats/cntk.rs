//! CTF streams in a config: shared files, joins and keys that do not apply.
#![cfg(all(feature = "ctf", feature = "htk"))]

use framefeed::{Builder, Config, Order, StreamConfig};
use framefeed_htk::{HtkWriter, ParameterKind};

#[test]
fn fields_of_one_file_share_a_deserializer_and_join_htk_keys() {
    let folder = tempfile::tempdir().unwrap();
    for (name, value) in [("one.htk", 1.0), ("two.htk", 2.0)] {
        let mut writer =
            HtkWriter::create(folder.path().join(name), 1, 100_000, ParameterKind::USER).unwrap();
        writer.append(&[value]).unwrap();
        writer.finish().unwrap();
    }
    std::fs::write(folder.path().join("a.ctf"), "two |x 20 |y 0:1\none |x 10 |y 1:1\n").unwrap();
    let builder = Builder::new()
        .base(folder.path())
        .stream("features", StreamConfig::htk("*.htk"))
        .stream("x", StreamConfig::ctf("a.ctf", 1))
        .stream("labels", StreamConfig::ctf("./a.ctf", 2).field("y").sparse(true))
        .order(Order::default().shuffle(false));
    assert_eq!(builder.open_sources().unwrap().len(), 2);

    let batch = builder.open().unwrap().next().unwrap().unwrap();
    let values =
        |name| batch.stream(name).unwrap().matrix::<f32>().unwrap().iter().copied().collect::<Vec<_>>();
    assert_eq!([values("features"), values("x")], [[1.0, 2.0], [10.0, 20.0]]);
}

#[test]
fn configs_that_are_refused() {
    for (keys, message) in [
        ("format = 'ctf'", "needs `dim`"),
        ("format = 'htk', field = 'x'", "`field` does not apply"),
        ("format = 'cbf', root = '.'", "`root` does not apply"),
        ("format = 'cbf', skip_sequence_ids = true", "`skip_sequence_ids` does not apply"),
    ] {
        let config = Config::parse(&format!("streams.x = {{ path = 'a', {keys} }}"), "", &[] as &[&str]);
        let error = config.and_then(|config| Builder::from(config).open_corpus()).unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}
