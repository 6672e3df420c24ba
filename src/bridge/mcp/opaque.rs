//! Takes the protocol's own fields out of a server's message, so that guards neither read nor change them.
//!
//! They are known by their place. A member of the same name in a tool's own data is text like any other.

use serde_json::{Value, json};

const ENVELOPE: [&str; 3] = ["jsonrpc", "id", "method"];
const TASK: [&str; 7] = ["taskId", "createdAt", "lastUpdatedAt", "ttl", "ttlMs", "pollInterval", "pollIntervalMs"];
const META: [&str; 2] = ["progressToken", "io.modelcontextprotocol/subscriptionId"];
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

/// Each field, after the names and positions that lead to it.
#[derive(Default)]
pub struct Opaque(Vec<(Vec<String>, Value)>);

impl Opaque {
    pub fn take(message: &mut Value) -> Self {
        let mut opaque = Self::default();
        opaque.take_members(message, &[], &ENVELOPE);
        opaque.take_members(message, &["error"], &["code"]);
        for body in ["result", "params"] {
            opaque.take_from_body(message, &[body]);
            opaque.take_from_body(message, &[body, "task"]);
            opaque.take_from_body(message, &[body, "result"]);
        }
        if let Some(count) = message.pointer("/result/tasks").and_then(Value::as_array).map(Vec::len) {
            opaque.take_members(message, &["result"], &["nextCursor"]);
            (0..count).for_each(|index| opaque.take_from_body(message, &["result", "tasks", &index.to_string()]));
        }
        opaque
    }

    pub fn id(&self) -> &Value {
        self.0.iter().find(|(path, _)| *path == ["id"]).map_or(&Value::Null, |(_, id)| id)
    }

    /// A field whose place is not in `message` is left out.
    pub fn put_into(self, mut message: Value) -> Value {
        if let Some(params) = message.get_mut("params").and_then(Value::as_object_mut)
            && self.0.iter().any(|(path, _)| path.get(1).is_some_and(|name| name == "_meta"))
        {
            params.entry("_meta").or_insert(json!({}));
        }
        for (mut path, value) in self.0 {
            if let Some((name, Value::Object(members))) = path.pop().zip(find(&mut message, &path)) {
                members.insert(name, value);
            }
        }
        message
    }

    fn take_from_body(&mut self, message: &mut Value, path: &[&str]) {
        let Some(body) = find(message, path) else { return };
        let is_task = body.get("taskId").is_some() && body.get("status").is_some();
        let needs_input =
            ["resultType", "status"].iter().any(|tag| body.get(tag).is_some_and(|it| it == "input_required"));
        let is_elicitation = |request: &Value| request.get("method").is_some_and(|it| it == "elicitation/create");
        let requests = body.get("inputRequests").and_then(Value::as_object).into_iter().flatten();
        let elicitations: Vec<_> = requests.filter(|(_, it)| is_elicitation(it)).map(|(key, _)| key.clone()).collect();
        let below = |names: &[&'static str]| [path, names].concat();
        self.take_members(message, &below(&["_meta"]), &META);
        self.take_members(message, &below(&["_meta", RELATED_TASK]), &["taskId"]);
        if is_task {
            self.take_members(message, path, &TASK);
            self.take_members(message, &below(&["error"]), &["code"]);
        }
        if needs_input {
            self.take_members(message, path, &["requestState"]);
            // The address opens in the person's browser, and often has a token in it.
            for key in &elicitations {
                let params = [path, &["inputRequests", key, "params"]].concat();
                self.take_members(message, &params, &["elicitationId", "url"]);
            }
        }
    }

    fn take_members(&mut self, message: &mut Value, path: &[&str], names: &[&str]) {
        let Some(Value::Object(members)) = find(message, path) else { return };
        for name in names {
            if members.get(*name).is_some_and(|value| value.is_string() || value.is_number()) {
                let path = path.iter().chain([name]).map(|step| (*step).to_owned()).collect();
                self.0.extend(members.remove(*name).map(|value| (path, value)));
            }
        }
    }
}

fn find<'a>(message: &'a mut Value, path: &[impl AsRef<str>]) -> Option<&'a mut Value> {
    path.iter().try_fold(message, |value, step| match value {
        Value::Array(items) => items.get_mut(step.as_ref().parse::<usize>().ok()?),
        value => value.get_mut(step.as_ref()),
    })
}
