//! Objects that are encrypted under a key that the customer holds.

use crate::mock::{DATA, Mock, assert_fails, io_with, names, part};

/// This is 32 zero bytes.
const KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

#[test]
fn the_key_and_its_digest_go_with_objects_and_not_with_listings() {
    let mock = Mock::start(|request| match request.target.contains("list-type") {
        true => request.reply(
            200,
            "",
            "<ListBucketResult><Contents><Key>a</Key><Size>10</Size></Contents></ListBucketResult>",
        ),
        false => request.serve("", DATA),
    });
    let io = |key| {
        io_with(&[
            ("AWS_ENDPOINT_URL", &mock.url),
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "hush"),
            ("AWS_SSE_CUSTOMER_KEY_BASE64", key),
            ("AZURE_STORAGE_ENDPOINT", &mock.url),
            ("AZURE_STORAGE_BEARER_TOKEN", "hush"),
            ("AZURE_STORAGE_ENCRYPTION_KEY", key),
        ])
    };
    for (url, header, suffix, digest) in [
        ("s3://speech/a", "x-amz-server-side-encryption-customer-key", "md5", "cLyPS3KoaSFGi/joRB3OUQ=="),
        ("az://speech/a", "x-ms-encryption-key", "sha256", "Zmh6rfhivXdsj8GLjp+OIAiXFIVu4jOzkCpZHQ1fKSU="),
    ] {
        assert_eq!(part(&io(KEY), url).unwrap(), "234");
        for request in mock.take() {
            assert_eq!(
                (request.header(header), request.header(&format!("{header}-{suffix}"))),
                (KEY, digest)
            );
        }
        assert_fails(part(&io("hush"), url), &["is not 32 bytes in base64"]);
    }
    assert_eq!(names(&io(KEY), "s3://speech"), ["a"]);
    let listings =
        Vec::from_iter(mock.take().into_iter().filter(|request| request.target.contains("list-type")));
    assert!(!listings.is_empty() && listings.iter().all(|request| !request.head.contains(KEY)));
}
