//! Tells a receiver about approvals, with Standard Webhooks signatures.

use reqwest::{StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook};

use super::{Channel, Failure, Message, Sending, http_client, retry_after};
use crate::{
    call::Field,
    clock,
    detect::has_mask,
    model::{NoticeKind, Outcome, Vote, view::View},
    policy::WebhookSettings,
    text::visible_json,
};

/// The standard suggests this limit.
const LARGEST_BODY: usize = 20_000;

impl Channel for WebhookSettings {
    fn most_at_once(&self) -> usize {
        16
    }

    fn prepare(&self, message: &Message) -> Option<Sending<'_>> {
        event_type(message.notice.kind)?;
        Some(Box::pin(send(self, message.notice.id.clone(), body(message))))
    }
}

async fn send(settings: &WebhookSettings, id: String, body: String) -> Result<Option<String>, Failure> {
    let seconds = clock::system().0 / 1000;
    let signature = Webhook::new(settings.secret.expose()).and_then(|key| key.sign(&id, seconds, body.as_bytes()));
    let request = http_client()?
        .post(settings.url.clone())
        .header(CONTENT_TYPE, "application/json")
        .header(HEADER_WEBHOOK_ID, id)
        .header(HEADER_WEBHOOK_TIMESTAMP, seconds)
        .header(HEADER_WEBHOOK_SIGNATURE, signature.map_err(|error| error.to_string())?);
    let response = request.body(body).send().await?;
    let why = format!("the receiver answered {}", response.status());
    match response.status() {
        status if status.is_success() => Ok(None),
        StatusCode::GONE => Err(Failure::GiveUp(why)),
        _ => Err(Failure::Retry { why, after: retry_after(&response) }),
    }
}

fn event_type(kind: NoticeKind) -> Option<&'static str> {
    match kind {
        NoticeKind::Requested => Some("approval.requested"),
        NoticeKind::Escalated => Some("approval.escalated"),
        NoticeKind::Ended => Some("approval.ended"),
        NoticeKind::Updated => None,
    }
}

fn body(message: &Message) -> String {
    let envelope = |data: &Value| {
        let (kind, time) = (event_type(message.notice.kind), message.notice.time.to_string());
        visible_json(&json!({"type": kind, "timestamp": time, "data": data}).to_string()).into_owned()
    };
    let brief = brief(&message.view, message.link.as_deref());
    let details = details(&message.view, json!(message.subject));
    let flags = json!({"masked": has_mask(&details.to_string()), "truncated": false});
    let parts = [details, brief.clone(), flags];
    let whole = Value::Object(parts.iter().filter_map(Value::as_object).flat_map(Clone::clone).collect());
    Some(envelope(&whole)).filter(|body| body.len() <= LARGEST_BODY).unwrap_or_else(|| envelope(&brief))
}

/// The part that fits, whatever the agent sent.
fn brief(view: &View, link: Option<&str>) -> Value {
    let outcome = |Outcome { verdict, cause, .. }: &Outcome| json!({"verdict": verdict, "cause": cause});
    json!({
        "id": view.id,
        "state": view.state,
        "outcome": view.outcome.as_ref().map(outcome),
        "risk": view.risk,
        "warning": Some(&view.warning).filter(|warning| !warning.is_empty()),
        "external": view.is_external,
        "votes_needed": view.votes_needed,
        "revision": view.revision,
        "create_time": view.create_time.to_string(),
        "expire_time": view.expire_time.to_string(),
        "url": link,
        "masked": false,
        "truncated": true,
    })
}

/// `subject` is in the audit log's form.
fn details(view: &View, subject: Value) -> Value {
    let vote = |Vote { reviewer, approved, reason, time, .. }: &Vote| json!({"reviewer": reviewer, "approved": approved, "reason": reason, "time": time.to_string()});
    let field = |Field { name, kind, description, choices, optional }: &Field| json!({"name": name, "type": kind, "description": description, "choices": choices, "optional": optional});
    json!({
        view.kind.to_string(): subject,
        "reason": format!("{} {}", view.warning, view.reason).trim_start(),
        "operations": view.operations.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "fields": view.fields.iter().map(field).collect::<Vec<_>>(),
        "votes": view.votes.iter().map(vote).collect::<Vec<_>>(),
    })
}
