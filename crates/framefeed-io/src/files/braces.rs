//! Expands braces in a path, as WebDataset and NeMo name their shards: `shard-{000..127}.tar`.

use framefeed_core::{Result, limits};

const MAX_NAMES: u64 = 1 << 20;

/// What stands between two braces, if it is a range such as `08..11` or `0..6..3`, or a list such as `a,b`.
fn choices(inner: &str) -> Result<Option<Vec<String>>> {
    if inner.contains(',') {
        return Ok(Some(inner.split(',').map(String::from).collect()));
    }
    let words: Vec<_> = inner.split("..").collect();
    let (first, last, step) =
        match words.iter().map(|word| word.parse().ok()).collect::<Option<Vec<u64>>>().as_deref() {
            Some(&[first, last]) => (first, last, 1),
            Some(&[first, last, step]) if step > 0 => (first, last, step),
            _ => return Ok(None),
        };
    let steps = first.abs_diff(last) / step;
    limits::check("the number of names in braces", steps.saturating_add(1), MAX_NAMES)?;
    let is_padded = words[..2].iter().any(|word| word.len() > 1 && word.starts_with('0'));
    let width = if is_padded { words[0].len().max(words[1].len()) } else { 0 };
    let number = |at| if first <= last { first + at * step } else { first - at * step };
    Ok(Some((0..=steps).map(|at| format!("{:0width$}", number(at))).collect()))
}

/// `None` if the path has no such braces. NeMo writes them as `_OP_` and `_CL_`.
pub(super) fn expand(path: &str) -> Result<Option<Vec<String>>> {
    let path = if path.contains("_OP_") { &path.replace("_OP_", "{").replace("_CL_", "}") } else { path };
    let (mut names, mut done) = (vec![String::new()], 0);
    for (close, _) in path.match_indices('}') {
        let Some(open) = path[done..close].rfind('{').map(|open| done + open) else { continue };
        let Some(choices) = choices(&path[open + 1..close])? else { continue };
        limits::check("the number of names in braces", names.len() as u64 * choices.len() as u64, MAX_NAMES)?;
        let before = &path[done..open];
        names = names
            .iter()
            .flat_map(|name| choices.iter().map(move |choice| format!("{name}{before}{choice}")))
            .collect();
        done = close + 1;
    }
    Ok((done > 0).then(|| names.into_iter().map(|name| name + &path[done..]).collect()))
}

#[cfg(test)]
mod tests {
    use super::expand;

    #[test]
    fn ranges_keep_their_width_and_other_braces_stay() {
        for (path, expected) in [
            ("a{08..11}.tar", "a08.tar a09.tar a10.tar a11.tar"),
            ("{9..10}", "9 10"),
            ("{a,b}/{3..1..2}", "a/3 a/1 b/3 b/1"),
            ("{x}_OP_0..1_CL_", "{x}0 {x}1"),
        ] {
            assert_eq!(expand(path).unwrap().unwrap().join(" "), expected);
        }
        assert_eq!(expand("{data_root}/{1..}").unwrap(), None);
        assert!(expand("{0..2000}{0..2000}").is_err() && expand("{0..18446744073709551615}").is_err());
    }
}
