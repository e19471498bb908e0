//! A file is replaced, by one of the same size, while a reader is open or while it is being indexed.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use framefeed::{ErrorKind, Io, Segment};
use framefeed_io::files::{IndexCache, write_atomically};
use framefeed_mlf::{BinaryMlfVersion, BinaryMlfWriter};
use framefeed_tests::*;

use super::{assert_says, corpus};

/// So that what is written next has another time, however coarse the clock.
fn backdate(path: &Path) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
}

/// Each format's keys, and what writes its file `data` with one value.
type Writer = fn(&Folder, u8);
const FORMATS: [(&str, Writer); 6] = [
    ("format='htk'", |folder, value| folder.features("data", 1, "USER", &[value.into()])),
    ("format='kaldi'", |folder, value| replace(folder, format!("u [\n{value} ]\n"))),
    ("format='kaldi-alignment', dim=3", |folder, value| replace(folder, format!("u {value} \n"))),
    ("format='ctf', dim=1", |folder, value| replace(folder, format!("|x {value}\n"))),
    ("format='mlf', dim=3", |folder, value| {
        replace(folder, format!("#!MLF!#\n\"u.lab\"\n0 1 a {value}\n.\n"))
    }),
    ("format='mlf-binary', dim=3", |folder, value| {
        let mut writer = BinaryMlfWriter::create(folder.path("data"), BinaryMlfVersion::V2).unwrap();
        writer.write(b"u", &[Segment { end: 1, class: value.into() }]).unwrap();
        writer.finish().unwrap();
    }),
];

fn replace(folder: &Folder, text: String) {
    write_atomically(folder.path("data"), text.as_bytes()).unwrap();
}

#[test]
fn a_file_that_is_replaced_before_its_first_use_is_an_error_in_every_format() {
    for (keys, write) in FORMATS {
        let folder = corpus(&[&format!("{keys}, path='data'")], &[]);
        write(&folder, 1);
        backdate(&folder.path("data"));
        // After a cached index, every format goes back to its file.
        let open = || folder.builder(&["index_cache=cache"]).unwrap().open().unwrap();
        let before = drain(&mut open()).unwrap();
        let mut reader = open();
        write(&folder, 2);
        assert_says(&drain(&mut reader).unwrap_err(), ErrorKind::Truncated, &["data", "has changed since"]);
        assert_ne!(drain(&mut open()).unwrap(), before, "{keys}");
    }
}

#[test]
fn a_mapped_file_that_is_written_to_or_emptied_is_an_error() {
    let matrices: String = (0..4000).map(|number| format!("u{number} [\n{number} ]\n")).collect();
    let rows: String = (0..8000).map(|number| format!("|x {number}\n")).collect();
    for (keys, text) in
        [("format='htk'", None), ("format='kaldi'", Some(matrices)), ("format='ctf', dim=1", Some(rows))]
    {
        for empties in [false, true] {
            let folder = corpus(&[&format!("{keys}, path='data'")], &[]);
            folder.features("data", 1, "USER", &[1.0; 10_000]);
            text.iter().for_each(|text| replace(&folder, text.clone()));
            backdate(&folder.path("data"));
            let open = || {
                folder
                    .builder(&["index_cache=cache", "batch.mode=frames", "batch.size=100"])
                    .unwrap()
                    .open()
                    .unwrap()
            };
            let mut reader = (open(), open()).1;
            reader.next().unwrap().unwrap();
            let bytes = std::fs::read(folder.path("data")).unwrap();
            std::fs::write(folder.path("data"), if empties { &[][..] } else { &bytes }).unwrap();
            assert_says(
                &drain(&mut reader).unwrap_err(),
                ErrorKind::Truncated,
                &["data", "has changed since"],
            );
        }
    }
}

#[test]
fn a_file_that_is_mapped_keeps_its_values() {
    let folder = corpus(&["format='htk', path='s.scp'"], &[("s.scp", "u=data[0,0]\nv=data[1,1]")]);
    folder.features("data", 1, "USER", &[1.0, 2.0]);
    let corpus = folder.builder(&[]).unwrap().open_corpus().unwrap();
    let read = |sequence| {
        format!(
            "{:?}",
            corpus.load_chunk(0).unwrap().read(sequence).map(|streams| match &streams[0] {
                framefeed::Samples::Dense(dense) => dense.to_vec(),
                _ => unreachable!(),
            })
        )
    };
    assert_eq!(read(0), "Ok([1.0])");
    folder.features("data", 1, "USER", &[3.0, 4.0]);
    assert_eq!(read(1), "Ok([2.0])");
}

#[cfg(unix)]
#[test]
fn a_copy_with_the_same_size_and_time_is_another_file_but_a_new_link_or_mode_is_not() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let folder = corpus(&[], &[("data", "old")]);
    let (data, copy) = (folder.path("data"), folder.path("copy"));
    backdate(&data);
    let changed = |path: &Path| path.metadata().map(|file| (file.ctime(), file.ctime_nsec())).unwrap();
    let (stamped, then) = (Io::default().stamp(&data), changed(&data));
    std::fs::hard_link(&data, folder.path("link")).unwrap();
    while changed(&data) == then {
        std::fs::set_permissions(&data, PermissionsExt::from_mode(0o600)).unwrap();
    }
    assert_eq!(stamped.read().unwrap(), "old");

    folder.write("copy", "new");
    backdate(&copy);
    std::fs::rename(copy, &data).unwrap();
    assert_says(&stamped.read().unwrap_err(), ErrorKind::Truncated, &["replaced"]);
    assert!(stamped.check().is_err() && stamped.open().is_err());
}

#[cfg(unix)]
#[test]
fn the_cache_does_not_keep_the_scan_of_a_file_that_was_renamed_over_meanwhile() {
    for stamps_first in [true, false] {
        let folder = corpus(&[], &[("script", "old"), ("next", "new")]);
        let (script, next) = (folder.path("script"), folder.path("next"));
        backdate(&next);
        let cache = Io::from(IndexCache::new(folder.path("cache")));
        let get = |scan: &dyn Fn() -> String| match stamps_first {
            true => {
                let stamped = Io::default().stamp(&script);
                cache.get_or_scan_stamped(&(), || Ok(scan()), |_| vec![stamped]).unwrap()
            }
            false => cache.get_or_scan(&(), || Ok(scan()), |_| vec![script.clone()]).unwrap(),
        };
        let read = || std::fs::read_to_string(&script).unwrap();
        assert_eq!(get(&|| (read(), std::fs::rename(&next, &script).unwrap()).0), "old");
        assert_eq!(get(&read), "new");
        if stamps_first {
            assert_eq!(get(&|| unreachable!("it is cached")), "new");
        }
    }
}
