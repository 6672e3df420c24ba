//! Tells an open page that something has changed. The events hold nothing that an agent wrote.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Sse, sse::Event},
};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{
    Inbox,
    batch::MOST_PICKED,
    form::Form,
    page::{Frame, Problem, Reply},
    request::stamp,
    visitor::Visitor,
};
use crate::engine::{Announcement, Error};

/// A burst of changes makes one event.
const PAUSE: Duration = Duration::from_millis(250);
/// How soon a quiet stream finds a new alert, or that its session has ended.
const RECHECK: Duration = Duration::from_secs(3);

pub async fn stream(State(inbox): State<Arc<Inbox>>, visitor: Visitor) -> Reply {
    let full = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "too many pages are open; close some");
    let permit = inbox.streams.clone().try_acquire_owned().map_err(full)?;
    let stopping = inbox.engine.stopping.clone().cancelled_owned();
    let session = visitor.session_key;
    let events = stream::unfold((Some((inbox, permit)), None), move |(feed, changes)| async move {
        let (inbox, permit) = feed?;
        let has_changed = match changes {
            Some(changes) => wait(changes).await,
            None => true,
        };
        // It listens before it reads, so that no change falls between the two.
        let changes = inbox.engine.announcements();
        let Some(visitor) = inbox.visitor(session).await else {
            return Some((Event::default().event("signed-out").data("{}"), (None, None)));
        };
        let Frame { pending, alerts, .. } = visitor.frame("").await;
        let news = json!({"pending": pending, "alerts": alerts, "changed": has_changed});
        Some((Event::default().data(news.to_string()), (Some((inbox, permit)), Some(changes))))
    });
    let events = events.map(Ok::<_, Infallible>).take_until(stopping);
    // Without this header, nginx holds the events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}

/// Returns whether a request has changed.
async fn wait(mut changes: tokio::sync::broadcast::Receiver<Announcement>) -> bool {
    let ((), change) = tokio::join!(tokio::time::sleep(PAUSE), tokio::time::timeout(RECHECK, changes.recv()));
    change.is_ok()
}

/// Says how each of some requests stands. One that the reviewer can no longer see is `gone`.
pub async fn stamps(visitor: Visitor, query: Form) -> Reply {
    let mut stamps = BTreeMap::new();
    for id in query.all("id").iter().take(MOST_PICKED) {
        let stamp = match visitor.engine.approval(&visitor.principal, id).await {
            Ok(item) => stamp(&item.approval),
            Err(Error::NotFound(_) | Error::Forbidden(_)) => "gone".into(),
            Err(error) => return Err(error.into()),
        };
        stamps.insert(id, stamp);
    }
    Ok(Json(stamps).into_response())
}
