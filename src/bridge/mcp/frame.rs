//! Reads and writes MCP's JSON-RPC messages, with no I/O. It rejects a message that servers could read differently.

use serde_json::{Value, json};

use crate::api::proto::RunResult;
use crate::{
    bridge::parse_json,
    call::{Arguments, canonical},
};

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
/// From revision 2026-07-28, each request names its revision here, and there are no sessions.
pub const REVISION: &str = "io.modelcontextprotocol/protocolVersion";

pub enum FromClient {
    Call(ToolCall),
    /// The line cancels the request with this id.
    Cancel(Value, Vec<u8>),
    /// The line holds no tool call. Each request in it is listed by its id and method.
    Other(Vec<(Value, String)>, Vec<u8>),
    /// The message is invalid. It gets this reply, unless it is a notification.
    Invalid(Option<Value>),
}

pub struct ToolCall {
    pub id: Value,
    pub name: String,
    pub arguments: String,
    message: Value,
}

/// A batch that holds more than plain traffic is taken apart, so that each call is judged and answered on its own.
pub fn read_client_line(line: &[u8]) -> Vec<FromClient> {
    let text = std::str::from_utf8(line).map_err(|error| error.to_string());
    let message = text.and_then(|text| parse_json(text).map_err(|error| error.to_string()));
    match message {
        Err(problem) => {
            let id = serde_json::from_slice::<Value>(line).ok().and_then(|message| message.get("id").cloned());
            vec![FromClient::Invalid(Some(error(&id.unwrap_or_default(), PARSE_ERROR, &problem)))]
        }
        Ok(Value::Array(batch)) => {
            let read: Vec<_> = batch.into_iter().map(|it| read_message(canonical(&it).into_bytes(), it)).collect();
            if !read.iter().all(|message| matches!(message, FromClient::Other(..))) {
                return read;
            }
            let requests =
                read.into_iter().flat_map(|it| if let FromClient::Other(own, _) = it { own } else { vec![] });
            vec![FromClient::Other(requests.collect(), on_one_line(line))]
        }
        Ok(message) => vec![read_message(on_one_line(line), message)],
    }
}

/// A reader may end a line at either kind of line break, which in valid JSON is only white space.
pub fn on_one_line(line: &[u8]) -> Vec<u8> {
    line.iter().map(|byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { *byte }).collect()
}

fn read_message(bytes: Vec<u8>, message: Value) -> FromClient {
    let id = message.get("id").filter(|id| id.is_string() || id.is_number()).cloned();
    let reject = |code, problem| FromClient::Invalid(id.as_ref().map(|id| error(id, code, problem)));
    let Some(members) = message.as_object() else {
        return FromClient::Invalid(Some(error(&Value::Null, INVALID_REQUEST, "a message is a JSON object")));
    };
    if has_lookalike(members, &["id", "method", "params"]) || members.get("method").is_some_and(|it| !it.is_string()) {
        return reject(INVALID_REQUEST, "servers would not agree on what this message is");
    }
    let method = members.get("method").and_then(Value::as_str).unwrap_or_default();
    match (method, id.clone()) {
        ("tools/call", Some(id)) => {
            let params = message.get("params").and_then(Value::as_object);
            let params = params.filter(|params| !has_lookalike(params, &["name", "arguments"]));
            let name = params.and_then(|params| params.get("name")?.as_str());
            match (name, params.and_then(|params| params.get("arguments")).filter(|it| !it.is_null())) {
                (Some(name), arguments) if arguments.is_none_or(Value::is_object) => {
                    let (name, arguments) = (name.to_owned(), arguments.map_or("{}".into(), canonical));
                    FromClient::Call(ToolCall { id, name, arguments, message })
                }
                _ => reject(INVALID_PARAMS, "`tools/call` takes one `name`, and an object as `arguments`"),
            }
        }
        _ if method.trim().to_uppercase() == "TOOLS/CALL" => reject(INVALID_REQUEST, "the method is `tools/call`"),
        ("notifications/cancelled", _) => {
            FromClient::Cancel(message.pointer("/params/requestId").cloned().unwrap_or_default(), bytes)
        }
        ("", _) | (_, None) => FromClient::Other(vec![], bytes),
        (_, Some(id)) => FromClient::Other(vec![(id, method.into())], bytes),
    }
}

