//! Parts of a corpus that are empty, that links multiply, or that are no files.

use framefeed::ErrorKind;
use framefeed_tests::*;

use super::{assert_says, corpus, only, warnings};

#[test]
fn an_empty_part_is_a_warning_and_counts_as_an_error() {
    for (format, extension, full, empty) in [
        ("kaldi", "ark", "u [\n1 ]\n", ""),
        ("kaldi", "scp", "u matrix\n", "\n"),
        ("kaldi-alignment", "ark", "u 0\n", ""),
        ("htk", "scp", "u=features\n", ""),
        ("mlf", "mlf", "#!MLF!#\n\"u.lab\"\n0 1 a 0\n.\n", "#!MLF!#\n"),
        ("mlf-binary", "bin", "MLF\x02\0\x01\0u\x01\0\0\0\x01\0\0\0\x01\0", "MLF\x02\0"),
    ] {
        let [first, second] = [1, 2].map(|job| format!("k.{job}.{extension}"));
        let stream = format!("format='{format}', path='k.*'");
        let folder = corpus(&[&stream], &[(&first, full), (&second, empty), ("matrix", "[\n1 ]\n")]);
        folder.features("features", 1, "USER", &[1.0]);
        assert_eq!(keys(&folder.read(&["max_errors=1"]).unwrap()), ["u"]);
        for error in [only(warnings(&folder, &[])), folder.read(&["strict=true"]).unwrap_err()] {
            assert_says(&error, ErrorKind::Empty, &[&second, "no entries"]);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_glob_reads_each_folder_once_under_its_own_name() {
    let folder = corpus(&["format='htk', path='g/**/*.mfc'"], &[]);
    for name in ["g/a.mfc", "g/real/b.mfc", "outside/c.mfc"] {
        folder.features(name, 1, "USER", &[1.0]);
    }
    for (link, target) in [
        ("g/self", "."),
        ("g/self2", "."),
        ("g/real/up", "../.."),
        ("g/alias", "real"),
        ("g/x", "../outside"),
        ("g/y", "../outside"),
        ("outside/back", "../g"),
    ] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    assert_eq!(keys(&folder.read(&["strict=true"]).unwrap()), ["g/a", "g/real/b", "g/x/c"]);
    assert_eq!(keys(&folder.read(&["streams.x.path='g/alias/**/*.mfc'"]).unwrap()), ["g/alias/b"]);

    folder.features("q/v1/u.mfc", 1, "USER", &[1.0]);
    std::os::unix::fs::symlink("v1", folder.path("q/current")).unwrap();
    assert_eq!(keys(&folder.read(&["streams.x.path='q/**/*/*.mfc'"]).unwrap()), ["q/v1/u"]);
    assert_eq!(keys(&folder.read(&["streams.x.path='q/**/current/*.mfc'"]).unwrap()), ["q/current/u"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_glob_matches_names_that_are_not_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let folder = corpus(&["format='htk', path='*.mfc'"], &[]);
    folder.features("a.mfc", 1, "USER", &[1.0]);
    std::fs::copy(folder.path("a.mfc"), folder.path("").join(std::ffi::OsStr::from_bytes(b"caf\xE9.mfc")))
        .unwrap();
    assert_eq!(values(&folder.read(&[]).unwrap(), 0), [1.0, 1.0]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read_only_if_something_writes_to_it() {
    let folder = corpus(&["format='htk', path='s.scp'"], &[("s.scp", "a.mfc\nb.mfc\n")]);
    folder.features("a.mfc", 1, "USER", &[1.0]);
    let pipe = folder.path("b.mfc");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for path in ["streams.x.path=s.scp", "streams.x.path='*.mfc'"] {
        assert_eq!(keys(&folder.read(&[path]).unwrap()), ["a"]);
        assert_says(&folder.read(&[path, "strict=true"]).unwrap_err(), ErrorKind::Io, &["b.mfc", "pipe"]);
    }
    let as_script = folder.builder(&["streams.x.path=b.mfc"]).unwrap();
    assert_says(&as_script.open().unwrap_err(), ErrorKind::Io, &["b.mfc", "nothing writes"]);

    let writer = std::thread::spawn(move || std::fs::write(pipe, "a.mfc\n").unwrap());
    assert_eq!(keys(&drain(&mut as_script.open().unwrap()).unwrap()), ["a"]);
    writer.join().unwrap();
    assert_says(&folder.read(&["streams.x.path='/dev/zero'"]).unwrap_err(), ErrorKind::Io, &["device"]);
    assert!(framefeed::Config::load_with("/dev/null", &["strict=true"]).unwrap().strict);
}
