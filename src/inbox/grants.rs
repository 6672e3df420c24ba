//! The grants in force, and their revocation.

use askama::Template;
use axum::{
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};

use super::{
    form::Form,
    page::{Frame, Problem, Reply, render},
    shown::Text,
    times::Time,
    visitor::{Posted, Visitor},
};
use crate::{engine::Error, model::Grant, store::Query};

const PAGE: usize = 50;
/// Longer arguments are folded.
const LONGEST_OPEN: usize = 200;

#[derive(Template)]
#[template(path = "grants.html")]
struct GrantsPage {
    frame: Frame,
    /// Each grant, with those behind it who are no longer reviewers.
    grants: Vec<(Grant, Vec<String>)>,
    problem: Option<Problem>,
    next: Option<String>,
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    page(&visitor, query.parsed("after")?.unwrap_or(0), None).await
}

pub async fn revoke(Path(id): Path<String>, Posted(visitor, _): Posted) -> Reply {
    match visitor.engine.revoke_grant(&visitor.principal, id).await {
        Ok(()) => Ok(Redirect::to("/grants").into_response()),
        Err(Error::NotFound(_)) => {
            let gone = Problem::new(StatusCode::NOT_FOUND, "that grant had already ended, or been revoked");
            page(&visitor, 0, Some(gone)).await
        }
        Err(error) => page(&visitor, 0, Some(error.into())).await,
    }
}

async fn page(visitor: &Visitor, after: i64, problem: Option<Problem>) -> Reply {
    let found = visitor.engine.grants(&visitor.principal, Query { after, size: PAGE, ..Query::default() }).await?;
    let policy = visitor.engine.active_policy().policy;
    let with_former = |grant: Grant| {
        let former = grant.former_reviewers(&policy);
        (grant, former)
    };
    let page = GrantsPage {
        frame: visitor.frame("grants").await,
        grants: found.items.into_iter().map(with_former).collect(),
        next: found.next.map(|after| format!("/grants?after={after}")),
        problem,
    };
    Ok(render(Problem::status(page.problem.as_ref()), &page))
}
