//! Transition ids. Kaldi 5.5 wrote the models, with gmm-init-mono and nnet3-am-init, and its ali-to-pdf gave the pdfs.

use std::path::Path;

use framefeed_core::{ErrorKind, Result};
use framefeed_io::Deserializer;
use framefeed_io::files::IndexCache;
use framefeed_io::files::InputFiles;
use framefeed_kaldi::{AlignmentDeserializer, AlignmentOptions};

use crate::fixtures::*;

const GMM_PDFS: [u32; 23] = [0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9, 10, 10];
const CHAIN_PDFS: [u32; 6] = [1, 0, 3, 2, 5, 4];

fn model(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models").join(name)).unwrap()
}

/// The classes of the first utterance, and the number of classes.
fn read(options: &AlignmentOptions) -> Result<(Vec<u32>, usize)> {
    let labels = AlignmentDeserializer::open("x", options)?;
    Ok((labels.read(0)?.to_vec(), labels.streams()[0].dim()))
}

fn mapped(folder: &Folder, alignments: &str, model: &[u8]) -> AlignmentOptions {
    AlignmentOptions::default()
        .files(InputFiles::new("", folder.write("ali", alignments)))
        .map(folder.write("model", model))
}

#[test]
fn a_model_gives_the_pdfs_of_ali_to_pdf() {
    let folder = Folder::new();
    for (kind, pdfs, dim) in [("gmm", &GMM_PDFS[..], 11), ("chain", &CHAIN_PDFS, 6)] {
        let ids: String = (1..=pdfs.len()).map(|id| format!("{id} ")).collect();
        for form in ["mdl", "txt"] {
            let options = mapped(&folder, &format!("u {ids}\n"), &model(&format!("{kind}.{form}")));
            assert_eq!(read(&options).unwrap(), (pdfs.to_vec(), dim), "{kind}.{form}");
        }
    }
}

#[test]
fn ids_without_a_zero_are_refused_unless_the_options_say_what_they_are() {
    let folder = Folder::new();
    folder.write("final.mdl", model("gmm.mdl"));
    let options =
        AlignmentOptions::default().files(InputFiles::new("", folder.write("labels.ark", "u 4 1 \nv 2 \n")));
    assert_says(
        read(&options).err(),
        ErrorKind::Ambiguous,
        &["labels.ark", "transition ids", "`map`", "`dim`"],
    );
    assert_eq!(read(&options.clone().dim(6)).unwrap(), (vec![4, 1], 6));
    assert_eq!(read(&options.unaligned(true)).unwrap(), (vec![4, 1], 5));
}

#[test]
fn the_model_beside_them_is_the_default_also_from_a_cache() {
    let folder = Folder::new();
    folder.write("ali.1.gz", gzip(b"u 4 1 \n"));
    folder.write("ali.2.gz", gzip(b"v 6 \n"));
    let io = IndexCache::new(folder.path().join("i")).into();
    let options =
        AlignmentOptions::default().files(InputFiles { io, ..InputFiles::new(folder.path(), "ali.*.gz") });
    assert_says(read(&options).err(), ErrorKind::Ambiguous, &["ali.1.gz", "final.mdl"]);
    for (name, expected) in [("gmm.mdl", (vec![1, 0], 11)), ("chain.mdl", (vec![2, 1], 6))] {
        let path = folder.write("final.mdl", model(name));
        assert_eq!(read(&options).unwrap(), expected);
        assert!(AlignmentDeserializer::open("x", &options).unwrap().input_files().contains(&path));
    }
    assert_eq!(read(&options.clone().dim(7)).unwrap(), (vec![4, 1], 7));
    folder.write("ali.3.gz", gzip(b"w 0 \n"));
    assert_eq!(read(&options).unwrap(), (vec![4, 1], 7));
}

#[test]
fn the_models_of_several_folders_must_agree() {
    let folders = [Folder::new(), Folder::new()];
    let paths =
        vec![folders[0].write("ali.1.gz", gzip(b"u 4 \n")), folders[1].write("ali.1.gz", gzip(b"v 1 \n"))];
    let options = AlignmentOptions::default().files(InputFiles { paths, ..InputFiles::default() });
    folders[0].write("final.mdl", model("gmm.mdl"));
    assert_says(read(&options).err(), ErrorKind::Ambiguous, &["set `map`"]);
    folders[1].write("final.mdl", model("chain.mdl"));
    assert_says(read(&options).err(), ErrorKind::Ambiguous, &["other transition ids"]);
    folders[1].write("final.mdl", model("gmm.txt"));
    assert_eq!(read(&options).unwrap(), (vec![1], 11));
}

#[test]
fn alignments_that_do_not_fit_the_model_are_refused_whole() {
    let (folder, chain) = (Folder::new(), model("chain.mdl"));
    let error = |alignments, dim| read(&mapped(&folder, alignments, &chain).dim(dim)).err();
    assert_says(error("u 1 \nv 7 \n", 6), ErrorKind::Range, &["key \"v\"", "id 7", "has 6 transition ids"]);
    assert_says(error("u 1 \nv 0 \n", 6), ErrorKind::Range, &["pdf ids need no `map`"]);
    assert_says(error("u 1 \n", 5), ErrorKind::Dimension, &["6 pdfs", "dim = 5"]);
}

#[test]
fn a_model_that_is_cut_or_damaged_is_an_error() {
    let folder = Folder::new();
    let error = |model: &[u8]| read(&mapped(&folder, "u 1 \n", model)).err();
    for whole in ["chain.mdl", "chain.txt"].map(model) {
        let end = whole.windows(9).position(|word| word == b"</Tuples>").unwrap() + 9;
        assert!((0..end).all(|len| error(&whole[..len]).is_some()));
    }
    assert_says(error(&model("gmm.mdl")[..100]), ErrorKind::Truncated, &["model", "cut short"]);
    let text = String::from_utf8(model("chain.txt")).unwrap();
    for (old, new, words) in [
        ("3 0 4 5", "9 0 4 5", "no state 0 of phone 9"),
        ("3 0 4 5", "3 0 -4 5", "found -4"),
        ("<State> 1", "<State> 2", "expected state 1"),
        ("<Tuples>", "<Pairs>", "expected <Triples>"),
    ] {
        assert_says(error(text.replace(old, new).as_bytes()), ErrorKind::Malformed, &[words]);
    }
}
