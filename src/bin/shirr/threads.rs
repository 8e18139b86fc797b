//! Spreading work over cores, without paying for threads where there is nothing to spread.

use std::cmp::Reverse;
use std::sync::OnceLock;

use rayon::iter::{ParallelBridge, ParallelIterator};

/// Applies `work` to every item, on up to `threads` threads, and returns the results in the items' order.
pub fn map<T: Sync, U: Send>(
    items: &[T],
    threads: Option<u16>,
    size: impl Fn(&T) -> u64,
    work: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    if items.len() < 2 || threads == Some(1) || !start_pool(threads) {
        return items.iter().map(work).collect();
    }
    // The largest go first, so that no thread is left alone with one at the end.
    let mut queue: Vec<_> = items.iter().enumerate().collect();
    queue.sort_by_key(|&(_, item)| Reverse(size(item)));
    let mut results: Vec<_> = queue.into_iter().par_bridge().map(|(index, item)| (index, work(item))).collect();
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Whether there is a pool: the system may refuse to start threads.
fn start_pool(threads: Option<u16>) -> bool {
    static STARTED: OnceLock<bool> = OnceLock::new();
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from));
    *STARTED.get_or_init(|| builder.build_global().is_ok())
}
