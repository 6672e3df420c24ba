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
    shown::{Text, Time},
    visitor::{Posted, Visitor},
};
use crate::{
    engine::ReviewItem,
    model::{Approval, view::View},
};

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
    /// What the reviewer sent, if it did not count.
    form: &'a Form,
    problem: Option<Problem>,
}

/// A text that differs whenever the page would.
pub fn stamp(approval: &Approval) -> String {
    let escalated = approval.routes.iter().filter(|route| route.escalated).count();
    format!("{}.{}.{}.{escalated}", approval.state, approval.revision, approval.votes.len())
}

pub async fn show(visitor: Visitor, Path(id): Path<String>, query: Form) -> Reply {
    // Never the query: a link must not be able to fill in an answer.
    page(&visitor, id, query.has("whole"), &Form::default(), None).await
}

pub async fn answer(Path(id): Path<String>, Posted(visitor, form): Posted) -> Reply {
    let (engine, principal) = (&visitor.engine, &visitor.principal);
    let outcome = async {
        let view = View::new(&engine.approval(principal, &id).await?.approval);
        Ok(engine.vote(principal, answer::read(&form, &view, engine.settings.max_json_depth)?).await?.approval)
    };
    match outcome.await {
        Ok(approval) => Ok(Redirect::to(&format!("/requests/{}", approval.id)).into_response()),
        Err(problem) => page(&visitor, id, form.has("whole"), &form, Some(problem)).await,
    }
}

async fn page(visitor: &Visitor, id: String, whole: bool, form: &Form, problem: Option<Problem>) -> Reply {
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
        form,
        problem,
    };
    Ok(render(Problem::status(page.problem.as_ref()), &page))
}

impl RequestPage<'_> {
    fn is_edited(&self) -> bool {
        let form = self.form;
        !form.is("added", "") || self.inputs.arguments.iter().any(|it| it.is_changed(form) || it.is_removed(form))
    }
}
