//! Whether ten times the input costs about ten times the time, near each bound.

use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use crate::{
    load::{median, micros},
    pb,
    server::Server,
    usage::mebibytes,
    waiting::agents,
    workload::Rules,
};

const ROUNDS: usize = 7;
const POLICY: &str = "include = ['preset:recommended']
approval.unattended = 'deny'
blocked_patterns = ['never seen']
guard = [{ id = 'all', on = ['arguments'], tools = ['guarded'], detect = ['email', 'phone', 'secret'] }]
tools.run = { risk = 'high', args = { shell = 'shell', sql = 'sql', patch = 'patch' } }";

/// A tool, its argument, and a text whose `«part»` is repeated this often and a tenth as often.
/// Without an argument, the text is all the arguments as JSON.
const SHAPES: [(&str, &str, &str, usize); 14] = [
    ("run", "shell", "echo «a»", 1_000_000),
    ("run", "shell", "«ls;»", 19_000),
    ("run", "shell", "cat «a »", 19_000),
    ("run", "shell", "«a »", 85_000),
    ("run", "shell", "«ls && »ls", 900),
    ("run", "shell", "cat <<'E'\n«a line\n»E", 60_000),
    ("run", "shell", "«( »ls« )»", 30_000),
    ("run", "sql", "SELECT 1«,1»", 24_000),
    ("run", "sql", "«SELECT 1;»", 12_000),
    ("run", "patch", "«--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n»", 6000),
    ("run", "text", "«token=abc é »", 280_000),
    ("run", "command", "«drop table git push »", 190_000),
    ("guarded", "text", "«a@b.example 555-0100 »", 180_000),
    ("run", "", r#"{"rows":[«{"a":1},»0]}"#, 22_000),
];

pub async fn run() -> Result<()> {
    let rules = Rules::new(20);
    println!("\n| Argument | Shape | Times | ms | Against a tenth | Peak MiB |\n|---|---|---|---|---|---|");
    for (tool, argument, shape, count) in SHAPES {
        let server = Server::askfirst(&format!("{POLICY}\n{}", rules.toml()), &rules.calls(), &[]).await?;
        let mut agents = agents(&server).await?.max_decoding_message_size(usize::MAX);
        let mut time = async |count: usize| {
            let text: String = shape
                .split(['«', '»'])
                .zip([1, count].into_iter().cycle())
                .map(|(part, times)| part.repeat(times))
                .collect();
            let arguments_json = if argument.is_empty() { text } else { json!({argument: text}).to_string() };
            let start = Instant::now();
            agents
                .check_tool_call(pb::CheckToolCallRequest { tool: tool.into(), arguments_json, ..Default::default() })
                .await?;
            anyhow::Ok(micros(start.elapsed()) / 1000.0)
        };
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push((time(count / 10).await?, time(count).await?));
        }
        let ratio = median(&rounds, |(tenth, whole)| whole / tenth);
        let (whole, peak) = (median(&rounds, |(_, whole)| *whole), mebibytes(server.process.id(), "VmHWM")?);
        println!("| {argument} | {shape:?} | {count} | {whole:.0} | {ratio:.1} | {peak:.0} |");
    }
    Ok(())
}
