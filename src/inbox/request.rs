//! The page of one request, and its answer.

use askama::Template;
use axum::{
    extract::Path,
    response::{IntoResponse, Redirect},
};

use super::{
    answer,
    detail::Detail,
    form::Form,
    inputs::{Control, Inputs},
    page::{Frame, Problem, Reply, render},
    shown::Text,
    times::{Time, span},
    visitor::{Posted, Visitor},
};
use crate::{
    engine::ReviewItem,
    model::{Approval, State, Terms, Vote, diff::Mark, view::View},
    text::counted,
};

const KEPT_AFTER_AN_EDIT: [&str; 8] =
    ["whole", "from", "reason", "remember", "lifetime", "uses", "until_revoked", "any_session"];

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage<'a> {
    frame: Frame,
    detail: Detail,
    inputs: Inputs,
    stamp: String,
    whole: bool,
    can_answer: bool,
    has_voted: bool,
    can_remember: bool,
    /// Whether the votes that asked for it made a grant, if some did and it is approved.
    is_remembered: Option<bool>,
    /// The list to go back to.
    origin: &'a str,
    /// What the reviewer sent, if it did not count.
    form: &'a Form,
    problem: Option<Problem>,
}

/// A text that differs whenever the page would.
pub fn stamp(approval: &Approval) -> String {
    let escalated = approval.routes.iter().filter(|route| route.escalated).count();
    format!("{}.{}.{}.{escalated}", approval.state, approval.revision, approval.votes_counted())
}

pub async fn show(visitor: Visitor, Path(id): Path<String>, query: Form) -> Reply {
    // Never the query: a link must not be able to fill in an answer.
    page(&visitor, id, &query.only(&["whole", "from"]), None).await
}

pub async fn answer(Path(id): Path<String>, Posted(visitor, form): Posted) -> Reply {
    let approval = match vote(&visitor, &id, &form).await {
        Ok(approval) => approval,
        Err(problem) => return page(&visitor, id, &form, Some(problem)).await,
    };
    if approval.state == State::Pending && approval.votes.iter().all(|vote| vote.reviewer != visitor.name) {
        // The edit is applied, and the rest of the form is for the second answer.
        return page(&visitor, id, &form.only(&KEPT_AFTER_AN_EDIT), None).await;
    }
    Ok(Redirect::to(&form.address(&format!("/requests/{}", approval.id), &["from"], &[])).into_response())
}

async fn vote(visitor: &Visitor, id: &str, form: &Form) -> Result<Approval, Problem> {
    let (engine, principal, depth) = (&visitor.engine, &visitor.principal, visitor.engine.settings.json.depth);
    let view = View::new(&engine.approval(principal, id).await?.approval);
    let outcome = async { Ok(engine.vote(principal, answer::read(form, &view, depth)?).await?.approval) };
    let problem: Problem = match outcome.await {
        Ok(approval) => return Ok(approval),
        Err(problem) => problem,
    };
    let (approval, revision) = (engine.approval(principal, id).await?.approval, form.parsed("revision")?);
    let is_given = |revision| answer::is_given(form, &View::new(&approval), &visitor.name, revision, depth);
    if revision.is_some_and(is_given) { Ok(approval) } else { Err(problem) }
}

async fn page(visitor: &Visitor, id: String, form: &Form, problem: Option<Problem>) -> Reply {
    let whole = form.has("whole");
    let ReviewItem { approval, can_answer, has_voted } = visitor.engine.approval(&visitor.principal, &id).await?;
    let view = View::new(&approval);
    let page = RequestPage {
        frame: visitor.frame(if approval.end_time.is_some() { "history" } else { "queue" }).await,
        inputs: Inputs::new(&view, whole),
        detail: Detail::new(view, whole),
        stamp: stamp(&approval),
        whole,
        can_answer,
        has_voted,
        can_remember: approval.can_be_remembered(),
        is_remembered: approval.is_remembered.filter(|_| approval.votes.iter().any(|vote| vote.remember.is_some())),
        origin: form.origin(),
        form,
        problem,
    };
    Ok(render(Problem::status(page.problem.as_ref()), &page))
}

/// What a vote asked to have remembered.
fn wish(terms: &Terms) -> String {
    let what = match terms {
        Terms { similar: true, .. } => "similar calls",
        Terms { any_arguments: true, .. } => "any call of this tool",
        _ => "this exact call",
    };
    let end = if terms.lifetime < Terms::UNTIL_REVOKED {
        format!("for {}", span(terms.lifetime))
    } else {
        "until revoked".into()
    };
    let uses =
        if terms.max_uses > 0 { format!(", {}", counted(terms.max_uses as usize, "time")) } else { String::new() };
    format!("{what} {end}{uses}")
}

impl RequestPage<'_> {
    /// This page's own address, whole or as it first opens.
    fn address(&self, whole: bool) -> String {
        let added = [("whole", if whole { "1" } else { "" })];
        self.form.address(&format!("/requests/{}", self.detail.view.id), &["from"], &added)
    }

    /// It is open if the reviewer has used it, or if another's wish depends on theirs.
    fn opens_remember(&self) -> bool {
        ["remember", "lifetime", "uses", "until_revoked", "any_session"].iter().any(|name| !self.form.is(name, ""))
            || self.detail.view.votes.iter().any(|vote| vote.remember.is_some())
    }

    fn own_vote(&self) -> Option<&Vote> {
        self.detail.view.votes.iter().find(|vote| vote.reviewer == self.frame.reviewer)
    }

    fn origin_name(&self) -> &'static str {
        if self.origin.starts_with("/history") { "Activity" } else { "the queue" }
    }

    fn is_edited(&self) -> bool {
        let form = self.form;
        !form.is("added", "") || self.inputs.arguments.iter().any(|it| it.is_changed(form) || it.is_removed(form))
    }
}
