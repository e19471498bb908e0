//! Works on many files at once.

/// `work` on each item, on up to so many threads. They are not rayon's, since they may mostly wait.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let share = |own: &[T]| own.iter().map(&work).collect::<Vec<_>>();
    if threads.min(items.len()) < 2 {
        return share(items);
    }
    std::thread::scope(|scope| {
        let start =
            |own| std::thread::Builder::new().spawn_scoped(scope, move || share(own)).map_err(|_| own);
        let workers: Vec<_> = items.chunks(items.len().div_ceil(threads)).map(start).collect();
        let finish = |worker: std::thread::ScopedJoinHandle<'_, _>| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        workers.into_iter().flat_map(|worker| worker.map_or_else(share, finish)).collect()
    })
}