/// A client may take a server's message for one of these kinds.
pub enum FromServer<'a> {
    /// The message is a request or a notification with this method.
    Own(&'a str),
    /// The message answers the request with this id.
    Response(&'a Value),
    /// Clients would not agree on what the message is.
    Unclear,
}

pub fn read_server_message(message: &Value) -> FromServer<'_> {
    const NAMES: [&str; 5] = ["id", "method", "params", "result", "error"];
    let Some(members) = message.as_object().filter(|members| !has_lookalike(members, &NAMES)) else {
        return FromServer::Unclear;
    };
    let answers = members.contains_key("result") || members.contains_key("error");
    match (members.get("method"), members.get("id")) {
        (Some(Value::String(method)), _) if !answers => FromServer::Own(method),
        (_, Some(id)) if answers => FromServer::Response(id),
        _ => FromServer::Unclear,
    }
}

/// Tells whether this method's messages reach a model as a tool's result. Hosts read resources through a tool.
pub fn carries_results(method: &str) -> bool {
    let method = method.trim().to_lowercase();
    method == "resources/read" || method.split('/').any(|part| part == "tasks")
}

/// Some JSON libraries match names in any letter case.
fn has_lookalike(members: &Arguments, names: &[&str]) -> bool {
    members.keys().any(|key| names.iter().any(|name| key != name && key.to_uppercase() == name.to_uppercase()))
}

pub fn error(id: &Value, code: i32, problem: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": format!("askfirst: {problem}")}})
}

/// The key is the same for `1` and `1.0`, since a server may send either back.
pub fn key(id: &Value) -> String {
    id.as_f64().filter(|number| number.abs() < 9e15).map_or_else(|| id.to_string(), |number| number.to_string())
}

/// The loose key is also the same for `1` and `"1"`, since some clients convert an id before they look it up.
pub fn loose_key(id: &Value) -> String {
    let text = id.as_str().map_or_else(|| id.to_string(), |text| text.trim().into());
    text.parse::<f64>().map_or(text, |number| (number + 0.0).to_string())
}

impl ToolCall {
    pub fn param(&self, name: &str) -> Option<&Value> {
        self.message.get("params")?.get(name)
    }

    pub fn meta(&self, name: &str) -> Option<&Value> {
        self.param("_meta")?.get(name)
    }

    pub fn with_arguments(&self, arguments: Option<&str>) -> anyhow::Result<Value> {
        let mut message = self.message.clone();
        if let Some((params, json)) = message.get_mut("params").and_then(Value::as_object_mut).zip(arguments) {
            params.insert("arguments".into(), parse_json(json)?);
        }
        Ok(message)
    }

    /// Builds a result that the model reads.
    pub fn reply(&self, text: &str, is_error: bool, structured: Option<Value>) -> Value {
        let mut result = Arguments::new();
        result.insert("content".into(), json!([{"type": "text", "text": text}]));
        result.insert("isError".into(), is_error.into());
        result.extend(structured.map(|content| ("structuredContent".into(), content)));
        if self.meta(REVISION).is_some() {
            result.insert("resultType".into(), "complete".into());
        }
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }

    pub fn progress(&self, count: u32) -> Option<Value> {
        let token = self.meta("progressToken")?;
        let params = json!({"progressToken": token, "progress": count, "message": "Waiting for a person"});
        Some(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}))
    }
}

/// The messages of a batch, or the one message.
pub fn messages(line: &Value) -> &[Value] {
    line.as_array().map_or(std::slice::from_ref(line), Vec::as_slice)
}

pub fn method(message: &Value) -> &str {
    message.get("method").and_then(Value::as_str).unwrap_or_default()
}

/// The id of a message that must be answered.
pub fn request_id(message: &Value) -> Option<&Value> {
    message.get("id").filter(|id| message.get("method").is_some() && (id.is_string() || id.is_number()))
}

pub fn own_revision(message: &Value) -> Option<&str> {
    message.get("params")?.get("_meta")?.get(REVISION)?.as_str()
}

pub fn cancellation(id: &Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

/// Progress must rise, so the server's is moved past what the proxy has reported.
pub fn shift_progress(mut notification: Value, by: u32) -> Value {
    for name in ["/params/progress", "/params/total"] {
        if let Some(value) = notification.pointer_mut(name)
            && let Some(number) = value.as_f64()
        {
            *value = json!(number + f64::from(by));
        }
    }
    notification
}

/// How a server's response says that its call ended. A task that has only been started has not ended.
pub fn run_result(response: &Value) -> Option<RunResult> {
    let Some(result) = response.get("result").filter(|_| response.get("error").is_none_or(Value::is_null)) else {
        return Some(RunResult::Failed);
    };
    let has_ended = result.get("task").is_none() && result.get("resultType").is_none_or(|kind| kind == "complete");
    let has_failed = result.get("isError").is_some_and(|flag| *flag != false && !flag.is_null());
    has_ended.then_some(if has_failed { RunResult::Failed } else { RunResult::Succeeded })
}
