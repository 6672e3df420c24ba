//! Compiles the operation matchers of a rule or of its `unless`.

use super::{includes::OwnPaths, node::Node, problem::Problems};
use crate::policy::matcher::{CommandPattern, HostPattern, OperationMatchers, PathPattern, Side, TablePattern};

const KEYS: [&str; 8] = ["run", "read_only", "read", "write", "delete", "hosts", "sql", "tables"];

pub fn read(table: &Node, side: Side, own: &OwnPaths, problems: &mut Problems) -> Option<Box<OperationMatchers>> {
    if let Some(exact) = table.get("exact").filter(|_| table.get("run").is_none()) {
        problems
            .error(&exact.location, "`exact` is about the words of a command, and there is no `run`")
            .help("add one, or remove it");
    }
    if let Some(flag) = table.get("read_only").filter(|flag| flag.flag() == Some(false)) {
        let help = "to pick the other commands, write `run = [\"*\"]` and `unless = { read_only = true }`";
        problems.error(&flag.location, "`read_only` can only be `true`").help(help);
    }
    KEYS.iter().find_map(|key| table.get(key))?;

    let path = |text: &str| {
        let texts = match text {
            "@policy" => own.policy.iter().map(String::as_str).collect(),
            "@state" => own.state.iter().map(String::as_str).collect(),
            _ => vec![text],
        };
        texts.into_iter().map(|text| PathPattern::parse(text, side)).collect::<Result<Vec<_>, _>>()
    };
    let mut paths = |key| table.compile_of(key, problems, path).into_iter().flatten().flatten().collect();
    let mut matchers = OperationMatchers::default();
    (matchers.read, matchers.write, matchers.delete) = (paths("read"), paths("write"), paths("delete"));
    matchers
        .set_run(table.compile_of("run", problems, |text| CommandPattern::parse(text, side, table.is_set("exact"))));
    matchers.read_only = table.is_set("read_only");
    matchers.hosts = table.compile_of("hosts", problems, HostPattern::parse);
    matchers.sql = table.items_of("sql").iter().filter_map(Node::choice).collect();
    matchers.unbounded = table.items_of("sql").iter().any(|kind| kind.text() == Some("unbounded"));
    matchers.tables = table.compile_of("tables", problems, |text| TablePattern::parse(text, side));
    Some(matchers.into())
}
