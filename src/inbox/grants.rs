//! The grants in force, and their revocation.

use askama::Template;
use axum::{
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};

use super::{
    form::Form,
    page::{Frame, Reply, render},
    shown::{Text, Time},
    visitor::{Posted, Visitor},
};
use crate::{model::Grant, store::Query};

const PAGE: usize = 50;

#[derive(Template)]
#[template(path = "grants.html")]
struct GrantsPage {
    frame: Frame,
    rows: Vec<Row>,
    next: Option<String>,
}

struct Row {
    id: String,
    tool: Text,
    /// This is empty if any arguments will do.
    arguments: Text,
    agent: Text,
    user: Text,
    /// This is absent if any session will do.
    session: Option<Text>,
    rules: Text,
    reviewers: Text,
    uses: u32,
    max_uses: u32,
    end: Time,
}

impl From<Grant> for Row {
    fn from(grant: Grant) -> Self {
        Self {
            tool: Text::line(&grant.tool),
            arguments: Text::block(&grant.arguments),
            agent: Text::line(&grant.agent),
            user: Text::line(&grant.user),
            session: (!grant.terms.any_session).then(|| Text::line(&grant.session)),
            rules: Text::line(&Vec::from_iter(grant.rule_ids).join(", ")),
            reviewers: Text::line(&grant.approvers.reviewers.join(", ")),
            uses: grant.uses,
            max_uses: grant.terms.max_uses,
            end: Time::deadline(grant.expire_time),
            id: grant.id,
        }
    }
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    let after = query.parsed("after")?.unwrap_or(0);
    let found = visitor.engine.grants(&visitor.principal, Query { after, size: PAGE, ..Query::default() }).await?;
    let page = GrantsPage {
        frame: visitor.frame("grants").await,
        rows: found.items.into_iter().map(Row::from).collect(),
        next: found.next.map(|after| query.next_page(&[], after)),
    };
    Ok(render(StatusCode::OK, &page))
}

pub async fn revoke(Path(id): Path<String>, Posted(visitor, _): Posted) -> Reply {
    visitor.engine.revoke_grant(&visitor.principal, id).await?;
    Ok(Redirect::to("/grants").into_response())
}
