//! An npz archive; or, since a zip file's checksums stop most changes, an array by itself and inside one.

use std::io::Write;

use super::support::Folder;

pub fn run(input: &[u8]) {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file("u.npy", stored).unwrap();
    archive.write_all(input).unwrap();
    let wrapped = archive.finish().unwrap().into_inner();
    let folder = Folder::with(&[("a.npz", &wrapped), ("a.npy", input)]);
    folder.run("info @a.npz");
    folder.run("info @a.npy");
}
