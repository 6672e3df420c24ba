//! One answer for several requests, each of which is shown in full first.

use askama::Template;
use axum::response::{IntoResponse, Redirect};

use super::{
    answer,
    detail::{Detail, lacks_values},
    form::Form,
    page::{Frame, Problem, Reply, render},
    visitor::{Posted, Visitor},
};
use crate::review::{Approval, ReviewError};

const MOST_PICKED: usize = 50;

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage<'a> {
    frame: Frame,
    items: Vec<Item>,
    /// How many answers counted, if some did not.
    counted: Option<usize>,
    reason: &'a str,
}

struct Item {
    detail: Detail,
    can_answer: bool,
    needs_own_page: bool,
    problem: Option<Problem>,
}

impl Item {
    fn new(approval: &Approval, visitor: &Visitor, problem: Option<Problem>) -> Self {
        let detail = Detail::new(approval, false);
        let can_answer = approval.can_be_answered_by(&visitor.name, &visitor.desk.policy.load().reviewers);
        Self { needs_own_page: detail.is_cut || lacks_values(approval), detail, can_answer, problem }
    }
}

fn picked(form: &Form) -> Result<&[String], Problem> {
    let picked = Some(form.all("pick")).filter(|picked| (1..=MOST_PICKED).contains(&picked.len()));
    picked.ok_or_else(|| Problem::invalid(format!("go back, and select from 1 to {MOST_PICKED} requests")))
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    let mut items = Vec::new();
    for id in picked(&query)? {
        items.push(Item::new(&visitor.desk.approval(id.clone()).await?, &visitor, None));
    }
    let page = BatchPage { frame: visitor.frame("queue").await, items, counted: None, reason: "" };
    Ok(render(Problem::status(None), &page))
}

pub async fn answer(Posted(visitor, form): Posted) -> Reply {
    let (desk, mut ballots, mut items, mut counted) = (&visitor.desk, Vec::new(), Vec::new(), 0);
    for pick in picked(&form)? {
        let parts = pick.split_once('.').and_then(|(id, revision)| Some((id, revision.parse().ok()?)));
        let (id, revision) = parts.ok_or_else(|| Problem::invalid("this form names no revision"))?;
        let ballot = answer::plain(&form, id, revision)?;
        let needs_own_page = Item::new(&desk.approval(id.to_owned()).await?, &visitor, None).needs_own_page;
        ballots.push((ballot, needs_own_page));
    }
    for (ballot, needs_own_page) in ballots {
        let id = ballot.approval_id.clone();
        let outcome = if ballot.approve && needs_own_page {
            Err(ReviewError::Invalid("this request can only be approved on its own page".into()))
        } else {
            desk.resolve(visitor.name.clone(), ballot).await
        };
        match outcome {
            Ok(_) => counted += 1,
            Err(error) => items.push(Item::new(&desk.approval(id).await?, &visitor, Some(error.into()))),
        }
    }
    let Some(first) = items.first() else { return Ok(Redirect::to("/").into_response()) };
    let (status, frame) = (Problem::status(first.problem.as_ref()), visitor.frame("queue").await);
    Ok(render(status, &BatchPage { frame, items, counted: Some(counted), reason: form.get("reason") }))
}
