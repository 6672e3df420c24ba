//! The headers in which revision 2026-07-28 repeats parts of a request.
//!
//! They are made from the message that was judged, and never taken from a client. A server may act on them.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::bridge::mcp::frame;

pub const REVISION: &str = "mcp-protocol-version";
pub const SESSION: &str = "mcp-session-id";

/// A message of an earlier revision has none.
pub fn of(message: &Value, schemas: &[Value]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let Some(revision) = frame::own_revision(message) else { return headers };
    let method = frame::method(message);
    let name = match method {
        "resources/read" => message.pointer("/params/uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => message.pointer("/params/taskId"),
        _ => message.pointer("/params/name"),
    };
    insert(&mut headers, REVISION, revision);
    insert(&mut headers, "mcp-method", method);
    name.and_then(Value::as_str).into_iter().for_each(|name| insert(&mut headers, "mcp-name", name));
    for (schema, arguments) in schemas.iter().take(1).zip(message.pointer("/params/arguments")) {
        add_arguments(&mut headers, schema, arguments);
    }
    headers
}

fn add_arguments(headers: &mut HeaderMap, schema: &Value, value: &Value) {
    let text = match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    if let Some((name, text)) = schema.get("x-mcp-header").and_then(Value::as_str).zip(text) {
        insert(headers, &format!("mcp-param-{name}"), &text);
    }
    for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        value.get(name).into_iter().for_each(|member| add_arguments(headers, property, member));
    }
}

/// What cannot be a header is left out, and the server then refuses the request.
fn insert(headers: &mut HeaderMap, name: &str, text: &str) {
    let is_plain = !text.is_empty() && text.trim() == text && text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let is_plain = is_plain && !text.starts_with("=?base64?");
    let text = if is_plain { text.into() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(text)) {
        let _ = headers.try_insert(name, value);
    }
}
