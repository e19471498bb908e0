//! Fetches bytes ahead of their use, with near ranges merged, through the disk cache.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use framefeed_core::{Bytes, Result};
use framefeed_io::files::remote::{Object, Wanted};
use tokio::task::spawn_blocking;

use crate::bucket::Bucket;
use crate::disk::DiskCache;
use crate::pending::Pending;

/// Ranges with no more between them are one request. That covers the headers and the labels between neighbours in
/// a tar, but hardly another rank's audio.
const NEAR: u64 = 8 << 10;
const LONGEST_MERGED: u64 = 8 << 20;

/// The version, and the bytes of each part.
type Answer = Result<(Object, Vec<Bytes>)>;

/// A request for some parts of one object.
pub(crate) type PartsRequest = Pending<(Object, Vec<Bytes>)>;

/// The request for each part, and the part's place in its answer.
pub(crate) type UnderWay = HashMap<Wanted, (Weak<PartsRequest>, usize)>;

fn range_of(wanted: &Wanted) -> Option<&Range<u64>> {
    wanted.part.as_ref().map(|(_, range)| range)
}

/// Divides the parts into those of each request.
pub(crate) fn merged(mut wanted: Vec<Wanted>) -> Vec<Vec<Wanted>> {
    wanted.sort_by(|one, other| {
        one.url
            .cmp(&other.url)
            .then(range_of(one).map(|own| own.start).cmp(&range_of(other).map(|own| own.start)))
    });
    wanted.dedup();
    let mut requests: Vec<Vec<Wanted>> = Vec::new();
    for next in wanted {
        let goes_on =
            |parts: &&mut Vec<Wanted>| match (&parts[0].part, parts.last().and_then(range_of), &next.part) {
                (Some((version, first)), Some(last), Some((own, range))) => {
                    (&parts[0].url, version) == (&next.url, own)
                        && range.start <= last.end + NEAR
                        && range.end - first.start <= LONGEST_MERGED
                }
                _ => false,
            };
        match requests.last_mut().filter(goes_on) {
            Some(parts) => parts.push(next),
            None => requests.push(vec![next]),
        }
    }
    requests
}

async fn from_store(bucket: &Bucket, key: &str, parts: &[Wanted]) -> Answer {
    let end = parts.iter().filter_map(range_of).map(|range| range.end).max().unwrap_or(0);
    let all = parts[0].part.as_ref().map(|(object, first)| (*object, first.start..end));
    let start = all.as_ref().map_or(0, |(_, range)| range.start);
    let (object, bytes) = bucket.get(key, all).await?;
    let part = |wanted| {
        range_of(wanted).map_or(bytes.clone(), |range| {
            bytes.slice((range.start - start) as usize..(range.end - start) as usize)
        })
    };
    Ok((object, parts.iter().map(part).collect()))
}

pub(crate) async fn answer(
    bucket: Arc<Bucket>,
    key: String,
    mut parts: Vec<Wanted>,
    disk: Option<Arc<DiskCache>>,
) -> Answer {
    let Some(disk) = disk else { return from_store(&bucket, &key, &parts).await };
    // The disk cache goes by the version, so that must be asked for first.
    let object = match &parts[0].part {
        Some((object, _)) => *object,
        None => match bucket.head(&key).await? {
            // A reply to `HEAD` has no body to tell whether all of the bucket is missing.
            None => return from_store(&bucket, &key, &parts).await,
            Some(object) if object.size == 0 => return Ok((object, vec![Bytes::new()])),
            Some(object) => parts[0].part.insert((object, 0..object.size)).0,
        },
    };
    let (reader, asked) = (disk.clone(), parts.clone());
    let kept = spawn_blocking(move || asked.iter().map(|part| reader.get(part)).collect()).await;
    if let Ok(Some(all)) = kept {
        return Ok((object, all));
    }
    let (_, all) = from_store(&bucket, &key, &parts).await?;
    let fetched = all.clone();
    _ = spawn_blocking(move || parts.iter().zip(fetched).for_each(|(part, bytes)| disk.put(part, &bytes)))
        .await;
    Ok((object, all))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_near_ranges_of_one_object_are_merged() {
        let part = |url: &str, range| Wanted {
            url: url.into(),
            part: Some((Object { size: 1 << 30, version: 1 }, range)),
        };
        let far = 3000 + NEAR + 1;
        let wanted = vec![
            part("a", 2000..3000),
            part("b", 1000..1500),
            part("a", far..far + 10),
            part("a", 0..1000),
            part("a", 0..1000),
        ];
        let starts =
            |parts: Vec<Wanted>| parts.iter().map(|part| range_of(part).unwrap().start).collect::<Vec<_>>();
        assert_eq!(
            merged(wanted).into_iter().map(starts).collect::<Vec<_>>(),
            [vec![0, 2000], vec![far], vec![1000]]
        );
    }
}
