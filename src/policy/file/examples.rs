//! Reads `[[test]]`s.

use super::{
    node::Node,
    problem::{Location, Problems},
};
use crate::{
    call::{Call, Caller},
    policy::Effect,
};

pub struct Example {
    pub name: String,
    pub location: Location,
    pub before: Vec<Call>,
    pub call: Call,
    pub expect: Effect,
}

pub fn read(document: &Node, problems: &mut Problems) -> Vec<Example> {
    let example = |node: &Node| {
        let call = call(node, &Caller::default(), problems)?;
        let before =
            node.items_of("before").iter().filter_map(|node| self::call(node, &call.caller, problems)).collect();
        let (name, location) = (node.text_of("name")?.to_owned(), node.get("name")?.location.clone());
        Some(Example { name, location, before, call, expect: node.get("expect")?.choice()? })
    };
    document.items_of("test").iter().filter_map(example).collect()
}

/// What the table does not say of the caller comes from `usual`.
fn call(table: &Node, usual: &Caller, problems: &mut Problems) -> Option<Call> {
    let text = |key, otherwise: &str| table.text_of(key).unwrap_or(otherwise).to_owned();
    let mut context = usual.context.clone();
    context.extend(
        table.entries_of("context").iter().filter_map(|entry| Some((entry.key.clone(), entry.node.text()?.into()))),
    );
    let arguments = table.get("arguments").and_then(Node::json).map(|json| json.to_string()).unwrap_or_default();
    let bare = problems.check(&table.location, Call::new(table.text_of("tool")?.to_owned(), &arguments, usize::MAX))?;
    Some(Call {
        server: text("server", ""),
        caller: Caller {
            agent: text("agent", &usual.agent),
            session: text("session", &usual.session),
            user: text("user", &usual.user),
            cwd: text("cwd", &usual.cwd),
            workspace: text("workspace", &usual.workspace),
            home: text("home", &usual.home),
            context,
        },
        min_risk: table.get("min_risk").and_then(Node::choice),
        require_approval: table.is_set("require_approval"),
        call_id: text("call_id", ""),
        note: text("note", ""),
        ..bare
    })
}
