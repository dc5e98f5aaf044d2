//! Processes the chunks of a file in parallel while the next ones are read.

use oncilla_storage::Result;
use rayon::prelude::*;

use super::csv_parser::Chunk;

/// The number of chunks per thread in one window, which bounds the text in memory.
const CHUNKS_PER_THREAD: usize = 8;

/// Runs `process_chunk` on each chunk, and passes the results to `merge_result` in order. `state` changes only between
/// windows.
pub(crate) fn process_chunks<S: Sync, T: Send>(
    chunks: impl Iterator<Item = Result<Chunk>> + Send,
    state: &mut S,
    process_chunk: impl Fn(&S, &Chunk) -> T + Sync,
    merge_result: impl Fn(&mut S, T) -> Result<()>,
) -> Result<()> {
    let mut chunks = chunks.fuse();
    let mut read_window =
        || chunks.by_ref().take(CHUNKS_PER_THREAD * rayon::current_num_threads()).collect::<Result<Vec<_>>>();
    let mut window = read_window()?;
    while !window.is_empty() {
        let process_chunk = |chunk| process_chunk(state, chunk);
        let (next_window, results) = match &window[..] {
            // A small upload is processed on the calling thread, so that it never queues behind a long request.
            [single_chunk] => (read_window(), vec![process_chunk(single_chunk)]),
            _ => rayon::join(&mut read_window, || window.par_iter().with_max_len(1).map(process_chunk).collect()),
        };
        results.into_iter().try_for_each(|result| merge_result(state, result))?;
        window = next_window?;
    }
    Ok(())
}
