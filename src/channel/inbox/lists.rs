//! The queue and the history.

use askama::Template;
use axum::http::StatusCode;
use serde_json::Value;

use super::{
    detail,
    form::Form,
    page::{Frame, Reply, render},
    shown::{Moment, Text},
    visitor::Visitor,
};
use crate::{
    call::{Risk, Subject},
    policy::Reviewers,
    review::{Approval, State},
    store::search::Search,
};

const PAGE: usize = 50;
const FILTERS: [&str; 4] = ["q", "agent", "risk", "state"];

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage {
    frame: Frame,
    ended: bool,
    query: Form,
    is_filtered: bool,
    rows: Vec<Row>,
    next: Option<String>,
}

struct Row {
    id: String,
    state: State,
    risk: Risk,
    kind: &'static str,
    title: Text,
    may_be_denied: bool,
    gist: Text,
    agent: Text,
    session: Text,
    /// Who answered, or what it still needs.
    standing: Text,
    can_answer: bool,
    end: Moment,
}

pub async fn queue(visitor: Visitor, query: Form) -> Reply {
    list(visitor, query, false).await
}

pub async fn history(visitor: Visitor, query: Form) -> Reply {
    list(visitor, query, true).await
}

async fn list(visitor: Visitor, query: Form, ended: bool) -> Reply {
    let search = Search {
        ended,
        state: query.parsed("state")?,
        risk: query.parsed("risk")?,
        agent: query.get("agent").to_owned(),
        text: query.get("q").to_owned(),
        after: query.parsed("after")?,
        size: PAGE,
    };
    let found = visitor.desk.store.transact(move |tx| tx.search_approvals(&search)).await?;
    let policy = visitor.desk.policy.load_full();
    let page = ListPage {
        frame: visitor.frame(if ended { "history" } else { "queue" }).await,
        ended,
        is_filtered: FILTERS.iter().any(|name| !query.is(name, "")),
        rows: found.approvals.iter().map(|approval| Row::new(approval, &visitor.name, &policy.reviewers)).collect(),
        next: found.next.map(|after| query.next_page(&FILTERS, after)),
        query,
    };
    Ok(render(StatusCode::OK, &page))
}

impl Row {
    fn new(approval: &Approval, reader: &str, reviewers: &Reviewers) -> Self {
        let ((kind, title), caller) = (detail::heading(&approval.subject), approval.subject.caller());
        let can_answer = approval.can_be_answered_by(reader, reviewers);
        let standing = if approval.state != State::Pending {
            let deciding = approval.votes.iter().filter(|vote| match approval.state {
                State::Approved => true,
                state => state == State::Refused && !vote.approved,
            });
            deciding.map(|vote| vote.reviewer.as_str()).collect::<Vec<_>>().join(", ")
        } else if approval.has_vote_of(reader) {
            "You have voted".into()
        } else if !can_answer {
            "For other reviewers".into()
        } else if approval.votes_needed() > 1 {
            format!("{} of {} votes", approval.votes.len(), approval.votes_needed())
        } else {
            String::new()
        };
        Self {
            id: approval.id.clone(),
            state: approval.state,
            risk: approval.judgement.risk,
            kind,
            title: Text::line(&title),
            may_be_denied: approval.judgement.warning().is_some(),
            gist: Text::line(&gist(approval)),
            agent: Text::line(&caller.agent),
            session: Text::line(&caller.session),
            standing: Text::line(&standing),
            can_answer,
            end: detail::end(approval),
        }
    }
}

fn gist(approval: &Approval) -> String {
    let parts: Vec<_> = match &approval.subject {
        Subject::Call(_) => {
            let arguments = detail::running(approval);
            let part = |(name, value): (&String, &Value)| match value {
                Value::String(text) if arguments.len() == 1 => text.clone(),
                Value::String(text) => format!("{name}: {text}"),
                other => format!("{name}: {other}"),
            };
            let mut parts: Vec<_> = arguments.iter().map(part).collect();
            // A file's contents must not push its path out of sight.
            parts.sort_by_key(|part| part.len() > 80 || part.contains('\n'));
            parts
        }
        Subject::Plan(plan) => plan
            .steps
            .iter()
            .map(|step| if step.tool.is_empty() { &step.description } else { &step.tool })
            .cloned()
            .collect(),
        Subject::Question(question) => question.fields.iter().map(|field| field.name.clone()).collect(),
    };
    parts.join(" · ")
}
