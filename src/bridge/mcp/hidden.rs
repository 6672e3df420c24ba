//! Takes the tools that the policy always denies out of a list, so that no model plans with them.

use std::collections::HashSet;

use serde_json::Value;

use super::proxy::Caller;
use crate::call::tool_name;

/// The daemon describes a bounded number of tools at a time.
const MOST_AT_ONCE: usize = 1000;

pub fn is_list(response: &Value) -> bool {
    response.pointer("/result/tools").is_some_and(Value::is_array)
}

/// Returns nothing if the response stays as it is. So it does without the daemon, since each call is still checked.
pub async fn without_denied_tools(Caller { checker, source, .. }: &Caller, response: &Value) -> Option<Value> {
    let full_name = |tool: &Value| Some(tool_name(&source.server, tool.get("name")?.as_str()?).into_owned());
    let names: Vec<_> = response.pointer("/result/tools")?.as_array()?.iter().filter_map(full_name).collect();
    let mut denied = HashSet::new();
    for names in names.chunks(MOST_AT_ONCE) {
        let described = checker.describe(&source.agent, names.to_vec()).await.ok()?.tools;
        denied.extend(described.into_iter().filter(|tool| tool.always_denied).map(|tool| tool.tool));
    }
    let mut shorter = (!denied.is_empty()).then(|| response.clone())?;
    let tools = shorter.pointer_mut("/result/tools")?.as_array_mut()?;
    tools.retain(|tool| full_name(tool).is_none_or(|name| !denied.contains(&name)));
    // The list now depends on the agent, so no cache may show it to another.
    shorter.pointer_mut("/result/cacheScope").into_iter().for_each(|scope| *scope = "private".into());
    Some(shorter)
}
