//! Takes the protocol's own fields out of a server's message, so that guards neither read nor change them.
//!
//! The fields are known by their place. A member of the same name in a tool's own data is text like any other.

use serde_json::{Value, json};

const ENVELOPE: [&str; 3] = ["jsonrpc", "id", "method"];
const TASK: [&str; 7] = ["taskId", "createdAt", "lastUpdatedAt", "ttl", "ttlMs", "pollInterval", "pollIntervalMs"];
const META: [&str; 2] = ["progressToken", "io.modelcontextprotocol/subscriptionId"];

/// Each field is kept with the JSON pointer of its object, and its name.
#[derive(Default)]
pub struct Opaque(Vec<(String, &'static str, Value)>);

impl Opaque {
    pub fn take(message: &mut Value) -> Self {
        let mut opaque = Self::default();
        opaque.take_members(message, "", &ENVELOPE);
        opaque.take_members(message, "/error", &["code"]);
        for body in ["/result", "/result/task", "/result/result", "/params", "/params/task", "/params/result"] {
            opaque.take_from_body(message, body);
        }
        if let Some(count) = message.pointer("/result/tasks").and_then(Value::as_array).map(Vec::len) {
            opaque.take_members(message, "/result", &["nextCursor"]);
            (0..count).for_each(|index| opaque.take_from_body(message, &format!("/result/tasks/{index}")));
        }
        opaque
    }

    pub fn id(&self) -> &Value {
        self.0.iter().find(|(_, name, _)| *name == "id").map_or(&Value::Null, |(.., id)| id)
    }

    /// A field whose object is not in `message` is left out.
    pub fn put_into(self, mut message: Value) -> Value {
        if let Some(params) = message.get_mut("params").and_then(Value::as_object_mut)
            && self.0.iter().any(|(path, ..)| path.starts_with("/params/_meta"))
        {
            params.entry("_meta").or_insert(json!({}));
        }
        for (path, name, value) in self.0 {
            if let Some(Value::Object(members)) = message.pointer_mut(&path) {
                members.insert(name.into(), value);
            }
        }
        message
    }

    fn take_from_body(&mut self, message: &mut Value, path: &str) {
        let Some(body) = message.pointer(path) else { return };
        let is_task = body.get("taskId").is_some() && body.get("status").is_some();
        let needs_input =
            ["resultType", "status"].iter().any(|tag| body.get(tag).is_some_and(|it| it == "input_required"));
        let is_elicitation = |request: &Value| request.get("method").is_some_and(|it| it == "elicitation/create");
        let requests = body.get("inputRequests").and_then(Value::as_object).into_iter().flatten();
        let elicitations: Vec<_> = requests.filter(|(_, it)| is_elicitation(it)).map(|(key, _)| key.clone()).collect();
        self.take_members(message, &format!("{path}/_meta"), &META);
        self.take_members(message, &format!("{path}/_meta/io.modelcontextprotocol~1related-task"), &["taskId"]);
        if is_task {
            self.take_members(message, path, &TASK);
            self.take_members(message, &format!("{path}/error"), &["code"]);
        }
        if needs_input {
            self.take_members(message, path, &["requestState"]);
            // The address opens in the person's browser, and often has a token in it.
            for key in elicitations.iter().map(|key| key.replace('~', "~0").replace('/', "~1")) {
                self.take_members(message, &format!("{path}/inputRequests/{key}/params"), &["elicitationId", "url"]);
            }
        }
    }

    fn take_members(&mut self, message: &mut Value, path: &str, names: &[&'static str]) {
        let Some(Value::Object(members)) = message.pointer_mut(path) else { return };
        for &name in names {
            if members.get(name).is_some_and(|value| value.is_string() || value.is_number()) {
                self.0.extend(members.remove(name).map(|value| (path.to_owned(), name, value)));
            }
        }
    }
}
