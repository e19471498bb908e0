//! Whatever happens to a corpus's files under a reader, it gives the old data or an error.

use framefeed::Io;
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::*;

/// Enough that opening looks at only a few of them, and that a manifest is mapped.
const COUNT: usize = 60;

fn lines(line: impl Fn(usize) -> String) -> String {
    (0..COUNT).map(|number| line(number) + "\n").collect()
}

/// Each text is long, so that the index cache does not keep a copy of the manifest.
fn corpus(format: &str, path: &str) -> Folder {
    let (folder, text) = (with_audio(format, path), |number| format!("{number:02}").repeat(10_000));
    for number in 0..COUNT {
        folder.write(&format!("set/{number:02}.wav"), ramp(1, 80));
        folder.write(&format!("set/{number:02}.txt"), "old");
        folder.write(&format!("other/{number:02}.wav"), ramp(2, 80));
    }
    let nemo =
        |at| format!(r#"{{"audio_filepath": "set/{at:02}.wav", "duration": 0.01, "text": "{}"}}"#, text(at));
    folder.write("nemo.json", lines(nemo));
    folder.write(
        "table.csv",
        "audio,duration,text\n".to_owned() + &lines(|at| format!("set/{at:02}.wav,0.01,{}", text(at))),
    );
    folder.write("data/wav.scp", lines(|at| format!("u{at:02} set/{at:02}.wav")));
    folder.write("data/text", lines(|at| format!("u{at:02} {}", text(at))));
    folder
}

/// Waits until the file system's coarse clock has passed the present.
fn tick(folder: &Folder) {
    let now = SystemTime::now();
    while fs::write(folder.path("a.wav"), "")
        .and_then(|()| folder.path("a.wav").metadata()?.modified())
        .unwrap()
        <= now
    {}
}

/// The number of utterances that are read after `change`.
fn read_after(folder: &Folder, settings: &[&str], change: impl FnOnce()) -> Result<usize> {
    tick(folder);
    let reader = folder.builder(settings)?.open()?;
    tick(folder);
    change();
    reader.map(|batch| Ok(batch?.num_sequences())).sum()
}

#[test]
fn a_manifest_that_is_rewritten_or_emptied_is_an_error_and_can_be_opened_again() {
    let shuffled = |text: &str| {
        text.lines()
            .take(1)
            .chain(text.lines().skip(1).collect::<Vec<_>>().into_iter().rev())
            .map(|line| format!("{line}\n"))
            .collect()
    };
    for (format, path, file) in [
        ("nemo", "nemo.json", "nemo.json"),
        ("table", "table.csv", "table.csv"),
        ("kaldi-dir", "data", "data/text"),
    ] {
        for settings in [&[][..], &["index_cache=cache"]] {
            let folder = corpus(format, path);
            let text = fs::read_to_string(folder.path(file)).unwrap();
            let mut older = folder.builder(settings).unwrap().open().unwrap();
            for new in [shuffled(&text), String::new()] {
                let error = read_after(&folder, settings, || fs::write(folder.path(file), new).unwrap());
                assert_says(error.unwrap_err(), &[file, "has changed since"]);
                fs::write(folder.path(file), &text).unwrap();
            }
            assert_eq!(read_after(&folder, settings, || {}).unwrap(), COUNT);
            assert_says(older.next().unwrap().unwrap_err(), &["has changed since"]);
        }
    }
}

#[test]
fn a_manifest_that_is_renamed_over_keeps_its_rows() {
    let folder = corpus("nemo", "nemo.json");
    let replace = || framefeed_io::files::write_atomically(folder.path("nemo.json"), b"{}").unwrap();
    assert_eq!(read_after(&folder, &[], replace).unwrap(), COUNT);
}

#[test]
fn audio_that_is_replaced_in_any_way_is_an_error_whether_or_not_opening_saw_it() {
    let ways: [fn(&Folder, &str); 3] = [
        |folder, name| fs::write(folder.path(name), ramp(2, 80)).unwrap(),
        |folder, name| fs::rename(folder.path(&name.replace("set", "other")), folder.path(name)).unwrap(),
        |folder, name| {
            fs::write(folder.path(name), ramp(2, 80)).unwrap();
            let file = File::options().write(true).open(folder.path(name)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30)).unwrap();
        },
    ];
    for (format, path) in [("nemo", "nemo.json"), ("folder", "set"), ("kaldi-dir", "data")] {
        for (way, name) in ways.iter().flat_map(|way| [(way, "set/00.wav"), (way, "set/01.wav")]) {
            let (folder, cached) = (corpus(format, path), ["index_cache=cache"]);
            assert_eq!(read_after(&folder, &cached, || {}).unwrap(), COUNT);
            let error = read_after(&folder, &cached, || way(&folder, name)).unwrap_err();
            assert_says(error, &[name, "has changed since"]);
        }
    }
}

#[test]
fn a_folder_that_is_exchanged_and_a_transcript_that_is_edited_are_errors() {
    let folder = corpus("folder", "set");
    let edit = || fs::write(folder.path("set/01.txt"), "new").unwrap();
    assert_says(read_after(&folder, &[], edit).unwrap_err(), &["01.txt", "has changed since"]);

    let folder = corpus("nemo", "nemo.json");
    folder.write("unseen", "set/01\n");
    let rename = |from, to| fs::rename(folder.path(from), folder.path(to)).unwrap();
    let exchange = || (rename("set", "old"), rename("other", "set")).1;
    assert_says(
        read_after(&folder, &["select.keys=unseen"], exchange).unwrap_err(),
        &["01.wav", "has changed since"],
    );
}

#[cfg(unix)]
#[test]
fn a_new_mode_a_new_link_and_a_new_neighbour_change_nothing() {
    let folder = corpus("folder", "set");
    let harmless = || {
        for (number, path) in Io::default().list(&folder.path("set")).unwrap().iter().enumerate() {
            match number % 3 {
                0 => fs::hard_link(path, folder.path(&format!("other/link{number}"))).unwrap(),
                _ => fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o400)).unwrap(),
            }
        }
        folder.write("other/new", "");
    };
    assert_eq!(read_after(&folder, &[], harmless).unwrap(), COUNT);
    assert_eq!(read_after(&folder, &[], || folder.write("set/new", "")).unwrap(), COUNT);
}
