//! One answer for several requests, each of which is shown in full first.

use std::collections::HashSet;

use askama::Template;
use axum::response::{IntoResponse, Redirect};

use super::{
    answer,
    detail::Detail,
    form::{Form, with_query},
    page::{Frame, Problem, Reply, render},
    request::stamp,
    times::Time,
    visitor::{Posted, Visitor},
};
use crate::{
    engine::Error,
    model::{diff::Mark, view::View},
};

/// Their ids must fit in an address.
pub const MOST_PICKED: usize = 100;

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage<'a> {
    frame: Frame,
    items: Vec<Drawn>,
    /// How many answers counted, if some did not.
    counted: Option<usize>,
    reason: &'a str,
    origin: &'a str,
}

#[derive(Template)]
#[template(path = "batch_item.html")]
struct Item {
    detail: Detail,
    stamp: String,
    can_answer: bool,
    needs_own_page: bool,
    problem: Option<Problem>,
}

/// Only an item's markup is kept, since its request may be far larger.
struct Drawn {
    html: String,
    is_included: bool,
    problem: Option<Problem>,
}

impl Item {
    async fn load(visitor: &Visitor, id: &str, problem: Option<Problem>) -> Result<Self, Error> {
        let item = visitor.engine.approval(&visitor.principal, id).await?;
        let detail = Detail::new(View::new(&item.approval), false);
        let needs_own_page = detail.view.obstacle(detail.is_cut).is_some();
        Ok(Self { detail, stamp: stamp(&item.approval), can_answer: item.can_answer, needs_own_page, problem })
    }

    fn draw(self) -> Result<Drawn, Problem> {
        let html = self.render().map_err(|_| Error::Internal)?;
        Ok(Drawn { html, is_included: self.can_answer && self.problem.is_none(), problem: self.problem })
    }
}

fn picked(form: &Form) -> Result<Vec<&str>, Problem> {
    let mut seen = HashSet::new();
    let picked: Vec<_> = form.all("pick").iter().map(String::as_str).filter(|id| seen.insert(*id)).collect();
    let picked = Some(picked).filter(|picked| (1..=MOST_PICKED).contains(&picked.len()));
    picked.ok_or_else(|| Problem::invalid(format!("go back, and select from 1 to {MOST_PICKED} requests")))
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    let mut items = Vec::new();
    for id in picked(&query)? {
        items.push(Item::load(&visitor, id, None).await?.draw()?);
    }
    let page =
        BatchPage { frame: visitor.frame("queue").await, items, counted: None, reason: "", origin: query.origin() };
    Ok(render(Problem::status(None), &page))
}

pub async fn answer(Posted(visitor, form): Posted) -> Reply {
    let (mut votes, mut items, mut counted) = (Vec::new(), Vec::new(), Vec::new());
    for pick in picked(&form)? {
        let parts = pick.split_once('.').and_then(|(id, revision)| Some((id, revision.parse().ok()?)));
        let (id, revision) = parts.ok_or_else(|| Problem::invalid("this form names no revision"))?;
        let vote = answer::plain(&form, id, revision)?;
        let needs_own_page = Item::load(&visitor, id, None).await?.needs_own_page;
        votes.push((vote, needs_own_page));
    }
    for (vote, needs_own_page) in votes {
        let (id, revision) = (vote.approval_id.clone(), vote.revision);
        let outcome = if vote.approve && needs_own_page {
            Err(Error::Invalid("this request can only be approved on its own page".into()))
        } else {
            visitor.engine.vote(&visitor.principal, vote).await
        };
        let Err(error) = outcome else {
            counted.push(id);
            continue;
        };
        let item = Item::load(&visitor, &id, Some(error.into())).await?;
        if answer::is_given(&form, &item.detail.view, &visitor.name, revision, visitor.engine.settings.json.depth) {
            counted.push(id);
        } else {
            items.push(item.draw()?);
        }
    }
    let Some(first) = items.first() else {
        let answered = counted.iter().map(|id| ("answered", id.as_str()));
        return Ok(Redirect::to(&with_query(form.origin(), answered)).into_response());
    };
    let (status, frame) = (Problem::status(first.problem.as_ref()), visitor.frame("queue").await);
    let (counted, reason, origin) = (Some(counted.len()), form.get("reason"), form.origin());
    Ok(render(status, &BatchPage { frame, items, counted, reason, origin }))
}

impl BatchPage<'_> {
    fn included(&self) -> usize {
        self.items.iter().filter(|item| item.is_included).count()
    }
}
