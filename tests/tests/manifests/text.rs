//! Text as class ids. Python's tests compare the trained tokenizers with their own libraries.

use super::*;

fn lines(text: &str) -> Folder {
    let folder = Folder::empty();
    folder.write("train.toml", "order.shuffle = false\n[streams.text]\nformat = 'text'\npath = 'text'\n");
    folder.write("text", text);
    folder
}

fn decoded(folder: &Folder, settings: &[&str], ids: &[u32]) -> String {
    folder.builder(settings).unwrap().open_corpus().unwrap().streams().next().unwrap().decode(ids).unwrap()
}

#[test]
fn words_chars_and_bytes_go_both_ways() {
    let folder = lines("u no  yes\nv né\n");
    folder.write("words", "yes 2\nno 1\n<unk> 0\n");
    let words = ["streams.text.tokenizer=words", "streams.text.states=words"];
    assert_eq!(ids(&folder, "text", &words), [[1, 2]]);
    assert_says(only_skip(&folder, &words), &["line 2", "\"né\" is not in the state list", "`unknown`"]);
    assert_eq!(ids(&folder, "text", &[words[0], words[1], "streams.text.unknown=<unk>"])[1], [0]);
    assert_eq!(decoded(&folder, &words, &[2, 1]), "yes no");
    assert_says(refusal(&folder, &words[..1]), &["needs `states`", "framefeed vocab"]);

    folder.write("chars", "|\nn\no\ny\ne\ns\né\n</s>\n");
    let chars = [
        "streams.text={format='text',path='text',tokenizer='chars',states='chars',reserve_blank=true,suffix=['</s>']}",
    ];
    assert_eq!(ids(&folder, "text", &chars), [&[2, 3, 1, 4, 5, 6, 8][..], &[2, 7, 8]]);
    assert_eq!(decoded(&folder, &chars, &[2, 0, 7, 1, 3, 8]), "né o");

    let bytes = ["streams.text.tokenizer=bytes", "streams.text.dim=257", "streams.text.prefix=[256]"];
    assert_eq!(ids(&folder, "text", &bytes)[1], [256, 110, 195, 169]);
    assert_eq!(decoded(&folder, &bytes, &[256, 110, 195, 169]), "né");
    assert_says(refusal(&folder, &[bytes[0], bytes[2]]), &["prefix has the id 256"]);
}

#[test]
fn ready_ids_set_the_classes_and_gaps_get_the_pad() {
    let folder = lines("u 4 0 9\nv [7]\nw 1 x\n");
    let settings = ["streams.text.tokenizer=ids", "streams.text.pad=-100", "batch.layout=padded"];
    let batch = batches(&folder, &settings).unwrap().remove(0);
    let stream = batch.stream("text").unwrap();
    let ids: Vec<_> = stream.class_ids().unwrap().iter().map(|id| id.cast_signed()).collect();
    assert_eq!((ids, stream.info().dim()), (vec![4, 0, 9, 7, -100, -100], 10));
    assert_eq!(stream.sparse::<f32>().unwrap().to_dense().sum(), 4.0);
    assert_says(only_skip(&folder, &settings), &["line 3", "expected a class id"]);
    assert_says(&report(&folder, &[settings[0], "streams.text.dim=9"]).0[0], &["the id 9 is not below"]);
    assert_says(refusal(&folder, &settings[1..]), &["pad needs a stream of class ids"]);
}

#[test]
fn a_transcript_joins_stored_features_and_does_not_count_towards_the_size() {
    let folder = lines("u a transcript that is longer than its features\nv\n");
    folder.write("feats.ark", "v  [\n 1 ]\nu  [\n 2\n 3 ]\n");
    folder.write("train.toml", "order.shuffle = false\nstreams.x = { format = 'kaldi', path = 'feats.ark' }\nstreams.text = { format = 'text', path = 'text' }");
    let batch = batches(&folder, &["strict=true", "batch.size=3"]).unwrap().remove(0);
    assert_eq!(batch.strings("text").unwrap(), ["", "a transcript that is longer than its features"]);
    assert_eq!(keys(&folder, &["streams.text.tokenizer=bytes", "streams.text.min_length=1"]), ["u"]);
    assert_says(
        refusal(&folder, &["streams.text.format=kaldi-alignment"]),
        &["a transcript is format = \"text\""],
    );
    assert_says(refusal(&folder, &["streams.text.tokenizer=bpe.modle"]), &["bpe.modle", "no such tokenizer"]);
}
