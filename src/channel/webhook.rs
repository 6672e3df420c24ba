//! Tells a receiver about approvals, with Standard Webhooks signatures.

use reqwest::{StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook};

use super::{Failure, Message, http_client, retry_after};
use crate::{
    audit::LoggedSubject,
    call::{Field, Subject, parse_object},
    clock,
    detect::{has_mask, mask_sensitive},
    policy::WebhookSettings,
    review::{NoticeKind, Vote},
    text::visible_json,
};

/// What the standard suggests.
const LARGEST_BODY: usize = 20_000;

/// Nothing for what a receiver is not told.
pub fn event_type(kind: NoticeKind) -> Option<&'static str> {
    match kind {
        NoticeKind::Requested => Some("approval.requested"),
        NoticeKind::Escalated => Some("approval.escalated"),
        NoticeKind::Ended => Some("approval.ended"),
        NoticeKind::Updated => None,
    }
}

pub async fn send(settings: &WebhookSettings, message: &Message<'_>) -> Result<(), Failure> {
    let (id, seconds, body) = (&message.notice.id, clock::system().0 / 1000, body(message));
    let signature = Webhook::new(settings.secret.expose()).and_then(|key| key.sign(id, seconds, body.as_bytes()));
    let request = http_client()?
        .post(settings.url.clone())
        .header(CONTENT_TYPE, "application/json")
        .header(HEADER_WEBHOOK_ID, id)
        .header(HEADER_WEBHOOK_TIMESTAMP, seconds)
        .header(HEADER_WEBHOOK_SIGNATURE, signature.map_err(|error| error.to_string())?);
    let response = request.body(body).send().await?;
    let why = format!("the receiver answered {}", response.status());
    match response.status() {
        status if status.is_success() => Ok(()),
        StatusCode::GONE => Err(Failure::GiveUp(why)),
        _ => Err(Failure::Retry { why, after: retry_after(&response) }),
    }
}

fn body(message: &Message) -> String {
    let envelope = |data: &Value| {
        let (kind, time) = (event_type(message.notice.kind), message.notice.time.to_string());
        visible_json(&json!({"type": kind, "timestamp": time, "data": data}).to_string()).into_owned()
    };
    let brief = brief(message);
    let mut whole = joined(brief.clone(), details(message));
    let is_masked = has_mask(&whole.to_string());
    whole = joined(whole, json!({"masked": is_masked, "truncated": false}));
    Some(envelope(&whole)).filter(|body| body.len() <= LARGEST_BODY).unwrap_or_else(|| envelope(&brief))
}

/// What fits, whatever the agent sent.
fn brief(Message { approval, link, .. }: &Message) -> Value {
    json!({
        "id": approval.id,
        "state": approval.state,
        "risk": approval.judgement.risk,
        "warning": approval.judgement.warning(),
        "external": approval.judgement.is_external(),
        "votes_needed": approval.votes_needed(),
        "revision": approval.revision,
        "create_time": approval.create_time.to_string(),
        "expire_time": approval.expire_time().to_string(),
        "url": link,
        "masked": false,
        "truncated": true,
    })
}

fn details(Message { approval, .. }: &Message) -> Value {
    let running = approval.subject.call().and_then(|call| approval.running(call).ok());
    let mut subject = approval.judgement.redact(&approval.subject);
    if let (Subject::Call(call), Some(running)) = (&mut subject, running) {
        std::sync::Arc::make_mut(call).arguments = running.arguments;
    }
    if let Subject::Plan(plan) = &mut subject {
        for (step, judged) in std::sync::Arc::make_mut(plan).steps.iter_mut().zip(&approval.judgement.steps) {
            if let Some(json) = &judged.arguments {
                step.arguments = parse_object(json, usize::MAX).unwrap_or_default();
            }
        }
    }
    let vote = |Vote { reviewer, approved, reason, time, .. }: &Vote| json!({"reviewer": reviewer, "approved": approved, "reason": mask_sensitive(reason), "time": time.to_string()});
    let field = |Field { name, kind, description, choices, optional }: &Field| {
        let choices = choices
            .iter()
            .map(|it| json!({"label": mask_sensitive(&it.label), "description": mask_sensitive(&it.description)}));
        let (description, choices) = (mask_sensitive(description), choices.collect::<Vec<_>>());
        json!({"name": name, "type": kind, "description": description, "choices": choices, "optional": optional})
    };
    let asked = &approval.judgement;
    let details = json!({
        "reason": mask_sensitive(&asked.reason),
        "operations": asked.operations.iter().flatten().map(|line| mask_sensitive(line)).collect::<Vec<_>>(),
        "fields": asked.fields.iter().map(field).collect::<Vec<_>>(),
        "votes": approval.votes.iter().map(vote).collect::<Vec<_>>(),
    });
    joined(details, json!(LoggedSubject::from(&subject)))
}

fn joined(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}
