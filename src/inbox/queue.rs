//! The queue of pending requests.

use askama::Template;
use axum::http::StatusCode;
use serde_json::Value;

use super::{
    batch::MOST_PICKED,
    form::{Form, with_query},
    page::{Frame, Reply, render},
    shown::Text,
    times::Time,
    visitor::Visitor,
};
use crate::{
    call::Arguments,
    engine::ReviewItem,
    model::{
        State,
        diff::{Diff, summary},
        view::{CallView, Kind, View},
    },
    store::{Page, search::Search},
    text::counted,
};

const PAGE: usize = 50;
const MOST_FILES_NAMED: usize = 8;
const FILTERS: [&str; 3] = ["q", "agent", "risk"];

#[derive(Template)]
#[template(path = "queue.html")]
struct QueuePage {
    frame: Frame,
    query: Form,
    /// The address of the first page with these filters.
    start: String,
    /// This page's address, for those that it leads to. It is empty for the plain queue.
    origin: String,
    /// What became of the answers that were just sent.
    outcome: String,
    rows: Vec<Row>,
    next: Option<String>,
}

struct Row {
    view: View,
    gist: Text,
    /// What it still needs.
    notes: Vec<String>,
    can_answer: bool,
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    let search = Search {
        risk: query.parsed("risk")?,
        agent: query.get("agent").trim().to_owned(),
        text: query.get("q").to_owned(),
        after: query.parsed("after")?,
        size: PAGE,
        audience: None,
    };
    let Page { mut items, next } = visitor.engine.search(&visitor.principal, search).await?;
    // No row shows its id, so only a whole one finds it.
    if items.is_empty() && query.get("q").trim().parse::<uuid::Uuid>().is_ok() {
        let found = visitor.engine.approval(&visitor.principal, query.get("q").trim()).await;
        items.extend(found.ok().filter(|item| item.approval.state == State::Pending));
    }
    let page = QueuePage {
        frame: visitor.frame("queue").await,
        start: query.address("/", &FILTERS, &[]),
        origin: Some(query.address("/", &FILTERS, &[("after", query.get("after"))]))
            .filter(|it| it != "/")
            .unwrap_or_default(),
        outcome: outcome(&visitor, query.all("answered")).await,
        rows: items.iter().map(Row::new).collect(),
        next: next.map(|after| query.address("/", &FILTERS, &[("after", &after.to_string())])),
        query,
    };
    Ok(render(StatusCode::OK, &page))
}

/// The address only names the requests. What is said of them comes from the store, so no link can make it lie.
async fn outcome(visitor: &Visitor, ids: &[String]) -> String {
    let (mut approved, mut refused, mut waiting) = (0, 0, 0);
    for id in ids.iter().take(MOST_PICKED) {
        let Ok(ReviewItem { approval, .. }) = visitor.engine.approval(&visitor.principal, id).await else { continue };
        match approval.votes.iter().find(|vote| vote.reviewer == visitor.name) {
            Some(vote) if vote.approved => {
                approved += 1;
                waiting += usize::from(approval.state == State::Pending);
            }
            Some(_) => refused += 1,
            None => {}
        }
    }
    let sentences = [
        (approved, format!("You approved {}.", counted(approved, "request"))),
        (waiting, format!("Another reviewer must still approve {waiting} of them.")),
        (refused, format!("You refused {}.", counted(refused, "request"))),
    ];
    Vec::from_iter(sentences.into_iter().filter(|(count, _)| *count > 0).map(|(_, sentence)| sentence)).join(" ")
}

impl QueuePage {
    fn address_of(&self, row: &Row) -> String {
        with_query(&format!("/requests/{}", row.view.id), [("from", self.origin.as_str())])
    }
}

impl Row {
    fn new(ReviewItem { approval, can_answer, has_voted }: &ReviewItem) -> Self {
        let view = View::new(approval);
        let votes = (view.votes_needed > 1).then(|| format!("{} of {} votes", view.votes_counted, view.votes_needed));
        let own_part = if *has_voted { Some("You have voted") } else { (!can_answer).then_some("For other reviewers") };
        let notes = votes.into_iter().chain(own_part.map(Into::into)).collect();
        Self { gist: Text::line(&gist(&view)), notes, can_answer: *can_answer, view }
    }
}

fn gist(view: &View) -> String {
    let Some(CallView { arguments, .. }) = view.call() else {
        let steps = view.steps().iter().map(|step| if step.tool.is_empty() { &step.note } else { &step.tool });
        return Vec::from_iter(steps.chain(view.fields.iter().map(|field| &field.name)).cloned()).join(" · ");
    };
    gist_of_arguments(arguments)
}

pub fn gist_of_arguments(arguments: &Arguments) -> String {
    let Some(diff) = Diff::of(arguments).filter(|diff| !diff.arguments.is_empty()) else {
        return parts(arguments, |_, _| true).join(" · ");
    };
    let files = Vec::from_iter(diff.files().take(MOST_FILES_NAMED));
    let is_file = |value: &Value| files.iter().any(|(name, _)| value.as_str() == Some(name));
    // The other arguments come first, so that an argument that poses as a diff cannot hide what the call does.
    let mut parts = parts(arguments, |name, value| !diff.arguments.contains(&name) && !is_file(value));
    parts.extend(files.iter().map(|(name, lines)| format!("{name} ({})", summary(lines))));
    parts.extend((diff.files().count() > MOST_FILES_NAMED).then(|| "…".to_owned()));
    parts.join(" · ")
}

fn parts(arguments: &Arguments, is_shown: impl Fn(&str, &Value) -> bool) -> Vec<String> {
    let part = |(name, value): (&String, &Value)| match value {
        Value::String(text) if arguments.len() == 1 => text.clone(),
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    let mut parts: Vec<_> = arguments.iter().filter(|(name, value)| is_shown(name, value)).map(part).collect();
    // A file's contents must not push its path out of sight.
    parts.sort_by_key(|part| part.len() > 80 || part.contains('\n'));
    parts
}
