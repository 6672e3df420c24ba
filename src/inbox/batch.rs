//! One answer for several requests, each of which is shown in full first.

use askama::Template;
use axum::response::{IntoResponse, Redirect};

use super::{
    answer,
    detail::Detail,
    form::Form,
    page::{Frame, Problem, Reply, render},
    shown::Time,
    visitor::{Posted, Visitor},
};
use crate::{engine::Error, model::view::View};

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
    async fn load(visitor: &Visitor, id: &str, problem: Option<Problem>) -> Result<Self, Error> {
        let item = visitor.engine.approval(&visitor.principal, id).await?;
        let detail = Detail::new(View::new(&item.approval), false);
        let needs_own_page = detail.view.obstacle(detail.is_cut).is_some();
        Ok(Self { detail, can_answer: item.can_answer, needs_own_page, problem })
    }
}

fn picked(form: &Form) -> Result<&[String], Problem> {
    let picked = Some(form.all("pick")).filter(|picked| (1..=MOST_PICKED).contains(&picked.len()));
    picked.ok_or_else(|| Problem::invalid(format!("go back, and select from 1 to {MOST_PICKED} requests")))
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    let mut items = Vec::new();
    for id in picked(&query)? {
        items.push(Item::load(&visitor, id, None).await?);
    }
    let page = BatchPage { frame: visitor.frame("queue").await, items, counted: None, reason: "" };
    Ok(render(Problem::status(None), &page))
}

pub async fn answer(Posted(visitor, form): Posted) -> Reply {
    let (mut votes, mut items, mut counted) = (Vec::new(), Vec::new(), 0);
    for pick in picked(&form)? {
        let parts = pick.split_once('.').and_then(|(id, revision)| Some((id, revision.parse().ok()?)));
        let (id, revision) = parts.ok_or_else(|| Problem::invalid("this form names no revision"))?;
        let vote = answer::plain(&form, id, revision)?;
        let needs_own_page = Item::load(&visitor, id, None).await?.needs_own_page;
        votes.push((vote, needs_own_page));
    }
    for (vote, needs_own_page) in votes {
        let id = vote.approval_id.clone();
        let outcome = if vote.approve && needs_own_page {
            Err(Error::Invalid("this request can only be approved on its own page".into()))
        } else {
            visitor.engine.vote(&visitor.principal, vote).await
        };
        match outcome {
            Ok(_) => counted += 1,
            Err(error) => items.push(Item::load(&visitor, &id, Some(error.into())).await?),
        }
    }
    let Some(first) = items.first() else { return Ok(Redirect::to("/").into_response()) };
    let (status, frame) = (Problem::status(first.problem.as_ref()), visitor.frame("queue").await);
    Ok(render(status, &BatchPage { frame, items, counted: Some(counted), reason: form.get("reason") }))
}
