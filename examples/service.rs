//! An async service: one graph, and one thread, serve many requests at once.

use std::time::{Duration, Instant};

use gpu_graph::{Context, gpu_graph};
use tokio::task::JoinSet;
use tokio::time::timeout;

type Error = Box<dyn std::error::Error + Send + Sync>;

const REQUESTS: usize = 300;

gpu_graph! {
    graph Histogram(text: &[u8]) -> (counts: [u32; 256]) {
        unsafe kernels inline r#"
            kernel void tally(global const uchar *text, global uint *counts) {
                atomic_inc(&counts[text[get_global_id(0)]]);
            }
        "#;

        fill(counts, 0);
        tally[text.len()](text, counts);
    }
}

/// Answers with the most frequent letter.
async fn serve(graph: Histogram, text: String) -> Result<char, Error> {
    let out = timeout(Duration::from_secs(60), graph.launch(text.as_bytes())?).await??;
    Ok((b'a'..=b'z').max_by_key(|&letter| out.counts[usize::from(letter)]).map_or('?', char::from))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let ctx = Context::open()?;
    let graph = Histogram::new(&ctx)?;
    let (started, mut requests) = (Instant::now(), JoinSet::new());
    for letter in ('a'..='z').cycle().take(REQUESTS) {
        let answer =
            serve(graph.clone(), format!("the quick brown fox {}", letter.to_string().repeat(9)));
        requests.spawn(async move { answer.await.map(|answer| assert_eq!(answer, letter)) });
    }
    while let Some(request) = requests.join_next().await {
        request??;
    }
    println!("{REQUESTS} requests in {:.0?} on {}", started.elapsed(), ctx.info());
    Ok(())
}
