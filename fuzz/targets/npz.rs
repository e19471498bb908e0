//! An npz archive; or, since a zip file's checksums stop most changes, the one array in it.
#![no_main]

use std::io::Write;

use framefeed_fuzz::Folder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file("u.npy", stored).unwrap();
    archive.write_all(input).unwrap();
    let wrapped = archive.finish().unwrap().into_inner();
    Folder::with(&[("a.npz", if input.starts_with(b"PK") { input } else { &wrapped })]).run("info @a.npz");
});
