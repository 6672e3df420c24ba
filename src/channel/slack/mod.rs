//! Slack: a card for each request through the Web API, and its clicks through Socket Mode.

mod api;
mod blocks;
mod card;
mod clicks;
mod request;
mod socket;
mod websocket;

use serde_json::{Value, json};
pub use socket::listen;

use self::api::{Api, ApiError};
use super::{Channel, Message, Sending};
use crate::{
    model::{NoticeKind, State},
    policy::SlackSettings,
};

/// What Slack answers to an update of a card that it no longer has, or no longer lets this app change.
const CARD_IS_GONE: &[&str] = &["message_not_found", "cant_update_message", "edit_window_closed", "channel_not_found"];
const CARD_IS_REJECTED: &[&str] = &["invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long"];

impl Channel for SlackSettings {
    fn most_at_once(&self) -> usize {
        1
    }

    /// Posts the approval's card or brings it up to date. The receipt is the card's channel id and its `ts`.
    fn prepare(&self, Message { notice, view, receipt, link, .. }: &Message) -> Option<Sending<'_>> {
        let is_open = view.state == State::Pending;
        if !is_open && receipt.is_none() {
            return None;
        }
        let post = Post {
            full: card::full(view, link.as_deref()),
            bare: card::bare(view, link.as_deref()),
            is_open,
            is_escalation: notice.kind == NoticeKind::Escalated,
            receipt: receipt.map(Into::into),
        };
        Some(Box::pin(async move {
            deliver(self, &post).await.map_err(|error| error.failure(error.is_any_of(CARD_IS_REJECTED)))
        }))
    }
}

/// A card in both of its forms, and where it goes.
struct Post {
    full: Value,
    bare: Value,
    is_open: bool,
    is_escalation: bool,
    receipt: Option<String>,
}

async fn deliver(settings: &SlackSettings, post: &Post) -> Result<Option<String>, ApiError> {
    let api = Api::of_bot(settings);
    if let Some((channel, ts)) = post.receipt.as_deref().and_then(|receipt| receipt.split_once(' ')) {
        match show(api, "chat.update", json!({"channel": channel, "ts": ts}), post).await {
            Err(error) if error.is_any_of(CARD_IS_GONE) => {}
            Err(error) => return Err(error),
            // An edited message alerts nobody.
            Ok(_) if post.is_open && post.is_escalation => {
                let text = "Escalated: this request still needs an answer, and more reviewers can now give it.";
                let reply = json!({"channel": channel, "thread_ts": ts, "reply_broadcast": true, "text": text});
                return api.call("chat.postMessage", &reply).await.map(|_| None);
            }
            Ok(_) => return Ok(None),
        }
    }
    if !post.is_open {
        return Ok(None);
    }
    let target = json!({"channel": settings.channel, "unfurl_links": false, "unfurl_media": false});
    let posted = show(api, "chat.postMessage", target, post).await?;
    let part = |name| posted.get(name).and_then(Value::as_str);
    Ok(part("channel").zip(part("ts")).map(|(channel, ts)| format!("{channel} {ts}")))
}

/// Slack does not publish all its limits. Where it rejects the card, one without the request still calls a reviewer.
async fn show(api: Api<'_>, method: &'static str, target: Value, post: &Post) -> Result<Value, ApiError> {
    let body = |card: &Value| {
        let mut card = card.clone();
        json_patch::merge(&mut card, &target);
        card
    };
    match api.call(method, &body(&post.full)).await {
        Err(error) if error.is_any_of(CARD_IS_REJECTED) => api.call(method, &body(&post.bare)).await,
        outcome => outcome,
    }
}
